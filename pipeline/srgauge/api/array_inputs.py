"""Take the arrays that users hold, from NumPy, PyTorch, Dask, xarray or Pillow, as images.

Those libraries are recognised by their attributes and never imported, so such an array's type is ``Any``.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.layout import Axes, DataType, InMemory, Layout, find_axes
from srgauge.images.formats.packing import Packing
from srgauge.metrics.transparency import with_last_as_alpha

_PILLOW_ALPHA = {"RGBA": "straight", "LA": "straight", "RGBa": "premultiplied", "La": "premultiplied"}
_PILLOW_REFUSED = ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV", "RGBX")
_GDAL_NODATA_TAG = 42113


class _Side(NamedTuple):
    """An image and, for an xarray, the coordinates of each of its ``Axes`` as a pandas index or None."""

    image: InMemory
    coordinates: tuple[Any, ...]


def is_lazy(array: object) -> bool:
    return type(array).__module__.startswith("dask")


def is_tensor(array: object) -> bool:
    return hasattr(array, "detach") and hasattr(array, "is_floating_point")


def on_the_host(tensor: Any) -> Any:
    """A tensor that NumPy can view: without gradients, in main memory, and with no float narrower than 32 bits."""
    tensor = tensor.detach().cpu()
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor


def images_in(given: Any) -> list[Any]:
    """The images of a batch or of a list, or the one that is given."""
    if is_tensor(given):
        given = on_the_host(given)  # one copy from a GPU for the whole batch
    if isinstance(given, list | tuple) and all(np.ndim(one) > 1 for one in given):
        return list(given)
    return list(given) if np.ndim(given) == 4 else [given]


def _usual_axis(tensor_shape: tuple[int, ...]) -> int:
    """Channels come first, unless the shape is plainly that of an image from NumPy."""
    is_last = len(tensor_shape) > 2 and tensor_shape[-3] > 4 and tensor_shape[-1] in (1, 3)
    return -1 if is_last else -3


def as_images(
    reference: Any, reconstruction: Any, mask: Any, *, channel_axis: int | None, transparency: str | None
) -> list[InMemory]:
    """Views as ``(y, x, channel)``, with the mask's last if there is one. A Dask array stays lazy."""
    sides = [_as_side(reference, "reference", channel_axis, transparency)]
    for name, other in (("reconstruction", reconstruction), ("mask", mask))[: 1 if mask is None else 2]:
        sides.append(_as_side(_in_order_of(reference, other), name, channel_axis, transparency))
        _require_same_order(sides[0], sides[-1])
    images = [side.image for side in sides]
    if transparency:
        x, y = images[0].layout, images[1].layout
        images[0] = images[0]._replace(layout=with_last_as_alpha(x, y, transparency))
        images[1] = images[1]._replace(layout=with_last_as_alpha(y, x, transparency))
    return images


def _in_order_of(reference: Any, other: Any) -> Any:
    """An xarray with the reference's axes in the reference's order, since their names may not say which is which."""
    names, other_names = getattr(reference, "dims", ()), getattr(other, "dims", ())
    if other_names and names != other_names and set(other_names) <= set(names):
        return other.transpose(*(name for name in names if name in other_names))
    return other


def _as_side(image: Any, side: str, channel_axis: int | None, transparency: str | None) -> _Side:
    if is_tensor(image):
        image = on_the_host(image).numpy()
        channel_axis = _usual_axis(image.shape) if channel_axis is None else channel_axis
    names, mode = getattr(image, "dims", None), getattr(image, "mode", None)
    array, mode = image if names is None else image.data, mode if isinstance(mode, str) else None
    if np.ma.is_masked(array) or (is_lazy(array) and isinstance(array._meta, np.ma.MaskedArray)):
        raise PairError(f"the {side} is a masked array; pass its data, and its mask inverted as mask=")
    if mode and (mode in _PILLOW_REFUSED or "transparency" in getattr(image, "info", ())):
        raise PairError(f"the {side} is a Pillow image in mode {mode}; pass image.convert('RGB'), or 'RGBA' for alpha")
    array, nodata = array if is_lazy(array) else np.asarray(array), None
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":  # as JAX and TensorFlow give it
        array = array.astype(np.float32)
    if array.ndim == 4 and len(array) > 1 and names is None:
        raise PairError(f"the {side} has shape {array.shape}, which is a batch or a stack; give it to a srgauge.Meter")
    try:
        if names is not None:
            array, nodata = _decoded(array, dict(image.attrs))
        axes, layout = _describe(array.shape, array.dtype, names, channel_axis, transparency, mode)
        if mode and hasattr(image, "tag_v2"):  # Pillow opened a TIFF
            array, nodata = _decoded(array, {"nodata": image.tag_v2.get(_GDAL_NODATA_TAG)})
            layout = layout._replace(alpha_in_doubt=bool(layout.alpha) and layout.channels == 3)
    except PairError as error:
        raise PairError(f"the {side} {error}") from None
    coordinates: tuple[Any, ...] = ()
    if names is not None and hasattr(image, "indexes"):
        coordinates = tuple(None if axis is None else image.indexes.get(names[axis]) for axis in axes)
    return _Side(InMemory(layout, layout.bounds, axes.arrange(array), nodata), coordinates)


def _decoded(array: Any, attributes: dict[object, object]) -> tuple[Any, float | None]:
    """An xarray that was opened without decoding, as rioxarray's are, keeps its scale and nodata as attributes."""
    packing = Packing.from_attributes({"_FillValue": attributes.get("nodata")} | attributes, array.dtype)
    if packing is None:
        return array, None
    unscaled = packing.scale in (None, 1) and not packing.offset and packing.stored == array.dtype.newbyteorder("=")
    if unscaled and len(set(packing.fills)) < 2:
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
    """Only Pillow marks alpha. For other arrays, ``transparency`` says that a last axis of 2 or 4 holds channels."""
    if mode or (transparency and channel_axis is None and len(shape) == 3 and shape[-1] in (2, 4)):
        channel_axis = -1
    axes = find_axes(shape, names, channel_axis)
    layout = axes.layout(shape, dtype)
    if alpha := _PILLOW_ALPHA.get(mode or ""):
        layout = layout._replace(channels=layout.channels - 1, alpha=alpha)
    return axes, layout


def _require_same_order(reference: _Side, other: _Side) -> None:
    """Refuse two xarrays of which one would be scored upside down, mirrored, or with its bands swapped."""
    for ours, theirs in zip(reference.coordinates, other.coordinates, strict=False):
        if ours is None or theirs is None or ours.equals(theirs):
            continue
        if {_direction(ours), _direction(theirs)} == {1, -1} and ours.dtype.kind != "O" != theirs.dtype.kind:
            raise PairError(
                f"the {ours.name} coordinates run in opposite directions; put both in one order with sortby"
            )
        if len(ours) == len(theirs) and set(ours) == set(theirs):
            raise PairError(f"the {ours.name} coordinates are in different orders; put both in one order with sortby")


def _direction(index: Any) -> int:
    return int(index.is_monotonic_increasing) - int(index.is_monotonic_decreasing)
