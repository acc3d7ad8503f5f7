"""The differences between two methods, for people and for programs."""

from dataclasses import asdict

import pyarrow as pa

from srgauge.analysis.differences import Contrast, Difference
from srgauge.core.errors import RequestError, printable
from srgauge.core.identity import label
from srgauge.core.metric import Description
from srgauge.render import grids
from srgauge.render.grids import Grid, number

_COLUMNS = pa.schema(
    [
        ("dataset", pa.string()),
        ("scale", pa.int64()),
        ("protocol", pa.string()),
        ("metric", pa.string()),
        ("n", pa.int64()),
        *((name, pa.float64()) for name in ("difference", "low", "high", "p")),
        *((name, pa.int64()) for name in ("wins", "losses")),
    ]
)


def format_differences(contrast: Contrast, style: str) -> str:
    if style == "json":
        return grids.to_json(vars(contrast))
    if style == "csv":
        return grids.to_csv(flat_table(contrast).to_pylist())
    title, grid, notes = _title(contrast), _grid(contrast), _notes(contrast)
    if style == "text":
        return "\n\n".join([printable(title), grid.text(), "\n".join(map(printable, notes))])
    if style == "markdown":
        return "\n\n".join([grids.markdown(title), grid.markdown(), *map(grids.markdown, notes)])
    raise RequestError(f"--format takes text, markdown, csv or json, not {style!r}")


def differences_html(contrast: Contrast) -> str:
    title = grids.html_text(_title(contrast))
    return f"<div><p>{title}</p>{_grid(contrast).html()}{grids.html_notes(_notes(contrast))}</div>"


def flat_table(contrast: Contrast) -> pa.Table:
    return pa.Table.from_pylist(list(map(asdict, contrast.rows)), _COLUMNS)


def _title(contrast: Contrast) -> str:
    return f"Differences are {contrast.b} less {contrast.a}. Wins and losses are those of {contrast.b}."


def _grid(contrast: Contrast) -> Grid:
    metrics, rows = {metric.name: metric for metric in contrast.metrics}, []
    for one in contrast.rows:
        metric = metrics[one.metric]
        digits = metric.decimals(one.difference, fine=True)
        mean, low, high = (number(value, digits, signed=True) for value in (one.difference, one.low, one.high))
        rows.append(
            [
                label(one.dataset, None, one.scale, f"[{one.protocol}]"),
                metric.heading,
                f"{one.n:,} {one.over.removesuffix('s') if one.n == 1 else one.over}",
                mean,
                "-" if one.low is None else f"{low} to {high}",
                "-" if one.p is None else f"{one.p:.3g}",
                f"{one.wins:,}",
                f"{one.losses:,}",
                _better(one, metric, contrast),
            ]
        )
    header = ["Set", "Metric", "n", "Difference", "95% interval", "p", "Wins", "Losses", "Better"]
    return Grid(header, rows, labels=2, trailing_text=True)


def _better(one: Difference, metric: Description, contrast: Contrast) -> str:
    if one.low is None or one.high is None:
        return "(too few to test)"
    if one.low <= 0 <= one.high:
        return "(not clear)" if one.wins or one.losses else "(equal)"
    return contrast.b if metric.sign * one.low > 0 else contrast.a


def _notes(contrast: Contrast) -> list[str]:
    notes = [
        "A method is better if the interval of a paired t test leaves out 0. That speaks of other images like these, "
        "not of training again."
    ]
    if any(one.over == "groups" for one in contrast.rows):
        notes.append("Each group is averaged first and counts once. If its images are unrelated, give --over image.")
    return [*notes, *contrast.notes]
