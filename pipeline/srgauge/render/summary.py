"""A summary for a terminal, a paper, a spreadsheet or a program."""

from dataclasses import asdict

from srgauge.analysis.summary import PSNR_DIGITS, SSIM_DIGITS, Cell, Summary
from srgauge.core.errors import RequestError, printable
from srgauge.datasets.pairs import label
from srgauge.render import grids
from srgauge.render.grids import Bold, Grid, number

_PARTIAL = "\N{DAGGER}"


def render(summary: Summary, style: str) -> str:
    if style == "json":
        return grids.to_json(asdict(summary))
    if style == "csv":
        return grids.to_csv([_flat(cell) for cell in summary.cells])
    if style not in ("text", "markdown", "latex"):
        raise RequestError(f"--format takes text, markdown, latex, csv or json, not {style!r}")
    escape = {"text": printable, "markdown": grids.markdown, "latex": grids.latex}[style]
    blocks = []
    for protocol, description in summary.protocols.items():
        cells = [cell for cell in summary.cells if cell.protocol == protocol]
        heading = escape(f"Protocol {description}")
        if style == "text":
            blocks.append(f"{heading}\n\n{detailed(cells).text()}")
        else:
            blocks += [heading, getattr(_paper(cells), style)()]
    notes = [how_averaged(summary), *summary.notes]
    notes += _flag_counts(summary) if style == "text" else _pair_counts(summary)
    return "\n\n".join([*blocks, ("\n" if style == "text" else "\n\n").join(map(escape, notes))])


def how_averaged(summary: Summary) -> str:
    over = "each group's mean" if summary.average == "group" else "the images"
    return f"Means are over {over}. Mean PSNR (dB) is over the finite values; pooled PSNR includes identical pairs."


def _flat(cell: Cell) -> dict[str, object]:
    flags = " ".join(f"{name}:{count}" for name, count in cell.flags.items())
    return asdict(cell) | {"flags": flags, "worst": _worst(cell)}


def _worst(cell: Cell) -> str:
    return ", ".join(
        one["name"] if "/" in one["name"] else label(None, None, None, one["group"], one["name"]) for one in cell.worst
    )


def _mean(cell: Cell, metric: str, digits: int) -> str:
    text = number(getattr(cell, metric), digits)
    return Bold(text) if getattr(cell, f"best_{metric}") else text + _PARTIAL * cell.partial


def detailed(cells: list[Cell]) -> Grid:
    """One line for each cell, with its spread and counts."""
    labelled = any(cell.column for cell in cells)
    counts = ("missing", "failed", "identical", "flagged")
    header = ["Method", "PSNR", "sd", "Pooled", "SSIM", "sd", "Scored", *map(str.title, counts), "Worst"]
    rows = [
        [
            *[cell.column] * labelled,
            cell.method,
            _mean(cell, "psnr", 4),
            number(cell.psnr_std, 2),
            number(cell.pooled_psnr, 4),
            _mean(cell, "ssim", 5),
            number(cell.ssim_std, 3),
            *(f"{getattr(cell, count):,}" for count in ("scored", *counts)),
            _worst(cell),
        ]
        for cell in cells
    ]
    return Grid([*["Set"] * labelled, *header], rows, 1 + labelled, trailing_text=True)


def _paper(cells: list[Cell]) -> Grid:
    """Methods down the side, and datasets and scales across."""
    columns = list(dict.fromkeys(cell.column for cell in cells))
    places = {(cell.method.rpartition("@")[0] if cell.budget else cell.method, cell.column): cell for cell in cells}
    rows = []
    for method in sorted({method for method, _ in places}):
        row = [method]
        for column in columns:
            cell = places.get((method, column))
            row += [_mean(cell, "psnr", PSNR_DIGITS), _mean(cell, "ssim", SSIM_DIGITS)] if cell else ["-", "-"]
        rows.append(row)
    return Grid(["Method", *(f"{column} {metric}".strip() for column in columns for metric in ("PSNR", "SSIM"))], rows)


def _flag_counts(summary: Summary) -> list[str]:
    totals: dict[str, int] = {}
    for cell in summary.cells:
        for name, count in cell.flags.items():
            totals[name] = totals.get(name, 0) + count
    flags = [f"Flags: {', '.join(f'{name} {count:,}' for name, count in totals.items())}."] if totals else []
    return flags + _legend(summary)


def _pair_counts(summary: Summary) -> list[str]:
    lines = []
    for cell in summary.cells:
        counts = [
            f"{n:,} {name}" for name in ("missing", "failed", "identical", "flagged") if (n := getattr(cell, name))
        ]
        if counts:
            lines.append(
                f"{cell.method} {cell.column} ({cell.protocol}): of {cell.pairs:,} pairs, {', '.join(counts)}."
            )
    return _legend(summary) + (lines or ["No pair is missing, failed, identical or flagged."])


def _legend(summary: Summary) -> list[str]:
    return [f"{_PARTIAL} Not comparable with the other methods, so not ranked."] * any(
        cell.partial for cell in summary.cells
    )
