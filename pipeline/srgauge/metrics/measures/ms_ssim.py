"""Multi-scale SSIM (Wang, Simoncelli and Bovik, 2003), with SSIM's own kernel at each of five levels.

Each plane gives the weighted product of contrast times structure at the first four levels, and of SSIM at the
last. A negative term counts as 0. The window and constants are always the paper's. There is none if a level has
no whole window, as in any image under 161 pixels.
"""

import math
from collections.abc import Mapping

from srgauge.core.geometry import Region
from srgauge.core.metric import Description
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.kernel.launch import Formula, sweep
from srgauge.metrics.kernel.planes import halved, plane_pair
from srgauge.metrics.measure import Measure, Sums, Value

MS_SSIM = Description(
    name="ms_ssim", title="MS-SSIM", higher_is_better=True, perfect=1, mean_limit=0.0002, image_limit=0.004
)

_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
# A vast C1 makes the luminance term 1, which leaves contrast times structure.
_FORMULAS = (*[Formula(c1=1e18)] * (len(_WEIGHTS) - 1), Formula())
_RADIUS = Formula.size // 2
_COARSEST = 1 << (len(_WEIGHTS) - 1)  # the width of one pixel of the last level


class MultiScaleSsim(Measure):
    """A pixel of a level belongs to the block that holds its top left corner."""

    metrics = (MS_SSIM,)

    def halo(self, comparison: Comparison) -> int:
        return (_RADIUS + 1) * _COARSEST - 1

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        """For each plane and level, the sum of the terms and their number."""
        area = comparison.area
        if min(area.shape) <= 2 * _RADIUS * _COARSEST:
            return ()
        # The levels' grids start at the cropped area, and the region must lie on the coarsest one.
        coarse = _shrunk(block.core.relative_to(area), _COARSEST).grow(_RADIUS)
        region = Region(*(edge * _COARSEST for edge in coarse)).move(area.top, area.left).clip(area)
        sums: list[float] = []
        for plane in comparison.ssim_planes:
            pair = plane_pair(block, plane, region)
            for level, formula in enumerate(_FORMULAS):
                pair = halved(pair) if level else pair
                whole_windows = Region(0, 0, *pair.shape).grow(-_RADIUS)
                scored = _shrunk(block.core.relative_to(region), 2**level).clip(whole_windows)
                if scored.empty:
                    sums += 0, 0
                else:
                    job = sweep(pair, formula, core=scored, scored=scored)
                    sums += job.ssim, job.windows
        return tuple(sums)

    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        totals, windows = sums[::2], sums[1::2]
        if not windows or not all(windows):
            return {MS_SSIM.name: None}
        terms = iter([max(total / count, 0) for total, count in zip(totals, windows, strict=True)])
        planes = [math.prod(next(terms) ** weight for weight in _WEIGHTS) for _ in comparison.ssim_planes]
        return {MS_SSIM.name: math.fsum(planes) / len(planes)}


def _shrunk(region: Region, factor: int) -> Region:
    """The pixels of a coarser level whose top left corners lie in ``region``."""
    return Region(*(-(-edge // factor) for edge in region))


MEASURE = MultiScaleSsim()
