"""The findings of a check that something is old, absent or unchecked. Each class is shown every piece of the run."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from srgauge.analysis.findings import Concerned
from srgauge.analysis.freshness import Inputs, written
from srgauge.analysis.matching import Matching
from srgauge.analysis.tallies import Owners, Tally
from srgauge.analysis.verdict import INCOMPLETE, Finding
from srgauge.core.errors import RequestError
from srgauge.core.identity import examples, label
from srgauge.core.quantities import format_duration
from srgauge.runs.baselines import are_bicubic
from srgauge.runs.columns import equals, numbers
from srgauge.runs.stored import StoredRun


class Outdated:
    """Reasons to think that the table does not describe tonight's outputs, and when those were written."""

    def __init__(self, run: StoredRun, max_age: timedelta | None, now: datetime) -> None:
        self._run, self._max_age, self._now = run, max_age, now
        self._inputs = Inputs()
        self._changed, self._old, self._undated = Concerned(run), Concerned(run), Concerned(run)
        self._span: list[float] = []

    def add(self, table: pa.Table) -> None:
        scored, times = equals(table, "status", "ok"), written(table, "reconstruction") / 1e6
        if len(known := np.append(times[scored & ~np.isnan(times)], self._span)):
            self._span = [known.min(), known.max()]
        if self._run.finished:
            self._changed.add(table, self._inputs.changed(table))
        if self._max_age is not None:
            ages = self._now.timestamp() - times
            self._old.add(table, scored & (ages > self._max_age.total_seconds()), -ages)
            self._undated.add(table, scored & np.isnan(times) & ~are_bicubic(table))

    @property
    def oldest(self) -> datetime | None:
        return datetime.fromtimestamp(self._span[0], UTC) if self._span else None

    @property
    def newest(self) -> datetime | None:
        return datetime.fromtimestamp(self._span[1], UTC) if self._span else None

    def findings(self) -> Iterator[Finding]:
        run = self._run
        if not run.finished:
            because = f" ({run.cause})" if run.cause else ""
            yield Finding(INCOMPLETE, f"the run's latest update did not finish{because}; run it again")
            return
        yield from self._changed.finding(INCOMPLETE, "files have changed since they were scored; score again")
        if self._max_age is None:
            return
        if self._undated.count and not self._span:
            raise RequestError(
                f"--max-age cannot take effect, since {run.name} does not record when its reconstructions were "
                "written; update a run of an earlier release, and keep the files on a store that gives their times"
            )
        message = f"reconstructions are older than {format_duration(self._max_age)}; check that the model ran"
        yield from self._old.finding(INCOMPLETE, message)
        yield from self._undated.finding(INCOMPLETE, "reconstructions have no known age")


class Failures:
    """Pairs that have no score."""

    def __init__(self, run: StoredRun) -> None:
        self._run, self._missing, self._failed = run, Concerned(run), Concerned(run, columns=["error"])

    def add(self, table: pa.Table) -> None:
        self._missing.add(table, equals(table, "status", "missing"))
        self._failed.add(table, equals(table, "status", "error"))

    def findings(self) -> Iterator[Finding]:
        yield from self._missing.finding(INCOMPLETE, "reconstructions are missing")
        if self._failed.count:
            cause = self._failed.rows()[0]["error"]
            yield from self._failed.finding(INCOMPLETE, f"pairs failed (the first because {cause})")
        if self._run.unscored.folders:
            yield Finding(INCOMPLETE, f"nothing is scored in {examples(list(self._run.unscored.folders))}")


class Gaps:
    """What the baseline has and the run lacks, and the reverse. ``new`` are the scores that the baseline lacks."""

    def __init__(self, run: StoredRun, baseline: StoredRun, *, allow_new: bool) -> None:
        self._run, self._baseline, self._allow_new = run, baseline, allow_new
        self._sets, self._scored, self._had_score = Owners(("dataset", "method", "scale")), Tally(), Tally()
        self._any_partner = self._any_shared = False
        self.new, self._absent = Concerned(run), Concerned(baseline)
        self._lost = {metric: Concerned(run) for metric in run.metrics}

    def add(self, matching: Matching) -> None:
        table = matching.now
        owners, scored = self._sets.of(table), equals(table, "status", "ok")
        self._scored.add(owners[scored])
        self._had_score.add(owners[matching.had_score])
        self._any_partner |= bool((matching.partner >= 0).any())
        self._any_shared |= bool(matching.shared.any())
        self.new.add(table, scored & ~matching.had_score)
        self._absent.add(matching.before, matching.absent)
        for metric, lost in self._lost.items():
            lost.add(table, ~np.isnan(matching.earlier(metric)) & np.isnan(numbers(table, metric.name)))

    def findings(self) -> Iterator[Finding]:
        unchecked = [
            label(labels["dataset"], labels["method"], labels["scale"])
            for owner, labels in self._sets
            if self._scored[owner] and not self._had_score[owner]
        ]
        if not self._any_partner:
            yield Finding(INCOMPLETE, "no pair is shared; names, datasets, scales and method labels must match")
        elif self.new.count and not self._any_shared:
            yield Finding(INCOMPLETE, "no pair has a score on both sides")
        elif unchecked and not self._allow_new:
            yield Finding(
                INCOMPLETE,
                f"nothing checked {examples(unchecked, 5)}, which the baseline lacks; accept a baseline that has "
                "it, or give --allow-new",
            )
        yield from self._absent.finding(INCOMPLETE, "pairs of the baseline are absent")
        ours = [metric.name for metric in self._run.metrics]
        for metric in self._baseline.metrics:
            if metric.name not in ours:
                yield Finding(
                    INCOMPLETE, f"the baseline has {metric.title}, and the run lacks it; score it with --metric"
                )
        for metric, lost in self._lost.items():
            yield from lost.finding(INCOMPLETE, f"pairs have lost their {metric.title}")
