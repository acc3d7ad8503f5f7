"""The means and intervals that summaries and checks share."""

import math
from dataclasses import dataclass

import numpy as np

from srgauge.core.layout import Array


def group_means(values: Array, groups: Array) -> Array:
    members = np.unique(groups, return_inverse=True)[1]
    means: Array = np.bincount(members, values) / np.bincount(members)
    return means


def finite_mean(values: Array, groups: Array | None = None) -> float | None:
    """The mean of the finite values or, given ``groups``, of each group's mean. Infinite if all are."""
    finite, infinite = np.isfinite(values), np.isinf(values)
    if not finite.any():
        return float(values[infinite][0]) if infinite.any() else None
    return float((values[finite] if groups is None else group_means(values[finite], groups[finite])).mean())


def pooled_psnr(psnr: Array, pixels: Array) -> float | None:
    """PSNR of the squared error of all pixels together, each image's taken relative to its own range."""
    scored = ~np.isnan(psnr)
    if not scored.any():
        return None
    error = float(np.average(10 ** (-psnr[scored] / 10), weights=pixels[scored]))
    return -10 * math.log10(error) if error else math.inf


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


def paired_change(now: Array, then: Array, groups: Array | None, *, by_group: bool) -> Change:
    """A paired t interval. Frames of one clip move together, so with ``groups`` only those count as independent."""
    both = np.isfinite(now) & np.isfinite(then)
    pairs, differences, earlier = int(both.sum()), now[both] - then[both], then[both]
    if not pairs:
        return Change()
    clusters = np.arange(pairs) if groups is None else np.unique(groups[both], return_inverse=True)[1]
    if by_group:
        differences, earlier = group_means(differences, clusters), group_means(earlier, clusters)
        clusters = np.arange(len(differences))
    baseline, mean, count = float(earlier.mean()), float(differences.mean()), int(clusters.max()) + 1
    if count == 1:
        return Change(pairs, baseline, mean)
    from scipy.special import stdtrit  # scipy.stats takes a second to import

    # The cluster-robust standard error. For clusters of one size it is that of their means.
    residuals = np.bincount(clusters, differences - mean)
    error = math.sqrt(count / (count - 1) * float(np.square(residuals).sum())) / len(differences)
    margin = float(stdtrit(count - 1, 0.975)) * error
    return Change(pairs, baseline, mean, mean - margin, mean + margin)
