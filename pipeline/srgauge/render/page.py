"""One self-contained HTML page about a run."""

import base64
import gzip
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Unpack

import jinja2
import numpy as np

import srgauge
from srgauge.analysis import codecs
from srgauge.analysis.columns import SERIES, codes, numbers, partition
from srgauge.analysis.gate import check
from srgauge.analysis.history import read_history
from srgauge.analysis.matching import Matching
from srgauge.analysis.run import Row, Run, open_run
from srgauge.analysis.verdict import Verdict
from srgauge.core.errors import RequestError
from srgauge.core.layout import Array
from srgauge.core.options import GateOptions, PathLike
from srgauge.datasets.pairs import label
from srgauge.render import charts
from srgauge.render.gallery import Exhibit, exhibit
from srgauge.render.grids import Bold, number
from srgauge.render.summary import detailed, how_averaged
from srgauge.runs.tables import IDENTITY
from srgauge.storage import files

_EXHIBITS = 6
_MOST_SERIES = 40
_MOST_CHECKS = 500
_TABLE_BYTES = 14_000_000
_METRICS = {"psnr": "PSNR (dB)", "ssim": "SSIM"}


def write_report(
    run: PathLike | Run,
    output: PathLike,
    *,
    baseline: PathLike | Run | None = None,
    history: PathLike | None = None,
    **limits: Unpack[GateOptions],
) -> None:
    """Write a page that needs no network. With a baseline or a floor it leads with the verdict of ``check``."""
    url = files.absolute(output)
    if not url.lower().endswith((".html", ".htm")):
        raise RequestError(f"{url} would be a web page; give it a name that ends in .html")
    now, before = open_run(run), None if baseline is None else open_run(baseline)
    floors = any(value is not None for name, value in limits.items() if name.startswith("min_"))
    verdict: Verdict | None = check(now, before, **limits) if before or floors else None
    matching = Matching(now, before) if before else None
    summary, table = now.summary(), now.scores

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("srgauge.render", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    environment.tests["bold"] = lambda cell: isinstance(cell, Bold)
    standings = list(codecs.standings(now))
    page = environment.get_template("page.html").render(
        run=now,
        version=srgauge.__version__,
        verdict=verdict,
        regressions=list(_regressions(now, before, matching)) if before and matching else [],
        history=list(_history_charts(files.absolute(history))) if history else [],
        summary=summary,
        averaging=how_averaged(summary),
        protocols=[
            {
                "description": description,
                "means": detailed([cell for cell in summary.cells if cell.protocol == protocol]),
                "codecs": codecs.grid(now, protocol) if standings else None,
                "curves": list(_codec_charts(standings, protocol)),
                "distributions": list(_distributions(table, protocol)),
            }
            for protocol, description in summary.protocols.items()
        ],
        codec_legend=codecs.LEGEND,
        worst=[exhibit(now, row) for row in _worst_rows(now)],
        pairs=_packed_rows(table, matching),
        charts=charts,
    )
    files.write(url, page.encode())


def _row(table: Any, index: int) -> Row:
    row: Row = table.slice(index, 1).to_pylist()[0]
    return row


def _first_distinct(table: Any, rows: Array, columns: tuple[str, ...]) -> list[int]:
    """The first few of ``rows`` that differ in ``columns``."""
    firsts = np.sort(np.unique(codes(table, columns)[rows], return_index=True)[1])
    return [int(rows[index]) for index in firsts[:_EXHIBITS]]


def _worst_rows(run: Run) -> list[Row]:
    """The lowest SSIM, with each reference once: one hard image is usually the worst of every method."""
    table, ssim = run.scores, numbers(run.scores, "ssim")
    order = np.argsort(ssim, kind="stable")
    return [
        _row(table, index) for index in _first_distinct(table, order[ssim[order] < 1], ("dataset", "group", "name"))
    ]


def _regressions(run: Run, baseline: Run, matching: Matching) -> Iterator[Exhibit]:
    comparable = ~(matching.differs("reference_hash") | matching.differs("height") | matching.differs("width"))
    movement = np.where(comparable & ~np.isnan(matching.change("ssim")), matching.movement(), 0)
    order = np.argsort(movement, kind="stable")
    for index in _first_distinct(run.scores, order[movement[order] < -1e-3], IDENTITY[:-1]):
        yield exhibit(run, _row(run.scores, index), baseline, _row(baseline.scores, matching.partner[index]))


def _distributions(table: Any, protocol: str) -> Iterator[charts.Distribution]:
    series = [(one, rows) for one, rows in partition(table, SERIES) if one["protocol"] == protocol]
    cut = f", first {_MOST_SERIES} of {len(series):,} series" * (len(series) > _MOST_SERIES)
    for metric, title in _METRICS.items():
        values = numbers(table, metric)
        named = {
            label(one["dataset"], one["method"], one["scale"]): values[rows] for one, rows in series[:_MOST_SERIES]
        }
        if chart := charts.distribution(title + cut, named):
            yield chart


def _codec_charts(standings: list[list[codecs.Standing]], protocol: str) -> Iterator[charts.Lines]:
    for metric, title in _METRICS.items():
        curves: dict[str, list[tuple[float, float | None]]] = {}
        for one in (one for group in standings for one in group if one.protocol == protocol and one.compared):
            curves.setdefault(label(one.dataset, one.codec, None), []).append((one.bpp or 0, getattr(one, metric)))
        if chart := charts.lines(title, "bits per pixel reached", curves):
            yield chart


def _history_charts(url: str) -> Iterator[charts.Lines]:
    table = read_history(url)
    table = table.filter(table["method"].is_valid())
    days = np.array([time.timestamp() / 86400 for time in table["time"].to_pylist()])
    pattern = (
        "%Y-%m-%d"
        if len(days) and np.ptp(days) > 5
        else "%m-%d %H:%M"
        if len(days) and np.ptp(days) > 0.01
        else "%H:%M:%S"
    )
    start = days.min(initial=np.inf)
    # As in a check, a lone method is the same method whatever it was called that night.
    lone = len(np.unique(codes(table, ("time", "method")))) == len(np.unique(days))
    for metric, title in _METRICS.items():
        values = numbers(table, metric)
        series = {
            label(one["dataset"], one.get("method"), one["scale"], f"[{one['protocol']}]"): [
                (days[row] - start, values[row]) for row in rows[-_MOST_CHECKS:]
            ]
            for one, rows in list(partition(table, SERIES[:-1] if lone else SERIES))[:_MOST_SERIES]
        }
        chart = charts.lines(
            f"Mean {title}",
            "time of the check (UTC)",
            series,
            lambda day: datetime.fromtimestamp((start + day) * 86400, UTC).strftime(pattern),
        )
        if chart:
            yield chart


def _packed_rows(table: Any, matching: Matching | None) -> str:
    """Every row for the page's table, worst first, as gzipped JSON columns. If they are too many, the worst."""
    ssim, psnr = numbers(table, "ssim"), numbers(table, "psnr")
    order = np.argsort(np.where(np.isnan(psnr), -2, np.nan_to_num(ssim, nan=2)), kind="stable")
    figures = {"PSNR": (psnr, 4), "SSIM": (ssim, 5)}
    if matching:
        figures |= {"PSNR change": (matching.change("psnr"), 4), "SSIM change": (matching.change("ssim"), 5)}
    while True:
        rows, columns = table.take(order), []
        for name in IDENTITY:
            if rows[name].null_count < len(rows) and (name != "protocol" or len(rows[name].unique()) > 1):
                columns.append({"title": name.title(), "values": rows[name].to_pylist()})
        for title, (values, digits) in figures.items():
            # Whole numbers are shorter than decimals. JSON has no infinity, so 1e15 stands for it.
            scaled = np.rint(values[order] * 10**digits).clip(-1e15, 1e15).tolist()
            columns.append({"title": title, "digits": digits, "values": [None if v != v else int(v) for v in scaled]})
        remarks = zip(*(rows[name].to_pylist() for name in ("status", "error", "flags")), strict=True)
        columns.append(
            {
                "title": "Remarks",
                "values": [f"{status}: {error}" if error else " ".join(flags) for status, error, flags in remarks],
            }
        )
        text = json.dumps({"total": len(table), "columns": columns}, separators=(",", ":"))
        packed = base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()
        if len(packed) <= _TABLE_BYTES:
            return packed
        order = order[: int(0.95 * len(order) * _TABLE_BYTES / len(packed))]
