"""WebP. Its header is read here, because Pillow applies its own size limit and reserves two canvases to do so."""

import struct
from collections.abc import Iterator

import imagecodecs
import numpy as np

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout
from srgauge.images.formats import exif
from srgauge.images.formats.image import Blob, Image, animated, cut_short, damaged, require_holdable

_LOSSY, _LOSSLESS, _EXTENDED, _FRAME = b"VP8 ", b"VP8L", b"VP8X", b"ANMF"


def open_webp(blob: Blob, channel_axis: int | None) -> Image:
    data = blob.all()
    if int.from_bytes(data[4:8], "little") + 8 > len(data):
        raise cut_short()
    listed = list(_chunks(data))
    if (frames := sum(name == _FRAME for name, _ in listed)) > 1:
        raise animated(frames)
    chunks = dict(listed)
    layout, lossy = require_holdable(_layout(chunks)), _LOSSLESS not in chunks

    def read(region: Region) -> Array:
        return np.asarray(imagecodecs.webp_decode(data, index=0, hasalpha=bool(layout.alpha)))

    return Image(
        layout,
        "webp" if lossy else "webp-lossless",
        read,
        lossy=lossy,
        subsampling="4:2:0" if lossy else None,
        orientation=exif.orientation_of(lambda: exif.parse(bytes(chunks.get(b"EXIF", b"")))),
    )


def is_lossy(data: bytes) -> bool:
    return _LOSSLESS not in dict(_chunks(data))


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name and contents, and after a frame those of the chunks within it."""
    start, end = 12, min(int.from_bytes(data[4:8], "little") + 8, len(data))
    while start + 8 <= end:
        name, length = struct.unpack_from("<4sI", data, start)
        yield name, memoryview(data)[start + 8 : start + 8 + length]
        start += 24 if name == _FRAME else 8 + length + length % 2


def _layout(chunks: dict[bytes, memoryview]) -> Layout:
    if _LOSSLESS in chunks:
        fields = int.from_bytes(chunks[_LOSSLESS][1:5], "little")
        width, height, alpha = (fields & 0x3FFF) + 1, (fields >> 14 & 0x3FFF) + 1, bool(fields >> 28 & 1)
    elif _LOSSY in chunks:
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", chunks[_LOSSY], 6))
        alpha = b"ALPH" in chunks
    else:
        raise damaged("it has no image chunk")
    if canvas := chunks.get(_EXTENDED):
        width, height = (int.from_bytes(canvas[start : start + 3], "little") + 1 for start in (4, 7))
    return Layout(height, width, channels=3, dtype=np.dtype(np.uint8), alpha="straight" if alpha else None)
