"""The findings of a check that scores are too low, have worsened, or do not compare.

Each class is shown every piece of the run, and is then asked for its findings.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from srgauge.analysis.findings import Concerned
from srgauge.analysis.limits import Limits
from srgauge.analysis.matching import Matching, channels, difference
from srgauge.analysis.tallies import Owners, Tally
from srgauge.analysis.verdict import INCOMPLETE, NOT_COMPARABLE, REGRESSION, Finding, Series
from srgauge.core.layout import Array
from srgauge.core.metric import PSNR
from srgauge.core.options import flag
from srgauge.runs.columns import equals, numbers
from srgauge.runs.stored import StoredRun, settings_of

_NEARLY_IDENTICAL = 50  # dB; from here a real improvement can remove the last error
_SETTINGS = ("align", "transparency")
MUST_AGREE = {
    "reference_hash": "reference pixels have changed",
    "mask_hash": "masks have changed",
    "color": "the colour conversion really used has changed",
    "data_range": "the data range really used has changed",
    "range_low": "the low end of the data range has changed",
    "height": "the compared height has changed",
    "width": "the compared width has changed",
}


def _any_channel(rows: Array, concerned: Array, count: int) -> Array:
    """For each of ``count`` rows, whether any of its channels is concerned."""
    return np.bincount(rows[concerned], minlength=count) > 0


class PastBounds:
    """One metric against its floors or ceilings."""

    def __init__(self, run: StoredRun, limits: Limits) -> None:
        self._limits = limits
        self._whole, self._part, self._lacking = Concerned(run), Concerned(run), Concerned(run)

    def add(self, table: pa.Table) -> None:
        metric, bound = self._limits.metric, self._limits.image_bound
        values = metric.sign * numbers(table, metric.name)
        if bound is not None or self._limits.mean_bound is not None:
            self._lacking.add(table, np.isnan(values) & equals(table, "status", "ok"))
        if bound is None:
            return
        whole = values < metric.sign * bound
        self._whole.add(table, whole, values)
        if metric.has_channels:
            rows = np.arange(len(table))
            each, counts = channels(table, metric, rows)
            part = _any_channel(rows.repeat(counts), metric.sign * each < metric.sign * bound, len(table))
            self._part.add(table, part & ~whole)

    def findings(self, series: Sequence[Series]) -> Iterator[Finding]:
        metric, mean_bound, image_bound = self._limits.metric, self._limits.mean_bound, self._limits.image_bound
        past = "below" if metric.higher_is_better else "above"
        if image_bound is not None:
            message = f"is {past} {metric.with_unit(f'{image_bound:g}')}"
            yield from self._whole.finding(REGRESSION, f"{metric.title} {message}")
            yield from self._part.finding(REGRESSION, f"{metric.title} of a channel {message}")
        for one in series:
            mean = one.means.get(metric.name)
            if mean_bound is not None and mean is not None and metric.sign * mean < metric.sign * mean_bound:
                bound = metric.with_unit(f"{mean_bound:g}")
                yield Finding(REGRESSION, f"mean {metric.title} of {one.label} is {mean:.5g}, {past} {bound}")
        yield from self._lacking.finding(INCOMPLETE, f"pairs have no {metric.title} to set against its limit")


class Worsened:
    """Every metric against the baseline's."""

    def __init__(self, run: StoredRun, limits: Sequence[Limits]) -> None:
        self._metrics, self._spoilt = [_Worsening(run, one) for one in limits], Concerned(run)

    def add(self, matching: Matching) -> None:
        spoilt = np.isneginf(matching.change(PSNR))
        self._spoilt.add(matching.now, spoilt)
        for one in self._metrics:
            one.add(matching, spoilt)

    def findings(self, series: Sequence[Series]) -> Iterator[Finding]:
        for one in self._metrics:
            yield from one.findings(series)
        yield from self._spoilt.finding(REGRESSION, "images were identical to their references and no longer are")


