"""The findings of a check that something is old, absent or unchecked."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from srgauge.analysis.findings import about
from srgauge.analysis.freshness import changed_inputs, written
from srgauge.analysis.matching import Matching
from srgauge.analysis.verdict import INCOMPLETE, Finding
from srgauge.core.errors import RequestError
from srgauge.core.identity import examples, label
from srgauge.core.quantities import format_duration
from srgauge.runs.columns import equals, numbers, partition
from srgauge.runs.stored import StoredRun


def outdated(run: StoredRun, max_age: timedelta | None, now: datetime) -> Iterator[Finding]:
    """Reasons to think that the table does not describe tonight's outputs."""
    table = run.scores
    if not run.finished:
        because = f" ({run.cause})" if run.cause else ""
        yield Finding(INCOMPLETE, f"the run's latest update did not finish{because}; run it again")
        return
    yield from about(INCOMPLETE, "files have changed since they were scored; score again", table, changed_inputs(table))
    if max_age is None:
        return
    scored, ages = equals(table, "status", "ok"), now.timestamp() - written(table, "reconstruction") / 1e6
    if scored.any() and np.isnan(ages[scored]).all():
        raise RequestError(
            f"--max-age cannot take effect, since {run.name} does not record when its reconstructions were written; "
            "update a run of an earlier release, and keep the files on a store that gives their times"
        )
    message = f"reconstructions are older than {format_duration(max_age)}; check that the model ran"
    yield from about(INCOMPLETE, message, table, scored & (ages > max_age.total_seconds()), -ages)
    yield from about(INCOMPLETE, "reconstructions have no known age", table, scored & np.isnan(ages))


def failures(run: StoredRun) -> Iterator[Finding]:
    table = run.scores
    yield from about(INCOMPLETE, "reconstructions are missing", table, equals(table, "status", "missing"))
    failed = equals(table, "status", "error")
    if failed.any():
        cause = table["error"][int(failed.argmax())]
        yield from about(INCOMPLETE, f"pairs failed (the first because {cause})", table, failed)
    if run.unscored.folders:
        yield Finding(INCOMPLETE, f"nothing is scored in {examples(list(run.unscored.folders))}")


def gaps(run: StoredRun, baseline: StoredRun, matching: Matching, *, allow_new: bool) -> Iterator[Finding]:
    """What the baseline has and the run lacks, and the reverse."""
    table, scored = run.scores, equals(run.scores, "status", "ok")
    if not (matching.partner >= 0).any():
        yield Finding(INCOMPLETE, "no pair is shared; names, datasets, scales and method labels must match")
    elif scored.any() and not matching.shared.any():
        yield Finding(INCOMPLETE, "no pair has a score on both sides")
    elif not allow_new:
        unchecked = [
            label(labels["dataset"], labels["method"], labels["scale"])
            for labels, rows in partition(table, ("dataset", "method", "scale"))
            if scored[rows].any() and not matching.had_score[rows].any()
        ]
        if unchecked:
            yield Finding(
                INCOMPLETE,
                f"nothing checked {examples(unchecked, 5)}, which the baseline lacks; accept a baseline that has "
                "it, or give --allow-new",
            )
    yield from about(INCOMPLETE, "pairs of the baseline are absent", matching.before, matching.absent)
    ours = [metric.name for metric in run.metrics]
    for metric in baseline.metrics:
        if metric.name not in ours:
            yield Finding(INCOMPLETE, f"the baseline has {metric.title}, and the run lacks it; score it with --metric")
    for metric in matching.metrics:
        lost = ~np.isnan(matching.earlier(metric)) & np.isnan(numbers(table, metric.name))
        yield from about(INCOMPLETE, f"pairs have lost their {metric.title}", table, lost)
