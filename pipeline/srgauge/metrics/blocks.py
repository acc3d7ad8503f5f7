"""Read one block of a pair with its halo, and apply the pixel rules to it."""

from typing import NamedTuple

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout, Pixels
from srgauge.metrics.color import Plane
from srgauge.metrics.comparison import Comparison, Origin
from srgauge.metrics.ranges import depth_is_in_doubt
from srgauge.metrics.survey import Extent, Survey
from srgauge.metrics.transparency import flatten, is_padded, split_alpha
from srgauge.metrics.workspace import Workspace

_UNSURVEYED = Extent(), Extent()


class Images(NamedTuple):
    """A pair's pixels. The mask has the reference's size or the compared one."""

    reference: Pixels
    reconstruction: Pixels
    mask: Pixels | None = None


class Block(NamedTuple):
    """Part of a pair, ready to be measured. Both sides are ``(y, x, channel)``, and cover ``region``.

    A measure adds up ``core``, which is what the crop leaves of the block; the rest is its halo. Black is 0
    on each side, and white is that side's range. ``kept`` is false where a pixel is left out, and the values
    there may be anything, NaN included. ``near`` says that the values keep near their ranges; if the
    reference's do not, ``offset`` is its least, as a share of its range. ``sums`` is for passes that measures share.
    There is a ``workspace`` only on a worker.
    """

    region: Region
    core: Region
    reference: Array
    reconstruction: Array
    kept: Array | None
    reference_range: float
    reconstruction_range: float
    near: bool
    offset: float
    survey: Survey
    sums: dict[Plane, tuple[float, ...]]
    workspace: Workspace | None

    def cut(self, region: Region) -> tuple[Array, Array, Array | None]:
        """Views of the reference, the reconstruction and ``kept``."""
        index = region.within(self.region)
        return self.reference[index], self.reconstruction[index], None if self.kept is None else self.kept[index]


def read_block(
    comparison: Comparison, images: Images, core: Region, halo: int, workspace: Workspace | None = None
) -> Block:
    """``core`` is a region of the compared images. A whole image is the case of one block."""
    region = core.grow(halo).clip(comparison.bounds)
    (x_layout, y_layout), (x_origin, y_origin) = comparison.layouts, comparison.origins
    (x_range, x_black), (y_range, y_black), _ = comparison.ranges
    transparency, x_region = comparison.handling.transparency, region.move(*x_origin)
    x, x_alpha = split_alpha(_native(images.reference.read(x_region)), x_layout)
    y, y_alpha = split_alpha(_native(images.reconstruction.read(region.move(*y_origin))), y_layout)
    if comparison.handling.derived and y_alpha is not None:
        y_alpha = y_alpha.clip(0, 1)  # resampled floats overshoot

    kept = images.reference.valid(x_region)  # what the reconstruction declares never hides a pixel
    if images.mask is not None:
        kept = _both(kept, mask_values(images.mask, region.move(*mask_origin(images.mask.layout, comparison))))
    if transparency == "mask" and x_alpha is not None:
        kept = _both(kept, x_alpha > 0)
    extents = _UNSURVEYED
    if comparison.needs_extents:
        kept, extents = _extents(comparison, x, y, kept, core.within(region))
    transparent = [
        side
        for side, alpha in (("reference", x_alpha), ("reconstruction", y_alpha))
        if alpha is not None and (kept is None or (alpha[kept] != 1).any())
    ]
    padded = is_padded(x, x_layout) and is_padded(y, y_layout)
    survey = Survey(*extents, masked=kept is not None, transparent=frozenset(transparent), padded=padded)

    x_extent, y_extent = extents[0].less(x_black), extents[1].less(y_black)
    inside = x_extent.inside(x_range)
    near = inside and y_extent.magnitude <= 4 * y_range
    if x_black:
        x = np.subtract(x, x_black, dtype=np.float64)
    if y_black:
        y = np.subtract(y, y_black, dtype=np.float64)
    if comparison.protocol.quantize and y.dtype != np.uint8:
        y = np.rint(np.nan_to_num(y.astype(np.float64) / y_range).clip(0, 1) * 255).astype(np.uint8)
        y_range = 255
    return Block(
        region=region,
        core=core.clip(comparison.area),
        reference=flatten(x, x_alpha, x_layout, white=x_range, transparency=transparency),
        reconstruction=flatten(y, y_alpha, y_layout, white=y_range, transparency=transparency),
        kept=kept,
        reference_range=x_range,
        reconstruction_range=y_range,
        near=near,
        offset=0 if inside else x_extent.low / x_range,
        survey=survey,
        sums={},
        workspace=workspace,
    )


def _native(pixels: Array) -> Array:
    """The pixels in a type and byte order that the kernel reads."""
    if pixels.dtype.char in "BHfdbhiIlLqQ" and pixels.dtype.isnative and pixels.flags.aligned:
        return pixels
    if pixels.dtype.kind in "iu":
        return pixels.astype(pixels.dtype.newbyteorder("="))
    return pixels.astype(np.float32 if pixels.dtype.itemsize <= 4 else np.float64)


def _both(kept: Array | None, others: Array) -> Array:
    return others if kept is None else kept & others


def mask_values(mask: Pixels, region: Region) -> Array:
    """Boolean ``(y, x)``: where a mask keeps its pixel. Black, transparent, NaN and nodata leave it out."""
    pixels, layout = mask.read(region), mask.layout
    set_ = (pixels != 0) & (pixels == pixels) if pixels.dtype.kind == "f" else pixels != 0
    kept: Array = set_[:, :, 0]
    for channel in range(1, layout.channels):
        kept = kept | set_[:, :, channel]
    return _both(mask.valid(region), kept & set_[:, :, -1] if layout.alpha else kept)


def mask_origin(mask: Layout, comparison: Comparison) -> Origin:
    """Where the compared images start in the mask."""
    reference = comparison.layouts[0]
    if mask.bounds == reference.bounds:
        return comparison.origins[0]
    if mask.bounds != comparison.bounds:
        raise PairError(
            f"the mask is {mask.width} x {mask.height} and the reference {reference.width} x {reference.height}; "
            "make the mask the reference's size"
        )
    return 0, 0


def _extents(
    comparison: Comparison, x: Array, y: Array, kept: Array | None, core: tuple[slice, slice]
) -> tuple[Array | None, tuple[Extent, Extent]]:
    """The mask with the reference's NaN added to it, and the extent of each side's kept values."""
    extents = [Extent.of(x), Extent.of(y)] if kept is None else []
    if not (extents and extents[0].finite) and x.dtype.kind == "f" and np.isnan(x.min()):
        for channel in range(x.shape[2]):
            kept = _both(kept, ~np.isnan(x[:, :, channel]))
    if kept is not None:
        extents = [Extent.of(_only(x, kept)), Extent.of(_only(y, kept))]
    if not extents[0].finite:
        raise PairError("the reference holds infinite values; store NaN where pixels should be left out")
    if not extents[1].finite:
        raise PairError("the reconstruction holds NaN or infinite values; check the model that made it")
    for side, pixels in enumerate((x, y)):
        if depth_is_in_doubt(comparison.layouts[side], comparison.ranges):
            # Only the core is counted, so that tiles do not count their halos twice.
            extents[side] = extents[side].counting(pixels[core] if kept is None else _only(pixels[core], kept[core]))
    return kept, (extents[0], extents[1])


def _only(pixels: Array, kept: Array) -> Array:
    return pixels[:, :, 0][kept] if pixels.shape[2] == 1 else pixels.reshape(kept.size, -1).compress(kept.ravel(), 0)
