"""TIFF and BigTIFF, tiled or striped. tifffile parses and decodes; only the pieces in a window are fetched."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from srgauge.core.errors import PairError
from srgauge.core.geometry import Window
from srgauge.core.layout import Array, Axes, Layout, find_axes
from srgauge.images.formats.image import (
    Blob,
    Image,
    animated,
    cut_short,
    require_holdable,
    subsampling_name,
)
from srgauge.images.formats.raw import raw_image

_ALPHAS = {EXTRASAMPLE.UNASSALPHA: "straight", EXTRASAMPLE.ASSOCALPHA: "premultiplied"}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY)
_ORIENTATION = 274


def open_tiff(blob: Blob, channel_axis: int | None) -> Image:
    tiff: Any = tifffile.TiffFile(blob.open())
    series, *others = tiff.series
    # Thumbnails and pyramid levels are not images of their own, and nor are a slide's label and overview.
    if any(not (other.keyframe.is_reduced or other.keyframe.is_mask) for other in others) and not tiff.is_svs:
        raise animated(len(tiff.series))
    axes, key = find_axes(series.shape, list(series.axes), channel_axis), series.keyframe
    stored = axes.layout(series.shape, series.dtype)
    pages = list(series)
    for page in pages:
        # tifffile would pad what is missing, and only log it.
        if page is None or len(page.databytecounts) < np.prod(key.chunked) or not all(page.databytecounts):
            raise PairError("has tiles or strips that were never written; save it again")
        if np.add(page.dataoffsets, page.databytecounts).max() > blob.size:
            raise cut_short()

    if series.dataoffset is not None and key.bitspersample == 8 * stored.dtype.itemsize:
        dtype = stored.dtype.newbyteorder(tiff.byteorder)
        image = raw_image(blob, "tiff", series.dataoffset, series.shape, dtype, axes)
    elif series.axes[axes.y] + series.axes[axes.x] == "YX":
        grain = (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, stored.width)
        require_holdable(stored, grain)
        whole = grain[0] >= stored.height and grain[1] >= stored.width
        image = Image(stored, "tiff", _piece_reader(blob, pages, stored, grain), None if whole else grain)
    else:
        image = Image(require_holdable(stored), "tiff", lambda _: axes.arrange(series.asarray(maxworkers=1)))
    return _with_codec(_with_photometry(image, key, series.axes, axes), key, blob)


def _piece_reader(blob: Blob, pages: list[Any], layout: Layout, grain: tuple[int, int]) -> Callable[[Window], Array]:
    key = pages[0].keyframe
    planes, _, _, _, samples = key.shaped
    down, across = -(-layout.height // grain[0]), -(-layout.width // grain[1])

    def read(window: Window) -> Array:
        # Planar files stay planar in memory, which the kernel reads fastest.
        out = np.empty((len(pages) * planes, *window.shape, samples), layout.dtype)
        cells = list(window.split(grain))
        for plane, target in enumerate(out):
            page = pages[plane // planes]
            first = plane % planes * down * across
            indices = [first + cell.top // grain[0] * across + cell.left // grain[1] for cell in cells]
            spans = [(page.dataoffsets[i], page.dataoffsets[i] + page.databytecounts[i]) for i in indices]
            for cell, index, data in zip(cells, indices, blob.ranges(spans), strict=True):
                piece, (_, _, top, left, _), _ = key.decode(data, index, jpegtables=page.jpegtables)
                target[cell.within(window)] = piece[0][cell.within(Window(top, left, top, left))]
        return out[0] if len(out) == 1 else out[..., 0].transpose(1, 2, 0)

    return read


def _with_photometry(image: Image, key: Any, names: str, axes: Axes) -> Image:
    """Turn stored samples into grey or RGB values, and find alpha."""
    layout, bits, photometric = image.layout, key.bitspersample, key.photometric
    if axes.channel is not None and names[axes.channel] == "S" and layout.channels in (2, 4) and key.extrasamples:
        alpha = _ALPHAS.get(key.extrasamples[-1])
        layout = layout._replace(channels=layout.channels - bool(alpha), alpha=alpha)
    plain = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CFA)
    table: Array
    if photometric == PHOTOMETRIC.PALETTE and image.layout.channels == 1:
        table = key.colormap.T
        if not (table % 257).any() or not (table % 256).any():  # 8-bit colours, widened in either usual way
            table = (table >> 8).astype(np.uint8)
        layout = layout._replace(channels=3, dtype=table.dtype)
    elif (photometric == PHOTOMETRIC.MINISWHITE or bits < 8) and layout.dtype.kind in "bu" and bits <= 16:
        dtype = np.dtype("u1" if bits <= 8 else "u2")
        table = np.rint(np.linspace(0, 256**dtype.itemsize - 1, 1 << bits)).astype(dtype)
        table = table[::-1] if photometric == PHOTOMETRIC.MINISWHITE else table
        layout = layout._replace(dtype=dtype)
    elif photometric in plain or (photometric == PHOTOMETRIC.YCBCR and key.compression in _JPEG):
        packed = layout.dtype.kind == "u" and bits < 8 * layout.dtype.itemsize
        return image._replace(layout=layout._replace(peak=2.0**bits - 1) if packed else layout)
    else:
        raise PairError(f"stores {getattr(photometric, 'name', photometric)} colour; save it as RGB or grey")

    def read(window: Window) -> Array:
        indices = image.read(window)
        values: Array = table[indices.view(np.uint8) if indices.dtype == bool else indices]
        return values.reshape(*window.shape, -1)

    return image._replace(layout=layout, read=read)


def _with_codec(image: Image, key: Any, blob: Blob) -> Image:
    orientation = int(key.tags.valueof(_ORIENTATION, 1))
    image = image._replace(orientation=orientation if 1 <= orientation <= 8 else 1)
    if key.compression in _JPEG:
        sampled = key.photometric == PHOTOMETRIC.YCBCR
        subsampling = subsampling_name(*(key.subsampling or (2, 2))) if sampled else None
        return image._replace(codec="tiff-jpeg", lossy=True, subsampling=subsampling)
    if key.compression == COMPRESSION.WEBP:
        from srgauge.images.formats.photos import webp_is_lossy

        if webp_is_lossy(blob.ranges([(key.dataoffsets[0], key.dataoffsets[0] + key.databytecounts[0])])[0]):
            return image._replace(codec="tiff-webp", lossy=True, subsampling="4:2:0")
    return image
