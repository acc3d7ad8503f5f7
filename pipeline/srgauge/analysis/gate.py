"""The regression gate. It never passes because something went missing, or was not looked at."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from srgauge.analysis.completeness import Failures, Gaps, Outdated
from srgauge.analysis.findings import Concerned
from srgauge.analysis.freshness import FILE_COLUMNS
from srgauge.analysis.limits import Criteria
from srgauge.analysis.matching import Matching, matchings, score_columns
from srgauge.analysis.regressions import MUST_AGREE, Incomparable, PastBounds, Worsened
from srgauge.analysis.series import SeriesMeans
from srgauge.analysis.slices import Slicer
from srgauge.analysis.verdict import Assessment
from srgauge.core.errors import RequestError
from srgauge.runs.stored import StoredRun, table_of
from srgauge.storage import files

_MOVERS = 10


def assess(run: StoredRun, baseline: StoredRun | None, criteria: Criteria) -> Assessment:
    """Compare a run with a baseline pair by pair, and with any bounds, in one pass over their rows."""
    if baseline and files.same_file(baseline.url, run.url):
        raise RequestError(f"{run.name} cannot be its own baseline; keep a copy with `srgauge accept`")
    now, slicer = datetime.now(UTC), Slicer(criteria.by, [run]) if criteria.by else None
    means = SeriesMeans(run, slicer, by_group=criteria.by_group)
    outdated, failures = Outdated(run, criteria.max_age, now), Failures(run)
    bounds = [PastBounds(run, limits) for limits in criteria.limits]
    comparison = _Comparison(run, baseline, criteria) if baseline else None
    for table, matching in _pieces(run, baseline, slicer.columns(run, run.metrics) if slicer else []):
        means.add(table, matching)
        outdated.add(table)
        failures.add(table)
        for one in bounds:
            one.add(table)
        if comparison and matching:
            comparison.add(matching)

    series, slices, stale = means.series(), means.slices(), list(outdated.findings())
    past_bounds = [found for one in bounds for found in one.findings([*series, *slices])]
    alone = Assessment(
        run=run.name,
        baseline=None,
        findings=[*stale, *failures.findings(), *past_bounds],
        metrics=run.metrics,
        series=series,
        slices=slices,
        current=not stale,
        oldest=outdated.oldest,
        newest=outdated.newest,
        time=now,
    )
    return comparison.added_to(alone) if comparison else alone


def _pieces(
    run: StoredRun, baseline: StoredRun | None, sliced_by: Sequence[str]
) -> Iterator[tuple[pa.Table, Matching | None]]:
    columns = list(dict.fromkeys([*score_columns(run, with_channels=True), "error", *FILE_COLUMNS, *sliced_by]))
    if baseline is None:
        return ((table, None) for table in table_of(run).select(columns))
    before = [*score_columns(baseline, with_channels=True), *MUST_AGREE]
    return ((one.now, one) for one in matchings(run, baseline, now=[*columns, *MUST_AGREE], before=before))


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
                *self._worsened.findings([*alone.series, *alone.slices]),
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
