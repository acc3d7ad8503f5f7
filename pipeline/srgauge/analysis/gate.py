"""The regression gate. It never passes because something went missing."""

import math
import os
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import numpy as np

from srgauge.analysis.columns import SERIES, equals, finite_mean, numbers, pair_label, partition
from srgauge.analysis.matching import Matching
from srgauge.analysis.run import Run, open_run
from srgauge.analysis.verdict import Change, Finding, Series, Verdict
from srgauge.core.errors import Interrupted, RequestError, redact
from srgauge.core.layout import Array
from srgauge.core.options import GateOptions, PathLike, checked
from srgauge.runs.tables import IDENTITY
from srgauge.storage import files

_NAMED = 200
_MOVERS = 10
_UNITS = {"psnr": " dB", "ssim": ""}
_MUST_AGREE = {
    "reference_hash": "reference pixels have changed",
    "mask_hash": "masks have changed",
    "color": "the colour conversion really used has changed",
    "data_range": "the data range really used has changed",
    "height": "the compared height has changed",
    "width": "the compared width has changed",
}


def check(run: PathLike | Run, baseline: PathLike | Run | None = None, **options: Unpack[GateOptions]) -> Verdict:
    """Compare a run with a baseline pair by pair, and with any floors. Floors need no baseline.

    The baseline is a run or only its ``scores.parquet``. Neither side's image files are needed.
    """
    limits = checked(GateOptions, options)
    require_criteria(baseline, limits)
    before = None if baseline is None else open_run(baseline)
    try:
        now = open_run(run)
    except Interrupted as error:
        return Verdict(redact(str(run)), before.name if before else None, [Finding("incomplete", str(error))])
    if before and _location(before) == _location(now):
        raise RequestError(f"{now.name} cannot be its own baseline; keep a copy with `srgauge accept`")

    findings = [] if now.finished else [Finding("incomplete", "the run's latest update did not finish; run it again")]
    for status, message in (("missing", "reconstructions are missing"), ("error", "pairs failed")):
        findings += _about("incomplete", message, now.scores, equals(now.scores, "status", status))
    matching = Matching(now, before) if before else None
    series = list(_series(now.scores, matching))
    findings += _below_floors(now.scores, series, limits)
    if not (before and matching):
        return Verdict(now.name, None, findings, series)

    findings = [
        *_incomparable(now, before, matching),
        *_regressions(matching, series, limits),
        *findings,
        *_gaps(matching),
    ]
    new = np.flatnonzero(~matching.had_score & equals(now.scores, "status", "ok"))
    return Verdict(now.name, before.name, findings, series, _movers(matching), len(new), _names(now.scores, new))


def require_criteria(baseline: object, limits: Mapping[str, Any]) -> None:
    if baseline is None and all(value is None for name, value in limits.items() if name.startswith("min_")):
        raise RequestError("there is nothing to check against; give --baseline, or a floor such as --min-mean-psnr")


def _location(run: Run) -> str:
    return os.path.realpath(run.url) if files.is_local(run.url) else redact(run.url)


def _names(table: Any, rows: Array) -> tuple[str, ...]:
    several = len(table["protocol"].unique()) > 1
    listed = table.select(IDENTITY).take(rows[:_NAMED]).to_pylist()
    return tuple(pair_label(row) + f" [{row['protocol']}]" * several for row in listed)


def _about(kind: str, message: str, table: Any, concerned: Array, badness: Array | None = None) -> list[Finding]:
    """A finding on the rows that are ``concerned``, if there are any, the lowest ``badness`` first."""
    rows = np.flatnonzero(concerned)
    rows = rows if badness is None else rows[np.argsort(badness[rows], kind="stable")]
    return [Finding(kind, message, len(rows), _names(table, rows))] if len(rows) else []


def _series(table: Any, matching: Matching | None) -> Iterator[Series]:
    now = {metric: numbers(table, metric) for metric in _UNITS}
    then = {metric: matching.earlier(metric) for metric in _UNITS} if matching else None
    for labels, rows in partition(table, SERIES):
        changes = [_change(now[metric][rows], then[metric][rows]) if then else Change() for metric in _UNITS]
        yield Series(
            **labels,
            pairs=int((~np.isnan(now["psnr"][rows])).sum()),
            psnr=finite_mean(now["psnr"][rows]),
            ssim=finite_mean(now["ssim"][rows]),
            psnr_change=changes[0],
            ssim_change=changes[1],
        )


