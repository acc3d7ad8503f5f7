"""Pixels as networks and users' functions take them: float32, with black at 0 and white at 1."""

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.layout import Array
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.survey import SLACK


def require_picture(metric: str, comparison: Comparison) -> None:
    if comparison.channels not in (1, 3):
        raise PairError(
            f"the metric {metric} needs RGB or grey images, not {comparison.channels} bands; score these without it"
        )


def require_known_black(metric: str, comparison: Comparison, block: Block) -> None:
    """A range that is only a width serves PSNR, but does not say where 0 lies."""
    given = comparison.ranges.given
    if given and given.low is None and not -SLACK <= block.offset <= 1:
        raise PairError(
            f"the metric {metric} takes values from 0 to 1, and the reference spans {block.survey.reference}; "
            "give both ends of the range, as --data-range LOW:HIGH"
        )


def scaled(pixels: Array, white: float, channels: int, kept: Array | None, fill: float | Array = np.nan) -> Array:
    """A new array, with grey repeated to ``channels``, and ``fill`` where pixels are left out."""
    result = np.empty((*pixels.shape[:2], channels), np.float32)
    with np.errstate(over="ignore"):  # left-out pixels may be vast
        np.divide(pixels, white, out=result, dtype=np.result_type(pixels, np.float32), casting="same_kind")
    if kept is not None:
        result[~kept] = fill
    return result
