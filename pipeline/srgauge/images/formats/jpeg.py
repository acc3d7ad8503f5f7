"""JPEG, and the check that a JPEG stream holds all of its image.

libjpeg has one kind of warning for harmless irregularities and for lost data, which it fills in. So a
stream that draws a warning is tidied and tried again, and only what then remains counts as damage.
"""

import io
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import imagecodecs
import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout
from srgauge.images.formats.exif import orientation_of
from srgauge.images.formats.image import (
    Blob,
    Image,
    cut_short,
    damaged,
    require_holdable,
    subsampling_name,
    unsupported,
    with_channels,
)

START, _END = b"\xff\xd8", b"\xff\xd9"
_SCAN, _JFIF, _ADOBE = 0xDA, 0xE0, 0xEE
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_FRAMES = {0xC0, 0xC1, 0xC9}
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
FILLER = bytes(range(0x51, 0x71))
"""Put after coded pixels, it changes the image only if the decoder runs out of them."""


class _Segment(NamedTuple):
    """A marker's code and parameters, and the coded pixels that follow if it starts a scan."""

    code: int
    parameters: bytes
    scan: bytes

    def encoded(self) -> bytes:
        return bytes([0xFF, self.code]) + (len(self.parameters) + 2).to_bytes(2) + self.parameters + self.scan


def open_jpeg(blob: Blob, channel_axis: int | None) -> Image:
    header = _header(blob)
    if header.mode not in ("L", "RGB"):
        raise unsupported(f"is a {header.mode} JPEG", "convert it to RGB")
    (_, across, down, _), *chroma = header.layer
    layout = require_holdable(
        Layout(header.height, header.width, channels=3 if chroma else 1, dtype=np.dtype(np.uint8))
    )
    if layout.height * layout.width > 1024 * blob.size:  # every 8 x 8 block takes a bit at least
        raise cut_short()
    subsampling = subsampling_name(across // chroma[0][1], down // chroma[0][2]) if chroma else None

    def read(region: Region) -> Array:
        return with_channels(_decode(blob.all(), "RGB" if chroma else "GRAY"))

    return Image(layout, "jpeg", read, lossy=True, subsampling=subsampling, orientation=orientation_of(header.getexif))


def require_complete(data: bytes) -> None:
    """Refuse a stream that a lenient decoder would fill in."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError:
        _decode_irregular(data, lambda tidy: simplejpeg.decode_jpeg(tidy, "GRAY", strict=True))


def _header(blob: Blob) -> JpegImageFile:
    try:
        return JpegImageFile(blob.open())
    except (SyntaxError, OSError):
        segments = list(_tidied(blob.all()))
    for segment in segments:
        if segment.code in _FRAMES and segment.parameters[0] != 8:
            raise unsupported(f"is a {segment.parameters[0]}-bit JPEG", "convert it to 16-bit PNG or TIFF")
    return JpegImageFile(io.BytesIO(_joined(segments)))


def _decode(data: bytes, colour: str) -> Array:
    def strictly(stream: bytes) -> Array:
        return np.asarray(simplejpeg.decode_jpeg(stream, colour, strict=True))

    try:
        return strictly(data)
    except ValueError:
        return _decode_irregular(data, strictly)


def _decode_irregular(data: bytes, strictly: Callable[[bytes], Array]) -> Array:
    segments = list(_tidied(data))
    tidy = _joined(segments)
    try:
        return strictly(tidy)
    except ValueError as error:
        complaint = str(error)
    if "premature" in complaint.lower() or "instead of RST" in complaint:
        raise cut_short()
    if "Unsupported JPEG process" in complaint:
        raise unsupported("is a hierarchical or arithmetic lossless JPEG", "convert it to PNG")
    if complaint.startswith(("Corrupt", "Inconsistent")) and not _is_padding(complaint, tidy):
        raise damaged(complaint)
    # What remains is padding, or a kind of JPEG that only the lenient decoder takes. A decoder that has all
    # of its data never reaches filler placed after it, so any change shows that some is missing.
    pixels: Array = imagecodecs.jpeg8_decode(tidy)
    if not np.array_equal(pixels, imagecodecs.jpeg8_decode(_joined([_with_filler(one) for one in segments]))):
        raise cut_short()
    return pixels


def _is_padding(complaint: str, data: bytes) -> bool:
    """Whether the bytes left after the last block repeat one value. Others are coded pixels that damage displaced."""
    left_over = _LEFT_OVER.search(complaint)
    if not left_over:
        return False
    count, marker = int(left_over[1]), b"\xff" + bytes.fromhex(left_over[2])
    return any(len(set(part.rstrip(b"\xff")[-count:])) == 1 for part in data.split(marker)[:-1])


def _with_filler(segment: _Segment) -> _Segment:
    if segment.code != _SCAN:
        return segment
    restarts = [marker[1] % 8 for marker in _RESTART.findall(segment.scan)]
    if restarts != [index % 8 for index in range(len(restarts))]:
        raise cut_short()
    scan = _RESTART.sub(lambda marker: FILLER + marker[0], segment.scan)
    return segment._replace(scan=scan + FILLER + bytes([0xFF, 0xD0 + len(restarts) % 8]) + FILLER)


def _joined(segments: list[_Segment]) -> bytes:
    return START + b"".join(segment.encoded() for segment in segments) + _END


def _segments(data: bytes) -> Iterator[_Segment]:
    """The segments up to the end of the first image, without whatever lies between them."""
    marker = _MARKER.search(data, len(START))
    while marker and marker[0] != _END:
        start = marker.end() + 2
        stop = marker.end() + max(int.from_bytes(data[marker.end() : start]), 2)
        code, marker = marker[0][1], _MARKER.search(data, stop)
        if marker:
            scan = data[stop : marker.start()].rstrip(b"\xff") if code == _SCAN else b""
            yield _Segment(code=code, parameters=data[start:stop], scan=scan)
    if not marker:
        raise cut_short()


def _tidied(data: bytes) -> Iterator[_Segment]:
    """The segments that decide the pixels, with the fields that decoders ignore set to their proper values."""
    sequential = False
    for segment in _segments(data):
        code, parameters = segment.code, segment.parameters
        if code in _FRAMES:
            sequential = code in _SEQUENTIAL_FRAMES
        elif code == _SCAN and sequential:
            parameters = parameters[:-3] + bytes([0, 63, 0])  # all coefficients, at full precision
        elif code == _JFIF and parameters.startswith(b"JFIF\0"):
            parameters = parameters[:5] + bytes([1, 1]) + parameters[7:]  # the revision
        elif code >= _JFIF and code != _ADOBE:  # of all metadata, only these two say how colour is coded
            continue
        yield segment._replace(parameters=parameters)
