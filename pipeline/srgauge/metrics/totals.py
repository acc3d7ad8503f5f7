"""Measure a pair block by block, add up the blocks' totals, and finish them. Arrays, files and tiles all come here."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.metrics.blocks import Block, Images, read_block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.measure import Measure, Sums, Value
from srgauge.metrics.psnr_ssim import Canvas, PsnrSsim
from srgauge.metrics.survey import Survey
from srgauge.metrics.workspace import Workspace

_MOST_WHOLE_BYTES = 2 << 30


class Totals(NamedTuple):
    """What one or more blocks add to a pair: their survey, and each measure's sums by its name.

    ``failure`` is a measure's error. It waits until the survey is judged, since that may show the real cause.
    """

    survey: Survey
    sums: dict[str, Sums]
    failure: PairError | None = None


def require_measurable(comparison: Comparison, measures: Iterable[Measure]) -> None:
    """Refuse, before any pixel is read, a pair that is too large for a measure that takes it whole."""
    height, width = comparison.bounds.shape
    for measure in measures:
        if measure.needs_whole_image and 4 * height * width * comparison.channels > _MOST_WHOLE_BYTES:
            raise PairError(
                f"the metric {measure.name} takes whole images, of at most {_MOST_WHOLE_BYTES >> 30} GiB as float32, "
                f"and these are {width} x {height}; score them without it"
            )


def halo_of(comparison: Comparison, measures: Iterable[Measure]) -> int:
    return max([measure.halo(comparison) for measure in measures], default=0)


def measure_block(
    comparison: Comparison,
    images: Images,
    core: Region,
    measures: Sequence[Measure],
    canvas: Canvas | None = None,
    *,
    tile: Region | None = None,
    workspace: Workspace | None = None,
) -> Totals:
    """The totals of ``core``. With no measures this is only a survey. ``canvas`` receives the SSIM map.

    Some measures take larger blocks of their own, and the core that holds such a block's first pixel brings its sums.
    ``tile`` is what the caller divides into cores, if that is not the whole pair.
    """
    larger = [measure for measure in measures if measure.needs_whole_image or measure.span]
    others = [measure for measure in measures if measure not in larger]
    block = read_block(comparison, images, core, halo_of(comparison, others), workspace)
    if canvas:
        canvas.blank_around(core.clip(comparison.ssim_area))
        others = [PsnrSsim(canvas) if isinstance(one, PsnrSsim) else one for one in others]
    sums = {}
    try:
        for measure in others:
            sums[measure.name] = _sums(measure, comparison, block)
        for measure in larger:
            spans = [span for span in _spans(measure, comparison, tile) if _starts_in(span, core)]
            blocks = (read_block(comparison, images, span, measure.halo(comparison), workspace) for span in spans)
            sums[measure.name] = _added(_sums(measure, comparison, one) for one in blocks)
    except PairError as failure:
        return Totals(block.survey, sums, failure)
    return Totals(block.survey, sums)


def _sums(measure: Measure, comparison: Comparison, block: Block) -> Sums:
    return () if block.core.empty else measure.sums(comparison, block)


def _spans(measure: Measure, comparison: Comparison, tile: Region | None) -> list[Region]:
    """Equal parts of the tile, or the whole pair."""
    if measure.span is None:
        return [comparison.bounds]
    tile = tile or comparison.bounds
    height, width = (math.ceil(side / math.ceil(side / measure.span)) for side in tile.shape)
    return [span.move(tile.top, tile.left) for span in tile.relative_to(tile).split((height, width))]


def _starts_in(region: Region, core: Region) -> bool:
    return core.top <= region.top < core.bottom and core.left <= region.left < core.right


def _added(parts: Iterable[Sums]) -> Sums:
    return tuple(map(math.fsum, zip(*filter(None, parts), strict=True)))


def merge(parts: Sequence[Totals]) -> Totals:
    """Add totals. The sums are exactly rounded, so the order of ``parts`` cannot move a score."""
    if len(parts) == 1:
        return parts[0]
    names = {name for part in parts for name in part.sums}
    sums = {name: _added(part.sums.get(name, ()) for part in parts) for name in names}
    return Totals(
        survey=reduce(Survey.merge, (part.survey for part in parts)),
        sums=sums,
        failure=next((part.failure for part in parts if part.failure), None),
    )


def finish(comparison: Comparison, totals: Totals, measures: Sequence[Measure]) -> tuple[dict[str, Value], set[str]]:
    """The measures' columns and the pair's flags, from the totals of all of its blocks."""
    flags = set(comparison.judge(totals.survey))
    if totals.failure:
        raise totals.failure
    values: dict[str, Value] = {}
    for measure in measures:
        values |= measure.finish(comparison, totals.sums[measure.name])
    if values.get("mse") == 0:
        flags.add("identical")
    return values, flags
