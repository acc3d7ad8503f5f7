"""JPEG, WebP, AVIF, BMP and GIF.

Pillow reads the headers. Its plugins are called directly, because ``Image.open`` would apply Pillow's
own size limit in place of ours.
"""

import io
from typing import Any

import imagecodecs
import numpy as np
import simplejpeg
from PIL import AvifImagePlugin, BmpImagePlugin, GifImagePlugin, JpegImagePlugin, WebPImagePlugin
from PIL.ExifTags import Base

from srgauge.core.errors import PairError
from srgauge.core.geometry import Window
from srgauge.core.layout import Array, Layout
from srgauge.images.formats.image import (
    Blob,
    Image,
    animated,
    cut_short,
    require_holdable,
    subsampling_name,
    with_channels,
)

_UINT8 = np.dtype(np.uint8)


def orientation_of(exif: Any) -> int:
    value = exif.get(Base.Orientation)
    return int(value) if value in range(1, 9) else 1


def _layout(header: Any) -> Layout:
    if getattr(header, "n_frames", 1) > 1:
        raise animated(header.n_frames)
    grey = header.mode in ("1", "L", "LA")
    alpha = "straight" if header.has_transparency_data else None
    return require_holdable(Layout(header.height, header.width, 1 if grey else 3, _UINT8, alpha))


def open_jpeg(blob: Blob, channel_axis: int | None) -> Image:
    header = JpegImagePlugin.JpegImageFile(blob.open())
    if header.mode not in ("L", "RGB"):
        raise PairError(f"is a {header.mode} JPEG, which has no one RGB value; convert it to RGB")
    layout = _layout(header)
    if layout.height * layout.width > 1024 * blob.size:  # every 8 x 8 block takes a bit at least
        raise cut_short()
    (_, across, down, _), *chroma = header.layer
    subsampling = subsampling_name(across // chroma[0][1], down // chroma[0][2]) if chroma else None

    def read(window: Window) -> Array:
        # Unless it is strict, libjpeg fills in whatever is damaged or missing and only warns.
        return with_channels(simplejpeg.decode_jpeg(blob.all(), "RGB" if chroma else "GRAY", strict=True))

    return Image(layout, "jpeg", read, None, True, subsampling, orientation_of(header.getexif()))


def open_webp(blob: Blob, channel_axis: int | None) -> Image:
    data = blob.all()
    if int.from_bytes(data[4:8], "little") + 8 > len(data):
        raise cut_short()
    header = WebPImagePlugin.WebPImageFile(io.BytesIO(data))
    layout, lossy = _layout(header), webp_is_lossy(data)

    def read(window: Window) -> Array:
        return np.asarray(imagecodecs.webp_decode(data, index=0, hasalpha=bool(layout.alpha)))

    codec, subsampling = ("webp", "4:2:0") if lossy else ("webp-lossless", None)
    return Image(layout, codec, read, None, lossy, subsampling, orientation_of(header.getexif()))


def webp_is_lossy(data: bytes) -> bool:
    start = 12
    while start < len(data) and data[start : start + 3] != b"VP8":
        length = int.from_bytes(data[start + 4 : start + 8], "little")
        start += 24 if data[start : start + 4] == b"ANMF" else 8 + length + length % 2
    if data[start : start + 4] == b"VP8X":  # a header, after which the real chunks follow
        return webp_is_lossy(data[:12] + data[start + 18 :])
    return data[start : start + 4] != b"VP8L"


def open_avif(blob: Blob, channel_axis: int | None) -> Image:
    data = blob.all()
    header = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    layout, boxes = _layout(header), data[: data.index(b"mdat")]
    # The first AV1 configuration is the colour image's. Any second one is its alpha's.
    bits = boxes[boxes.index(b"av1C") + 6]
    depth = 12 if bits & 0x20 else 10 if bits & 0x40 else 8
    grey = bool(bits & 0x10)
    layout = layout._replace(channels=1 if grey else 3)
    if depth > 8:
        layout = layout._replace(dtype=np.dtype(np.uint16), peak=2.0**depth - 1)
    subsampling = None if grey else subsampling_name(2 if bits & 8 else 1, 2 if bits & 4 else 1)
    # No header says "lossless", but only lossless encoders store RGB with the identity matrix.
    colour = boxes.find(b"nclx")
    lossy = colour < 0 or boxes[colour + 8 : colour + 10] != b"\0\0"

    def read(window: Window) -> Array:
        # Pillow would drop the depth to 8 bits.
        pixels = with_channels(imagecodecs.avif_decode(data, index=0, numthreads=1))
        return pixels[:, :, ::3] if grey and pixels.shape[2] > 2 else pixels

    codec = "avif" if lossy else "avif-lossless"
    return Image(layout, codec, read, None, lossy, subsampling, orientation_of(header.getexif()))


def open_bmp(blob: Blob, channel_axis: int | None) -> Image:
    header = BmpImagePlugin.BmpImageFile(blob.open())
    _layout(header)  # a vast size is refused before a short file is
    decoder, _, offset, arguments = header.tile[0]
    assert isinstance(arguments, tuple)
    if offset + (header.height * arguments[1] - 3 if decoder == "raw" else header.height) > blob.size:
        raise cut_short()
    image = _through_pillow(header, "bmp")
    if decoder == "raw" and arguments[0] == "BGR":  # the usual kind, which imagecodecs reads faster
        return image._replace(read=lambda window: imagecodecs.bmp_decode(blob.all()))
    return image


def open_gif(blob: Blob, channel_axis: int | None) -> Image:
    return _through_pillow(GifImagePlugin.GifImageFile(blob.open()), "gif")


def _through_pillow(header: Any, codec: str) -> Image:
    layout = _layout(header)
    mode = ("L" if layout.channels == 1 else "RGB") + ("A" if layout.alpha else "")

    def read(window: Window) -> Array:
        return with_channels(np.asarray(header if header.mode == mode else header.convert(mode)))

    return Image(layout, codec, read)
