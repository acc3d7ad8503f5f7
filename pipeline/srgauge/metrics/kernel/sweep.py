"""The fused kernel: squared error, SSIM and its maps in one pass over one plane of a block.

It walks down column strips. Each row is loaded, filtered across, and put in a ring. Filtering down the
ring gives the local moments of one output row. Sums are kept per column, so that no loop reorders
additions and every loop is vectorised.

It works on s = x + y and d = x - y, which takes four moments where the textbook takes five. With
a = mean(s) and b = mean(d), luminance is 1 - 2 b^2 / (a^2 + b^2 + 2 C1), and contrast times structure is
1 - 2 var(d) / (var(s) + var(d) + 2 C2). Separating contrast from structure takes cov(s, d) as well.
"""

from typing import Any

import numba
import numpy as np
from numba import types

from srgauge.metrics.kernel import windows
from srgauge.metrics.kernel.loader import load_run
from srgauge.metrics.kernel.power import power
from srgauge.metrics.kernel.records import BORDERS, CACHE_LINE, MOMENTS, ROWS_AHEAD, STRIP, Sweep
from srgauge.metrics.kernel.windows import (
    COVARIANCE,
    GAPS,
    MEAN_D,
    MEAN_S,
    VAR_D,
    VAR_S,
)
from srgauge.native.intrinsics import inline, local, pointer, prefetch, shift

_NEAREST, _MIRROR = BORDERS["nearest"], BORDERS["mirror"]
_SSIM, _LUMINANCE, _CONTRAST, _STRUCTURE, _WINDOWS, _SUMS = (row * STRIP for row in range(6))


@inline
def _fold(index: int, size: int, border: int) -> int:
    """The pixel that stands in for one beyond the edge."""
    if 0 <= index < size:
        return index
    if border == _NEAREST:
        return 0 if index < 0 else size - 1
    skip = 1 if border == _MIRROR else 0
    return -index - 1 + skip if index < 0 else 2 * size - 1 - index - skip


@inline
def _load(job: Any, source: int, row: int, start: int, count: int, out: Any) -> None:
    """Columns ``start`` to ``start + count`` of one row, padded where they pass the block's edge."""
    first, stop = max(start, 0), min(start + count, job.width)
    load_run(source, row, first, stop - first, shift(out, first - start))
    for column in range(start, first):
        out[column - start] = out[_fold(column, job.width, job.border) - start]
    for column in range(stop, start + count):
        out[column - start] = out[_fold(column, job.width, job.border) - start]


@inline
def _clear(buffer: Any, count: int) -> None:
    for x in range(count):
        buffer[x] = 0


@inline
def _sum(buffer: Any, start: int, stop: int) -> float:
    total = 0.0
    for x in range(start, stop):
        total += buffer[x]
    return total