class _Worsening:
    """One of them."""

    def __init__(self, run: StoredRun, limits: Limits) -> None:
        self._limits, self._whole, self._part = limits, Concerned(run), Concerned(run)

    def add(self, matching: Matching, spoilt: Array) -> None:
        metric, table = self._limits.metric, matching.now
        whole = self._too_far(numbers(table, metric.name), matching.earlier(metric)) & ~spoilt
        self._whole.add(table, whole, metric.sign * matching.change(metric))
        if metric.has_channels and metric in matching.metrics:
            rows, now, then = matching.by_channel(metric)
            self._part.add(table, _any_channel(rows, self._too_far(now, then), len(table)) & ~whole & ~spoilt)

    def _too_far(self, now: Array, then: Array) -> Array:
        allowed = self._limits.image_change.at(np.where(np.isinf(then), 0, then))  # a share of infinity allows all
        too_far: Array = -self._limits.metric.sign * difference(now, then) > allowed
        return too_far

    def findings(self, series: Sequence[Series]) -> Iterator[Finding]:
        metric, mean_change = self._limits.metric, self._limits.mean_change
        moved = "fell" if metric.higher_is_better else "rose"
        for one in series:
            change = one.changes.get(metric.name)
            if change is None or change.mean is None or change.baseline is None:
                continue
            if -metric.sign * change.mean > mean_change.at(change.baseline):
                by, allowed = metric.with_unit(f"{abs(change.mean):.4g}"), mean_change.describe(metric)
                if mean_change.relative and change.baseline:
                    by += f" ({100 * abs(change.mean / change.baseline):.3g}%)"
                yield Finding(REGRESSION, f"mean {metric.title} of {one.label} {moved} by {by}, more than {allowed}")
        message = f"{moved} by more than {self._limits.image_change.describe(metric)}"
        yield from self._whole.finding(REGRESSION, f"{metric.title} {message}")
        yield from self._part.finding(REGRESSION, f"{metric.title} of a channel {message}")


class Incomparable:
    """Reasons why the run's scores do not mean what the baseline's do."""

    def __init__(self, run: StoredRun, baseline: StoredRun) -> None:
        self._run, self._baseline = run, baseline
        self._changed = {column: Concerned(run) for column in MUST_AGREE}
        self._methods, self._differ, self._differed = Owners(("method",)), Tally(), Tally()
        self._copied: dict[int, Concerned] = defaultdict(lambda: Concerned(run))

    def add(self, matching: Matching) -> None:
        table = matching.now
        explained = np.zeros(len(table), bool)
        for column, concerned in self._changed.items():
            changed = matching.differs(column) & ~explained
            explained |= changed
            concerned.add(table, changed)
        methods, psnr, earlier = self._methods.of(table), numbers(table, PSNR.name), matching.earlier(PSNR)
        self._differ.add(methods[np.isfinite(psnr)])
        self._differed.add(methods[np.isfinite(earlier)])
        copied = np.isinf(psnr) & (earlier < _NEARLY_IDENTICAL)
        for method in np.unique(methods[copied]).tolist():
            self._copied[method].add(table, copied & (methods == method))

    def findings(self) -> Iterator[Finding]:
        yield from _changed_settings(self._run, self._baseline)
        for column, message in MUST_AGREE.items():
            yield from self._changed[column].finding(NOT_COMPARABLE, message)
        copied = Concerned(self._run)
        for method, labels in self._methods:
            if self._differed[method] and not self._differ[method]:
                message = f"every output of {labels['method']} has become identical to its reference; check its paths"
                yield Finding(NOT_COMPARABLE, message)
            else:
                copied.merge(self._copied[method])
        message = "outputs have become identical to their references, so they may be copies; check their paths"
        yield from copied.finding(NOT_COMPARABLE, message)


def _changed_settings(run: StoredRun, baseline: StoredRun) -> Iterator[Finding]:
    ours, theirs = settings_of(run).to_json(), settings_of(baseline).to_json()
    common = ours["protocols"].keys() & theirs["protocols"].keys()
    if not common or any(ours["protocols"][name] != theirs["protocols"][name] for name in common):
        was, has = (" and ".join(side["protocols"]) for side in (theirs, ours))
        yield Finding(
            NOT_COMPARABLE, f"protocol settings have changed: the baseline used {was}, and the run uses {has}"
        )
    for name in _SETTINGS:
        if ours[name] != theirs[name]:
            was, has = (side[name] or "unset" for side in (theirs, ours))
            yield Finding(NOT_COMPARABLE, f"{flag(name)} has changed from {was} to {has}")
    versions = {metric.name: metric.version for metric in baseline.metrics}
    for metric in run.metrics:
        if (was := versions.get(metric.name, metric.version)) != metric.version:
            yield Finding(NOT_COMPARABLE, f"the version of {metric.title} has changed from {was} to {metric.version}")
