"""BMP and GIF, through Pillow.

Its plugins are called directly, because ``Image.open`` would apply Pillow's own size limit in place of ours.
"""

import struct

import imagecodecs
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout
from srgauge.images.formats.image import (
    Blob,
    Image,
    animated,
    cut_short,
    require_holdable,
    unsupported,
    with_channels,
)

_UINT8 = np.dtype(np.uint8)
_MOST_GIF_PIXELS_PER_BYTE = 2731  # a 12-bit code stands for 4096 pixels at most
_MOST_RLE_PIXELS_PER_BYTE = 1024  # runs give 128 at most, which leaves room for pixels that are skipped
_OS2_HEADER_SIZE = 12
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_GIF_FRAME, _GIF_EXTENSION, _GIF_END = b",!;"


def layout_of(header: ImageFile) -> Layout:
    """The layout of a still, 8-bit image whose header Pillow has read."""
    if (frames := getattr(header, "n_frames", 1)) > 1:
        raise animated(frames)
    grey = header.mode in ("1", "L", "LA")
    alpha = "straight" if header.has_transparency_data else None
    return require_holdable(Layout(header.height, header.width, channels=1 if grey else 3, dtype=_UINT8, alpha=alpha))


def open_bmp(blob: Blob, channel_axis: int | None) -> Image:
    try:
        header = BmpImageFile(blob.open())
    except OSError as error:
        if str(error).startswith("Unsupported"):
            raise unsupported(f"is an unusual kind of BMP ({error})", "convert it to PNG") from None
        raise
    image = _through_pillow(header, "bmp")  # a vast size is refused before a short file is
    decoder, _, offset, arguments = header.tile[0]
    assert isinstance(arguments, tuple)
    if decoder == "raw":
        least = header.height * arguments[1] - 3
    else:
        least = header.height * header.width // _MOST_RLE_PIXELS_PER_BYTE
    if offset + least > blob.size:
        raise cut_short()
    if decoder == "raw" and arguments[0] == "BGR" and blob.head[14] != _OS2_HEADER_SIZE:
        return image._replace(read=lambda region: imagecodecs.bmp_decode(blob.all()))  # the usual kind, read faster
    return image


def open_gif(blob: Blob, channel_axis: int | None) -> Image:
    # Pillow fills a canvas as soon as it meets a frame, so the file must first show that it can cover one.
    data = blob.all()
    width, height = struct.unpack_from("<HH", data, 6)
    frames = _gif_frames(data)
    if len(frames) > 1:
        raise animated(len(frames))
    if not frames:
        raise cut_short()
    height, width = max(height, frames[0].bottom), max(width, frames[0].right)
    require_holdable(Layout(height, width, channels=1, dtype=_UINT8))
    if height * width > _MOST_GIF_PIXELS_PER_BYTE * len(data):
        raise cut_short()
    image = _through_pillow(GifImageFile(blob.open()), "gif")
    if frames[0] != image.layout.bounds and not image.layout.alpha:  # decoders disagree about the rest
        raise unsupported("is a GIF whose frame covers only part of its canvas", "convert it to PNG")
    return image


def _gif_frames(data: bytes) -> list[Region]:
    """Where each frame lies on the canvas."""

    def palette_size(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    frames, position = [], 13 + palette_size(data[10])
    while position < len(data) and (kind := data[position]) != _GIF_END:
        if kind == _GIF_FRAME:
            left, top, width, height, flags = struct.unpack_from("<4HB", data, position + 1)
            frames.append(Region(top, left, top + height, left + width))
            position += 11 + palette_size(flags)
        elif kind == _GIF_EXTENSION:
            position += 2
        while kind in (_GIF_FRAME, _GIF_EXTENSION) and position < len(data) and data[position]:
            position += 1 + data[position]  # pieces that start with their length, until an empty one
        position += 1
    return frames


def _through_pillow(header: ImageFile, codec: str) -> Image:
    layout = layout_of(header)
    mode = _MODES[layout.samples]

    def read(region: Region) -> Array:
        return with_channels(np.asarray(header if header.mode == mode else header.convert(mode)))

    return Image(layout, codec, read)
