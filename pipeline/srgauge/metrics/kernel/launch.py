"""Run the compiled SSIM kernel over one plane."""

import ctypes
import math
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srgauge.core.geometry import NOWHERE, Region
from srgauge.core.layout import Array
from srgauge.core.options import MAX_WINDOW
from srgauge.metrics.kernel.planes import PlanePair, compiled
from srgauge.metrics.kernel.records import BORDERS, MOMENTS, Sweep

_WIDE = 17  # from this width on, a uniform window is quicker as running sums
_ROUND_TO_14_BITS = 768.0  # float32 numbers near this are 2**-14 apart
_thread = threading.local()


@dataclass(frozen=True, kw_only=True)
class Formula:
    """SSIM's window and constants, for a range of 255. The defaults are those of Wang et al. (2004).

    A uniform window has an infinite ``sigma``. ``components`` asks for the three terms as well as their product.
    """

    size: int = 11
    sigma: float = 1.5
    border: str = "valid"
    c1: float = (0.01 * 255) ** 2
    c2: float = (0.03 * 255) ** 2
    c3: float | None = None
    alpha: float = 1
    beta: float = 1
    gamma: float = 1
    clamp: bool = False
    components: bool = False

    @cached_property
    def general(self) -> bool:
        """Whether contrast and structure must be computed apart."""
        return self.components or (self.alpha, self.beta, self.gamma) != (1, 1, 1) or self.c3 not in (None, self.c2 / 2)

    @cached_property
    def running(self) -> bool:
        return self.sigma == math.inf and self.size >= _WIDE

    @cached_property
    def suits_float32(self) -> bool:
        return not (self.general or self.running) and 1e-3 <= self.c1 <= 1e18 and 25 <= self.c2 <= 1e9

    @cached_property
    def constants(self) -> Sweep:
        """A record to copy, with the fields that are the same for every pass."""
        return Sweep(
            border=BORDERS[self.border],
            c1=self.c1,
            c2=self.c2,
            c3=self.c3 or self.c2 / 2,
            alpha=self.alpha,
            beta=self.beta,
            gamma=self.gamma,
            clamp=self.clamp,
        )

    @cached_property
    def weights(self) -> dict[str, tuple[Array, int]]:
        """The window's weights along one axis, and their address, in each precision."""
        weights = np.exp(-0.5 * ((np.arange(self.size) - self.size // 2) / self.sigma) ** 2)
        tables = {precision: (weights / weights.sum()).astype(precision) for precision in ("float32", "float64")}
        return {precision: (table, table.ctypes.data) for precision, table in tables.items()}


class Drawing(NamedTuple):
    """Where a pass draws: float32 ``(1 or 4, y, x)`` from the first scored pixel, for SSIM and its components.

    The maps end as the mean of ``planes`` passes, of which this is number ``plane``. ``coarse`` rounds them to
    multiples of 2**-14, which compress well.
    """

    maps: Array
    plane: int
    planes: int
    coarse: bool


def _ring() -> int:
    """The address of this thread's scratch rows, aligned to a cache line: a window's, and their running total."""
    if not hasattr(_thread, "ring"):
        _thread.buffer = np.zeros((MAX_WINDOW + 1) * MOMENTS + 8)
        _thread.ring = -(-_thread.buffer.ctypes.data // 64) * 64
    return int(_thread.ring)


def sweep(pair: PlanePair, formula: Formula, *, core: Region, scored: Region, drawing: Drawing | None = None) -> Sweep:
    """Add up squared error over ``core`` and SSIM over ``scored``, a part of it. Windows pad at the plane's edges.

    Float32 is twice as fast, and is used where it is accurate: with the usual formula and constants, on
    values that keep near their range. Everything else takes float64, from the same source.
    """
    precision = "float32" if formula.suits_float32 and pair.near else "float64"
    scored, radius = (NOWHERE, 0) if scored.empty else (scored, formula.size // 2)
    job = Sweep.from_buffer_copy(formula.constants)
    job.reference, job.reconstruction = ctypes.addressof(pair.reference), ctypes.addressof(pair.reconstruction)
    job.mask, job.origin, job.norm = pair.mask_address, pair.origin, 255 / pair.peak
    job.height, job.width = pair.shape
    job.top, job.left, job.bottom, job.right = core
    job.ssim_top, job.ssim_left, job.ssim_bottom, job.ssim_right = scored
    job.radius, job.weights, job.ring = radius, formula.weights[precision][1], _ring()
    if drawing:
        maps, last = drawing.maps, drawing.plane == drawing.planes - 1
        job.maps, job.map_count, job.accumulate = maps.ctypes.data, len(maps), drawing.plane > 0
        job.map_stride, job.map_row_stride = maps.strides[0] // maps.itemsize, maps.strides[1] // maps.itemsize
        job.map_divisor = drawing.planes if last else 1
        job.map_rounder = _ROUND_TO_14_BITS if last and drawing.coarse else 0
    kernel = compiled("sweep", precision, formula.general, pair.mask is not None, formula.running, MAX_WINDOW)
    kernel(ctypes.addressof(job))
    return job
