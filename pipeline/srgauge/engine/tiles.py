"""Choose how a pair is cut: into tiles for the workers, and each tile into the chunks of its map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from srgauge.core.geometry import block_shape
from srgauge.images.reader import Header
from srgauge.runs.digests import GRID

_TILE_SIDE = 4096
_TILE_BYTES = 64 << 20
_REMOTE_PIECES_A_SIDE = 4  # a tile's halo also fetches each piece round it
_CHUNK_SIDE = 1024


class Tiling(NamedTuple):
    """Tiles lie on the reference's grid. ``chunk`` divides ``tile``, or is None if there is one tile.

    ``separable`` says that every file can be read by region, so that tiles can go to different workers.
    """

    tile: tuple[int, int]
    chunk: tuple[int, int] | None
    separable: bool

    def chunk_of(self, height: int, width: int) -> tuple[int, int]:
        """The chunks of a map of this size."""
        if self.chunk is None:
            return block_shape(height, width)
        return min(self.chunk[0], height), min(self.chunk[1], width)


def _round_up(length: float, step: int) -> int:
    return max(math.ceil(length / step), 1) * step


def choose_tiling(images: Sequence[Header], side: int | None, *, is_remote: bool = False) -> Tiling:
    """The tiling of a reference, its reconstruction and perhaps a mask. ``side`` is the user's choice."""
    height, width = images[0].layout[:2]
    piece_shapes = [image.piece_shape for image in images if image.piece_shape]
    if not side and not piece_shapes:
        return Tiling((height, width), None, False)
    if side:
        rows = columns = _round_up(side, GRID)
    else:
        tall, wide = (max(lengths) for lengths in zip(*piece_shapes, strict=True))
        usual = max(_TILE_SIDE, _REMOTE_PIECES_A_SIDE * min(tall, wide) if is_remote else 0)
        pixels = min(usual**2, _TILE_BYTES // max(image.layout.pixel_bytes for image in images))
        if height * width <= pixels:
            return Tiling((height, width), None, False)
        # A tile is no smaller than the pieces that a file stores, or neighbours would each decode them.
        # For strips that makes it a band across the image.
        if tall >= height and wide >= width:  # rows on one side and columns on the other: nothing suits both
            tall = wide = 1
        columns = max(wide, min(math.isqrt(pixels), pixels // tall), pixels // height)
        rows = max(tall, pixels // min(columns, width))
        rows, columns = (_round_up(n, _CHUNK_SIDE if n > _CHUNK_SIDE else GRID) for n in (rows, columns))
    if rows >= height and columns >= width:
        return Tiling((height, width), None, False)
    chunk_rows = math.gcd(rows, _CHUNK_SIDE)
    chunk_columns = math.gcd(columns, _CHUNK_SIDE) if columns < width else _CHUNK_SIDE**2 // chunk_rows
    return Tiling((rows, columns), (chunk_rows, chunk_columns), len(piece_shapes) == len(images))
