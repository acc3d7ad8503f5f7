"""LPIPS (Zhang, Isola, Efros, Shechtman and Wang, 2018), version 0.1, on AlexNet.

At each of five taps, every feature vector is scaled to length 1. The squared differences of the two images' vectors are
weighted by channel and averaged over positions, and the five means are added.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from srgauge.core.layout import Array
from srgauge.metrics.learned import networks, published
from srgauge.metrics.learned.measure import LearnedMeasure

if TYPE_CHECKING:
    from torch import Tensor


class Lpips(LearnedMeasure):
    def tap_sums(self, tap: int, x: "Tensor", y: "Tensor", calibration: Mapping[str, "Tensor"]) -> "Tensor":
        squares = _unit(x).sub_(_unit(y)).square_().sum(0)
        return squares.double() @ calibration[self.calibration.names[tap]].flatten().double()

    def tap_length(self, layer: networks.Layer) -> int:
        return 1

    def distance(self, means: Sequence[Array]) -> float:
        return math.fsum(mean[0] for mean in means)


def _unit(features: "Tensor") -> "Tensor":
    return features * features.norm(dim=1, keepdim=True).add_(1e-10).reciprocal_()


MEASURE = Lpips(
    "lpips", "LPIPS", network=networks.ALEXNET, trunk=published.ALEXNET, calibration=published.LPIPS_ALEXNET
)
