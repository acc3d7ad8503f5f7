"""What it takes to compute a metric in blocks: a halo, sums that can be added, and a way to finish them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from srgauge.core.metric import Description
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison

Sums = tuple[float, ...]
Value = float | tuple[float, ...] | None


class Measure(ABC):
    """Computes the columns that ``metrics`` describes. It holds no state, and travels to workers by pickle.

    ``needs_scale`` promises it a ``comparison.handling.scale``. ``needs_whole_image`` gives it the pair as one block.
    """

    metrics: tuple[Description, ...]
    needs_scale = False
    needs_whole_image = False

    @property
    def name(self) -> str:
        return self.metrics[0].name

    def halo(self, comparison: Comparison) -> int:
        """How many pixels beyond a block's core it looks at."""
        return 0

    @abstractmethod
    def sums(self, comparison: Comparison, block: Block) -> Sums:
        """What the block's core adds. Every block of a pair gives as many numbers, or none."""

    @abstractmethod
    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        """The columns, from the sums of all blocks. None stands for a value that does not exist."""
