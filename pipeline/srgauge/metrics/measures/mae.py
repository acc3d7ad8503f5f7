"""Mean absolute error, in the reference's units, over the planes that PSNR covers."""

from collections.abc import Mapping

from srgauge.core.metric import Description
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.kernel.planes import pixel_sums
from srgauge.metrics.measure import Measure, Sums, Value

# The limits are the rise in error that PSNR's limits stand for.
MAE = Description(
    name="mae",
    title="MAE",
    higher_is_better=False,
    perfect=0,
    digits=3,
    mean_limit=0.006,
    image_limit=0.06,
    relative_limits=True,
)


class MeanAbsoluteError(Measure):
    metrics = (MAE,)

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        planes = [pixel_sums(block, plane) for plane in comparison.psnr_planes]
        return sum(plane.absolute_error for plane in planes), sum(plane.pixels for plane in planes)

    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        error, samples = sums
        return {MAE.name: error / samples}


MEASURE = MeanAbsoluteError()
