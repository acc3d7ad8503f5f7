"""A TIFF's compression: how one strip or tile is decoded in full, and whether anything was lost."""

import struct
from collections.abc import Callable
from typing import NamedTuple

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, FILLORDER, PHOTOMETRIC, PLANARCONFIG, PREDICTOR, SAMPLEFORMAT, TIFF, TiffPage

from srgauge.core.layout import Array
from srgauge.images.formats import fax
from srgauge.images.formats.image import cut_short, subsampling_name, unsupported

JPEG = {COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG}
_JPEG_2000 = {
    COMPRESSION.JPEG2000,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.APERIO_JP2000_YCBC,
}
_JPEG_XL = {COMPRESSION.JPEGXL, COMPRESSION.JPEGXL_DNG}
_JPEG_XR = {COMPRESSION.JPEGXR, COMPRESSION.JPEGXR_NDPI}
_WEBP = {COMPRESSION.WEBP, COMPRESSION.WEBP_DEPRECATED}
_FAX = {COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4}
_BYTE_CODES = {
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.PACKBITS,
    COMPRESSION.DEFLATE,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.PIXTIFF,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
    COMPRESSION.ZSTD_DEPRECATED,
}
_LOSSLESS = _BYTE_CODES | _FAX | {COMPRESSION.PNG}
_T4_OPTIONS = 292
_LERC_SIGNATURE = b"Lerc2 "
_LERC_ERROR_OFFSETS = {2: 34, 3: 38, 4: 42, 5: 42, 6: 50}  # by version


class Codec(NamedTuple):
    name: str = "tiff"
    lossy: bool = False
    subsampling: str | None = None


def require_decodable(page: TiffPage) -> None:
    remedy = "save it again with Deflate or LZW, and 8 or 16 bits or floats"
    if page.compression not in TIFF.DECOMPRESSORS:
        raise unsupported(f"is a TIFF with compression {getattr(page.compression, 'name', page.compression)}", remedy)
    if page.predictor not in TIFF.UNPREDICTORS and page.compression in _BYTE_CODES:
        raise unsupported(f"is a TIFF with predictor {page.predictor}", remedy)
    if page.imagedepth > 1:
        raise unsupported("is a volumetric TIFF", "save each image of the stack on its own")
    if page.dtype is None or not isinstance(page.bitspersample, int):
        raise unsupported(f"is a TIFF of {page.bitspersample}-bit samples in format {page.sampleformat}", remedy)


def yields_rgb(page: TiffPage) -> bool:
    """Whether the codec itself turns the page's YCbCr into RGB."""
    return page.compression in JPEG and page.planarconfig == PLANARCONFIG.CONTIG and page.samplesperpixel == 3


def decode_piece(page: TiffPage, data: bytes, index: int, tables: bytes | None) -> Array:
    """A strip or tile as ``(y, x, sample)``. It may reach beyond the image."""
    if page.compression in _BYTE_CODES:
        return _decode_bytes(page, data, index)
    if page.compression in _FAX:
        _, _, (_, rows, width, _) = page.decode(None, index)
        data = bytes(imagecodecs.bitorder_decode(data)) if page.fillorder == FILLORDER.LSB2MSB else data
        return fax.decode(data, (rows, width), page.compression, page.tags.valueof(_T4_OPTIONS, 0))[:, :, None]
    if page.compression in JPEG and page.jpegheader is None:
        from srgauge.images.formats import jpeg

        jpeg.require_complete(tables[:-2] + data.removeprefix(jpeg.START) if tables else data)
    elif page.compression in _JPEG_2000 and not data.rstrip(b"\0").endswith(b"\xff\xd9"):
        raise cut_short()
    elif page.compression == COMPRESSION.LERC and page.sampleformat == SAMPLEFORMAT.IEEEFP:
        values, present = imagecodecs.lerc_decode(_lerc_stream(data), masks=True)
        if present is not None:
            return _with_lerc_masks(values, present)
    return _through_tifffile(page, data, index, tables)


def _through_tifffile(page: TiffPage, data: bytes, index: int, tables: bytes | None = None) -> Array:
    piece, _, _ = page.decode(data, index, jpegtables=tables, jpegheader=page.jpegheader)
    assert piece is not None
    return np.asarray(piece[0])


