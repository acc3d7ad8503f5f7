"""Zarr v2 and v3 arrays, and the full resolution of an OME-Zarr image."""

import base64
import re
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import zarr
import zarr.storage

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array, find_axes
from srgauge.images.formats.image import Directions, Image, require_holdable, unsupported
from srgauge.images.formats.packing import Packing
from srgauge.storage import files

_XARRAY_DIMENSIONS = "_ARRAY_DIMENSIONS"
_LOSSY_CODECS = re.compile(r"bitround|quantize|fixedscaleoffset|zfp|jpeg|webp|avif|lerc|sz3|sperr", re.IGNORECASE)


ZarrArray: TypeAlias = "zarr.Array[Any]"  # the parameter is its kind of metadata


def open_node(url: str) -> "ZarrArray | zarr.Group":
    """The Zarr array or group at a location, for reading."""
    store = zarr.storage.LocalStore(url, read_only=True) if files.is_local(url) else url
    return zarr.open(store, mode="r")


def open_array(url: str) -> ZarrArray:
    node = open_node(url)
    assert isinstance(node, zarr.Array)
    return node


class _Undecodable(Exception):
    """Carries a codec's complaint past the retries, which are for failures of storage."""


def _attempt(url: str, action: Any) -> Any:
    @files.retried("read")
    def once(url: str) -> Any:
        try:
            return action()
        except (ValueError, RuntimeError, TypeError, KeyError) as error:
            if type(error).__name__ == "UnknownCodecError":  # zarr and numcodecs each have their own
                return unsupported(f"needs a Zarr codec that is not installed ({error})", "save it with Zstd")
            return _Undecodable(error)

    result = once(url)
    if isinstance(result, _Undecodable | PairError):
        raise result
    return result


def open_zarr(url: str, channel_axis: int | None) -> Image:
    array, names = _attempt(url, lambda: _image_array(open_node(url)))
    if array is None:
        raise PairError("is a Zarr group that is not one image; give the path of an array inside it")
    is_ome, dtype = names is not None, np.dtype(array.dtype).newbyteorder("=")
    names = names or _dimension_names(array)
    axes = find_axes(array.shape, names, channel_axis)
    packing = None if is_ome else _packing(array)
    layout = axes.layout(array.shape, packing.dtype if packing else dtype)
    piece_shape = array.chunks[axes.y], array.chunks[axes.x]
    require_holdable(layout, piece_shape)

    def read(region: Region) -> Array:
        pixels: Array = axes.arrange(_attempt(url, lambda: array[axes.select(region, array.ndim)]))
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
        piece_shape=None if piece_shape[0] >= layout.height and piece_shape[1] >= layout.width else piece_shape,
        lossy=lossy,
        directions=directions if names and not is_ome else None,
    )


def _dimension_names(array: Any) -> Sequence[str | None] | None:
    return getattr(array.metadata, "dimension_names", None) or array.attrs.get(_XARRAY_DIMENSIONS) or None


def _packing(array: Any) -> Packing | None:
    """In version 2, xarray keeps ``_FillValue`` as the fill value. In version 3 it encodes that of floats."""
    attributes = dict(array.metadata.attributes)
    if array.metadata.zarr_format == 2 and _XARRAY_DIMENSIONS in attributes and array.fill_value is not None:
        attributes["_FillValue"] = array.fill_value
    elif isinstance(fill := attributes.get("_FillValue"), str) and fill.endswith("="):
        (attributes["_FillValue"],) = struct.unpack("<d", base64.b64decode(fill))
    return Packing.from_attributes(attributes, array.dtype)


def _is_lossy(array: Any) -> bool:
    codecs = (*array.filters, array.serializer, *array.compressors)
    return any(_LOSSY_CODECS.search(type(codec).__name__) for codec in codecs)


def _coordinate_step(url: str, dimension: str | None) -> float:
    """The first step of the coordinates that xarray stores beside a variable, or 0 if there are none."""
    if not dimension:
        return 0
    beside = files.join(files.parent(url), dimension)
    if not any(files.find(files.join(beside, name)) for name in ("zarr.json", ".zarray")):
        return 0
    array = _attempt(beside, lambda: open_node(beside))
    if not isinstance(array, zarr.Array) or array.ndim != 1 or array.size < 2 or array.dtype.kind not in "iuf":
        return 0
    values, packing = _attempt(beside, lambda: array[:2]), _packing(array)
    first, second = (packing.unpack(values) if packing else values).tolist()
    return float(second - first)


def _image_array(node: Any) -> tuple[Any, list[str] | None]:
    if isinstance(node, zarr.Array):
        return node, None
    scales = node.attrs.get("ome", node.attrs).get("multiscales")
    if not scales:
        return None, None
    array = node[scales[0]["datasets"][0]["path"]]
    axes = scales[0].get("axes") or list("tczyx")  # the first versions had these five and did not name them
    kinds = {"channel": "c", "time": "t"}
    return array, [axis if isinstance(axis, str) else kinds.get(axis.get("type"), axis["name"]) for axis in axes]
