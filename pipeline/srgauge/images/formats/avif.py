"""AVIF, at its full depth."""

import io
import struct
from fractions import Fraction

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.images.formats import av1, heif
from srgauge.images.formats.bitmaps import layout_of
from srgauge.images.formats.exif import orientation_of
from srgauge.images.formats.image import (
    Blob,
    Image,
    damaged,
    subsampling_name,
    unsupported,
    with_channels,
)


def open_avif(blob: Blob, channel_axis: int | None) -> Image:
    data = blob.all()
    header = AvifImageFile(io.BytesIO(data))
    layout, item = layout_of(header), heif.primary_item(data)
    cells = item.cells or [item]
    pictures = [_picture(cell) for cell in cells]
    bits = cells[0].properties[b"av1C"][2]
    depth = 12 if bits & 0x20 else 10 if bits & 0x40 else 8
    grey = bool(bits & 0x10)
    shown = _clean_aperture(item.properties.get(b"clap"), layout.bounds)
    crop, (height, width) = shown.within(layout.bounds), shown.shape
    layout = layout._replace(height=height, width=width, channels=1 if grey else 3)
    if depth > 8:
        layout = layout._replace(dtype=np.dtype(np.uint16), peak=2.0**depth - 1)
    lossy = not all(picture and picture.exact_samples and picture.exact_colour for picture in pictures)

    def read(region: Region) -> Array:
        # Pillow would drop the depth to 8 bits.
        pixels = with_channels(imagecodecs.avif_decode(data, index=0, numthreads=1))[crop]
        return pixels[:, :, ::3] if grey and pixels.shape[2] > 2 else pixels

    return Image(
        layout,
        "avif" if lossy else "avif-lossless",
        read,
        lossy=lossy,
        subsampling=None if grey else subsampling_name(2 if bits & 8 else 1, 2 if bits & 4 else 1),
        orientation=orientation_of(header.getexif),
    )


def _picture(item: heif.Item) -> av1.Picture | None:
    picture = av1.describe(item.data)
    width, height = struct.unpack_from(">II", item.properties[b"ispe"], 4)
    if picture and (picture.width, picture.height) != (width, height):  # libavif would resize it without a word
        raise damaged(f"it claims {width} x {height} pixels and holds {picture.width} x {picture.height}")
    return picture


def _clean_aperture(box: bytes | None, bounds: Region) -> Region:
    """The part that is to be shown. Its box gives its size, and how far its centre is from the image's."""
    if box is None:
        return bounds
    width, height, across, down = (Fraction(*pair) for pair in struct.iter_unpack(">iI", box[:32]))
    top, left = down + (bounds.bottom - height) / 2, across + (bounds.right - width) / 2
    edges = top, left, top + height, left + width
    region = Region(*map(int, edges))
    if any(edge.denominator > 1 for edge in edges) or region.empty or region.clip(bounds) != region:
        raise unsupported("has a crop that does not fall on its pixels", "convert it to PNG")
    return region
