"""Means of methods by dataset and scale, with the counts and notes that say how far to trust them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack

from srgauge.analysis.cell_totals import CONTEST, CellTotals
from srgauge.analysis.cells import Cell
from srgauge.analysis.combining import USED, combine
from srgauge.analysis.order import Order, chosen_metrics
from srgauge.analysis.quoted import Quoted, quoted_cell
from srgauge.analysis.slices import Slicer
from srgauge.core.errors import RequestError
from srgauge.core.metric import PSNR, SSIM, Description
from srgauge.core.options import checked
from srgauge.core.result_options import SummaryOptions
from srgauge.runs.columns import natural
from srgauge.runs.progress import Results, published, so_far
from srgauge.runs.stored import StoredRun
from srgauge.storage import files


@dataclass(kw_only=True)
class Means:
    """The data behind ``srgauge.Summary``, which describes its attributes."""

    cells: list[Cell]
    metrics: tuple[Description, ...]
    protocols: dict[str, str]
    methods: list[str]
    datasets: list[str]
    scales: list[int]
    average: str
    notes: list[str]
    unscored: int
    finished: bool
    waiting: int


def summarize(runs: Sequence[StoredRun], *, in_progress: bool = True, **given: Unpack[SummaryOptions]) -> Means:
    """Summarise one run or several, a piece at a time. Protocols are never mixed in a mean.

    Without ``in_progress``, a run whose update has not finished gives its table from before.
    """
    options = checked(SummaryOptions, given)
    order, slicer = Order(dict(options)), Slicer(options["by"], runs) if options["by"] else None
    results = [_results(run, slicer) if in_progress else published(run) for run in runs]
    measured = tuple({metric.name: metric for one in results for metric in one.metrics}.values())
    metrics, notes = chosen_metrics(measured, options["metric"]), [note for one in results for note in about_run(one)]
    if slicer:
        metrics, left_out = slicer.covered(metrics)
        notes += left_out
    if slicer and options["quoted"]:
        raise RequestError("quoted scores are means over whole datasets, so they have no slices; leave out --by")
    quoted = Quoted(files.absolute(options["quoted"]), measured) if options["quoted"] else None

    totals = CellTotals(metrics, slicer, by_group=options["average"] == "group", worst=options["worst"] or 0)
    for table in combine(results, tuple({one.name: one for one in (PSNR, SSIM, *metrics)}.values()), order, slicer):
        totals.add(table)
    cells = own = totals.cells()
    protocols = {protocol.label: protocol.describe() for one in results for protocol in one.settings.protocols}
    if quoted and own:
        rows = quoted.rows(own, known={"dataset": order.labels("dataset"), "protocol": list(protocols)})
        order.see_quoted(rows)
        cells = own + (others := [quoted_cell(row, metrics) for row in rows if order.shows(row)])
        notes += quoted.notes(others, own)
    order.require_chosen(any_shown=bool(own))
    if slicer:
        slicer.require_effect()
    cells.sort(key=lambda cell: _sorting(cell, order))

    versions = {(metric.name, metric.version) for one in results for metric in one.metrics}
    mixed = [metric for metric in metrics if sum(name == metric.name for name, _ in versions) > 1]
    notes += [f"The runs have different versions of {metric.title}, so it is not ranked." for metric in mixed]
    notes += totals.rank(cells, [metric for metric in metrics if metric not in mixed])
    return Means(
        cells=cells,
        metrics=metrics,
        protocols={label: protocols[label] for label in order.chosen("protocol") or protocols},
        methods=order.sorted("method", (cell.method for cell in cells)),
        datasets=order.sorted("dataset", (cell.dataset for cell in cells)),
        scales=order.sorted("scale", (cell.scale for cell in cells)),
        average=options["average"] or "image",
        notes=list(dict.fromkeys([*notes, *totals.cautions()])),
        unscored=sum(one.run.unscored.files for one in results),
        finished=all(one.run.finished for one in results),
        waiting=sum(one.progress.waiting for one in results if one.progress),
    )


def _results(run: StoredRun, slicer: Slicer | None) -> Results:
    if slicer and not run.finished:
        slicer.require_no_manifest()
    return so_far(run, [*USED, "reconstruction", *(slicer.columns(run, run.metrics) if slicer else ())])


def _sorting(cell: Cell, order: Order) -> list[object]:
    contest = [order.key(column, getattr(cell, column)) for column in CONTEST]
    return [*contest, *map(natural, cell.by.values()), order.key("method", cell.method), not cell.quoted]


def about_run(results: Results) -> Iterator[str]:
    run, progress = results.run, results.progress
    if progress:
        why = run.cause or "it is in progress, or was interrupted"
        yield (
            f"The latest update of {run.name} has not finished ({why}); these are its scores so far, "
            f"with {progress.finished:,} pairs finished and {progress.waiting:,} waiting."
        )
    elif not run.finished:
        yield f"The latest update of {run.name} did not finish; these are its scores from before."
    yield from run.unscored.notes()