def _decode_bytes(page: TiffPage, data: bytes, index: int) -> Array:
    """tifffile pads a piece that comes out short, so it is decompressed here, where its length can be seen."""
    assert page.dtype is not None
    _, (_, _, top, left, _), (_, rows, columns, samples) = page.decode(None, index)
    size = rows * columns * samples * page.dtype.itemsize
    stream = imagecodecs.bitorder_decode(data) if page.fillorder == FILLORDER.LSB2MSB else data
    if page.compression != COMPRESSION.NONE:
        stream = TIFF.DECOMPRESSORS[page.compression](stream, out=size)
    if len(stream) >= size and page.bitspersample == 8 * page.dtype.itemsize:
        order = page.parent.byteorder if page.predictor <= PREDICTOR.HORIZONTAL else "="  # the others sort the bytes
        stored = np.frombuffer(stream, order + page.dtype.char, rows * columns * samples)
        piece: Array = stored.reshape(rows, columns, samples).astype(page.dtype, copy=False)
        return piece if page.predictor == PREDICTOR.NONE else TIFF.UNPREDICTORS[page.predictor](piece, axis=-2)

    def length(height: int, width: int) -> int:
        return height * -(-width * samples * page.bitspersample // 8)

    inside = min(rows, page.imagelength - top), min(columns, page.imagewidth - left)  # some writers trim edge tiles
    if len(stream) < length(inside[0], columns) and len(stream) != length(*inside):
        raise cut_short()
    return _through_tifffile(page, data, index)


def describe(page: TiffPage, first_piece: Callable[[], bytes], declared_lossless: bool) -> Codec:
    """A codec that can lose detail counts as lossy, unless its stream or the file's writer says that it did not."""
    compression = page.compression
    if compression in _LOSSLESS:
        return Codec()
    if compression in JPEG:
        sampled = page.photometric == PHOTOMETRIC.YCBCR
        subsampling = subsampling_name(*(page.subsampling or (2, 2))) if sampled else None
        return Codec("tiff-jpeg", lossy=True, subsampling=subsampling)
    if compression in _WEBP:
        from srgauge.images.formats.webp import is_lossy

        return Codec("tiff-webp", lossy=True, subsampling="4:2:0") if is_lossy(first_piece()) else Codec()
    if compression == COMPRESSION.LERC:
        assert page.dtype is not None
        exact = _lerc_is_exact(_lerc_stream(first_piece()), page.dtype.kind)
        return Codec() if exact else Codec("tiff-lerc", lossy=True)
    if compression in _JPEG_XL:
        return Codec() if declared_lossless else Codec("tiff-jpegxl", lossy=True)
    if compression in _JPEG_2000:
        return Codec("tiff-jpeg2000", lossy=True)
    if compression in _JPEG_XR:
        return Codec("tiff-jpegxr", lossy=True)
    return Codec(f"tiff-{COMPRESSION(compression).name.lower()}", lossy=True)


def _lerc_stream(data: bytes) -> bytes:
    """Without the further compression that may wrap it."""
    if imagecodecs.zstd_check(data):
        return bytes(imagecodecs.zstd_decode(data))
    return bytes(imagecodecs.zlib_decode(data)) if imagecodecs.zlib_check(data) else data


def _with_lerc_masks(values: Array, present: Array) -> Array:
    """LERC keeps NaN in masks, which tifffile leaves out. Bands that have masks of their own come first."""
    if present.ndim == 3:
        return np.moveaxis(np.where(present, values, np.nan), 0, 2)
    return np.where(present[:, :, None], values.reshape(*present.shape, -1), np.nan)


def _lerc_is_exact(stream: bytes, kind: str) -> bool:
    offset = _LERC_ERROR_OFFSETS.get(int.from_bytes(stream[6:10], "little"))
    if not stream.startswith(_LERC_SIGNATURE) or offset is None:
        return False
    greatest_error: float = struct.unpack_from("<d", stream, offset)[0]
    return greatest_error == 0 if kind == "f" else greatest_error < 1
