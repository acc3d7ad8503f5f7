"""The JPEG of TIFF 6.0, whose tables are scattered over tags that only libtiff puts together."""

import io

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, DATATYPE, TiffFile, TiffPage

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout
from srgauge.images.formats.image import Blob, Image, cut_short, require_holdable, unsupported, with_channels


def is_scattered(blob: Blob, page: TiffPage) -> bool:
    """False if the pieces are whole JPEG streams, which some writers store under the same name."""
    start = page.dataoffsets[-1]
    return page.compression == COMPRESSION.OJPEG and blob.ranges([(start, start + 2)]) != [b"\xff\xd8"]


def open_scattered(blob: Blob, page: TiffPage, layout: Layout) -> Image:
    if page.index != 0 or page.bitspersample != 8:
        raise unsupported("is an unusual TIFF with old-style JPEG compression", "convert it to PNG")

    def read(region: Region) -> Array:
        pixels = imagecodecs.tiff_decode(blob.all())
        # libtiff fills in a stream that ends early. One that is complete never reaches what is put after it.
        if not np.array_equal(pixels, imagecodecs.tiff_decode(_with_filler(blob.all(), page))):
            raise cut_short()
        return with_channels(pixels)[:, :, : layout.channels]

    return Image(require_holdable(layout), "tiff", read)


def _with_filler(data: bytes, page: TiffPage) -> bytes:
    """The file with a longer copy of its last piece."""
    from srgauge.images.formats.jpeg import FILLER  # every TIFF loads this module, and few need a JPEG decoder

    (*offsets, start), (*counts, count) = page.dataoffsets, page.databytecounts
    piece, kind = data[start : start + count] + FILLER, "Tile" if page.is_tiled else "Strip"
    stream = io.BytesIO(data + piece)
    tags = TiffFile(stream).pages.first.tags
    if f"{kind}Offsets" in tags and f"{kind}ByteCounts" in tags:
        tags[f"{kind}Offsets"].overwrite([*offsets, len(data)], dtype=DATATYPE.LONG)
        tags[f"{kind}ByteCounts"].overwrite([*counts, len(piece)], dtype=DATATYPE.LONG)
    return stream.getvalue()
