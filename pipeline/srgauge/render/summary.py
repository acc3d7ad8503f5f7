"""A summary for a terminal, a paper, a notebook, a spreadsheet or a program."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from srgauge.analysis.cells import Cell
from srgauge.analysis.summary import Means
from srgauge.core.errors import RequestError, printable
from srgauge.core.identity import label
from srgauge.core.metric import PSNR, Description
from srgauge.render import grids, latex
from srgauge.render.grids import Grid, number
from srgauge.render.paper import PARTIAL, QUOTED, marked_mean, marked_method, paper_table

_COUNTS = ("missing", "failed", "identical")
_METRICS_BESIDE_COUNTS = 2

Column = tuple[str, list[str]]


def format_summary(summary: Means, style: str) -> str:
    if style == "json":
        return grids.to_json(vars(summary) | {"cells": [cell.record() for cell in summary.cells]})
    if style == "csv":
        return grids.to_csv(_flat(summary))
    if style not in ("text", "markdown", "latex"):
        raise RequestError(f"--format takes text, markdown, latex, csv or json, not {style!r}")
    if style == "latex":
        return _latex(summary)
    blocks = []
    for heading, cells in _protocols(summary):
        if style == "text":
            blocks += [printable(heading), detailed(cells, summary.metrics).text()]
        else:
            blocks += [grids.markdown(heading), paper_table(summary, cells).grid().markdown()]
    if style == "text":
        return "\n\n".join([*blocks, "\n".join(map(printable, [*_notes(summary), *_flag_counts(summary)]))])
    return "\n\n".join([*blocks, *map(grids.markdown, _paper_notes(summary, second="in italics"))])


def _latex(summary: Means) -> str:
    """Nothing but the tables is typeset. A blank line parts two of them, so one alone fits in any box."""
    protocols = _protocols(summary)
    tables = [f"{latex.comment(heading)}\n{paper_table(summary, cells).latex()}" for heading, cells in protocols]
    notes = _paper_notes(summary, second="underlined")
    notes += latex.caution(name for cell in summary.cells for name in (cell.method, cell.column))
    return "\n".join(["\n\n".join(tables), *map(latex.comment, notes)])


def summary_html(summary: Means) -> str:
    protocols = _protocols(summary)
    tables = (f"<p>{grids.html_text(title)}</p>{paper_table(summary, cells).html()}" for title, cells in protocols)
    return f"<div>{''.join(tables)}{grids.html_notes(_paper_notes(summary, second='underlined'))}</div>"


def flat_table(summary: Means) -> pa.Table:
    """The CSV's columns. One that is null throughout still has its type."""
    table, kinds = pa.Table.from_pylist(_flat(summary)), {"dataset": pa.string(), "scale": pa.int64()}
    return table.cast(
        pa.schema(
            field.with_type(kinds.get(field.name, pa.float64())) if field.type == pa.null() else field
            for field in table.schema
        )
    )


def _protocols(summary: Means) -> list[tuple[str, list[Cell]]]:
    return [
        (f"Protocol {description}", [cell for cell in summary.cells if cell.protocol == protocol])
        for protocol, description in summary.protocols.items()
    ]


def _notes(summary: Means) -> list[str]:
    notes = [how_averaged(summary), *summary.notes]
    if any(cell.partial for cell in summary.cells):
        notes.append(f"{PARTIAL} Not comparable with the other methods, so not ranked.")
    if any(cell.quoted for cell in summary.cells):
        notes.append(f"{QUOTED} Quoted from elsewhere, and not scored in this run.")
    return notes


def _paper_notes(summary: Means, *, second: str) -> list[str]:
    is_ranked = any(one.best for cell in summary.cells for one in cell.statistics.values())
    legend = [f"The best is in bold, and the second best {second}."] if is_ranked else []
    return [*legend, *_notes(summary), *_pair_counts(summary)]


