"""DISTS (Ding, Ma, Wang and Simoncelli, 2020), without resizing.

It compares each channel's mean, and its variation, over the whole image: in the pixels and at five taps of a VGG16
that pools by root mean square. One less the weighted similarities is computed here as the weighted dissimilarities,
which keeps its digits when the images are nearly the same.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from srgauge.core.layout import Array
from srgauge.metrics.learned import networks, published
from srgauge.metrics.learned.measure import LearnedMeasure

if TYPE_CHECKING:
    from torch import Tensor

_NETWORK = networks.vgg16(networks.Layer("l2-pool", 0, size=3, stride=2, padding=1), taps_pixels=True)
_STABILISER = 1e-6
_ROWS = 8


class Dists(LearnedMeasure):
    def tap_sums(self, tap: int, x: "Tensor", y: "Tensor", calibration: Mapping[str, "Tensor"]) -> "Tensor":
        """Each channel's weights travel with its moments, since the driver may have to finish them without any."""
        import torch

        widths = [layer.channels for layer in self.network.taps]
        weights = [len(x) * calibration[name].flatten().split(widths)[tap].double() for name in ("alpha", "beta")]
        return torch.stack([*weights, *_moments(x), *_moments(y), *_moments(x - y)])

    def tap_length(self, layer: networks.Layer) -> int:
        return _ROWS * layer.channels

    def distance(self, means: Sequence[Array]) -> float:
        alpha, beta, x, xx, y, yy, error, squared_error = np.hstack([mean.reshape(_ROWS, -1) for mean in means])
        texture = error**2 / (x**2 + y**2 + _STABILISER)
        structure = (squared_error - error**2) / (xx - x**2 + yy - y**2 + _STABILISER)
        return float((alpha @ texture + beta @ structure) / (alpha.sum() + beta.sum()))


def _moments(features: "Tensor") -> tuple["Tensor", "Tensor"]:
    """The sums of the values and of their squares. Squaring about the mean keeps a flat image's variance in float32."""
    mean = features.mean(0)
    spread, mean = (features - mean).square_().sum(0).double(), mean.double()
    return len(features) * mean, len(features) * mean.square() + spread


MEASURE = Dists("dists", "DISTS", network=_NETWORK, trunk=published.VGG16, calibration=published.DISTS)
