"""The findings of a check that scores are too low, have worsened, or do not compare."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from srgauge.analysis.findings import about
from srgauge.analysis.limits import Allowance, Criteria
from srgauge.analysis.matching import Matching, channels, difference
from srgauge.analysis.verdict import INCOMPLETE, NOT_COMPARABLE, REGRESSION, Finding, Series
from srgauge.core.layout import Array
from srgauge.core.metric import PSNR, Description
from srgauge.core.options import flag
from srgauge.runs.columns import equals, numbers, partition
from srgauge.runs.stored import StoredRun, settings_of

_NEARLY_IDENTICAL = 50  # dB; from here a real improvement can remove the last error
_SETTINGS = ("align", "transparency")
_MUST_AGREE = {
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


def past_bounds(table: pa.Table, series: Sequence[Series], criteria: Criteria) -> Iterator[Finding]:
    for metric, _, _, mean_bound, image_bound in criteria.limits:
        if mean_bound is None and image_bound is None:
            continue
        values, past = numbers(table, metric.name), "below" if metric.higher_is_better else "above"
        if image_bound is not None:
            message = f"is {past} {metric.with_unit(f'{image_bound:g}')}"
            whole = metric.sign * values < metric.sign * image_bound
            yield from about(REGRESSION, f"{metric.title} {message}", table, whole, metric.sign * values)
            if metric.has_channels:
                rows = np.arange(len(table))
                each, counts = channels(table, metric, rows)
                part = _any_channel(rows.repeat(counts), metric.sign * each < metric.sign * image_bound, len(table))
                yield from about(REGRESSION, f"{metric.title} of a channel {message}", table, part & ~whole)
        for one in series:
            mean = one.means[metric.name]
            if mean_bound is not None and mean is not None and metric.sign * mean < metric.sign * mean_bound:
                bound = metric.with_unit(f"{mean_bound:g}")
                yield Finding(REGRESSION, f"mean {metric.title} of {one.label} is {mean:.5g}, {past} {bound}")
        lacking = np.isnan(values) & equals(table, "status", "ok")
        yield from about(INCOMPLETE, f"pairs have no {metric.title} to set against its limit", table, lacking)


def worsened(matching: Matching, series: Sequence[Series], criteria: Criteria) -> Iterator[Finding]:
    table = matching.now
    spoilt = np.isneginf(matching.change(PSNR))
    for metric, mean_change, image_change, _, _ in criteria.limits:
        moved = "fell" if metric.higher_is_better else "rose"
        for one in series:
            change = one.changes[metric.name]
            if change.mean is None or change.baseline is None:
                continue
            if -metric.sign * change.mean > mean_change.at(change.baseline):
                by, allowed = metric.with_unit(f"{abs(change.mean):.4g}"), mean_change.describe(metric)
                if mean_change.relative and change.baseline:
                    by += f" ({100 * abs(change.mean / change.baseline):.3g}%)"
                yield Finding(REGRESSION, f"mean {metric.title} of {one.label} {moved} by {by}, more than {allowed}")
        message = f"{moved} by more than {image_change.describe(metric)}"
        whole = _too_far(metric, image_change, numbers(table, metric.name), matching.earlier(metric)) & ~spoilt
        yield from about(REGRESSION, f"{metric.title} {message}", table, whole, metric.sign * matching.change(metric))
        if metric.has_channels and metric in matching.metrics:
            rows, now, then = matching.by_channel(metric)
            part = _any_channel(rows, _too_far(metric, image_change, now, then), len(table))
            yield from about(REGRESSION, f"{metric.title} of a channel {message}", table, part & ~whole & ~spoilt)
    yield from about(REGRESSION, "images were identical to their references and no longer are", table, spoilt)


def _too_far(metric: Description, allowance: Allowance, now: Array, then: Array) -> Array:
    allowed = allowance.at(np.where(np.isinf(then), 0, then))  # a share of infinity would allow anything
    too_far: Array = -metric.sign * difference(now, then) > allowed
    return too_far


def incomparable(run: StoredRun, baseline: StoredRun, matching: Matching) -> Iterator[Finding]:
    table, ours, theirs = run.scores, settings_of(run).to_json(), settings_of(baseline).to_json()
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
    explained = np.zeros(len(table), bool)
    for column, message in _MUST_AGREE.items():
        changed = matching.differs(column) & ~explained
        explained |= changed
        yield from about(NOT_COMPARABLE, message, table, changed)

    psnr, earlier = numbers(table, PSNR.name), matching.earlier(PSNR)
    copied = np.isinf(psnr) & (earlier < _NEARLY_IDENTICAL)
    for labels, rows in partition(table, ("method",)):
        if not np.isfinite(psnr[rows]).any() and np.isfinite(earlier[rows]).any():
            message = f"every output of {labels['method']} has become identical to its reference; check its paths"
            yield Finding(NOT_COMPARABLE, message)
            copied[rows] = False
    message = "outputs have become identical to their references, so they may be copies; check their paths"
    yield from about(NOT_COMPARABLE, message, table, copied)
