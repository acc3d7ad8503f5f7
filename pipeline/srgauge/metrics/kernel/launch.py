"""Run the compiled kernel over the planes of one block. The GIL is released while it works."""

import ctypes
import math
import threading
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from srgauge.core.geometry import Window
from srgauge.core.layout import Array
from srgauge.metrics.color import Plane
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.kernel.records import BORDERS, RING_SIZE, ROUNDINGS, Source, Sweep
from srgauge.metrics.ranges import Extent
from srgauge.native import code

_WIDE = 17  # from this width on, a uniform window is quicker as running sums
_ROUND_TO_14_BITS = 768.0  # float32 numbers near this are 2**-14 apart
_NOWHERE = Window(0, 0, 0, 0)
_thread = threading.local()


class Block(NamedTuple):
    """Pixels of both sides as ``(y, x, channel)``, and their boolean mask, that cover ``window``."""

    window: Window
    reference: Array
    reconstruction: Array
    kept: Array | None
    reference_range: float
    reconstruction_range: float
    extents: tuple[Extent, Extent]


Sums = tuple[tuple[float, ...], int, tuple[float, ...], tuple[float, ...], int]


def run_kernel(
    comparison: Comparison, block: Block, core: Window, maps: Array | None, *, coarse: bool, with_ssim: bool
) -> Sums:
    """The leading fields of ``Totals`` for ``core``.

    Float32 is twice as fast, and is used where it is accurate: with the usual formula and constants, on
    values that keep near their range. Everything else takes float64, from the same source.
    """
    scored = core.clip(comparison.ssim_area) if with_ssim else _NOWHERE
    if maps is not None:
        _blank_around(maps, scored.move(-core.top, -core.left))
        maps = None if scored.empty else maps[:, scored.top - core.top :, scored.left - core.left :]
    core = core.clip(comparison.area)
    if core.empty:
        return (), 0, (), (), 0
    form = _form(comparison)

    x, y = block.extents
    near = x.inside(block.reference_range) and max(-y.low, y.high) <= 4 * comparison.ranges.reconstruction
    precision = "float32" if form.suits_float32 and near else "float64"
    sweep = partial(_sweep, comparison, form, block, core, precision, coarse)
    errors = passes = [] if scored.empty else sweep(comparison.ssim_planes, scored, maps)
    if not passes or comparison.psnr_planes != comparison.ssim_planes:
        errors = sweep(comparison.psnr_planes, _NOWHERE, None)

    unit = (block.reference_range / 255) ** 2 if comparison.psnr_planes[0].mix else 1
    terms = zip(*((one.luminance, one.contrast, one.structure) for one in passes), strict=True)
    return (
        tuple([one.squared_error * unit for one in errors]),
        int(errors[0].pixels),
        tuple([one.ssim for one in passes]),
        tuple(map(math.fsum, terms)) if comparison.components else (),
        int(passes[0].windows) if passes else 0,
    )


def _blank_around(maps: Array, scored: Window) -> None:
    top, left, bottom, right = _NOWHERE if scored.empty else scored
    maps[:, :top] = maps[:, bottom:] = maps[:, top:bottom, :left] = maps[:, top:bottom, right:] = np.nan


class _Form(NamedTuple):
    """A comparison's SSIM formula: C1, C2, C3 for a range of 255, the three exponents, and the clamp."""

    constants: tuple[float, ...]
    general: bool
    running: bool
    suits_float32: bool
    weights: dict[str, tuple[Array, int]]


@lru_cache(maxsize=1024)
def _form(comparison: Comparison) -> _Form:
    protocol, unit = comparison.protocol, (255 / comparison.ranges.reference) ** 2
    c1 = protocol.c1 * unit if protocol.c1 else (protocol.k1 * 255) ** 2
    c2 = protocol.c2 * unit if protocol.c2 else (protocol.k2 * 255) ** 2
    c3 = protocol.c3 * unit if protocol.c3 else c2 / 2
    exponents = protocol.alpha, protocol.beta, protocol.gamma
    general = comparison.components or exponents != (1, 1, 1) or c3 != c2 / 2
    size = protocol.window_size
    # Enlarging every variance is the same as shrinking the constants beside them.
    shrink = 1 - 1 / size**2 if protocol.covariance == "sample" else 1
    sigma = protocol.sigma if protocol.window == "gaussian" else math.inf
    running = protocol.window == "uniform" and size >= _WIDE
    return _Form(
        (c1, c2 * shrink, c3 * shrink, *exponents, protocol.clamp),
        general,
        running,
        not (general or running) and 1e-3 <= c1 <= 1e9 and 25 <= c2 <= 1e9,
        {precision: _weights(size, sigma, precision) for precision in ("float32", "float64")},
    )


