"""What it takes to compute a metric in blocks: a halo, sums that can be added, and a way to finish them."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from srgauge.core import activity
from srgauge.core.errors import Interrupted, RequestError
from srgauge.core.metric import Description
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison

Sums = tuple[float, ...]
Value = float | tuple[float, ...] | None


class Measure(ABC):
    """Computes the columns that ``metrics`` describes. It holds no state, and travels to workers by pickle.

    ``needs_scale`` promises it a ``comparison.handling.scale``. ``needs_whole_image`` gives it the pair as one block.
    ``span`` gives it larger blocks than other measures get, of up to that many pixels a side.
    """

    metrics: tuple[Description, ...]
    needs_scale = False
    needs_whole_image = False
    span: int | None = None

    @property
    def name(self) -> str:
        return self.metrics[0].name

    def require_installed(self) -> None:  # noqa: B027
        """Raise ``RequestError`` if this machine lacks a package that it needs."""

    def halo(self, comparison: Comparison) -> int:
        """How many pixels beyond a block's core it looks at."""
        return 0

    @abstractmethod
    def sums(self, comparison: Comparison, block: Block) -> Sums:
        """What the block's core adds. Every block of a pair gives as many numbers, or none."""

    @abstractmethod
    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        """The columns, from the sums of all blocks. None stands for a value that does not exist."""


@contextlib.contextmanager
def loading(block: Block) -> Iterator[None]:
    """Surrounds the loading of a model, which may wait for another worker's download without being stalled.

    What a worker lacks is no fault of the pair, so it stops the command.
    """
    if block.workspace is None:
        yield
        return
    try:
        with activity.excused():
            yield
    except RequestError as error:
        raise Interrupted(str(error)) from None


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1000]
