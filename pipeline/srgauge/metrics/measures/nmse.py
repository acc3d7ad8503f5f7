"""Squared error over the reference's sum of squares, over the planes that PSNR covers. A black reference has none."""

from collections.abc import Mapping

from srgauge.core.metric import Description
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.kernel.planes import pixel_sums
from srgauge.metrics.measure import Measure, Sums, Value

# The limits are the rise in squared error that PSNR's limits stand for.
NMSE = Description(
    name="nmse",
    title="NMSE",
    higher_is_better=False,
    perfect=0,
    digits=5,
    fine_digits=7,
    mean_limit=0.012,
    image_limit=0.12,
    relative_limits=True,
)


class NormalisedSquaredError(Measure):
    metrics = (NMSE,)

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        planes = [pixel_sums(block, plane) for plane in comparison.psnr_planes]
        return sum(plane.squared_error for plane in planes), sum(plane.reference_squares for plane in planes)

    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        error, energy = sums
        return {NMSE.name: error / energy if energy else None}


MEASURE = NormalisedSquaredError()
