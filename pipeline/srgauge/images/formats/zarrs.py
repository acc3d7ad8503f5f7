"""Zarr v2 and v3 arrays, and the full resolution of an OME-Zarr image."""

from typing import Any

import numpy as np
import zarr
import zarr.storage

from srgauge.core.errors import PairError
from srgauge.core.geometry import Window
from srgauge.core.layout import Array, find_axes
from srgauge.images.formats.image import Image, require_holdable
from srgauge.storage import files


def open_node(url: str) -> Any:
    """The Zarr array or group at a location, for reading."""
    store = zarr.storage.LocalStore(url, read_only=True) if files.is_local(url) else url
    return zarr.open(store, mode="r")


class _Undecodable(Exception):
    """Carries a codec's complaint past the retries, which are for failures of storage."""


def _attempt(url: str, action: Any) -> Any:
    @files.retried("read")
    def once(url: str) -> Any:
        try:
            return action()
        except (ValueError, RuntimeError, TypeError, KeyError) as error:
            return _Undecodable(error)

    result = once(url)
    if isinstance(result, _Undecodable):
        raise result
    return result


def open_zarr(url: str, channel_axis: int | None) -> Image:
    array, names = _attempt(url, lambda: _image_array(open_node(url)))
    if array is None:
        raise PairError("is a Zarr group that is not one image; give the path of an array inside it")
    names = names or getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    axes = find_axes(array.shape, names, channel_axis)
    layout = axes.layout(array.shape, np.dtype(array.dtype).newbyteorder("="))
    grain = array.chunks[axes.y], array.chunks[axes.x]
    require_holdable(layout, grain)

    def read(window: Window) -> Array:
        pixels: Array = axes.arrange(_attempt(url, lambda: array[axes.select(window, array.ndim)]))
        return pixels

    return Image(layout, "zarr", read, None if grain[0] >= layout.height and grain[1] >= layout.width else grain)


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
