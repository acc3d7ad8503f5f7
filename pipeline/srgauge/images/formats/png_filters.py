"""Numba source that undoes PNG's row filters.

A byte depends on its neighbours to the left, above, and above left, so neither a row nor a column can be
vectorised. A diagonal can. A band of rows is therefore skewed, each row one pixel behind the one above,
and then a whole diagonal is decoded at each step.
"""

from typing import Any

import numba
import numpy as np
from numba import types

from srgauge.native.intrinsics import inline, load_unaligned, local, pointer, retype, shift, store_unaligned

_SUB, _UP, _AVERAGE, _PAETH = 1, 2, 3, 4  # filter 0 stores bytes as they are
_DIAGONAL = 128  # bytes
_STEPS = 64  # diagonals held at once
_HELD = (_STEPS + 3) * _DIAGONAL


@inline
def _predict(kind: Any, left: Any, up: Any, corner: Any) -> Any:
    # Paeth takes whichever neighbour is nearest to left + up - corner. This finds it without absolute values.
    pivot = np.int16(3 * corner - up - left)
    low, high = min(left, up), max(left, up)
    guess = high if pivot <= low else low if high <= pivot else corner
    guess = np.int16((left + up) >> 1) if kind == _AVERAGE else guess
    guess = up if kind == _UP else guess
    guess = left if kind == _SUB else guess
    return np.int16(0) if kind == 0 else guess


def build(size: int) -> Any:
    """An unfilter for pixels of ``size`` bytes. It returns 1 if a row names no filter, and otherwise 0.

    The finished row above, or a row of zeros, must precede the target. Two bytes before that row and one
    before the source are read and ignored.
    """
    slot = 1 << (size - 1).bit_length()  # a pixel moves as one machine word
    word, lanes = numba.from_dtype(np.dtype(f"u{slot}")), _DIAGONAL // slot

    @inline
    def pixel_at(address: int) -> Any:
        """The word ends with the pixel, so that nothing after the source's end is touched."""
        return load_unaligned(address + size - slot, word) >> np.uint8(8 * (slot - size))

    @inline
    def undo_row(source: Any, row: Any, length: int) -> None:
        """Rows that need only the left neighbour, or only the upper one, are quicker taken singly."""
        if source[-1] != _SUB:
            keep = 255 if source[-1] == _UP else 0
            for x in range(length):
                row[x] = source[x] + (row[x - length] & keep)
            return
        left = local(types.uint8, size)
        for byte in range(size):
            left[byte] = 0
        for x in range(0, length, size):
            for byte in range(size):
                left[byte] += source[x + byte]
                row[x + byte] = left[byte]

    @inline
    def undo_band(filtered: int, target: int, rows: int, length: int, held: Any, kinds: Any) -> None:
        """Lane 0 is the finished row above the band, and lane n is the band's nth row."""
        width, diagonals = length // size, shift(held, 3 * _DIAGONAL)
        for byte in range(_DIAGONAL):
            lane = byte // slot
            kinds[byte] = pointer(filtered, types.uint8)[(lane - 1) * (length + 1)] if 0 < lane <= rows else 0
        for byte in range(_HELD):
            held[byte] = 0
        words = retype(diagonals, word)
        for start in range(0, width + rows, _STEPS):
            for lane in range(rows + 1):
                source = filtered + (lane - 1) * (length + 1) + 1 if lane else target - length
                for step in range(min(lane - start, _STEPS)):
                    words[step * lanes + lane] = 0
                for step in range(max(lane - start, 0), min(width + lane - start, _STEPS)):
                    words[step * lanes + lane] = pixel_at(source + (start + step - lane) * size)
            for step in range(min(width + rows - start, _STEPS)):
                now = shift(diagonals, step * _DIAGONAL)
                for byte in range(_DIAGONAL):
                    left, up = np.int16(now[byte - _DIAGONAL]), np.int16(now[byte - _DIAGONAL - slot])
                    now[byte] += _predict(kinds[byte], left, up, np.int16(now[byte - 2 * _DIAGONAL - slot]))
            for lane in range(1, rows + 1):
                row, last = target + (lane - 1) * length, width - 1 + lane - start
                for step in range(max(lane - start, 0), min(last, _STEPS)):
                    store_unaligned(row + (start + step - lane) * size, words[step * lanes + lane])
                if 0 <= last < _STEPS:  # a whole word here would spill into the next row
                    for byte in range(size):
                        pointer(row, types.uint8)[length - size + byte] = diagonals[
                            last * _DIAGONAL + lane * slot + byte
                        ]
            for byte in range(2 * _DIAGONAL):
                diagonals[byte - 2 * _DIAGONAL] = diagonals[byte + (_STEPS - 2) * _DIAGONAL]

    def unfilter(filtered: int, target: int, height: int, length: int) -> int:
        held, kinds, stored = local(types.uint8, _HELD), local(types.uint8, _DIAGONAL), pointer(filtered, types.uint8)
        for y in range(height):
            if stored[y * (length + 1)] > _PAETH:
                return 1
        y = 0
        while y < height:
            source, row, rows = filtered + y * (length + 1), target + y * length, 1
            if stored[y * (length + 1)] <= _UP:
                undo_row(pointer(source + 1, types.uint8), pointer(row, types.uint8), length)
            else:
                rows = min(lanes - 1, height - y)
                undo_band(source, row, rows, length, held, kinds)
            y += rows
        return 0

    return unfilter, types.int64(*[types.int64] * 4)
