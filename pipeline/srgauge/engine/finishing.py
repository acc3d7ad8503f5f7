"""From the totals of a pair's tiles to its rows. The driver does this only for a pair that was split."""

from collections.abc import Sequence

from srgauge.core.errors import PairError, redact
from srgauge.core.geometry import Region
from srgauge.core.layout import Layout
from srgauge.datasets.pairs import Pair
from srgauge.engine.work import Context, Plan, Result, TileTotals
from srgauge.images.reader import Header
from srgauge.metrics import totals as measuring
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.totals import Totals
from srgauge.runs import digests, maps
from srgauge.runs.lease import this_machine

_FULL_CHROMA = (None, "4:4:4")


def about(pair: Pair, error: PairError) -> str:
    assert pair.reconstruction
    return redact(f"{pair.reconstruction.url} against {pair.reference.url}: {error}")


def tiles_of(plan: Plan) -> list[Region]:
    """The tiles to score. There are none if no protocol can compare the pair."""
    if all(isinstance(one, str) for one in plan.comparisons):
        return []
    bounds = plan.headers[0].layout.bounds
    return [bounds] if plan.tiling.chunk is None else list(bounds.split(plan.tiling.tile))


def require_unchanged(context: Context, pair: Pair) -> None:
    """Call after a pair was read in pieces, which could have come from two versions of a file.

    Only the machine that listed a file is sure to see the same state. Others go by its size and time.
    """
    for source in filter(None, (pair.reference, pair.reconstruction, pair.mask)):
        now = source.again()
        if now is None:
            same = False
        elif context.listed_on == this_machine() and source.versioned:
            same = now.state == source.state
        else:
            same = (now.weight, now.modified) == (source.weight, source.modified)
        if not same:
            raise PairError(f"{source.url} changed while it was being scored; run again")


def _merged(tiles: Sequence[TileTotals], index: int) -> Totals | str:
    parts = [tile.totals[index] for tile in tiles]
    errors = [part for part in parts if isinstance(part, str)]
    return errors[0] if errors else measuring.merge([part for part in parts if not isinstance(part, str)])


def after_survey(plan: Plan, tiles: Sequence[TileTotals]) -> Plan:
    """The plan for the second pass, with the reference's maximum as each row's range."""
    comparisons: list[Comparison | str] = []
    for index, comparison in enumerate(plan.comparisons):
        if not isinstance(comparison, str):
            totals = _merged(tiles, index)
            try:
                comparison = (
                    totals if isinstance(totals, str) else comparison.with_maximum(totals.survey.reference.high)
                )
            except PairError as error:
                comparison = about(plan.item.pair, error)
        comparisons.append(comparison)
    return plan._replace(comparisons=tuple(comparisons))


def finish(context: Context, plan: Plan, tiles: Sequence[TileTotals]) -> list[Result]:
    """The rows of a pair, from the totals of all of its tiles in order."""
    item, results = plan.item, []
    for index, (row, comparison) in enumerate(zip(item.rows, plan.comparisons, strict=True)):
        totals = comparison if isinstance(comparison, str) else _merged(tiles, index)
        if isinstance(comparison, str) or isinstance(totals, str):
            results.append(Result(item.number, row.protocol, {}, str(totals)))
            continue
        try:
            values, flags = measuring.finish(comparison, totals, [context.measures[place] for place in row.measures])
        except PairError as refusal:
            results.append(Result(item.number, row.protocol, {}, about(item.pair, refusal)))
            continue
        columns: dict[str, object] = dict(values)
        if row.is_whole:
            columns |= _describe(plan, comparison, tiles, flags)
            columns["map"] = maps.map_path(row.key) if row.with_map and not comparison.ssim_area.empty else None
            columns["files_hash"] = tiles[0].files_hash
        results.append(Result(item.number, row.protocol, columns))
    return results


def _describe(plan: Plan, comparison: Comparison, tiles: Sequence[TileTotals], flags: set[str]) -> dict[str, object]:
    """The columns that say what was compared, and how."""
    reference, reconstruction, *mask = plan.headers
    assert plan.item.pair.reconstruction
    flags = {*flags, *_codec_flags(reference, reconstruction), *plan.item.pair.reconstruction.flags(reconstruction)}
    return {
        "flags": sorted(flags),
        "reference_hash": digests.pixel_hash(reference.layout, sum([tile.reference_hash for tile in tiles])),
        "mask_hash": digests.mask_hash(mask[0].layout, sum(tile.mask_hash for tile in tiles)) if mask else None,
        **comparison_columns(comparison, reference.layout),
        "reference_codec": reference.codec,
        "reference_subsampling": reference.subsampling,
        "reference_bytes": reference.size,
        "reference_bpp": reference.bpp,
        "reconstruction_codec": reconstruction.codec,
        "reconstruction_subsampling": reconstruction.subsampling,
        "reconstruction_bytes": reconstruction.size,
        "reconstruction_bpp": reconstruction.bpp,
    }


def comparison_columns(comparison: Comparison, reference: Layout) -> dict[str, object]:
    """Those that a pair has even without files."""
    return {
        "height": comparison.bounds.bottom,
        "width": comparison.bounds.right,
        "color": comparison.color,
        "data_range": comparison.ranges.reference.span,
        "range_low": comparison.ranges.reference.black,
        "reference_height": reference.height,
        "reference_width": reference.width,
    }


def _codec_flags(reference: Header, reconstruction: Header) -> list[str]:
    flags = ["lossy_reference"] if reference.lossy else []
    if reference.subsampling not in _FULL_CHROMA or reconstruction.subsampling not in _FULL_CHROMA:
        flags.append("chroma_subsampled")
    return flags
