"""ERGAS (Wald, 2000): 100 / scale * sqrt(mean over the stored bands of MSE / the reference's mean squared).

There is none if a band of the reference has a mean of 0.
"""

import math
from collections.abc import Mapping

from srgauge.core.metric import Description
from srgauge.metrics.blocks import Block
from srgauge.metrics.color import Plane
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.kernel.planes import pixel_sums
from srgauge.metrics.measure import Measure, Sums, Value

ERGAS = Description(
    name="ergas",
    title="ERGAS",
    higher_is_better=False,
    perfect=0,
    digits=3,
    fine_digits=4,
    mean_limit=0.006,
    image_limit=0.06,
    relative_limits=True,
)


class RelativeGlobalError(Measure):
    metrics = (ERGAS,)
    needs_scale = True

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        bands = [pixel_sums(block, Plane(band)) for band in range(comparison.channels)]
        return bands[0].pixels, *(band.squared_error for band in bands), *(band.reference_sum for band in bands)

    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        assert comparison.handling.scale
        pixels, errors, totals = sums[0], sums[1 : 1 + comparison.channels], sums[1 + comparison.channels :]
        if not all(totals):
            return {ERGAS.name: None}
        relative = [(error / pixels) / (total / pixels) ** 2 for error, total in zip(errors, totals, strict=True)]
        return {ERGAS.name: 100 / comparison.handling.scale * math.sqrt(math.fsum(relative) / len(relative))}


MEASURE = RelativeGlobalError()
