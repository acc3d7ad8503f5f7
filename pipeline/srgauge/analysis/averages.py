"""The means and intervals that summaries, checks and comparisons share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srgauge.analysis.keyed import KeyedSums
from srgauge.analysis.tallies import Tally
from srgauge.core.layout import Array


class Moments:
    """For each owner, the count of its values, their mean, and the sum of their squared distances from that."""

    def __init__(self) -> None:
        self.count, self.total, self.squares = Tally(), Tally(), Tally()

    def add(self, owners: Array, values: Array) -> None:
        counts, totals = np.bincount(owners), np.bincount(owners, values).astype(float)
        each, means = np.arange(len(counts)), totals / np.maximum(counts, 1)
        # The spread within this piece, and that between its mean and the mean so far.
        before, shift = self.count.of(each), means - self.means(each)
        self.squares.add(owners, np.square(values - means[owners]))
        self.squares.add(each, np.square(shift) * before * counts / np.maximum(before + counts, 1))
        self.count.add(each, counts.astype(float))
        self.total.add(each, totals)

    def means(self, owners: Array) -> Array:
        means: Array = self.total.of(owners) / np.maximum(self.count.of(owners), 1)
        return means

    def mean(self, owner: int) -> float:
        return self.total[owner] / self.count[owner]


class Average:
    """One column's values for each owner, over its images and over its groups. Ask only once all are added."""

    def __init__(self) -> None:
        self.images = Moments()
        self._lowest, self._highest = Tally(np.fmin, start=np.nan), Tally(np.fmax, start=np.nan)
        self._by_group = KeyedSums(2)

    def add(self, owners: Array, values: Array, groups: Array | None = None) -> None:
        """Infinite values count only as extremes. Without ``groups``, nothing is known of those."""
        self._lowest.add(owners, values)
        self._highest.add(owners, values)
        finite = np.isfinite(values)
        owners, values = owners[finite], values[finite]
        self.images.add(owners, values)
        if groups is not None:
            self._by_group.add(owners, groups[finite], [np.ones(len(values)), values])

    @cached_property
    def groups(self) -> tuple[Moments, Tally]:
        """The moments of the groups' means, and the sum of each group's squared residual from the images' mean."""
        moments, residuals = Moments(), Tally()
        for owners, (counts, totals) in self._by_group:
            moments.add(owners, totals / counts)
            residuals.add(owners, np.square(totals - counts * self.images.means(owners)))
        return moments, residuals

    def mean(self, owner: int, *, by_group: bool = False) -> float | None:
        """The mean of the finite values, or of each group's mean of them. Infinite if all are."""
        if not self.images.count[owner]:
            return self.extreme(owner, highest=True)
        return (self.groups[0] if by_group else self.images).mean(owner)

    def std(self, owner: int) -> float | None:
        count = self.images.count[owner]
        return math.sqrt(self.images.squares[owner] / (count - 1)) if count > 1 else None

    def extreme(self, owner: int, *, highest: bool) -> float | None:
        value = (self._highest if highest else self._lowest)[owner]
        return None if math.isnan(value) else value


class PooledPsnr:
    """PSNR of the squared error of all of an owner's pixels together, each image's taken relative to its own range."""

    def __init__(self) -> None:
        self._error, self._pixels = Tally(), Tally()

    def add(self, owners: Array, psnr: Array, pixels: Array) -> None:
        scored = ~np.isnan(psnr)
        self._error.add(owners[scored], 10 ** (-psnr[scored] / 10) * pixels[scored])
        self._pixels.add(owners[scored], pixels[scored])

    def __getitem__(self, owner: int) -> float | None:
        if not self._pixels[owner]:
            return None
        return -10 * math.log10(self._error[owner] / self._pixels[owner]) if self._error[owner] else math.inf


def finite_mean(values: Array, groups: Array | None = None) -> float | None:
    """``Average.mean`` of values that are all at hand."""
    average = Average()
    average.add(np.zeros(len(values), np.int64), values, groups)
    return average.mean(0, by_group=groups is not None)


def pooled_psnr(psnr: Array, pixels: Array) -> float | None:
    """``PooledPsnr`` of values that are all at hand."""
    pooled = PooledPsnr()
    pooled.add(np.zeros(len(psnr), np.int64), psnr, pixels)
    return pooled[0]


@dataclass(frozen=True)
class Change:
    """The mean change in one metric since the baseline.

    Attributes:
        pairs: How many pairs are finite on both sides. The other values are over those.
        baseline: The baseline's mean.
        mean: The run's mean less the baseline's.
        low: The lower end of the change's 95% interval, which is over groups if there are groups.
        high: The upper end.

    Example:
        >>> srgauge.accept("demo-run", "baseline.parquet")
        >>> srgauge.check("demo-run", "baseline.parquet").series[0].changes["psnr"].mean
        0.0
    """

    pairs: int = 0
    baseline: float | None = None
    mean: float | None = None
    low: float | None = None
    high: float | None = None


class PairedChange:
    """One metric's change for each owner, with a paired t interval. ``by_group`` averages each group first."""

    def __init__(self, *, by_group: bool) -> None:
        self._by_group, self._differences, self._earlier = by_group, Average(), Average()

    def add(self, owners: Array, *, now: Array, then: Array, groups: Array | None) -> None:
        both = np.isfinite(now) & np.isfinite(then)
        groups = None if groups is None else groups[both]
        self._differences.add(owners[both], now[both] - then[both], groups)
        self._earlier.add(owners[both], then[both], groups if self._by_group else None)

    def of(self, owner: int, *, has_groups: bool) -> Change:
        """Frames of one clip move together, so if the owner has groups only those count as independent."""
        pairs, by_group = int(self._differences.images.count[owner]), self._by_group and has_groups
        if not pairs:
            return Change()
        averaged = self._differences.groups[0] if by_group else self._differences.images
        baseline, mean = self._earlier.mean(owner, by_group=by_group), averaged.mean(owner)
        if has_groups and not by_group:  # the cluster-robust error; for groups of one size it is that of their means
            groups, residuals = self._differences.groups
            count, squares = groups.count[owner], residuals[owner]
        else:
            count, squares = averaged.count[owner], averaged.squares[owner]
        if count == 1:
            return Change(pairs=pairs, baseline=baseline, mean=mean)
        low, high, _ = t_test(mean, math.sqrt(count / (count - 1) * squares) / averaged.count[owner], count)
        return Change(pairs=pairs, baseline=baseline, mean=mean, low=low, high=high)


def t_test(mean: float, error: float, count: float) -> tuple[float, float, float | None]:
    """The 95% interval of a mean of ``count`` values with this standard error, and its two-sided p-value against 0."""
    from scipy.special import stdtr, stdtrit  # scipy.stats takes a second to import

    margin = float(stdtrit(count - 1, 0.975)) * error
    p = 2 * float(stdtr(count - 1, -abs(mean) / error if error else -math.inf)) if mean or error else None
    return mean - margin, mean + margin, p
