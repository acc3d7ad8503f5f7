"""One self-contained HTML page about a run."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from srgauge.analysis.averages import finite_mean
from srgauge.analysis.codecs import standings
from srgauge.analysis.matching import Matching, score_columns
from srgauge.analysis.summary import summarize
from srgauge.analysis.verdict import Assessment
from srgauge.core.layout import Array
from srgauge.core.metric import SSIM, Description
from srgauge.render import codecs, plots
from srgauge.render.frame import render
from srgauge.render.gallery import Exhibit, exhibit
from srgauge.render.summary import for_a_page, how_averaged
from srgauge.runs.columns import codes, equals, numbers
from srgauge.runs.history import History
from srgauge.runs.schema import IDENTITY
from srgauge.runs.stored import StoredRun, table_of

_MUST_AGREE = ("reference_hash", "height", "width")
_EXHIBITS = 6
_TABLE_BYTES = 14_000_000
_TABLE_ROWS = 1_000_000  # more would hardly ever fit, and trying them takes a kilobyte each
_INFINITE = 1e15  # JSON has no infinity


def report_page(
    run: StoredRun, *, baseline: StoredRun | None, assessment: Assessment | None, history: History | None
) -> bytes:
    table = table_of(run).read([*score_columns(run, with_channels=False), "error", "flags", *_MUST_AGREE])
    matching = None
    if baseline:
        before = table_of(baseline).read([*score_columns(baseline, with_channels=False), *_MUST_AGREE])
        matching = Matching(run, baseline, now=table, before=before)
    summary, groups = summarize([run], in_progress=False), list(standings(run))
    protocols = [
        {
            "description": description,
            "means": for_a_page([cell for cell in summary.cells if cell.protocol == protocol], run.metrics),
            "codecs": codecs.codec_grid(groups, run.metrics, protocol) if groups else None,
            "curves": list(plots.codec_curves(groups, run.metrics, protocol)),
            "distributions": list(plots.distributions(table, run.metrics, protocol)),
        }
        for protocol, description in summary.protocols.items()
    ]
    return render(
        "page.html",
        name=run.name,
        run=run,
        metrics=run.metrics,
        verdict=assessment,
        regressions=list(_regressions(run, baseline, matching)) if baseline and matching else [],
        history=list(plots.history_lines(history)) if history else [],
        failed_checks=plots.failed_checks(history) if history else None,
        summary=summary,
        averaging=how_averaged(summary),
        protocols=protocols,
        codec_legend=codecs.LEGEND,
        worst=[exhibit(run, row) for row in table_of(run).rows(_worst_rows(table))],
        pairs=_packed_rows(table, run.metrics, matching),
    )


def _first_distinct(table: pa.Table, rows: Array, columns: tuple[str, ...]) -> list[int]:
    """The first few of ``rows`` that differ in ``columns``."""
    firsts = np.sort(np.unique(codes(table, columns)[rows], return_index=True)[1])
    return [int(rows[index]) for index in firsts[:_EXHIBITS]]


def _worst_rows(table: pa.Table) -> list[int]:
    """The lowest SSIM, with each reference once: one hard image is usually the worst of every method."""
    ssim = numbers(table, SSIM.name)
    order = np.argsort(ssim, kind="stable")
    return _first_distinct(table, order[ssim[order] < 1], ("dataset", "group", "name"))


def _regressions(run: StoredRun, baseline: StoredRun, matching: Matching) -> Iterator[Exhibit]:
    comparable = ~np.any([matching.differs(column) for column in _MUST_AGREE], axis=0)
    have_maps = ~np.isnan(numbers(matching.now, SSIM.name) + numbers(matching.partners(SSIM.name), SSIM.name))
    movement = np.where(comparable & have_maps, matching.movement(), 0)
    order = np.argsort(movement, kind="stable")
    shown = _first_distinct(matching.now, order[movement[order] < -1e-3], IDENTITY[:-1])
    earlier = table_of(baseline).rows(matching.partner[shown].tolist())
    for row, partner in zip(table_of(run).rows(shown), earlier, strict=True):
        yield exhibit(run, row, baseline, partner)


def _packed_rows(table: pa.Table, metrics: Sequence[Description], matching: Matching | None) -> str:
    """Every row for the page's table, worst first, as gzipped JSON columns. If they are too many, the worst."""
    ssim = np.nan_to_num(numbers(table, SSIM.name), nan=2)
    order = np.argsort(np.where(equals(table, "status", "ok"), ssim, -2), kind="stable")[:_TABLE_ROWS]
    figures = [(metric.title, numbers(table, metric.name), metric) for metric in metrics]
    if matching:
        figures += [(f"{metric.title} change", matching.change(metric), metric) for metric in matching.metrics]
    while True:
        rows, columns = table.take(order), list[dict[str, object]]()
        for name in IDENTITY:
            if rows[name].null_count < len(rows) and (name != "protocol" or len(rows[name].unique()) > 1):
                columns.append({"title": name.title(), "values": rows[name].to_pylist()})
        for title, values, metric in figures:
            # Whole numbers are shorter than decimals.
            digits = metric.decimals(finite_mean(abs(numbers(table, metric.name))), fine=True)
            scaled = np.rint(values[order] * 10**digits).clip(-_INFINITE, _INFINITE).tolist()
            columns.append({"title": title, "digits": digits, "values": [None if v != v else int(v) for v in scaled]})
        remarks = [
            f"{row['status']}: {row['error']}" if row["error"] else " ".join(row["flags"])
            for row in rows.select(["status", "error", "flags"]).to_pylist()
        ]
        columns.append({"title": "Remarks", "values": remarks})
        text = json.dumps({"total": len(table), "columns": columns}, separators=(",", ":"))
        packed = base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()
        if len(packed) <= _TABLE_BYTES:
            return packed
        order = order[: int(0.95 * len(order) * _TABLE_BYTES / len(packed))]