def build(precision: str, general: bool, masked: bool, running: bool, widest: int) -> Any:
    """The kernel in float32 or float64, for windows of up to ``widest`` pixels.

    ``general`` separates the three terms, and ``running`` is for a wide uniform window.
    """
    real = numba.from_dtype(np.dtype(precision))
    pitch = STRIP + (widest + 15 & ~15)  # a strip with its widest halo, in whole vectors
    rows_size = 3 * pitch  # the reference, the reconstruction and the mask; or s, d and the gaps
    errors_size = 2 * pitch  # squared error and kept pixels, by column
    step = (windows.running if running else windows.weighted)(real, general, masked, pitch)

    @inline
    def spread(job: Any, rows: Any, count: int, counted: float, samples: Any, errors: Any) -> None:
        origin, norm = 2 * job.origin, job.norm
        for x in range(count):
            total, difference = rows[x] + rows[pitch + x] - origin, rows[x] - rows[pitch + x]
            if masked:
                kept = rows[2 * pitch + x] != 0
                total, difference = (total, difference) if kept else (0.0, 0.0)
                samples[2 * pitch + x] = 0 if kept else 1
                errors[pitch + x] += counted if kept else 0.0
            errors[x] += counted * difference * difference
            samples[x], samples[pitch + x] = total * norm, difference * norm

    @inline
    def compare(job: Any, moments: Any, terms: Any, width: int) -> None:
        origin, c1, c2 = real(2 * job.origin * job.norm), real(2 * job.c1), real(2 * job.c2)
        c3, alpha, beta, gamma = 4 * job.c3, job.alpha, job.beta, job.gamma
        clamp, zero, one, two = job.clamp != 0, real(0), real(1), real(2)
        ceiling = real(0.5) if clamp else one
        for x in range(width):
            a, bias = moments[MEAN_S + x] + origin, moments[MEAN_D + x] * moments[MEAN_D + x]
            var_s, var_d = max(moments[VAR_S + x], zero), max(moments[VAR_D + x], zero)
            brightness, energy = a * a + bias + c1, var_s + var_d + c2
            if general:
                gap = 2 * moments[COVARIANCE + x]  # twice var(x) - var(y)
                product = np.sqrt(max(var_s + var_d + gap, 0.0) * max(var_s + var_d - gap, 0.0))
                structure = (var_s - var_d + c3) / (product + c3)
                terms[_SSIM + x], terms[_LUMINANCE + x] = 1, 1 - 2 * bias / brightness
                terms[_CONTRAST + x] = (product + c2) / energy
                terms[_STRUCTURE + x] = max(structure, 0.0) if clamp else structure
            else:
                # Written as 1 less a loss, it is exactly 1 for identical images.
                var_d = min(var_d, ceiling * energy)
                terms[x] = one - two * (bias * (energy - two * var_d) + var_d * brightness) / (brightness * energy)
        if general:
            for term, exponent in ((_LUMINANCE, alpha), (_CONTRAST, beta), (_STRUCTURE, gamma)):
                for x in range(width):
                    terms[x] *= terms[term + x] if exponent == 1 else power(terms[term + x], exponent)

    @inline
    def add_up(moments: Any, terms: Any, sums: Any, width: int) -> None:
        for x in range(width):
            kept = not masked or moments[GAPS + x] == 0
            sums[_WINDOWS + x] += 1.0 if kept else 0.0
            for term in range(0, _WINDOWS if general else STRIP, STRIP):
                sums[term + x] += terms[term + x] if kept else real(0)
                if masked:
                    terms[term + x] = terms[term + x] if kept else real(np.nan)

    @inline
    def draw(job: Any, terms: Any, offset: int, count: int) -> None:
        accumulate, divisor, rounder = (
            job.accumulate != 0,
            np.float32(job.map_divisor),
            np.float32(job.map_rounder),
        )
        for term in range(job.map_count):
            out = shift(pointer(job.maps, types.float32), term * job.map_stride + offset)
            for x in range(0, count, CACHE_LINE // 4):
                prefetch(shift(out, ROWS_AHEAD * job.map_row_stride + x))
            for x in range(count):
                value = np.float32(terms[term * STRIP + x])
                if accumulate:
                    value += out[x]
                out[x] = value / divisor + rounder - rounder

    def sweep(job: Any) -> None:
        radius, taps = job.radius, 2 * job.radius + 1
        ring, weights = pointer(job.ring, real), pointer(job.weights, real)
        rows, errors, sums = (
            local(types.float64, rows_size),
            local(types.float64, errors_size),
            local(types.float64, _SUMS),
        )
        samples, moments, terms = local(real, rows_size), local(real, MOMENTS), local(real, _WINDOWS)
        _clear(rows, rows_size)
        _clear(samples, rows_size)
        for left in range(job.left, job.right, STRIP):
            columns = min(STRIP, job.right - left)
            width = (columns + 31) & ~31  # whole vectors
            start, stop = max(job.ssim_left - left, 0), min(job.ssim_right - left, columns)
            _clear(errors, errors_size)
            _clear(sums, _SUMS)
            first_row = min(job.top, job.ssim_top - radius) if start < stop else job.top
            for row in range(first_row, max(job.bottom, job.ssim_bottom + radius) if start < stop else job.bottom):
                source_row = _fold(row, job.height, job.border)
                for side in range(2 + masked):
                    source = job.reference if side == 0 else job.reconstruction if side == 1 else job.mask
                    _load(job, source, source_row, left - radius, columns + 2 * radius, shift(rows, side * pitch))
                counted = 1.0 if job.top <= row < job.bottom else 0.0
                spread(job, rows, (width + 2 * radius + 15) & ~15, counted, samples, errors)
                if start >= stop:
                    continue
                scored = job.ssim_top <= row - radius < job.ssim_bottom
                step(samples, row - first_row, scored, taps, weights, ring, moments, width)
                if scored:
                    compare(job, moments, terms, width)
                    add_up(moments, terms, sums, width)
                    offset = (row - radius - job.ssim_top) * job.map_row_stride + left + start - job.ssim_left
                    draw(job, shift(terms, start), offset, stop - start)
            job.squared_error += _sum(errors, radius, radius + columns)
            kept = _sum(shift(errors, pitch), radius, radius + columns)
            job.pixels += kept if masked else columns * (job.bottom - job.top)
            job.windows += _sum(shift(sums, _WINDOWS), start, stop)
            job.ssim += _sum(shift(sums, _SSIM), start, stop)
            job.luminance += _sum(shift(sums, _LUMINANCE), start, stop)
            job.contrast += _sum(shift(sums, _CONTRAST), start, stop)
            job.structure += _sum(shift(sums, _STRUCTURE), start, stop)

    return sweep, types.void(numba.from_dtype(np.dtype(Sweep)))  # Numba passes a record by its address
