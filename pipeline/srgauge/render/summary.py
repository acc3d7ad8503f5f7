"""A summary for a terminal, a paper, a spreadsheet or a program."""

from collections import Counter
from collections.abc import Sequence

from srgauge.analysis.cells import Cell
from srgauge.analysis.summary import Means
from srgauge.core.errors import RequestError, printable
from srgauge.core.identity import label
from srgauge.core.metric import PSNR, Description
from srgauge.render import grids
from srgauge.render.grids import Bold, Grid, number

_PARTIAL = "\N{DAGGER}"
_COUNTS = ("missing", "failed", "identical", "flagged")
_METRICS_BESIDE_COUNTS = 2

Column = tuple[str, list[str]]


def format_summary(summary: Means, style: str) -> str:
    if style == "json":
        return grids.to_json(vars(summary) | {"cells": [cell.record() for cell in summary.cells]})
    if style == "csv":
        return grids.to_csv([_flat(cell) | {"unscored": summary.unscored} for cell in summary.cells])
    if style not in ("text", "markdown", "latex"):
        raise RequestError(f"--format takes text, markdown, latex, csv or json, not {style!r}")
    escape = {"text": printable, "markdown": grids.markdown, "latex": grids.latex}[style]
    blocks = []
    for protocol, description in summary.protocols.items():
        cells = [cell for cell in summary.cells if cell.protocol == protocol]
        blocks.append(escape(f"Protocol {description}"))
        if style == "text":
            blocks.append(detailed(cells, summary.metrics).text())
        else:
            paper = _paper(cells, summary.metrics)
            blocks.append(paper.markdown() if style == "markdown" else paper.latex())
    notes = [how_averaged(summary), *summary.notes]
    if any(cell.partial for cell in summary.cells):
        notes.append(f"{_PARTIAL} Not comparable with the other methods, so not ranked.")
    notes += _flag_counts(summary) if style == "text" else _pair_counts(summary)
    return "\n\n".join([*blocks, ("\n" if style == "text" else "\n\n").join(map(escape, notes))])


def how_averaged(summary: Means) -> str:
    over = "each group's mean" if summary.average == "group" else "the images"
    text = f"Means are over {over}. Mean PSNR (dB) is over the finite values; pooled PSNR includes identical pairs."
    lower = [metric.heading for metric in summary.metrics if not metric.higher_is_better]
    return f"{text} Lower is better for {', '.join(lower)}." if lower else text


def _flat(cell: Cell) -> dict[str, object]:
    flags = " ".join(f"{name}:{count}" for name, count in cell.flags.items())
    return cell.record() | {"flags": flags, "worst": _worst(cell)}


def _worst(cell: Cell) -> str:
    return ", ".join(
        one["name"] if "/" in one["name"] else label(None, None, None, one["group"], one["name"]) for one in cell.worst
    )


def _mean(cell: Cell, metric: Description, *, fine: bool) -> str:
    statistics = cell.statistics[metric.name]
    text = metric.text(statistics.mean, fine=fine)
    if statistics.best:
        return Bold(text)
    return text + _PARTIAL if cell.partial else text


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
        columns.append((metric.title, [_mean(cell, metric, fine=True) for cell in cells]))
        columns.append(("sd", [number(one.std, metric.decimals(one.mean)) for one in each]))
        if metric.name == PSNR.name:
            columns.append(("Pooled", [metric.text(cell.pooled_psnr, fine=True) for cell in cells]))
    return columns


def _counts(cells: Sequence[Cell]) -> list[Column]:
    names = ["scored", "waiting", *_COUNTS] if any(cell.waiting for cell in cells) else ["scored", *_COUNTS]
    columns = [(name.title(), [f"{getattr(cell, name):,}" for cell in cells]) for name in names]
    return [*columns, ("Worst", [_worst(cell) for cell in cells])]


def _grid(cells: Sequence[Cell], figures: Sequence[Column], *, trailing_text: bool) -> Grid:
    labels = [("Set", [cell.column for cell in cells])] if any(cell.column for cell in cells) else []
    labels.append(("Method", [cell.method for cell in cells]))
    titles, columns = zip(*labels, *figures, strict=True)
    return Grid(titles, list(zip(*columns, strict=True)), labels=len(labels), trailing_text=trailing_text)


def _paper(cells: Sequence[Cell], metrics: Sequence[Description]) -> Grid:
    """Methods down the side, and datasets and scales across."""
    columns = list(dict.fromkeys(cell.column for cell in cells))
    places = {(cell.method.rpartition("@")[0] if cell.budget else cell.method, cell.column): cell for cell in cells}
    rows = []
    for method in sorted({method for method, _ in places}):
        found = [places.get((method, column)) for column in columns]
        rows.append(
            [method, *(_mean(cell, metric, fine=False) if cell else "-" for cell in found for metric in metrics)]
        )
    return Grid(["Method", *(f"{column} {metric.title}".strip() for column in columns for metric in metrics)], rows)


def _flag_counts(summary: Means) -> list[str]:
    totals = sum((Counter(cell.flags) for cell in summary.cells), Counter[str]())
    return [f"Flags: {', '.join(f'{name} {count:,}' for name, count in totals.items())}."] if totals else []


def _pair_counts(summary: Means) -> list[str]:
    lines = []
    for cell in summary.cells:
        if counts := [f"{count:,} {name}" for name in ("waiting", *_COUNTS) if (count := getattr(cell, name))]:
            lines.append(
                f"{cell.method} {cell.column} ({cell.protocol}): of {cell.pairs:,} pairs, {', '.join(counts)}."
            )
    return lines or ["No pair is missing, failed, identical or flagged."]
