"""What the page's charts show: distributions, codecs' curves and the history of checks."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from srgauge.analysis.codecs import Standing
from srgauge.core.identity import label
from srgauge.core.metric import Description
from srgauge.render import charts
from srgauge.render.grids import Grid
from srgauge.runs.columns import SERIES, codes, equals, numbers, partition, present
from srgauge.runs.history import History

_MOST_SERIES = 40
_MOST_CHECKS = 500
_FAILURES_SHOWN = 10
_DAY = 86400


def _title(metric: Description) -> str:
    return metric.heading if metric.higher_is_better else f"{metric.heading}, lower is better"


def distributions(table: pa.Table, metrics: Sequence[Description], protocol: str) -> Iterator[charts.Distribution]:
    series = [(one, rows) for one, rows in partition(table, SERIES) if one["protocol"] == protocol]
    cut = f", first {_MOST_SERIES} of {len(series):,} series" if len(series) > _MOST_SERIES else ""
    for metric in metrics:
        values = numbers(table, metric.name)
        named = {
            label(one["dataset"], one["method"], one["scale"]): values[rows] for one, rows in series[:_MOST_SERIES]
        }
        if chart := charts.distribution(_title(metric) + cut, named):
            yield chart


def codec_curves(
    groups: Sequence[Sequence[Standing]], metrics: Sequence[Description], protocol: str
) -> Iterator[charts.Lines]:
    for metric in metrics:
        curves: dict[str, list[tuple[float, float | None]]] = {}
        for one in (one for group in groups for one in group if one.protocol == protocol and one.compared):
            curves.setdefault(label(one.dataset, one.codec, None), []).append((one.bpp or 0, one.means[metric.name]))
        if chart := charts.lines(_title(metric), "bits per pixel reached", curves):
            yield chart


def history_lines(history: History) -> Iterator[charts.Lines]:
    """Each metric's means over time. Checks that were incomplete are marked."""
    table = history.table
    if not len(table):
        return
    days = np.asarray(table["time"].cast(pa.int64())) / (1000 * _DAY)
    start, span = days.min(), np.ptp(days)
    pattern = "%Y-%m-%d" if span > 5 else "%m-%d %H:%M" if span > 0.01 else "%H:%M:%S"
    failed = (np.unique(days[equals(table, "status", "incomplete")])[-_MOST_CHECKS:] - start).tolist()
    days, table = days[present(table, "method")], table.filter(present(table, "method"))
    # As in a check, a lone method is the same method whatever it was called that night.
    lone = len(np.unique(codes(table, ("time", "method")))) == len(np.unique(days))
    groups = list(partition(table, SERIES[:-1] if lone else SERIES))[:_MOST_SERIES]

    def date(day: float) -> str:
        return datetime.fromtimestamp((start + day) * _DAY, UTC).strftime(pattern)

    for metric in history.metrics:
        values = numbers(table, metric.name)
        series = {
            label(one["dataset"], one.get("method"), one["scale"], f"[{one['protocol']}]"): [
                (days[row] - start, values[row]) for row in rows[-_MOST_CHECKS:]
            ]
            for one, rows in groups
        }
        if chart := charts.lines(f"Mean {_title(metric)}", "time of the check (UTC)", series, date, marks=failed):
            yield chart


def failed_checks(history: History) -> Grid:
    """The latest checks that did not pass, with their causes."""
    failed = history.table.filter(~equals(history.table, "status", "pass"))
    checks = {row["time"]: row for row in failed.select(["time", "status", "cause"]).to_pylist()}
    latest = sorted(checks, reverse=True)[:_FAILURES_SHOWN]
    rows = [[f"{time:%Y-%m-%d %H:%M}", checks[time]["status"], checks[time]["cause"] or ""] for time in latest]
    return Grid(["Did not pass (UTC)", "Verdict", "Cause"], rows, 3)
