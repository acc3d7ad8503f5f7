"""The pixels of a visual comparison: a reference, and one region of it and of each method's output."""

import contextlib
from collections.abc import Sequence
from functools import reduce as fold
from typing import NamedTuple

import numpy as np

from srgauge.analysis.evidence import Evidence
from srgauge.core.errors import RequestError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.metrics.blocks import Images, read_block
from srgauge.render.pictures import Read, as_bytes, image_reader, reduce
from srgauge.runs.columns import Row
from srgauge.runs.stored import StoredRun

_LEAST_SIDE, _MOST_SIDE, _SIDES_ACROSS = 48, 160, 6
_OVERVIEW = 3000
_STEP = 1024


class Crops(NamedTuple):
    """Pictures are 8-bit RGB. Regions are in the reference's pixels, and ``overview`` shows ``bounds`` of it."""

    overview: Array
    bounds: Region
    region: Region
    reference: Array
    outputs: list[Array]


class _Pair:
    """One row's images, in the coordinates of the reference. Methods may have trimmed it differently."""

    def __init__(self, evidence: Evidence) -> None:
        self._readers, self._comparison = evidence.images()
        top, left = self._comparison.origins[0]
        self.bounds, self.area = self._comparison.bounds.move(top, left), self._comparison.area.move(top, left)

    def reference(self, part: Region) -> Array:
        return image_reader(self._readers, self._comparison, 0)(part.relative_to(self.bounds))

    def output(self, part: Region) -> Array:
        return image_reader(self._readers, self._comparison, 1)(part.relative_to(self.bounds))

    def scored(self, part: Region) -> Array:
        """Boolean ``(y, x)``: false where a mask or nodata leaves a pixel out."""
        kept = read_block(self._comparison, Images(*self._readers), part.relative_to(self.bounds), 0).kept
        return np.ones(part.shape, bool) if kept is None else kept


def cut_crops(run: StoredRun, rows: Sequence[Row], *, region: Region | None, side: int | None) -> Crops:
    """``rows`` share a reference. Without a ``region``, it is the square of this ``side`` where they differ most."""
    with contextlib.ExitStack() as stack:
        pairs = [_Pair(stack.enter_context(contextlib.closing(Evidence(run, row)))) for row in rows]
        first, bounds = pairs[0], fold(Region.clip, (pair.bounds for pair in pairs))
        if region is None:
            area, outputs = fold(Region.clip, (pair.area for pair in pairs)), [pair.output for pair in pairs]
            side = side or min(max(min(bounds.shape) // _SIDES_ACROSS, _LEAST_SIDE), _MOST_SIDE)
            rivals = outputs if len(pairs) > 1 else [first.reference, first.output]
            region = most_different(rivals, first.scored, area, min(side, *area.shape))
        elif region.empty or region.clip(bounds) != region:
            raise RequestError(
                f"--region must lie within what every method covers, which is {bounds.shape[1]} x {bounds.shape[0]} "
                f"pixels from X {bounds.left} and Y {bounds.top}"
            )
        factor = -(-max(bounds.shape) // _OVERVIEW)
        height, width = (max(length // factor, 1) for length in bounds.shape)
        return Crops(
            overview=as_bytes(reduce(first.reference, bounds, (height, width))),
            bounds=bounds,
            region=region,
            reference=as_bytes(first.reference(region)),
            outputs=[as_bytes(pair.output(region)) for pair in pairs],
        )


def most_different(images: Sequence[Read], scored: Read, area: Region, side: int) -> Region:
    """The square in which the images vary most. Its middle counts most, so that the cause lies there."""
    corners = Region(area.top, area.left, area.bottom - side + 1, area.right - side + 1)
    highest, top, left = -1.0, area.top, area.left
    for cell in corners.split((_STEP, _STEP)):
        part = Region(cell.top, cell.left, cell.bottom + side - 1, cell.right + side - 1)
        sums = _variance(images, part) * scored(part)
        for length in (side // 2 + 1, side - side // 2):  # two boxes make a tent that is as wide as the square
            sums = _running_sums(_running_sums(sums, length).T, length).T
        y, x = map(int, np.unravel_index(sums.argmax(), sums.shape))
        if sums[y, x] > highest:
            highest, top, left = sums[y, x], cell.top + y, cell.left + x
    return Region(top, left, top + side, left + side)


def _variance(images: Sequence[Read], part: Region) -> Array:
    """Of each pixel as it is shown, up to a factor. One image is held at a time."""
    total, squares = np.zeros((2, *part.shape, 3), np.int32)
    for read in images:
        shown = as_bytes(read(part)).astype(np.int32)
        total += shown
        squares += shown * shown
    variance: Array = (len(images) * squares - total * total).sum(axis=2, dtype=np.int64)
    return variance


def _running_sums(values: Array, length: int) -> Array:
    """The sum of each ``length`` rows in a row."""
    totals = np.pad(values, ((1, 0), (0, 0))).cumsum(axis=0, dtype=np.float64)
    sums: Array = totals[length:] - totals[:-length]
    return sums
