"""The spectral angle mapper (Yuhas, Goetz and Boardman, 1992): the mean angle between two pixels' stored bands.

It is in degrees, over the pixels where neither vector is zero. A grey reference has no spectrum, and so none.
"""

import math
from collections.abc import Mapping

import numpy as np

from srgauge.core.layout import Array
from srgauge.core.metric import Description
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.measure import Measure, Sums, Value

SAM = Description(
    name="sam",
    title="SAM",
    unit="degrees",
    higher_is_better=False,
    perfect=0,
    digits=3,
    fine_digits=4,
    mean_limit=0.006,
    image_limit=0.06,
    relative_limits=True,
)

_SAMPLES_AT_ONCE = 50_000  # few enough to stay in the processor's cache


class SpectralAngle(Measure):
    metrics = (SAM,)

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        if comparison.layouts[0].channels == 1:
            return 0, 0
        width, pixels = block.core.shape[1], max(_SAMPLES_AT_ONCE // comparison.channels, 1)
        angles, count = [], 0
        for piece in block.core.split((max(pixels // width, 1), block.core.right)):
            x, y, kept = block.cut(piece)
            x, y = _bands_first(x, comparison.channels), _bands_first(y, comparison.channels)
            with np.errstate(all="ignore"):  # vectors may be zero, and those that are left out NaN or vast
                xx, xy = _dot(x, x), _dot(x, y)
                # The parts of y along and across x. Unlike the arc cosine, they keep their digits at small angles.
                x *= xy / xx
                y -= x
                across = np.sqrt(_dot(y, y) * xx)
                angle = np.arctan2(across, xy)
                counted = (xx > 0) & ((xy != 0) | (across > 0))
            if kept is not None:
                counted &= kept
            angles.append(float(angle.sum() if counted.all() else angle[counted].sum()))
            count += int(np.count_nonzero(counted))
        return math.fsum(angles), count

    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        radians, pixels = sums
        return {SAM.name: math.degrees(radians / pixels) if pixels else None}


def _dot(x: Array, y: Array) -> Array:
    return np.asarray(np.einsum("bij,bij->ij", x, y))


def _bands_first(pixels: Array, bands: int) -> Array:
    """A copy, which may be changed."""
    return np.broadcast_to(pixels.transpose(2, 0, 1), (bands, *pixels.shape[:2])).astype(np.float64, order="C")


MEASURE = SpectralAngle()
