"""Numba source that undoes PNG's row filters."""

from typing import Any

import numpy as np
from numba import types

from srgauge.metrics.jit.intrinsics import inline, local, pointer, shift

_SUB, _UP, _AVERAGE, _PAETH = 1, 2, 3, 4  # filter 0 stores bytes as they are


@inline
def _paeth(left: Any, up: Any, corner: Any) -> Any:
    """Whichever neighbour is nearest to left + up - corner, found without branches or absolute values."""
    pivot = 3 * corner - up - left
    low, high = min(left, up), max(left, up)
    return high if pivot <= low else low if high <= pivot else corner


def build(size: int) -> Any:
    """An unfilter for pixels of ``size`` bytes. It returns 1 if a row names no filter, and otherwise 0.

    A row of zeros must precede the target. The source may lie in the same buffer, at least a row further on.
    """

    @inline
    def undo(kind: int, source: Any, row: Any, above: Any, length: int) -> None:
        # Each byte depends on the one a pixel to its left. Held in registers, that costs no reload.
        left, corner = local(types.int64, size), local(types.int64, size)
        for byte in range(size):
            left[byte] = corner[byte] = 0
        for x in range(0, length, size):
            for byte in range(size):
                up = np.int64(above[x + byte])
                if kind == _SUB:
                    guess = left[byte]
                elif kind == _AVERAGE:
                    guess = (left[byte] + up) >> 1
                else:
                    guess = _paeth(left[byte], up, corner[byte])
                value = (np.int64(source[x + byte]) + guess) & 255
                row[x + byte], left[byte], corner[byte] = value, value, up

    def unfilter(filtered: int, target: int, height: int, length: int) -> int:
        for y in range(height):
            source = pointer(filtered + y * (length + 1) + 1, types.uint8)
            row = pointer(target + y * length, types.uint8)
            kind, above = source[-1], shift(row, -length)
            if kind <= _UP and kind != _SUB:
                for x in range(length):
                    row[x] = source[x] + (above[x] if kind == _UP else 0)
            elif kind == _SUB:
                undo(_SUB, source, row, above, length)
            elif kind == _AVERAGE:
                undo(_AVERAGE, source, row, above, length)
            elif kind == _PAETH:
                undo(_PAETH, source, row, above, length)
            else:
                return 1
        return 0

    return unfilter, types.int64(*[types.int64] * 4)