def _change(now: Array, then: Array) -> Change:
    """The paired t interval."""
    both = np.isfinite(now) & np.isfinite(then)
    differences, count = now[both] - then[both], int(both.sum())
    if count == 0:
        return Change()
    baseline, mean = float(then[both].mean()), float(differences.mean())
    if count == 1:
        return Change(count, baseline, mean)
    from scipy.special import stdtrit  # scipy.stats takes a second to import

    margin = float(stdtrit(count - 1, 0.975) * differences.std(ddof=1) / math.sqrt(count))
    return Change(count, baseline, mean, mean - margin, mean + margin)


def _below_floors(table: Any, series: list[Series], limits: Mapping[str, Any]) -> Iterator[Finding]:
    for metric, unit in _UNITS.items():
        values, each, mean = numbers(table, metric), limits[f"min_{metric}"], limits[f"min_mean_{metric}"]
        if each is not None:
            yield from _about("regression", f"{metric.upper()} is below {each:g}{unit}", table, values < each, values)
        for one in series:
            if mean is not None and (value := getattr(one, metric)) is not None and value < mean:
                yield Finding(
                    "regression", f"mean {metric.upper()} of {one.label} is {value:.5g}, below {mean:g}{unit}"
                )
        if (each, mean) != (None, None):
            lacking = np.isnan(values) & equals(table, "status", "ok")
            yield from _about("incomplete", f"pairs have no {metric.upper()} to set against the floor", table, lacking)


def _incomparable(now: Run, before: Run, matching: Matching) -> Iterator[Finding]:
    kind = "not comparable"
    ours, theirs = now.settings.to_json(), before.settings.to_json()
    common = ours["protocols"].keys() & theirs["protocols"].keys()
    if not common or any(ours["protocols"][name] != theirs["protocols"][name] for name in common):
        was, has = (" and ".join(side["protocols"]) for side in (theirs, ours))
        yield Finding(kind, f"protocol settings have changed: the baseline used {was}, and the run uses {has}")
    if ours["align"] != theirs["align"]:
        yield Finding(kind, f"--align has changed from {theirs['align'] or 'unset'} to {ours['align'] or 'unset'}")
    explained = np.zeros(len(now.scores), bool)
    for column, message in _MUST_AGREE.items():
        changed = matching.differs(column) & ~explained
        explained |= changed
        yield from _about(kind, message, now.scores, changed)
    psnr, earlier = numbers(now.scores, "psnr"), matching.earlier("psnr")
    for labels, rows in partition(now.scores, ("method",)):
        if not np.isfinite(psnr[rows]).any() and np.isfinite(earlier[rows]).any():
            message = f"every output of {labels['method']} has become identical to its reference; check its paths"
            yield Finding(kind, message)


def _regressions(matching: Matching, series: list[Series], limits: Mapping[str, Any]) -> Iterator[Finding]:
    for metric, unit in _UNITS.items():
        allowed = limits[f"max_mean_{metric}_drop"]
        for one in series:
            if (mean := getattr(one, f"{metric}_change").mean) is not None and -mean > allowed:
                message = f"mean {metric.upper()} of {one.label} fell by {-mean:.4g}{unit}, more than {allowed:g}"
                yield Finding("regression", message)
        change, allowed = matching.change(metric), limits[f"max_{metric}_drop"]
        fell = np.isfinite(change) & (-change > allowed)
        yield from _about(
            "regression", f"{metric.upper()} fell by more than {allowed:g}{unit}", matching.now, fell, change
        )
    spoilt = np.isneginf(matching.change("psnr"))
    yield from _about("regression", "images were identical to their references and no longer are", matching.now, spoilt)


def _gaps(matching: Matching) -> Iterator[Finding]:
    if not matching.shared.any():
        yield Finding("incomplete", "no scored pair is shared; names, datasets, scales and method labels must match")
    yield from _about("incomplete", "pairs of the baseline are absent", matching.before, matching.absent)
    lost = ~np.isnan(matching.earlier("ssim")) & np.isnan(numbers(matching.now, "ssim"))
    yield from _about("incomplete", "pairs have lost their SSIM", matching.now, lost)


def _movers(matching: Matching) -> list[dict[str, Any]]:
    size = abs(matching.movement())
    rows = np.argsort(-size, kind="stable")[: min(_MOVERS, np.count_nonzero(size))]
    changes = {metric: matching.change(metric) for metric in _UNITS}
    scores = matching.now.select((*IDENTITY, *_UNITS)).take(rows).to_pylist()
    return [
        {"pair": name, **values}
        | {
            f"{metric}_change": None if np.isnan(change[row]) else float(change[row])
            for metric, change in changes.items()
        }
        for row, name, values in zip(rows, _names(matching.now, rows), scores, strict=True)
    ]
