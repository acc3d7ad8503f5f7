"""PSNR, and SSIM as Wang, Bovik, Sheikh and Simoncelli (2004) define it, from one pass over each plane."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.geometry import NOWHERE, Region
from srgauge.core.layout import Array
from srgauge.core.metric import PSNR, SSIM
from srgauge.core.options import COMPONENTS
from srgauge.metrics.blocks import Block
from srgauge.metrics.color import Plane
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.kernel.launch import Drawing, Formula, sweep
from srgauge.metrics.kernel.planes import plane_pair
from srgauge.metrics.kernel.records import Sweep
from srgauge.metrics.measure import Measure, Sums, Value


@dataclass(frozen=True, eq=False)
class Canvas:
    """Float32 ``(1 or 4, y, x)`` whose first pixel is that of ``region``, and which is at least its size.

    It receives SSIM, then the three components, and NaN wherever nothing is scored. ``coarse`` rounds the
    values to multiples of 2**-14, which compress well.
    """

    maps: Array
    region: Region
    coarse: bool = False

    def blank_around(self, scored: Region) -> None:
        maps, (top, left, bottom, right) = self.maps, NOWHERE if scored.empty else scored.relative_to(self.region)
        maps[:, :top] = maps[:, bottom:] = maps[:, top:bottom, :left] = maps[:, top:bottom, right:] = np.nan


class PsnrSsim(Measure):
    """The measure that every row has. Given a ``canvas`` for a block, it also draws that block's map."""

    metrics = (PSNR, SSIM)

    def __init__(self, canvas: Canvas | None = None, *, with_ssim: bool = True) -> None:
        self._canvas, self._with_ssim = canvas, with_ssim

    def halo(self, comparison: Comparison) -> int:
        return 0 if comparison.ssim_area.empty else comparison.protocol.window_size // 2

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        """Pixels, windows, the three components, each plane's squared error, and each plane's SSIM."""
        scored = block.core.clip(comparison.ssim_area) if self._with_ssim else NOWHERE
        passes = errors = self._sweep(comparison, block, comparison.ssim_planes, scored)
        if comparison.psnr_planes != comparison.ssim_planes:
            errors = self._sweep(comparison, block, comparison.psnr_planes, NOWHERE)
        unit = (block.reference_range / 255) ** 2 if comparison.psnr_planes[0].mix else 1
        return (
            errors[0].pixels,
            passes[0].windows,
            math.fsum([one.luminance for one in passes]),
            math.fsum([one.contrast for one in passes]),
            math.fsum([one.structure for one in passes]),
            *[one.squared_error * unit for one in errors],
            *[one.ssim for one in passes],
        )

    def _sweep(self, comparison: Comparison, block: Block, planes: tuple[Plane, ...], scored: Region) -> list[Sweep]:
        visible = block.region.clip(comparison.area)  # so that windows pad at the crop's edge, and nowhere else
        formula, canvas = _formula(comparison), None if scored.empty else self._canvas
        core, local = block.core.relative_to(visible), scored.relative_to(visible)
        sweeps = []
        for index, plane in enumerate(planes):
            drawing = None
            if canvas:
                maps = canvas.maps[:, *scored.within(canvas.region)]
                drawing = Drawing(maps, plane=index, planes=len(planes), coarse=canvas.coarse)
            sweeps.append(sweep(plane_pair(block, plane, visible), formula, core=core, scored=local, drawing=drawing))
        return sweeps

    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        pixels, windows, components, by_plane = sums[0], sums[1], sums[2:5], sums[5:]
        if not pixels or (self._with_ssim and not windows and not comparison.ssim_area.empty):
            raise PairError(
                "no whole window is left after masking; check the mask, and the reference for NaN or nodata"
            )
        split, peak = len(comparison.psnr_planes), comparison.ranges.reference.span
        errors = [error / pixels for error in by_plane[:split]]
        mse = math.fsum(errors) / len(errors)
        ssims = tuple([total / windows for total in by_plane[split:]]) if windows else None
        if not all(map(math.isfinite, (mse, *(ssims or ())))):
            raise PairError("the values are too large to square; check the reconstruction and --data-range")

        def decibels(error: float) -> float:
            floor = comparison.protocol.epsilon * peak * peak
            return 20 * math.log10(peak) - 10 * math.log10(error + floor) if error else math.inf

        values: dict[str, Value] = {
            "psnr": decibels(mse),
            "mse": mse,
            "ssim": math.fsum(ssims) / len(ssims) if ssims else None,
            "psnr_channels": tuple(map(decibels, errors)),
            "ssim_channels": ssims,
            "pixels": int(pixels),
            "ssim_pixels": int(windows),
        }
        if ssims and comparison.handling.components:
            values |= {name: total / (windows * len(ssims)) for name, total in zip(COMPONENTS, components, strict=True)}
        return values


@lru_cache(maxsize=1024)
def _formula(comparison: Comparison) -> Formula:
    protocol, unit = comparison.protocol, (255 / comparison.ranges.reference.span) ** 2
    # Enlarging every variance is the same as shrinking the constants beside them.
    shrink = 1 - 1 / protocol.window_size**2 if protocol.covariance == "sample" else 1
    return Formula(
        size=protocol.window_size,
        sigma=protocol.sigma if protocol.window == "gaussian" else math.inf,
        border=protocol.border,
        c1=protocol.c1 * unit if protocol.c1 else (protocol.k1 * 255) ** 2,
        c2=(protocol.c2 * unit if protocol.c2 else (protocol.k2 * 255) ** 2) * shrink,
        c3=protocol.c3 * unit * shrink if protocol.c3 else None,
        alpha=protocol.alpha,
        beta=protocol.beta,
        gamma=protocol.gamma,
        clamp=protocol.clamp,
        components=comparison.handling.components,
    )
