"""PBM, PGM and PPM. The usual decoders reduce 16-bit colour to 8 bits, or ignore the declared maximum."""

import math
import re

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Axes, Layout
from srgauge.images.formats.image import Blob, Image, cut_short, damaged, require_holdable
from srgauge.images.formats.raw import raw_image

_NUMBER = rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)"
_HEADER = re.compile(rb"P(?:([14])" + _NUMBER * 2 + rb"|([2356])" + _NUMBER * 3 + rb")(?:#[^\r\n]*)?\s")
_COMMENT = re.compile(rb"#[^\r\n]*")
_COMMENT_LINE = re.compile(rb"#[^\r\n]*\r?\n")
_NEXT_IMAGE = re.compile(rb"\s*P[1-6]\s")
_TEXT_BITS, _PACKED_BITS = 1, 4
_GLANCE = 4096


def open_pnm(blob: Blob, channel_axis: int | None) -> Image:
    header = _HEADER.match(blob.head)
    if not header:
        raise damaged("bad PNM header")
    kind, width, height, peak = [*(int(field) for field in header.groups() if field), 1][:4]
    if not 0 < peak < 65536:
        raise damaged(f"a PNM maximum of {peak}")
    shape, dtype = (height, width, 3 if kind in (3, 6) else 1), np.dtype(">u2" if peak > 255 else np.uint8)
    white = peak if 255 < peak < 65535 else None  # lower maxima are stretched to 255
    layout = Layout(height, width, channels=shape[2], dtype=dtype.newbyteorder("="), peak=white).validated()
    if kind < _PACKED_BITS:
        require_holdable(layout)
        image = Image(layout, "pnm", lambda region: _text_samples(blob.all()[header.end() :], kind, shape))
    elif kind == _PACKED_BITS:
        require_holdable(layout)
        length = height * -(-width // 8)
        start = _raster_start(blob, header.end(), length)
        image = Image(layout, "pnm", lambda region: _packed_bits(blob.ranges([(start, start + length)])[0], shape))
    else:
        start = _raster_start(blob, header.end(), math.prod(shape) * dtype.itemsize)
        image = raw_image(blob, "pnm", start, shape, dtype, Axes(y=0, x=1, channel=2))._replace(layout=layout)
        if peak in (255, 65535):
            return image

    def read(region: Region) -> Array:
        values = image.read(region)
        if (highest := values.max()) > peak:
            raise PairError(f"holds the value {highest}, above the maximum of {peak} that it declares; save it again")
        return (np.rint(values * (255 / peak)) if peak < 255 else values).astype(layout.dtype, copy=False)

    return image._replace(read=read)


def _raster_start(blob: Blob, start: int, length: int) -> int:
    """Samples can look like a line's end or a comment, so those are skipped only if the samples still fit."""
    last_start = blob.size - length
    if start > last_start:
        raise cut_short()
    if start < last_start and blob.head[start - 1 : start + 1] == b"\r\n":
        start += 1
    while comment := _COMMENT_LINE.match(blob.head, start, last_start):
        start = comment.end()
    if start < last_start:
        (rest,) = blob.ranges([(start + length, min(start + length + _GLANCE, blob.size))])
        if _NEXT_IMAGE.match(rest):
            raise _stack()
        if last_start - start >= length and rest.strip():
            raise damaged("it holds twice the samples that its size and maximum call for")
    return start


def _packed_bits(body: bytes, shape: tuple[int, int, int]) -> Array:
    rows = np.frombuffer(body, np.uint8).reshape(shape[0], -1)
    return (1 - np.unpackbits(rows, axis=1, count=shape[1])).reshape(shape)


def _text_samples(body: bytes, kind: int, shape: tuple[int, int, int]) -> Array:
    body = _COMMENT.sub(b"", body)
    if b"P" in body:
        raise _stack()
    if body.translate(None, b"0123456789 \t\r\n\v\f"):
        raise damaged("a sample is not a whole number from 0 to the maximum")
    values: Array
    if kind == _TEXT_BITS:
        values = np.frombuffer(b"".join(body.split()), np.uint8) - ord("0")
        values = np.where(values > 1, values, 1 - values)  # 1 is black
    else:
        values = np.array(body.split(), np.float64)  # no integer type holds whatever a file may spell out
        values = values.clip(max=2**53).astype(np.int64)
    if values.size < math.prod(shape):
        raise cut_short()
    if values.size > math.prod(shape):
        raise damaged("it holds more samples than its size calls for")
    return values.reshape(shape)


def _stack() -> PairError:
    return PairError("is a stack of several images; save each image on its own")