def how_averaged(summary: Means) -> str:
    over = "each group's mean" if summary.average == "group" else "the images"
    text = f"Means are over {over}. Mean PSNR (dB) is over the finite values; pooled PSNR includes identical pairs."
    lower = [metric.heading for metric in summary.metrics if not metric.higher_is_better]
    return f"{text} Lower is better for {', '.join(lower)}." if lower else text


def _flat(summary: Means) -> list[dict[str, object]]:
    records = []
    for cell in summary.cells:
        flags = " ".join(f"{name}:{count}" for name, count in cell.flags.items())
        records.append(cell.record() | {"flags": flags, "worst": _worst(cell), "unscored": summary.unscored})
    return records


def _worst(cell: Cell) -> str:
    return ", ".join(
        one["name"] if "/" in one["name"] else label(None, None, None, one["group"], one["name"]) for one in cell.worst
    )


def detailed(cells: Sequence[Cell], metrics: Sequence[Description]) -> Grid:
    """One line for each cell, with its spread and counts."""
    return _grid(cells, [*_scores(cells, metrics), *_counts(cells)], trailing_text=True)


def for_a_page(cells: Sequence[Cell], metrics: Sequence[Description]) -> list[Grid]:
    """The same, in two tables if one would push the counts out of sight."""
    if len(metrics) <= _METRICS_BESIDE_COUNTS:
        return [detailed(cells, metrics)]
    return [
        _grid(cells, _scores(cells, metrics), trailing_text=False),
        _grid(cells, _counts(cells), trailing_text=True),
    ]


def _scores(cells: Sequence[Cell], metrics: Sequence[Description]) -> list[Column]:
    columns = []
    for metric in metrics:
        each = [cell.statistics[metric.name] for cell in cells]
        columns.append((metric.title, [marked_mean(cell, metric, fine=True) for cell in cells]))
        columns.append(("sd", [number(one.std, metric.decimals(one.mean)) for one in each]))
        if metric.name == PSNR.name:
            columns.append(("Pooled", [metric.text(cell.pooled_psnr, fine=True) for cell in cells]))
    return columns


def _counts(cells: Sequence[Cell]) -> list[Column]:
    names = ["scored", "waiting", *_COUNTS] if any(cell.waiting for cell in cells) else ["scored", *_COUNTS]
    columns = [(name.title(), ["-" if cell.quoted else f"{getattr(cell, name):,}" for cell in cells]) for name in names]
    flagged = ["-" if cell.quoted else f"{cell.flagged:,}{_flagged(cell)}" for cell in cells]
    return [*columns, ("Flagged", flagged), ("Worst by SSIM", [_worst(cell) for cell in cells])]


def _grid(cells: Sequence[Cell], figures: Sequence[Column], *, trailing_text: bool) -> Grid:
    labels = [("Set", [cell.column for cell in cells])] if any(cell.column for cell in cells) else []
    labels.append(("Method", [marked_method(cell.method, quoted=cell.quoted) for cell in cells]))
    titles, columns = zip(*labels, *figures, strict=True)
    return Grid(titles, list(zip(*columns, strict=True)), labels=len(labels), trailing_text=trailing_text)


def _flagged(cell: Cell) -> str:
    """What follows the count of flagged pairs: each flag, with its own count if there are several."""
    named = [name if len(cell.flags) == 1 else f"{name} {count:,}" for name, count in cell.flags.items()]
    return f" ({', '.join(named)})" if named else ""


def _flag_counts(summary: Means) -> list[str]:
    totals = sum((Counter(cell.flags) for cell in summary.cells), Counter[str]())
    return [f"Flags: {', '.join(f'{name} {count:,}' for name, count in totals.items())}."] if totals else []


def _pair_counts(summary: Means) -> list[str]:
    lines = []
    for cell in summary.cells:
        names = "waiting", *_COUNTS, "flagged"
        if counts := [f"{count:,} {name}" for name in names if (count := getattr(cell, name))]:
            where = label(None, cell.method, None, cell.column, f"({cell.protocol})")
            lines.append(f"{where}: of {cell.pairs:,} pairs, {', '.join(counts)}{_flagged(cell)}.")
    return lines or ["No pair is missing, failed, identical or flagged."]
