"""Uncompressed arrays, read by region: NPY, and the samples of binary PNM and uncompressed TIFF."""

import io
import itertools
import math

import numpy as np

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Axes, DataType, find_axes
from srgauge.images.formats.image import Blob, Image, cut_short


def raw_image(blob: Blob, codec: str, offset: int, shape: tuple[int, ...], dtype: DataType, axes: Axes) -> Image:
    """An array stored in C order from byte ``offset``."""
    layout = axes.layout(shape, dtype.newbyteorder("="))
    if offset + math.prod(shape) * dtype.itemsize > blob.size:
        raise cut_short()
    strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]

    def read(region: Region) -> Array:
        spans = [range(size)[cut] for size, cut in zip(shape, axes.select(region, len(shape)), strict=True)]
        # Everything from the last axis that is cut onwards is one run of bytes.
        last = max((axis for axis, span in enumerate(spans) if len(span) < shape[axis]), default=0)
        first, length = offset + spans[last].start * strides[last], len(spans[last]) * strides[last]
        starts = [first + sum(map(int.__mul__, index, strides)) for index in itertools.product(*spans[:last])]
        data = b"".join(blob.ranges([(start, start + length) for start in starts]))
        return axes.arrange(np.frombuffer(data, dtype).reshape([len(span) for span in spans]))

    return Image(layout, codec, read, piece_shape=(1, layout.width) if axes.y < axes.x else (layout.height, 1))


def open_npy(blob: Blob, channel_axis: int | None) -> Image:
    stream = io.BytesIO(blob.head)
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, fortran, dtype = np.lib.format.read_array_header_2_0(stream)
    axes = find_axes(shape, None, channel_axis)
    if fortran:  # the same bytes as the transpose in C order
        y, x, channel = axes
        last = len(shape) - 1
        shape, axes = shape[::-1], Axes(y=last - y, x=last - x, channel=None if channel is None else last - channel)
    return raw_image(blob, "npy", stream.tell(), shape, dtype, axes)
