"""The regression gate. It never passes because something went missing, or was not looked at."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from srgauge.analysis import completeness, regressions
from srgauge.analysis.averages import Change, finite_mean, paired_change
from srgauge.analysis.findings import names
from srgauge.analysis.freshness import written
from srgauge.analysis.limits import Criteria
from srgauge.analysis.matching import Matching
from srgauge.analysis.verdict import Assessment, Series
from srgauge.core.errors import RequestError
from srgauge.runs.columns import SERIES, Row, codes, equals, numbers, partition, present
from srgauge.runs.schema import IDENTITY
from srgauge.runs.stored import StoredRun
from srgauge.storage import files

_MOVERS = 10


def assess(run: StoredRun, baseline: StoredRun | None, criteria: Criteria) -> Assessment:
    """Compare a run with a baseline pair by pair, and with any bounds."""
    if baseline and files.same_file(baseline.url, run.url):
        raise RequestError(f"{run.name} cannot be its own baseline; keep a copy with `srgauge accept`")
    table, now = run.scores, datetime.now(UTC)
    if criteria.by_group and not present(table, "group").any():
        raise RequestError(f"--average group has no effect, since {run.name} has no groups; leave it out")
    matching = Matching(run, baseline) if baseline else None
    series = list(_series(run, matching, criteria))

    outdated = list(completeness.outdated(run, criteria.max_age, now))
    findings = [*outdated, *completeness.failures(run), *regressions.past_bounds(table, series, criteria)]
    scored = equals(table, "status", "ok")
    times = written(table, "reconstruction")[scored & present(table, "reconstruction_modified")]
    new, notes = np.zeros(0, int), []
    if baseline and matching:
        findings = [
            *regressions.incomparable(run, baseline, matching),
            *regressions.worsened(matching, series, criteria),
            *findings,
            *completeness.gaps(run, baseline, matching, allow_new=criteria.allow_new),
        ]
        new = np.flatnonzero(~matching.had_score & scored)
        known = [metric.name for metric in baseline.metrics]
        notes = [
            f"The baseline has no {one.title}, so it is not compared." for one in run.metrics if one.name not in known
        ]
    return Assessment(
        run=run.name,
        baseline=baseline.name if baseline else None,
        findings=findings,
        metrics=run.metrics,
        series=series,
        movers=_movers(run, matching) if matching else [],
        new_count=len(new),
        new_pairs=names(table, new),
        notes=tuple(notes),
        current=not outdated,
        oldest=datetime.fromtimestamp(times.min() / 1e6, UTC) if len(times) else None,
        newest=datetime.fromtimestamp(times.max() / 1e6, UTC) if len(times) else None,
        time=now,
    )


def _series(run: StoredRun, matching: Matching | None, criteria: Criteria) -> Iterator[Series]:
    table = run.scores
    now = {metric.name: numbers(table, metric.name) for metric in run.metrics}
    then = {metric.name: matching.earlier(metric) for metric in run.metrics} if matching else {}
    scored, grouped, group_codes = equals(table, "status", "ok"), present(table, "group"), codes(table, ("group",))
    for labels, rows in partition(table, SERIES):
        groups = group_codes[rows] if grouped[rows].any() else None
        by_group = criteria.by_group and groups is not None
        changes = {name: paired_change(now[name][rows], then[name][rows], groups, by_group=by_group) for name in then}
        yield Series(
            **labels,
            pairs=int(scored[rows].sum()),
            means={name: finite_mean(values[rows], groups if by_group else None) for name, values in now.items()},
            changes=dict.fromkeys(now, Change()) | changes,
        )


def _movers(run: StoredRun, matching: Matching) -> list[Row]:
    size = abs(matching.movement())
    rows = np.argsort(-size, kind="stable")[: min(_MOVERS, np.count_nonzero(size))]
    table = run.scores.select([*IDENTITY, *(metric.name for metric in run.metrics)]).take(rows)
    for metric in run.metrics:
        table = table.append_column(f"{metric.name}_change", pa.array(matching.change(metric)[rows], from_pandas=True))
    return [{"pair": name, **row} for name, row in zip(names(run.scores, rows), table.to_pylist(), strict=True)]
