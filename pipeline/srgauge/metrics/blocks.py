"""Score one block of a pair: read it with its halo, apply the pixel rules, and call the kernel."""

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.geometry import Window
from srgauge.core.layout import Array, Layout, Pixels
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.kernel.launch import Block, run_kernel
from srgauge.metrics.ranges import Extent
from srgauge.metrics.totals import Totals

_UNSURVEYED = Extent()


def score_block(
    comparison: Comparison,
    reference: Pixels,
    reconstruction: Pixels,
    mask: Pixels | None,
    core: Window,
    maps: Array | None = None,
    *,
    coarse: bool = False,
    with_ssim: bool = True,
) -> Totals:
    """The totals of ``core``, a window of the compared images. A whole image is the case of one block.

    ``maps`` is float32 ``(1 or 4, y, x)`` with its first pixel at the core's, and at least the core's size.
    It receives SSIM, then the three components, and NaN wherever nothing is scored. ``coarse`` rounds
    it to multiples of 2**-14, which compress well. The mask has the reference's size or the compared one.
    """
    window = core.grow(comparison.halo).clip(comparison.bounds)
    (x_layout, y_layout), (x_origin, y_origin) = comparison.layouts, comparison.origins
    x, y = (
        _native(reference.read(window.move(*x_origin))),
        _native(reconstruction.read(window.move(*y_origin))),
    )
    x_range, y_range, _ = comparison.ranges
    flags = set()

    x, x_alpha = _split_alpha(x, x_layout)
    y, y_alpha = _split_alpha(y, y_layout)
    kept = None if mask is None else _read_mask(mask, window, comparison)
    extents = _UNSURVEYED, _UNSURVEYED
    if comparison.survey:
        kept, extents = _survey(x, y, kept)
    if kept is not None:
        flags.add("masked")
    if comparison.protocol.quantize and y.dtype != np.uint8:
        y = np.rint(np.nan_to_num(y.astype(np.float64) / y_range).clip(0, 1) * 255).astype(np.uint8)
        y_range = 255
    if x_alpha is not None or y_alpha is not None:
        x, y = _over_grey(x, x_alpha, x_layout, x_range), _over_grey(y, y_alpha, y_layout, y_range)
        flags.add("alpha")

    block = Block(window, x, y, kept, x_range, y_range, extents)
    sums = run_kernel(comparison, block, core, maps, coarse=coarse, with_ssim=with_ssim)
    return Totals(*sums, *extents, frozenset(flags))


def _native(pixels: Array) -> Array:
    """The pixels in a type and byte order that the kernel reads."""
    if pixels.dtype.char in "BHfdbhiIlLqQ" and pixels.dtype.isnative and pixels.flags.aligned:
        return pixels
    if pixels.dtype.kind in "iu":
        return pixels.astype(pixels.dtype.newbyteorder("="))
    return pixels.astype(np.float32 if pixels.dtype.itemsize <= 4 else np.float64)


def _split_alpha(pixels: Array, layout: Layout) -> tuple[Array, Array | None]:
    """The colour channels, and alpha unless it is opaque."""
    if not layout.alpha:
        return pixels, None
    alpha = pixels[:, :, -1:]
    return pixels[:, :, :-1], None if alpha.min() >= layout.opaque else alpha


def _over_grey(pixels: Array, alpha: Array | None, layout: Layout, peak: float) -> Array:
    if alpha is None:
        return pixels
    cover = alpha.astype(np.float64) / layout.opaque
    front = pixels if layout.alpha == "premultiplied" else pixels * cover
    blended: Array = front + (1 - cover) * (peak / 2)
    return blended


def mask_values(pixels: Array, layout: Layout) -> Array:
    """Boolean ``(y, x)``: where a mask keeps its pixel. Black, transparent and NaN leave it out."""
    set_ = (pixels != 0) & (pixels == pixels) if pixels.dtype.kind == "f" else pixels != 0
    kept: Array = set_[:, :, 0]
    for channel in range(1, layout.channels):
        kept = kept | set_[:, :, channel]
    return kept & set_[:, :, -1] if layout.alpha else kept


def _read_mask(mask: Pixels, window: Window, comparison: Comparison) -> Array:
    reference = comparison.layouts[0]
    if mask.layout.bounds == reference.bounds:
        window = window.move(*comparison.origins[0])
    elif mask.layout.bounds != comparison.bounds:
        raise PairError(
            f"the mask is {mask.layout.width} x {mask.layout.height} and the reference "
            f"{reference.width} x {reference.height}; make the mask the reference's size"
        )
    return mask_values(mask.read(window), mask.layout)


def _survey(x: Array, y: Array, kept: Array | None) -> tuple[Array | None, tuple[Extent, Extent]]:
    """The extent of each side's kept values, and the mask with the reference's NaN added to it."""
    if kept is None:
        extents = Extent.of(x), Extent.of(y)
        if extents[0].finite and extents[1].finite:
            return None, extents
    if x.dtype.kind == "f" and np.isnan(x.min()):
        present = ~np.isnan(x[:, :, 0])
        for channel in range(1, x.shape[2]):
            present &= ~np.isnan(x[:, :, channel])
        kept = present if kept is None else kept & present
    if kept is not None:
        extents = Extent.of(_only(x, kept)), Extent.of(_only(y, kept))
    if not extents[0].finite:
        raise PairError("the reference holds infinite values; store NaN where pixels should be left out")
    if not extents[1].finite:
        raise PairError("the reconstruction holds NaN or infinite values; check the model that made it")
    return kept, extents


def _only(pixels: Array, kept: Array) -> Array:
    return pixels[:, :, 0][kept] if pixels.shape[2] == 1 else pixels.reshape(kept.size, -1).compress(kept.ravel(), 0)
