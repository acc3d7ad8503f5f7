"""Uncompressed arrays, read by window: NPY, PNM, and the planes of an uncompressed TIFF."""

import io
import itertools
import math
import re
from typing import Any

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.geometry import Window
from srgauge.core.layout import Array, Axes, Layout, find_axes
from srgauge.images.formats.image import Blob, Image, cut_short, require_holdable

_PNM_NUMBER = rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)"
_PNM = re.compile(rb"P(?:([14])" + _PNM_NUMBER * 2 + rb"|([2356])" + _PNM_NUMBER * 3 + rb")\s")


def raw_image(blob: Blob, codec: str, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], axes: Axes) -> Image:
    """An array stored in C order from byte ``offset``."""
    layout = axes.layout(shape, dtype.newbyteorder("="))
    if offset + math.prod(shape) * dtype.itemsize > blob.size:
        raise cut_short()
    strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]

    def read(window: Window) -> Array:
        spans = [range(size)[cut] for size, cut in zip(shape, axes.select(window, len(shape)), strict=True)]
        # Everything from the last axis that is cut onwards is one run of bytes.
        last = max((axis for axis, span in enumerate(spans) if len(span) < shape[axis]), default=0)
        first, length = offset + spans[last].start * strides[last], len(spans[last]) * strides[last]
        starts = [first + sum(map(int.__mul__, index, strides)) for index in itertools.product(*spans[:last])]
        data = b"".join(blob.ranges([(start, start + length) for start in starts]))
        pixels: Array = axes.arrange(np.frombuffer(data, dtype).reshape([len(span) for span in spans]))
        return pixels

    return Image(layout, codec, read, (1, layout.width) if axes.y < axes.x else (layout.height, 1))


def open_npy(blob: Blob, channel_axis: int | None) -> Image:
    stream = io.BytesIO(blob.head)
    old = np.lib.format.read_magic(stream) == (1, 0)
    shape, fortran, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(
        stream
    )
    axes = find_axes(shape, None, channel_axis)
    if fortran:  # the same bytes as the transpose in C order
        y, x, channel = axes
        last = len(shape) - 1
        shape, axes = shape[::-1], Axes(last - y, last - x, None if channel is None else last - channel)
    return raw_image(blob, "npy", stream.tell(), shape, dtype, axes)


def open_pnm(blob: Blob, channel_axis: int | None) -> Image:
    """Read here because the usual decoders reduce 16-bit colour to 8 bits, or ignore the declared maximum."""
    header = _PNM.match(blob.head)
    if not header:
        raise ValueError("bad PNM header")
    kind, width, height, peak = [*(int(field) for field in header.groups() if field), 1][:4]
    if not 0 < peak < 65536:
        raise ValueError("bad PNM maximum")
    shape, dtype = (height, width, 3 if kind in (3, 6) else 1), np.dtype(">u2" if peak > 255 else np.uint8)
    if kind >= 5 and peak >= 255:
        image = raw_image(blob, "pnm", header.end(), shape, dtype, Axes(0, 1, 2))
        if blob.size >= 2 * math.prod(shape) * dtype.itemsize + 2 * header.end():
            raise PairError("is a stack of several images; save each image on its own")
        return image._replace(layout=image.layout._replace(peak=None if peak in (255, 65535) else peak))
    layout = Layout(*shape, dtype.newbyteorder("="), peak=peak if 255 < peak < 65535 else None)

    def read(window: Window) -> Array:
        body = blob.all()[header.end() :]
        values: Array
        if kind == 4:
            values = 1 - np.unpackbits(np.frombuffer(body, np.uint8).reshape(height, -1), axis=1, count=width)
        elif kind == 1:
            values = ord("1") - np.frombuffer(b"".join(body.split()), np.uint8)
        else:
            values = np.frombuffer(body, np.uint8) if kind >= 5 else np.array(body.split(), np.uint16)
        if values.size != math.prod(shape):
            raise cut_short()
        return (np.rint(values * (255 / peak)) if peak < 255 else values).astype(layout.dtype).reshape(shape)

    return Image(require_holdable(layout), "pnm", read)