@cache
def _weights(size: int, sigma: float, precision: str) -> tuple[Array, int]:
    """The window's weights along one axis, and their address."""
    weights = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2)
    table = (weights / weights.sum()).astype(precision)
    return table, table.ctypes.data


def _ring() -> int:
    """The address of this thread's scratch rows, aligned to a cache line."""
    if not hasattr(_thread, "ring"):
        _thread.buffer = np.zeros(RING_SIZE + 8)
        _thread.ring = -(-_thread.buffer.ctypes.data // 64) * 64
    return int(_thread.ring)


@cache
def _compiled(precision: str, general: bool, masked: bool, running: bool) -> Callable[[int], None]:
    address = code.address("srgauge.metrics.kernel.sweep", precision, general, masked, running)
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)


def _source(pixels: Array, corner: tuple[int, int], plane: Plane, gain: float, divisor: float) -> Source:
    size = pixels.itemsize
    rows, step, hop = pixels.strides
    if pixels.shape[2] == 1:
        hop = 0  # a grey image stands for all three channels
    address = pixels.ctypes.data + corner[0] * rows + corner[1] * step + plane.channel * hop
    rows, step, hop = rows // size, step // size, hop // size
    mixed = plane.mix is not None
    variant = (
        step if 1 <= step <= 4 else 0,
        mixed and hop == 1,
        gain != divisor,
        mixed,
        ROUNDINGS[plane.rounding],
    )
    loader = code.address("srgauge.metrics.kernel.loader", pixels.dtype.str, *variant)
    return Source(loader, address, rows, step, hop, gain, divisor, *(plane.mix or ()))


def _sweep(
    comparison: Comparison,
    form: _Form,
    block: Block,
    core: Window,
    precision: str,
    coarse: bool,
    planes: tuple[Plane, ...],
    scored: Window,
    maps: Array | None,
) -> list[Sweep]:
    """One pass for each plane. The kernel sees only the cropped area, so it pads at true edges alone."""
    visible = block.window.clip(comparison.area)
    corner = visible.top - block.window.top, visible.left - block.window.left
    rectangles = (
        *visible.shape,
        *core.move(-visible.top, -visible.left),
        *(_NOWHERE if scored.empty else scored.move(-visible.top, -visible.left)),
    )
    radius = 0 if scored.empty else comparison.halo
    filtering = radius, BORDERS[comparison.protocol.border], form.weights[precision][1], _ring()
    target = (0, 0, 0, 0)
    if maps is not None:
        target = maps.ctypes.data, len(maps), maps.strides[0] // 4, maps.strides[1] // 4
    mask = None if block.kept is None else _source(block.kept.view(np.uint8)[:, :, None], corner, Plane(), 1, 1)
    kernel = _compiled(precision, form.general, mask is not None, form.running)

    x_range, y_range = block.reference_range, block.reconstruction_range
    # Values far from zero are taken from their least, so that running sums of squares stay exact enough.
    low = 0 if block.extents[0].inside(x_range) else block.extents[0].low / x_range
    sweeps = []
    for index, plane in enumerate(planes):
        peak = 255 if plane.mix else x_range
        origin = low * peak * (sum(plane.mix[:3]) if plane.mix else 1)
        x = _source(block.reference, corner, plane, peak, x_range)
        y = _source(block.reconstruction, corner, plane, peak, y_range)
        last = index == len(planes) - 1
        finish = len(planes) if last else 1, _ROUND_TO_14_BITS if last and coarse else 0
        sources = ctypes.addressof(x), ctypes.addressof(y), ctypes.addressof(mask) if mask else 0
        sweep = Sweep(*sources, *rectangles, *filtering, *target, index, *finish, origin, 255 / peak, *form.constants)
        kernel(ctypes.addressof(sweep))
        sweeps.append(sweep)
    return sweeps
