"""PNG. Gamma and colour profiles are never applied.

Decoding PNG is most of the time in a typical job. So the plain kinds that models write go through
ISA-L's inflate and a compiled unfilter, which together are twice as fast as libpng. Palettes, low depths,
transparent colours and interlacing go to libpng.
"""

import ctypes
import struct
from collections.abc import Callable
from functools import cache

import imagecodecs
import numpy as np
from isal import igzip_lib, isal_zlib

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout
from srgauge.images.formats.image import (
    Blob,
    Image,
    animated,
    cut_short,
    damaged,
    require_holdable,
    unsupported,
    with_channels,
)
from srgauge.native import code

_HEADER = struct.Struct(">4sIIBBBBB")
_CHUNK = struct.Struct(">I4s")
_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_SLAB = 600_000
_SPARE = 8
_MOST_INFLATION = 1032  # no deflate stream expands further


def open_png(blob: Blob, channel_axis: int | None) -> Image:
    name, width, height, depth, kind, _, _, interlaced = _HEADER.unpack_from(blob.head, 12)
    if name == b"CgBI":
        raise unsupported("is Apple's own variant of PNG", "convert it to standard PNG")
    if name != b"IHDR" or kind not in _SAMPLES:
        raise ValueError("bad PNG header")
    alpha = "straight" if kind & 4 else None
    dtype = np.dtype(np.uint16 if depth == 16 else np.uint8)
    layout = require_holdable(Layout(height, width, channels=3 if kind & 2 else 1, dtype=dtype, alpha=alpha))
    data = blob.all()
    stream, extras = _chunks(data)
    row_bytes = -(-width * _SAMPLES[kind] * depth // 8)
    if height * row_bytes > _MOST_INFLATION * sum(map(len, stream)):
        raise cut_short()
    if b"acTL" in extras and (frames := int.from_bytes(extras[b"acTL"][:4])) > 1:
        raise animated(frames)
    if b"tRNS" in extras:
        layout = layout._replace(alpha="straight")

    def read(region: Region) -> Array:
        if interlaced or kind == 3 or depth < 8 or b"tRNS" in extras:
            return with_channels(imagecodecs.png_decode(data))
        return _decode(stream[0] if len(stream) == 1 else b"".join(stream), layout)

    return Image(layout, "png", read, orientation=_orientation(extras[b"eXIf"]) if b"eXIf" in extras else 1)


def _chunks(data: bytes) -> tuple[list[memoryview], dict[bytes, memoryview]]:
    """The pieces of the pixel stream, and the other chunks by name."""
    view, stream, extras, start = memoryview(data), [], {}, 8
    while b"IEND" not in extras:
        if start + 12 > len(data):
            raise cut_short()
        length, name = _CHUNK.unpack_from(data, start)
        stop = start + 8 + length
        if stop + 4 > len(data):
            raise cut_short()
        if name == b"IDAT":  # the stream has a checksum of its own, which inflating verifies
            stream.append(view[start + 8 : stop])
        else:
            extras[name] = view[start + 8 : stop]
            checksum = int.from_bytes(view[stop : stop + 4])
            if name in (b"IHDR", b"PLTE", b"tRNS") and isal_zlib.crc32(view[start + 4 : stop]) != checksum:
                raise damaged(f"bad checksum in {name.decode()}")
        start = stop + 4
    return stream, extras


def _orientation(chunk: memoryview) -> int:
    from srgauge.images.formats import exif

    return exif.orientation_of(lambda: exif.parse(bytes(chunk)))


@cache
def _unfilter(pixel_bytes: int) -> Callable[[bytes, int, int, int], int]:
    address = code.address("srgauge.images.formats.png_filters", pixel_bytes)
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, *[ctypes.c_int64] * 3)(address)


def _decode(stream: bytes | memoryview, layout: Layout) -> Array:
    """Inflate and unfilter a few rows at a time, so that they stay in the cache between the two."""
    height, length = layout.height, layout.width * layout.pixel_bytes
    buffer = np.empty(_SPARE + (height + 1) * length, np.uint8)
    buffer[: _SPARE + length] = 0  # the row above the first
    target, unfilter = buffer.ctypes.data + _SPARE + length, _unfilter(layout.pixel_bytes)
    inflater, step = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB), max(_SLAB // length, 32)
    for top in range(0, height, step):
        rows = min(step, height - top)
        size = rows * (length + 1)  # each row starts with its filter's number
        filtered = b"" if inflater.eof else inflater.decompress(b"" if top else stream, size)
        if len(filtered) < size:
            raise cut_short()
        if unfilter(filtered, target + top * length, rows, length):
            raise ValueError("unknown PNG filter")
    if not inflater.eof and (inflater.decompress(b"", 1) or not inflater.eof):  # the checksum comes last
        raise ValueError("the pixel stream does not end where the image does")
    samples = buffer[_SPARE + length :]
    samples = samples.view(">u2").astype(np.uint16) if layout.dtype.itemsize == 2 else samples
    return samples.reshape(height, layout.width, -1)
