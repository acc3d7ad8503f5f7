"""Take the arrays that users hold, from NumPy, Dask, xarray or Pillow, as images.

Those libraries are recognised by their attributes and never imported, so such an array's type is ``Any``.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.layout import Axes, DataType, InMemory, Layout, find_axes
from srgauge.images.formats.packing import Packing

_PILLOW_ALPHA = {"RGBA": "straight", "LA": "straight", "RGBa": "premultiplied", "La": "premultiplied"}
_PILLOW_REFUSED = ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV", "RGBX")


def is_lazy(array: object) -> bool:
    return type(array).__module__.startswith("dask")


def as_image(image: Any, side: str, *, channel_axis: int | None, transparency: str | None) -> InMemory:
    """A view as ``(y, x, channel)``. A Dask array stays lazy."""
    names, mode = getattr(image, "dims", None), getattr(image, "mode", None)
    array, mode = image if names is None else image.data, mode if isinstance(mode, str) else None
    if np.ma.is_masked(array) or (is_lazy(array) and isinstance(array._meta, np.ma.MaskedArray)):
        raise PairError(f"the {side} is a masked array; pass its data, and its mask inverted as mask=")
    if mode and (mode in _PILLOW_REFUSED or "transparency" in getattr(image, "info", ())):
        raise PairError(f"the {side} is a Pillow image in mode {mode}; pass image.convert('RGB'), or 'RGBA' for alpha")
    array, nodata = array if is_lazy(array) else np.asarray(array), None
    try:
        if names is not None:
            array, nodata = _decoded(array, dict(image.attrs))
        axes, layout = _describe(array.shape, array.dtype, names, channel_axis, transparency, mode)
    except PairError as error:
        raise PairError(f"the {side} {error}") from None
    return InMemory(layout, layout.bounds, axes.arrange(array), nodata)


def _decoded(array: Any, attributes: dict[object, object]) -> tuple[Any, float | None]:
    """An xarray that was opened without decoding, as rioxarray's are, keeps its scale and nodata as attributes."""
    packing = Packing.from_attributes(attributes, array.dtype)
    if packing is None:
        return array, None
    if packing.scale in (None, 1) and not packing.offset and packing.stored == array.dtype and len(packing.fills) < 2:
        return array, next(iter(packing.fills), None)  # the samples stay as a GeoTIFF's do
    return array.map_blocks(packing.unpack, dtype=packing.dtype) if is_lazy(array) else packing.unpack(array), None


@lru_cache(maxsize=256)
def _describe(
    shape: tuple[int, ...],
    dtype: DataType,
    names: tuple[str, ...] | None,
    channel_axis: int | None,
    transparency: str | None,
    mode: str | None,
) -> tuple[Axes, Layout]:
    """Only Pillow marks alpha. In other arrays, ``transparency`` says that a second or fourth channel is that."""
    alpha = _PILLOW_ALPHA.get(mode or "")
    if mode or (transparency and channel_axis is None and len(shape) == 3 and shape[-1] in (2, 4)):
        channel_axis = -1
    axes = find_axes(shape, names, channel_axis)
    layout = axes.layout(shape, dtype)
    if alpha or (transparency and layout.channels in (2, 4)):
        layout = layout._replace(channels=layout.channels - 1, alpha=alpha or "straight")
    return axes, layout


def require_same_directions(reference: Any, reconstruction: Any) -> None:
    """Refuse two xarrays whose coordinates run opposite ways, since one would be scored upside down."""
    if not (hasattr(reference, "indexes") and hasattr(reconstruction, "indexes")):
        return
    for name in reference.indexes.keys() & reconstruction.indexes.keys():
        ours, theirs = reference.indexes[name], reconstruction.indexes[name]
        if len(ours) > 1 and len(theirs) > 1 and {_direction(ours), _direction(theirs)} == {1, -1}:
            raise PairError(f"the {name} coordinates run in opposite directions; put both in one order with sortby")


def _direction(index: Any) -> int:
    return int(index.is_monotonic_increasing) - int(index.is_monotonic_decreasing)
