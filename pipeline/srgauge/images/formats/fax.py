"""The CCITT fax codes in a TIFF's strips and tiles.

libtiff decodes them, because tifffile's decoder gives up part way through some valid pages. Both leave the
rest blank when the data ends early. So a striped row is appended to the codes, and it must come out last.
"""

import re
import struct
from collections.abc import Iterator

import imagecodecs
import numpy as np
from tifffile import COMPRESSION

from srgauge.core.layout import Array
from srgauge.images.formats.image import cut_short

_WHITE_THEN_BLACK = "000111" + "010"
_HORIZONTAL_MODE = "001"
_END_OF_LINE = "000000000001"
_END_OF_PAGE = re.compile(r"(0{11}1)(?:1?0{11,}1)*1?0*$")
_TAIL_BITS = 1024
_TWO_DIMENSIONAL = 1


def decode(data: bytes, shape: tuple[int, int], compression: int, t4_options: int) -> Array:
    """One piece as boolean ``(y, x)``. The first bit of each byte of ``data`` is its highest."""
    rows, width = shape
    if rows > 8 * len(data):  # every row takes a bit at least
        raise cut_short()
    bits = f"{int.from_bytes(data):0{8 * len(data)}b}"
    for extended in _with_striped_row(bits, width, compression, t4_options):
        padded = extended + "0" * (64 + -len(extended) % 8)
        stream = int(padded, 2).to_bytes(len(padded) // 8)
        try:
            pixels: Array = imagecodecs.tiff_decode(_as_tiff(stream, rows + 1, width, compression, t4_options))
        except RuntimeError:
            continue
        pixels = pixels.reshape(rows + 1, width)
        if np.array_equal(pixels[-1], np.arange(width) % 2):
            return pixels[:-1]
    raise cut_short()


def _with_striped_row(bits: str, width: int, compression: int, t4_options: int) -> Iterator[str]:
    """The codes with one more row, for each place where they may end."""
    pairs = -(-width // 2)
    if compression == COMPRESSION.CCITTRLE:
        yield bits + _WHITE_THEN_BLACK * pairs
    elif compression == COMPRESSION.CCITTFAX3:
        end = _END_OF_PAGE.search(bits, max(bits.rfind("1") - _TAIL_BITS, 0))
        coding = "1" if t4_options & _TWO_DIMENSIONAL else ""
        yield bits[: end.start() if end else None] + _END_OF_LINE + coding + _WHITE_THEN_BLACK * pairs
    else:
        row, codes = (_HORIZONTAL_MODE + _WHITE_THEN_BLACK) * pairs, bits.rstrip("0")
        if codes.endswith(2 * _END_OF_LINE):
            yield codes.removesuffix(2 * _END_OF_LINE) + row
        else:  # the last code may end in zeros, as the padding does
            yield from (codes + "0" * zeros + row for zeros in range(4))


def _as_tiff(stream: bytes, rows: int, width: int, compression: int, t4_options: int) -> bytes:
    """A TIFF of one strip, which is the only way into libtiff."""
    tags = {256: width, 257: rows, 258: 1, 259: compression, 262: 1, 273: 8, 278: rows, 279: len(stream)}
    if compression == COMPRESSION.CCITTFAX3:
        tags[292] = t4_options
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return struct.pack("<4sI", b"II*\0", 8 + len(stream)) + stream + struct.pack("<H", len(tags)) + entries + bytes(4)
