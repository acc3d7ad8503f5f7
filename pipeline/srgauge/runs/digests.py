"""Hashes of pixels that do not depend on the file format or the tile size. They are part of the run format.

The image is cut on a fixed grid. Each cell is hashed with its position as the seed, and the cells' hashes
are added, so tiles can contribute in any order.
"""

import numpy as np
import xxhash

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout, Pixels
from srgauge.metrics.blocks import mask_values

GRID = 256
_ALPHA_SEED = 1 << 63
_VALID_SEED = 1 << 62


def _cell(values: Array, cell: Region, seed: int = 0) -> int:
    if values.dtype.kind == "f":
        values = values + 0  # there are two zeros and many NaN, and each must hash one way
        if np.isnan(values.max()):
            values[np.isnan(values)] = np.nan
    data = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    return xxhash.xxh3_128_intdigest(data.data, seed + (cell.top // GRID << 32) + cell.left // GRID)


def pixel_sum(image: Pixels, region: Region) -> int:
    """What a region that starts on the grid adds to an image's hash. Opaque alpha and full validity add nothing."""
    layout, total = image.layout, 0
    for cell in region.split((GRID, GRID)):
        values = image.read(cell)
        if layout.alpha:
            values, alpha = values[:, :, :-1], values[:, :, -1]
            total += 0 if alpha.min() >= layout.opaque else _cell(alpha, cell, _ALPHA_SEED)
        valid = image.valid(cell)
        total += _cell(values, cell) + (0 if valid is None else _cell(valid, cell, _VALID_SEED))
    return total


def mask_sum(mask: Pixels, region: Region) -> int:
    """Likewise for a mask, of which only kept or left out counts."""
    return sum(_cell(mask_values(mask, cell), cell) for cell in region.split((GRID, GRID)))


def pixel_hash(layout: Layout, total: int) -> str:
    return _finish(
        f"{layout.height} {layout.width} {layout.channels} {layout.dtype.kind}{layout.dtype.itemsize}", total
    )


def mask_hash(layout: Layout, total: int) -> str:
    return _finish(f"{layout.height} {layout.width} mask", total)


def _finish(description: str, total: int) -> str:
    return xxhash.xxh3_128_hexdigest(f"{description} {total % (1 << 128):032x}".encode())
