"""The limits of a check. Their options are named after the metrics of the runs concerned, and their directions."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from srgauge.core.errors import RequestError
from srgauge.core.layout import Array
from srgauge.core.metric import Description
from srgauge.core.options import GateOptions, Option, checked, declared, flag, only, refuse_unknown, validated
from srgauge.core.quantities import parse_duration


class Allowance(NamedTuple):
    """By how much a metric may worsen: an amount in its own units, or a share of the baseline's value."""

    amount: float
    relative: bool = False

    def at(self, baseline: Array | float) -> Array | float:
        return self.amount * np.abs(baseline) if self.relative and self.amount < math.inf else self.amount

    def describe(self, metric: Description) -> str:
        return f"{100 * self.amount:g}%" if self.relative else metric.with_unit(f"{self.amount:g}")


class Limits(NamedTuple):
    """One metric's. The bounds are floors if higher is better, and otherwise ceilings; they need no baseline."""

    metric: Description
    mean_change: Allowance
    image_change: Allowance
    mean_bound: float | None
    image_bound: float | None


class Criteria(NamedTuple):
    limits: tuple[Limits, ...]
    by_group: bool
    max_age: timedelta | None
    allow_new: bool
    by: str | None


class OptionNames(NamedTuple):
    mean_change: str
    image_change: str
    mean_bound: str
    image_bound: str

    @classmethod
    def of(cls, metric: Description) -> "OptionNames":
        worse, bound, name = *(("drop", "min") if metric.higher_is_better else ("rise", "max")), metric.name
        return cls(f"max_mean_{name}_{worse}", f"max_{name}_{worse}", f"{bound}_mean_{name}", f"{bound}_{name}")


def criteria(
    given: Mapping[str, object], metrics: Sequence[Description], baseline: Sequence[Description] | None
) -> Criteria:
    """The criteria for a run with ``metrics``. ``baseline`` holds the baseline's, or is None if there is none.

    An option that could have no effect is refused.
    """
    given = {name: value for name, value in given.items() if value is not None}
    known = {name: metric for metric in (*(baseline or ()), *metrics) for name in OptionNames.of(metric)}
    refuse_wrong_direction(given, metrics)
    refuse_unknown(given, [*declared(GateOptions), *known], "option, or a limit on a metric that the run lacks:")
    options = checked(GateOptions, only(GateOptions, given))
    limits = tuple(_limits(metric, given, baseline) for metric in metrics)
    max_age = None if options["max_age"] is None else parse_duration(options["max_age"])
    if baseline is None:
        if options["allow_new"]:
            raise RequestError("--allow-new has no effect without a baseline; give --baseline")
        if max_age is None and all(one.mean_bound is None and one.image_bound is None for one in limits):
            raise RequestError("there is nothing to check against; give --baseline, or a floor such as --min-mean-psnr")
    return Criteria(
        limits,
        by_group=options["average"] == "group",
        max_age=max_age,
        allow_new=bool(options["allow_new"]),
        by=options["by"],
    )


def refuse_wrong_direction(given: Collection[str], metrics: Sequence[Description]) -> None:
    for metric in metrics:
        backwards = OptionNames.of(replace(metric, higher_is_better=not metric.higher_is_better))
        for wrong, right in zip(backwards, OptionNames.of(metric), strict=True):
            if wrong in given:
                better = "higher" if metric.higher_is_better else "lower"
                raise RequestError(
                    f"there is no {flag(wrong)}, since {better} {metric.title} is better; give {flag(right)}"
                )


def _limits(metric: Description, given: Mapping[str, object], baseline: Sequence[Description] | None) -> Limits:
    names = OptionNames.of(metric)

    def number(name: str, low: float, high: float) -> float | None:
        value = validated(name, Option(float, "", low=low, high=high), given.get(name))
        return value if isinstance(value, float) else None

    def allowance(name: str, default: float) -> Allowance:
        amount = number(name, 0, math.inf)
        if amount is None:
            return Allowance(default, metric.relative_limits)
        if baseline is None:
            raise RequestError(f"{flag(name)} has no effect without a baseline; give --baseline")
        if metric.name not in [one.name for one in baseline]:
            raise RequestError(
                f"{flag(name)} has no effect, since the baseline has no {metric.title}; accept a new one"
            )
        return Allowance(amount)

    best = metric.sign * math.inf if metric.perfect is None else metric.perfect
    low, high = (-math.inf, best) if metric.higher_is_better else (best, math.inf)
    return Limits(
        metric,
        mean_change=allowance(names.mean_change, metric.mean_limit),
        image_change=allowance(names.image_change, metric.image_limit),
        mean_bound=number(names.mean_bound, low, high),
        image_bound=number(names.image_bound, low, high),
    )
