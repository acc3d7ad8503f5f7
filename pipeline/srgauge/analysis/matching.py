"""Line a run's rows up with a baseline's, by identity and never by location."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.analysis.limits import Allowance
from srgauge.core.layout import Array
from srgauge.core.metric import Description
from srgauge.runs.columns import equals, find_rows, numbers, present
from srgauge.runs.schema import IDENTITY
from srgauge.runs.stored import StoredRun


class Matching:
    """``partner`` gives, for each row of the run, the number of its baseline row or -1.

    Methods match by label. If each side has just one method, those two match. ``metrics`` are those that both
    sides have in the same version.
    """

    def __init__(self, run: StoredRun, baseline: StoredRun) -> None:
        self.now, self.before = run.scores, baseline.scores
        versions = {(metric.name, metric.version) for metric in baseline.metrics}
        self.metrics = [metric for metric in run.metrics if (metric.name, metric.version) in versions]
        lone = all(len(table["method"].unique()) == 1 for table in (self.now, self.before))
        self.partner = find_rows(self.now, self.before, [name for name in IDENTITY if not (lone and name == "method")])
        self.had_score: Array = (self.partner >= 0) & equals(self.before, "status", "ok")[self.partner]
        self.shared: Array = self.had_score & equals(self.now, "status", "ok")

    @cached_property
    def absent(self) -> Array:
        """Which rows of the baseline the run lacks."""
        absent = np.ones(len(self.before), bool)
        absent[self.partner[self.partner >= 0]] = False
        return absent

    def earlier(self, metric: Description) -> Array:
        """The baseline's value for each row of the run, and NaN where there is none to compare."""
        comparable = self.shared & (metric in self.metrics)
        return np.where(comparable, numbers(self.before, metric.name)[self.partner], np.nan)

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
        before = self.before.select([column]).take(np.maximum(self.partner, 0))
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
