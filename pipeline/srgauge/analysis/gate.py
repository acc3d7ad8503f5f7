"""The regression gate. It never passes because something went missing, or was not looked at."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from srgauge.analysis.averages import Average, PairedChange
from srgauge.analysis.completeness import Failures, Gaps, Outdated
from srgauge.analysis.findings import Concerned
from srgauge.analysis.freshness import FILE_COLUMNS
from srgauge.analysis.keyed import hashes
from srgauge.analysis.limits import Criteria
from srgauge.analysis.matching import Matching, matchings, score_columns
from srgauge.analysis.regressions import MUST_AGREE, Incomparable, PastBounds, Worsened
from srgauge.analysis.tallies import Owners, Tally
from srgauge.analysis.verdict import Assessment, Series
from srgauge.core.errors import RequestError
from srgauge.runs.columns import SERIES, equals, numbers, present
from srgauge.runs.stored import StoredRun, table_of
from srgauge.storage import files

_MOVERS = 10


def assess(run: StoredRun, baseline: StoredRun | None, criteria: Criteria) -> Assessment:
    """Compare a run with a baseline pair by pair, and with any bounds, in one pass over their rows."""
    if baseline and files.same_file(baseline.url, run.url):
        raise RequestError(f"{run.name} cannot be its own baseline; keep a copy with `srgauge accept`")
    now = datetime.now(UTC)
    means = _Means(run, by_group=criteria.by_group)
    outdated, failures = Outdated(run, criteria.max_age, now), Failures(run)
    bounds = [PastBounds(run, limits) for limits in criteria.limits]
    comparison = _Comparison(run, baseline, criteria) if baseline else None
    for table, matching in _pieces(run, baseline):
        means.add(table, matching)
        outdated.add(table)
        failures.add(table)
        for one in bounds:
            one.add(table)
        if comparison and matching:
            comparison.add(matching)

    series, stale = list(means.series()), list(outdated.findings())
    alone = Assessment(
        run=run.name,
        baseline=None,
        findings=[*stale, *failures.findings(), *(found for one in bounds for found in one.findings(series))],
        metrics=run.metrics,
        series=series,
        current=not stale,
        oldest=outdated.oldest,
        newest=outdated.newest,
        time=now,
    )
    return comparison.added_to(alone) if comparison else alone


def _pieces(run: StoredRun, baseline: StoredRun | None) -> Iterator[tuple[pa.Table, Matching | None]]:
    columns = [*score_columns(run, with_channels=True), "error", *FILE_COLUMNS]
    if baseline is None:
        return ((table, None) for table in table_of(run).select(columns))
    before = [*score_columns(baseline, with_channels=True), *MUST_AGREE]
    return ((one.now, one) for one in matchings(run, baseline, now=[*columns, *MUST_AGREE], before=before))


class _Means:
    """Each series' means, and their changes."""

    def __init__(self, run: StoredRun, *, by_group: bool) -> None:
        self._has_groups = any(present(piece, "group").any() for piece in table_of(run).select(["group"]))
        if by_group and not self._has_groups:
            raise RequestError(f"--average group has no effect, since {run.name} has no groups; leave it out")
        self._by_group, self._series, self._scored, self._grouped = by_group, Owners(SERIES), Tally(), Tally()
        self._means = {metric: Average() for metric in run.metrics}
        self._changes = {metric: PairedChange(by_group=by_group) for metric in run.metrics}

    def add(self, table: pa.Table, matching: Matching | None) -> None:
        owners = self._series.of(table)
        groups = hashes(table, ["group"]) if self._has_groups and (matching or self._by_group) else None
        self._scored.add(owners[equals(table, "status", "ok")])
        self._grouped.add(owners[present(table, "group")])
        for metric, mean in self._means.items():
            values = numbers(table, metric.name)
            mean.add(owners, values, groups if self._by_group else None)
            if matching:
                self._changes[metric].add(owners, now=values, then=matching.earlier(metric), groups=groups)

    def series(self) -> Iterator[Series]:
        for owner, labels in self._series:
            has_groups = bool(self._grouped[owner])
            yield Series(
                **labels,
                pairs=int(self._scored[owner]),
                means={metric.name: one.mean(owner, by_group=self._by_group) for metric, one in self._means.items()},
                changes={metric.name: one.of(owner, has_groups=has_groups) for metric, one in self._changes.items()},
            )


class _Comparison:
    """All else that needs a baseline."""

    def __init__(self, run: StoredRun, baseline: StoredRun, criteria: Criteria) -> None:
        self._run, self._baseline = run, baseline
        self._incomparable, self._worsened = Incomparable(run, baseline), Worsened(run, criteria.limits)
        self._gaps = Gaps(run, baseline, allow_new=criteria.allow_new)
        figures = [metric.name + suffix for suffix in ("", "_change") for metric in run.metrics]
        self._movers = Concerned(run, columns=figures, most=_MOVERS)

    def add(self, matching: Matching) -> None:
        self._incomparable.add(matching)
        self._worsened.add(matching)
        self._gaps.add(matching)
        table, size = matching.now, abs(matching.movement())
        for metric in self._run.metrics:
            table = table.append_column(f"{metric.name}_change", pa.array(matching.change(metric), from_pandas=True))
        self._movers.add(table, size > 0, -size)

    def added_to(self, alone: Assessment) -> Assessment:
        known = [metric.name for metric in self._baseline.metrics]
        return replace(
            alone,
            baseline=self._baseline.name,
            findings=[
                *self._incomparable.findings(),
                *self._worsened.findings(alone.series),
                *alone.findings,
                *self._gaps.findings(),
            ],
            movers=[{"pair": name, **row} for name, row in zip(self._movers.names(), self._movers.rows(), strict=True)],
            new_count=self._gaps.new.count,
            new_pairs=self._gaps.new.names(),
            notes=tuple(
                f"The baseline has no {metric.title}, so it is not compared."
                for metric in alone.metrics
                if metric.name not in known
            ),
        )
