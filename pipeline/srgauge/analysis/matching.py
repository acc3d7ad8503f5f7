"""Line a run's rows up with a baseline's, by identity and never by location."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.analysis.limits import Allowance
from srgauge.core.layout import Array
from srgauge.core.metric import Description
from srgauge.runs.columns import equals, find_rows, numbers, present
from srgauge.runs.merging import in_step
from srgauge.runs.schema import IDENTITY
from srgauge.runs.stored import StoredRun, table_of


def matching_keys(run: StoredRun, baseline: StoredRun) -> list[str]:
    """The columns by which rows match. If each side has just one method, those two match whatever their labels."""
    lone = not any(table_of(side).has_several("method") for side in (run, baseline))
    return [name for name in IDENTITY if not (lone and name == "method")]


def score_columns(run: StoredRun, *, with_channels: bool) -> list[str]:
    """What identifies a row, and its scores."""
    channels = [f"{metric.name}_channels" for metric in run.metrics if metric.has_channels and with_channels]
    return [*IDENTITY, "status", *(metric.name for metric in run.metrics), *channels]


def matchings(
    run: StoredRun, baseline: StoredRun, *, now: Sequence[str], before: Sequence[str]
) -> "Iterator[Matching]":
    """All rows of both sides, a range of identities at a time. ``now`` and ``before`` are the columns to read."""
    sides = [table_of(run).side(now), table_of(baseline).side(before)]
    for ours, theirs in in_step(sides, matching_keys(run, baseline)):
        yield Matching(run, baseline, now=ours, before=theirs)


class Matching:
    """Some rows of a run, ``now``, and those of its baseline that have the same range of identities, ``before``.

    ``partner`` gives, for each row of ``now``, the number of its row in ``before`` or -1. ``metrics`` are those
    that both sides have in the same version.
    """

    def __init__(self, run: StoredRun, baseline: StoredRun, *, now: pa.Table, before: pa.Table) -> None:
        self.now, self.before = now, before
        versions = {(metric.name, metric.version) for metric in baseline.metrics}
        self.metrics = [metric for metric in run.metrics if (metric.name, metric.version) in versions]
        self.partner = find_rows(now, before, matching_keys(run, baseline))
        self.had_score = equals(self.partners("status"), "status", "ok")
        self.shared: Array = self.had_score & equals(now, "status", "ok")
        self._earlier = {
            metric.name: np.where(self.shared, numbers(self.partners(metric.name), metric.name), np.nan)
            for metric in self.metrics
        }

    def partners(self, column: str) -> pa.Table:
        """A column of the baseline for each row of the run. It is null for a row that has no partner."""
        return self.before.select([column]).take(pa.array(self.partner, pa.int64(), mask=self.partner < 0))

    @cached_property
    def absent(self) -> Array:
        """Which rows of the baseline the run lacks."""
        absent = np.ones(len(self.before), bool)
        absent[self.partner[self.partner >= 0]] = False
        return absent

    def earlier(self, metric: Description) -> Array:
        """The baseline's value for each row of the run, and NaN where there is none to compare."""
        return self._earlier[metric.name] if metric in self.metrics else np.full(len(self.now), np.nan)

    def change(self, metric: Description) -> Array:
        """Now less then. Infinite where a pair became, or stopped being, identical."""
        return difference(numbers(self.now, metric.name), self.earlier(metric))

    def by_channel(self, metric: Description) -> tuple[Array, Array, Array]:
        """For each channel of each shared row: the row's number, and the channel's value now and then."""
        rows = np.flatnonzero(self.shared & (metric in self.metrics))
        now, now_counts = channels(self.now, metric, rows)
        then, then_counts = channels(self.before, metric, self.partner[rows])
        # A grey output has one channel or three equal ones, as it happened to be saved.
        counts = np.where(np.minimum(now_counts, then_counts) > 0, np.maximum(now_counts, then_counts), 0)
        channel = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)

        def spread(values: Array, own: Array) -> Array:
            places: Array = np.repeat(own.cumsum() - own, counts) + np.minimum(channel, np.repeat(own - 1, counts))
            return values[places]

        return np.repeat(rows, counts), spread(now, now_counts), spread(then, then_counts)

    def differs(self, column: str) -> Array:
        """Which shared rows have another value in ``column`` than they had."""
        before = self.partners(column)
        unequal = np.asarray(pc.not_equal(self.now[column], before[column]).fill_null(False))
        changed: Array = self.shared & (unequal | (present(self.now, column) != present(before, column)))
        return changed

    def movement(self) -> Array:
        """Each row's largest change, in units of its metric's default limit. Negative is worse, and 0 unchanged."""
        largest = np.zeros(len(self.now))
        for metric in self.metrics:
            unit = Allowance(metric.image_limit, metric.relative_limits).at(self.earlier(metric))
            with np.errstate(invalid="ignore", divide="ignore"):
                moved = np.nan_to_num(metric.sign * self.change(metric) / unit)
            largest = np.where(abs(moved) > abs(largest), moved, largest)
        return largest


def difference(now: Array, then: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.where(now == then, 0, now - then)


def channels(table: pa.Table, metric: Description, rows: Array) -> tuple[Array, Array]:
    """The values of all channels of these rows, and how many each row has."""
    lists = table[f"{metric.name}_channels"].take(rows)
    return np.asarray(pc.list_flatten(lists)), np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)
