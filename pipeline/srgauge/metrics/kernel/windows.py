"""The kernel's second stage: rows of s and d to their means and variances under the window.

The textbook variance, mean(s^2) - mean(s)^2, subtracts two large numbers, and in float32 little is left.
Here every sample is taken relative to the one at the window's centre, so the numbers are small wherever the
variance is. The window is applied across and then down; the variance of the whole is the mean of its rows'
variances plus the variance of their means.
"""

from typing import Any

from srgauge.metrics.kernel.records import MOMENTS, STRIP
from srgauge.native import code, lanes
from srgauge.native.intrinsics import inline, local, shift

# A row of samples has three planes, a pitch apart: s, d, and 1 where a pixel is left out.
# A row of moments has these, STRIP apart. GAPS is above 0 where the window touches a left-out pixel.
MEAN_S, MEAN_D, VAR_S, VAR_D, COVARIANCE, GAPS = (plane * STRIP for plane in range(6))


def _pass(real: Any, general: bool, masked: bool, pitch: int, down: bool) -> Any:
    """One direction of a weighted window, over ``taps`` runs that start at run ``first`` and wrap round."""
    count = (1024 if "+avx512f" in code.processor()[2] else 256) // real.bitwidth  # bits that spill no register
    stride, d_plane, gap_plane = (MOMENTS, MEAN_D, GAPS) if down else (1, pitch, 2 * pitch)

    @inline
    def run_at(source: Any, at: int, centre_s: Any, centre_d: Any) -> Any:
        """One run's s and d from the centre's, and their second moments about it."""
        s, d = lanes.load(source, at, count) - centre_s, lanes.load(source, at + d_plane, count) - centre_d
        square_s, square_d, product = s * s, d * d, s * d
        if down:
            square_s += lanes.load(source, at + VAR_S, count)
            square_d += lanes.load(source, at + VAR_D, count)
            product += lanes.load(source, at + COVARIANCE, count)
        return s, d, square_s, square_d, product, lanes.load(source, at + gap_plane, count)

    @inline
    def weigh(source: Any, first: int, taps: int, weights: Any, out: Any, width: int) -> None:
        radius = taps // 2
        middle = (first + radius if first + radius < taps else first + radius - taps) * stride
        for x in range(0, width, count):
            centre_s, centre_d = lanes.load(source, middle + x, count), lanes.load(source, middle + d_plane + x, count)
            mean_s, mean_d, var_s, var_d, covariance, gaps = run_at(source, middle + x, centre_s, centre_d)
            weight = lanes.repeat(weights[radius], count)
            var_s, var_d, covariance = weight * var_s, weight * var_d, weight * covariance
            early, late = first, first - 1 if first else taps - 1
            for tap in range(radius):  # the window is symmetric, so runs share their weight in pairs
                one = run_at(source, early * stride + x, centre_s, centre_d)
                other = run_at(source, late * stride + x, centre_s, centre_d)
                weight = lanes.repeat(weights[tap], count)
                mean_s, mean_d = mean_s + weight * (one[0] + other[0]), mean_d + weight * (one[1] + other[1])
                var_s, var_d = var_s + weight * (one[2] + other[2]), var_d + weight * (one[3] + other[3])
                covariance, gaps = covariance + weight * (one[4] + other[4]), gaps + one[5] + other[5]
                early, late = early + 1 if early + 1 < taps else 0, late - 1 if late else taps - 1
            lanes.store(out, MEAN_S + x, centre_s + mean_s)
            lanes.store(out, MEAN_D + x, centre_d + mean_d)
            lanes.store(out, VAR_S + x, var_s - mean_s * mean_s)
            lanes.store(out, VAR_D + x, var_d - mean_d * mean_d)
            if general:  # what is not stored is never computed
                lanes.store(out, COVARIANCE + x, covariance - mean_s * mean_d)
            if masked:
                lanes.store(out, GAPS + x, gaps)

    return weigh


def weighted(real: Any, general: bool, masked: bool, pitch: int) -> Any:
    """A step of any window: put the ``index``th row of samples in the ring and, if ``wanted``, give moments."""
    across, down = (_pass(real, general, masked, pitch, direction) for direction in (False, True))

    @inline
    def step(samples: Any, index: int, wanted: bool, taps: int, weights: Any, ring: Any, out: Any, width: int) -> None:
        slot = index % taps
        across(samples, 0, taps, weights, shift(ring, slot * MOMENTS), width)
        if wanted:
            down(ring, slot + 1 if slot + 1 < taps else 0, taps, weights, out, width)

    return step


def running(real: Any, general: bool, masked: bool, pitch: int) -> Any:
    """The same step for a wide uniform window, in float64. Running sums cost the same at any width."""
    planes = 6 if masked else 5 if general else 4

    @inline
    def include(sums: Any, samples: Any, x: int, sign: float) -> None:
        s, d = samples[x], samples[pitch + x]
        for plane, value in enumerate((s, d, s * s, d * d, s * d, samples[2 * pitch + x] if masked else 0.0)):
            if plane < planes:
                sums[plane] += sign * value

    @inline
    def step(samples: Any, index: int, wanted: bool, taps: int, weights: Any, ring: Any, out: Any, width: int) -> None:
        sums, oldest, totals = local(real, 6), shift(ring, index % taps * MOMENTS), shift(ring, taps * MOMENTS)
        for plane in range(planes):
            sums[plane] = 0
        for x in range(taps):
            include(sums, samples, x, 1.0)
        for x in range(width):
            for plane in range(planes):
                out[plane * STRIP + x] = sums[plane]
            include(sums, samples, x + taps, 1.0)
            include(sums, samples, x, -1.0)
        share = 1 / (taps * taps)
        for plane in range(planes):
            for x in range(plane * STRIP, plane * STRIP + width):
                totals[x] = (totals[x] if index else 0.0) + out[x] - (oldest[x] if index >= taps else 0.0)
                oldest[x], out[x] = out[x], totals[x] * share
        for x in range(width):
            out[VAR_S + x] -= out[MEAN_S + x] * out[MEAN_S + x]
            out[VAR_D + x] -= out[MEAN_D + x] * out[MEAN_D + x]
            if general:
                out[COVARIANCE + x] -= out[MEAN_S + x] * out[MEAN_D + x]

    return step
