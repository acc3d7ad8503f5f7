"""What the learned metrics have in common as measures. They are described and chosen without importing PyTorch."""

import importlib.util
import socket
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from srgauge.core.errors import PairError, RequestError
from srgauge.core.layout import Array
from srgauge.core.metric import Description
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.learned.networks import Layer, Network
from srgauge.metrics.learned.weights import Weights
from srgauge.metrics.measure import Measure, Sums, Value, loading
from srgauge.metrics.scaling import require_known_black, require_picture

if TYPE_CHECKING:
    from torch import Tensor

_PACKAGES = ("torch", "safetensors", "huggingface_hub", "filelock")


class LearnedMeasure(Measure):
    """Compares the features of ``network``, whose weights are ``trunk``. ``calibration`` weighs their channels.

    Its sums are, for each tap, the number of features and then the totals of ``tap_sums``.
    """

    span = 2048  # on ordinary blocks, the halo would add a fifth to the work

    def __init__(self, name: str, title: str, *, network: Network, trunk: Weights, calibration: Weights) -> None:
        self.network, self.trunk, self.calibration = network, trunk, calibration
        self.metrics = (
            Description(
                name=name,
                title=title,
                higher_is_better=False,
                perfect=0,
                mean_limit=0.01,
                image_limit=0.1,
                relative_limits=True,
                version=f"1-{trunk.checksum[:12]}-{calibration.checksum[:12]}",
            ),
        )

    @abstractmethod
    def tap_sums(self, tap: int, x: "Tensor", y: "Tensor", calibration: Mapping[str, "Tensor"]) -> "Tensor":
        """What some features add, as float64. Both sides are ``(n, channel)``, and must be left as they are."""

    @abstractmethod
    def tap_length(self, layer: Layer) -> int:
        """How many numbers ``tap_sums`` gives."""

    @abstractmethod
    def distance(self, means: Sequence[Array]) -> float:
        """The metric, from the means of those numbers at each tap."""

    def require_installed(self) -> None:
        if absent := [name for name in _PACKAGES if importlib.util.find_spec(name) is None]:
            raise RequestError(
                f"the metric {self.name} needs {absent[0]}, which {socket.gethostname()} lacks; "
                "install srgauge there with its learned extra: pip install '.[learned]'"
            )

    def halo(self, comparison: Comparison) -> int:
        return self.network.halo

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        require_picture(self.name, comparison)
        require_known_black(self.name, comparison, block)
        with loading(block):
            self.require_installed()
            from srgauge.metrics.learned import runtime, streaming

            calibration, trunk = runtime.on_device(self.calibration), runtime.on_device(self.trunk)
        totals = [np.zeros(1 + self.tap_length(layer)) for layer in self.network.taps]
        with runtime.running(one_thread=block.workspace is not None):
            for tap, x, y in streaming.compare_features(self.network, trunk, block, comparison.area):
                totals[tap][0] += len(x)
                totals[tap][1:] += self.tap_sums(tap, x, y, calibration).cpu().numpy().ravel()
        sums = np.concatenate(totals)
        if not np.isfinite(sums).all():
            raise PairError(f"the metric {self.name} overflows on these values; check them, and --data-range")
        return tuple(sums.tolist())

    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        ends = np.cumsum([1 + self.tap_length(layer) for layer in self.network.taps])
        taps = np.split(np.array(sums), ends[:-1])
        if not all(tap[0] for tap in taps):
            return {self.name: None}
        return {self.name: self.distance([tap[1:] / tap[0] for tap in taps])}
