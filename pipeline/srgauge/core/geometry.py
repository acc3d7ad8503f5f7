"""Rectangles of pixels, and the grids that divide them."""

from collections.abc import Iterator
from typing import NamedTuple

_BLOCK_PIXELS = 1 << 20
_BLOCK_SIDE = 1 << 10


class Region(NamedTuple):
    """Rows ``top`` to ``bottom`` and columns ``left`` to ``right``, the ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        top, left, bottom, right = self
        return bottom - top if bottom > top else 0, right - left if right > left else 0

    @property
    def empty(self) -> bool:
        return self.bottom <= self.top or self.right <= self.left

    def grow(self, margin: int) -> "Region":
        """This region with ``margin`` more pixels on every side, or fewer if it is negative."""
        top, left, bottom, right = self
        return Region(top - margin, left - margin, bottom + margin, right + margin)

    def move(self, down: int, across: int) -> "Region":
        top, left, bottom, right = self
        return Region(top + down, left + across, bottom + down, right + across) if down or across else self

    def relative_to(self, outer: "Region") -> "Region":
        """This region in the coordinates of ``outer``."""
        return self.move(-outer.top, -outer.left)

    def clip(self, other: "Region") -> "Region":
        """The part that lies in ``other`` too. Mostly one holds the other, which is quicker to see."""
        top, left, bottom, right = self
        if top >= other.top and left >= other.left and bottom <= other.bottom and right <= other.right:
            return self
        if top <= other.top and left <= other.left and bottom >= other.bottom and right >= other.right:
            return other
        return Region(max(top, other.top), max(left, other.left), min(bottom, other.bottom), min(right, other.right))

    def within(self, outer: "Region") -> tuple[slice, slice]:
        """Where this region lies in an array that holds ``outer``."""
        top, left, bottom, right = self
        return slice(top - outer.top, bottom - outer.top), slice(left - outer.left, right - outer.left)

    def split(self, shape: tuple[int, int]) -> Iterator["Region"]:
        """The cells of a grid from pixel (0, 0) that touch this region, each clipped to it."""
        rows, columns = shape
        if not self.empty:
            for top in range(self.top - self.top % rows, self.bottom, rows):
                for left in range(self.left - self.left % columns, self.right, columns):
                    yield Region(top, left, top + rows, left + columns).clip(self)


NOWHERE = Region(0, 0, 0, 0)


def block_shape(height: int, width: int) -> tuple[int, int]:
    """How an untiled image is divided for the kernel: equal bands of about a megapixel.

    A block is also one chunk of the stored map, and equal bands leave no chunk half empty.
    """
    if width > 4 * _BLOCK_SIDE:
        return min(height, _BLOCK_SIDE), _BLOCK_SIDE
    bands = -(-height * width // _BLOCK_PIXELS)
    return -(-height // bands), width
