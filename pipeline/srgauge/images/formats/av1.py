"""What the headers of an AV1 still picture say of its size, and of whether it is lossless.

No decoder's interface tells the second. The fields are those of section 5 of the AV1 specification.
"""

from typing import NamedTuple

_SEQUENCE_HEADER, _FRAME_HEADER, _FRAME = 1, 3, 6
_IDENTITY_MATRIX = 0
_SRGB = (1, 13, _IDENTITY_MATRIX)
_HEADER_BYTES = 64


class Picture(NamedTuple):
    """``exact_samples``: no quantizer was used. ``exact_colour``: they are grey or RGB, at full range."""

    width: int
    height: int
    exact_samples: bool
    exact_colour: bool


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._value, self._left = int.from_bytes(data[:_HEADER_BYTES].ljust(_HEADER_BYTES, b"\xff")), 8 * _HEADER_BYTES

    def take(self, count: int = 1) -> int:
        self._left -= count
        return (self._value >> self._left) & ((1 << count) - 1)


def describe(data: bytes) -> Picture | None:
    """None if the stream has the longer headers of video."""
    units = _units(data)
    frame = units.get(_FRAME) or units.get(_FRAME_HEADER)
    sequence = _Bits(units.get(_SEQUENCE_HEADER, b"\0"))
    profile, _, reduced, _ = (sequence.take(count) for count in (3, 1, 1, 5))
    if not reduced or not frame:
        return None
    width_bits, height_bits = sequence.take(4) + 1, sequence.take(4) + 1
    width, height = sequence.take(width_bits) + 1, sequence.take(height_bits) + 1
    block = 128 if sequence.take() else 64
    _, may_upscale, _ = (sequence.take(count) for count in (2, 1, 2))
    high_depth = sequence.take()
    twelve_bits = profile == 2 and high_depth and sequence.take()
    grey = profile != 1 and bool(sequence.take())
    colour = (sequence.take(8), sequence.take(8), sequence.take(8)) if sequence.take() else None
    if grey:
        exact_colour = bool(sequence.take())
    elif colour and colour[2] == _IDENTITY_MATRIX:
        exact_colour = colour == _SRGB or (bool(sequence.take()) and not (twelve_bits and sequence.take()))
    else:
        return Picture(width, height, exact_samples=False, exact_colour=False)
    # The index, a flag for each plane's differences from it, and flags for matrices and for segments.
    quantizer_bits = 11 if grey else 13 + sequence.take()
    blocks = -(-width // block), -(-height // block)
    header = _Bits(frame)
    exact_samples = _reach_quantizer(header, bool(may_upscale), blocks, block) and not header.take(quantizer_bits)
    return Picture(width, height, exact_samples=exact_samples, exact_colour=exact_colour)


def _units(data: bytes) -> dict[int, bytes]:
    """The start of the first unit of each type."""
    units: dict[int, bytes] = {}
    position = 0
    while position < len(data) and _FRAME not in units:
        kind, extended, sized = data[position] >> 3 & 15, data[position] >> 2 & 1, data[position] >> 1 & 1
        position += 1 + extended
        size = 0 if sized else len(data)
        for index, byte in enumerate(data[position : position + 8] if sized else b""):
            size |= (byte & 0x7F) << 7 * index
            position += 1
            if byte < 0x80:
                break
        units.setdefault(kind, data[position : position + min(size, _HEADER_BYTES)])
        position += size
    return units


def _reach_quantizer(header: _Bits, may_upscale: bool, blocks: tuple[int, int], block: int) -> bool:
    """Pass the fields of a frame's header that come first. False if it is upscaled or has uneven tiles."""
    header.take()
    screen_content = header.take()
    if screen_content:
        header.take()
    if may_upscale and header.take():
        return False
    if header.take():  # a size for display
        header.take(32)
    if screen_content:
        header.take()
    if not header.take():
        return False
    across, down = blocks
    least_columns = _doublings(4096 // block, across)
    least_tiles = max(least_columns, _doublings(4096 * 2304 // block**2, across * down))
    columns = _tile_doublings(header, least_columns, across)
    rows = _tile_doublings(header, max(least_tiles - columns, 0), down)
    if columns or rows:
        header.take(columns + rows + 2)
    return True


def _tile_doublings(header: _Bits, least: int, blocks: int) -> int:
    count = least
    while count < _doublings(1, min(blocks, 64)) and header.take():
        count += 1
    return count


def _doublings(start: int, target: int) -> int:
    return (-(-target // start) - 1).bit_length()
