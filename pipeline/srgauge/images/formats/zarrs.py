"""Zarr v2 and v3 arrays, and the full resolution of an OME-Zarr image."""

import base64
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, NotRequired, TypeAlias, TypedDict, TypeVar, cast

import numpy as np
import zarr
from zarr.types import AnyArray

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array, find_axes
from srgauge.images.formats.image import Directions, Image, if_several, require_holdable, unsupported
from srgauge.images.formats.packing import Packing
from srgauge.images.formats.zarr_store import FilesStore
from srgauge.storage import background, files
from srgauge.storage.files import File

_XARRAY_DIMENSIONS = "_ARRAY_DIMENSIONS"
_ZARR_AT_ONCE = 10
_BANDS_AT_ONCE = 12
_LOSSY_CODECS = re.compile(r"bitround|quantize|fixedscaleoffset|zfp|jpeg|webp|avif|lerc|sz3|sperr", re.IGNORECASE)

ZarrArray: TypeAlias = AnyArray
T = TypeVar("T")


def open_node(url: str) -> "ZarrArray | zarr.Group":
    """The Zarr array or group at a location, for reading."""
    return zarr.open(FilesStore(url), mode="r")


def open_array(url: str) -> ZarrArray:
    node = open_node(url)
    assert isinstance(node, zarr.Array)
    return node


def _attempt(action: Callable[[], T]) -> T:
    try:
        return action()
    except (ValueError, KeyError) as error:
        if type(error).__name__ == "UnknownCodecError":  # zarr and numcodecs each have their own
            raise unsupported(f"needs a Zarr codec that is not installed ({error})", "save it with Zstd") from None
        raise


def open_zarr(folder: File, channel_axis: int | None) -> Image:
    """Each tile opens its pair again, which on a store would take as long as reading it."""
    is_worth_keeping = folder.size and folder.versioned and not files.is_local(folder.url)
    return (_kept_open if is_worth_keeping else _open)(folder, channel_axis)


def _open(folder: File, channel_axis: int | None) -> Image:
    url = folder.url
    array, ome_axes = _attempt(lambda: _image_array(open_node(url)))
    is_ome, dtype = ome_axes is not None, np.dtype(array.dtype).newbyteorder("=")
    names = ome_axes or _dimension_names(array)
    axes = find_axes(array.shape, names, channel_axis)
    packing = None if is_ome else _packing(array)
    layout = axes.layout(array.shape, packing.dtype if packing else dtype)
    piece_shape = array.chunks[axes.y], array.chunks[axes.x]
    require_holdable(layout, piece_shape)

    def stored(region: Region) -> Array:
        return axes.arrange(np.asarray(_attempt(lambda: array[axes.select(region, array.ndim)])))

    def read(region: Region) -> Array:
        # zarr has only ten requests in flight for one selection.
        is_slow = not files.is_local(url) and len(list(region.split(piece_shape))) > _ZARR_AT_ONCE
        if is_slow:
            bands = region.split((piece_shape[0], layout.width))
            pixels = np.concatenate(list(background.each(stored, bands, at_once=_BANDS_AT_ONCE)))
        else:
            pixels = stored(region)
        return packing.unpack(pixels) if packing else pixels

    @cache
    def directions() -> Directions:
        assert names
        return Directions.of_steps(
            down=_coordinate_step(url, names[axes.y]), across=_coordinate_step(url, names[axes.x])
        )

    lossy = _is_lossy(array)
    return Image(
        layout,
        "zarr-lossy" if lossy else "zarr",
        read,
        piece_shape=if_several(piece_shape, layout),
        lossy=lossy,
        directions=directions if names and not is_ome else None,
    )


_kept_open = lru_cache(maxsize=8)(_open)


def _dimension_names(array: ZarrArray) -> Sequence[str | None] | None:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get(_XARRAY_DIMENSIONS)
    return cast(Sequence[str | None] | None, names or None)


def _packing(array: ZarrArray) -> Packing | None:
    """In version 2, xarray keeps ``_FillValue`` as the fill value. In version 3 it encodes that of floats."""
    attributes: dict[str, object] = dict(array.metadata.attributes)
    if array.metadata.zarr_format == 2 and _XARRAY_DIMENSIONS in attributes and array.fill_value is not None:
        attributes["_FillValue"] = array.fill_value
    elif isinstance(fill := attributes.get("_FillValue"), str) and fill.endswith("="):
        (attributes["_FillValue"],) = struct.unpack("<d", base64.b64decode(fill))
    return Packing.from_attributes(attributes, array.dtype)


def _is_lossy(array: ZarrArray) -> bool:
    codecs = (*array.filters, array.serializer, *array.compressors)
    return any(_LOSSY_CODECS.search(type(codec).__name__) for codec in codecs)


def _coordinate_step(url: str, dimension: str | None) -> float:
    """The first step of the coordinates that xarray stores beside a variable, or 0 if there are none."""
    if not dimension:
        return 0
    beside = files.join(files.parent(url), dimension)
    if not any(files.each(files.find_file, [files.join(beside, name) for name in ("zarr.json", ".zarray")])):
        return 0
    array = _attempt(lambda: open_node(beside))
    if not isinstance(array, zarr.Array) or array.ndim != 1 or array.size < 2 or array.dtype.kind not in "iuf":
        return 0
    values, packing = np.asarray(_attempt(lambda: array[:2])), _packing(array)
    first, second = (packing.unpack(values) if packing else values).tolist()
    return float(second - first)


class _ImageArray(NamedTuple):
    """``ome_axes`` names the axes of an OME-Zarr image, and is None for a plain array."""

    array: ZarrArray
    ome_axes: list[str] | None = None


class _Multiscale(TypedDict):
    """OME's record of a pyramid. Its first dataset is the full resolution."""

    datasets: list[dict[str, str]]
    axes: NotRequired[list[str | dict[str, str]]]


def _image_array(node: "ZarrArray | zarr.Group") -> _ImageArray:
    if isinstance(node, zarr.Array):
        return _ImageArray(node)
    scales = cast(Mapping[str, list[_Multiscale]], node.attrs.get("ome", node.attrs)).get("multiscales")
    if not scales or not isinstance(array := node[scales[0]["datasets"][0]["path"]], zarr.Array):
        raise PairError("is a Zarr group that is not one image; give the path of an array inside it")
    axes = scales[0].get("axes") or list("tczyx")  # the first versions had these five and did not name them
    kinds = {"channel": "c", "time": "t"}
    names = [axis if isinstance(axis, str) else kinds.get(axis.get("type", ""), axis["name"]) for axis in axes]
    return _ImageArray(array, ome_axes=names)
