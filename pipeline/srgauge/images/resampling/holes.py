"""Fill the pixels that have no data, so that a filter does not smear NaN or nodata over those that have."""

import numpy as np

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Pixels


def with_data(image: Pixels, region: Region) -> Array | None:
    """Boolean ``(y, x)``, false where a region is declared invalid or is not finite. None if it has no such pixel."""
    pixels, valid = image.read(region), image.valid(region)
    if pixels.dtype.kind != "f" or (finite := np.isfinite(pixels)).all():
        return valid
    return np.asarray(finite.all(2) if valid is None else finite.all(2) & valid)


def filled(pixels: Array, known: Array, reach: int) -> Array:
    """Each hole takes the nearest known pixel of its column or, failing that, the nearest filled one of its row.

    Neither step looks further than ``reach``, so tiles agree. Holes that lie further from all data become 0.
    """
    pixels, known = np.where(known[:, :, None], pixels, pixels.dtype.type(0)), known.copy()
    _fill_columns(pixels, known, reach)
    _fill_columns(pixels.swapaxes(0, 1), known.T, reach)
    return pixels


def _fill_columns(pixels: Array, known: Array, reach: int) -> None:
    rows, far = np.arange(len(known), dtype=np.int32)[:, None], len(known) + reach
    above = rows - np.maximum.accumulate(np.where(known, rows, -far))
    below = np.minimum.accumulate(np.where(known, rows, 2 * far)[::-1])[::-1] - rows
    y, x = np.nonzero(~known & (np.minimum(above, below) <= reach))
    up, down = above[y, x], below[y, x]
    pixels[y, x], known[y, x] = pixels[np.where(up <= down, y - up, y + down), x], True
