"""The fused kernel: squared error, SSIM and its maps in one pass over one plane of a block.

It walks down column strips. Each row is loaded, spread into moment planes, filtered across, and put
in a ring. Filtering down the ring gives the local moments of one output row. Sums are kept per
column, so that no loop reorders additions and every loop is vectorised.

The planes are s = x + y, d = x - y, s^2 and d^2, one fewer than the textbook's. With a = mean(s) and
b = mean(d), luminance is 1 - 2 b^2 / (a^2 + b^2 + 2 C1), and contrast times structure is
1 - 2 var(d) / (var(s) + var(d) + 2 C2). Separating contrast from structure takes a fifth plane, s d.
"""

from typing import Any

import numba
import numpy as np
from numba import types

from srgauge.metrics.jit.intrinsics import (
    add_weighted,
    call,
    inline,
    local,
    pointer,
    shift,
    store_lanes,
    zero_lanes,
)
from srgauge.metrics.jit.power import power
from srgauge.metrics.jit.records import BORDERS, MAX_TAPS, STRIP, Sweep

_PITCH = STRIP + MAX_TAPS + 1  # a strip with its widest halo
_NEAREST, _MIRROR = BORDERS["nearest"], BORDERS["mirror"]
_MASK_PITCH = 2 * _PITCH
_SAMPLES = 3 * _PITCH
_TERMS = 4 * STRIP

# Rows of the per-column sums. SSIM's three components follow it.
_WINDOWS, _WORST, _TOTAL, _SSIM = (row * STRIP for row in range(4))
_SUMS = _SSIM + _TERMS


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
    loader = pointer(source, types.int64)[0]
    call(loader, (source, row, first, stop - first, shift(out, first - start)))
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


def build(precision: str, general: bool, masked: bool) -> Any:
    """The kernel in float32 or float64, with or without separate terms, with or without a mask."""
    real = numba.from_dtype(np.dtype(precision))
    moments = 5 if general else 4
    planes = moments + masked  # the last one counts the left-out pixels in each window
    plane_size, mean_size = planes * _PITCH, planes * STRIP
    lanes = 256 // np.dtype(precision).itemsize  # eight AVX2 registers

    @inline
    def spread(job: Any, samples: Any, count: int, counted: float, out: Any, errors: Any) -> None:
        origin, norm = 2 * job.centre, job.norm
        for x in range(count):
            total, difference = samples[x] + samples[_PITCH + x] - origin, samples[x] - samples[_PITCH + x]
            if masked:
                kept = samples[_MASK_PITCH + x] != 0
                total, difference = (total, difference) if kept else (0.0, 0.0)
                out[moments * _PITCH + x] = 0 if kept else 1
                errors[_PITCH + x] += counted if kept else 0.0
            errors[x] += counted * difference * difference
            s, d = real(total * norm), real(difference * norm)
            out[x], out[_PITCH + x], out[2 * _PITCH + x], out[3 * _PITCH + x] = s, d, s * s, d * d
            if general:
                out[4 * _PITCH + x] = s * d

    @inline
    def convolve(source: Any, stride: int, first: int, taps: int, weights: Any, out: Any) -> None:
        """A weighted sum of ``taps`` runs, ``stride`` apart, that starts at run ``first`` and wraps round."""
        for x in range(0, STRIP, 2 * lanes):
            low, high = zero_lanes(source, lanes), zero_lanes(source, lanes)
            run = first
            for tap in range(taps):
                values = shift(source, run * stride + x)
                low = add_weighted(low, weights[tap], values)
                high = add_weighted(high, weights[tap], shift(values, lanes))
                run = run + 1 if run + 1 < taps else 0
            store_lanes(shift(out, x), low)
            store_lanes(shift(out, x + lanes), high)

    @inline
    def compare(job: Any, means: Any, terms: Any, sums: Any) -> None:
        origin, c1, c2 = real(2 * job.centre * job.norm), real(2 * job.c1), real(2 * job.c2)
        c3, alpha, beta, gamma = 4 * job.c3, job.alpha, job.beta, job.gamma
        clamp, zero, one, two = job.clamp != 0, real(0), real(1), real(2)
        ceiling = real(0.5) if clamp else one
        for x in range(STRIP):
            centred, b, s_squared = means[x], means[STRIP + x], means[2 * STRIP + x]
            a, bias = centred + origin, b * b
            var_s, var_d = max(s_squared - centred * centred, zero), max(means[3 * STRIP + x] - bias, zero)
            brightness, energy = a * a + bias + c1, var_s + var_d + c2
            if general:
                gap = 2 * (means[4 * STRIP + x] - centred * b)  # twice var(x) - var(y)
                product = np.sqrt(max(var_s + var_d + gap, 0.0) * max(var_s + var_d - gap, 0.0))
                structure = (var_s - var_d + c3) / (product + c3)
                terms[STRIP + x] = 1 - 2 * bias / brightness
                terms[2 * STRIP + x] = (product + c2) / energy
                terms[3 * STRIP + x] = max(structure, 0.0) if clamp else structure
            else:
                var_d = min(var_d, ceiling * energy)
                inverse = one / (brightness * energy)
                terms[x] = one - two * (bias * (energy - two * var_d) + var_d * brightness) * inverse
                # How far the squares that were subtracted above outweigh what remained of them.
                inverse *= brightness
                sums[_TOTAL + x] += bias * inverse
                sums[_WORST + x] = max(sums[_WORST + x], (bias + s_squared * var_d * inverse) * inverse)
        if general:
            for x in range(STRIP):
                terms[x] = 1
            for term, exponent in ((1, alpha), (2, beta), (3, gamma)):
                for x in range(STRIP):
                    value = terms[term * STRIP + x]
                    terms[x] *= value if exponent == 1 else power(value, exponent)

    @inline
    def add_up(means: Any, terms: Any, sums: Any) -> None:
        for x in range(STRIP):
            kept = not masked or means[moments * STRIP + x] == 0
            sums[_WINDOWS + x] += 1.0 if kept else 0.0
            for term in range(4 if general else 1):
                sums[_SSIM + term * STRIP + x] += terms[term * STRIP + x] if kept else real(0)
                if masked:
                    terms[term * STRIP + x] = terms[term * STRIP + x] if kept else real(np.nan)

    @inline
    def draw(job: Any, terms: Any, offset: int, count: int) -> None:
        accumulate, divisor, rounder = (
            job.accumulate != 0,
            np.float32(job.map_divisor),
            np.float32(job.map_rounder),
        )
        for term in range(job.map_count):
            out = shift(pointer(job.maps, types.float32), term * job.map_stride + offset)
            for x in range(count):
                value = np.float32(terms[term * STRIP + x])
                if accumulate:
                    value += out[x]
                out[x] = value / divisor + rounder - rounder

    def sweep(job: Any) -> None:
        radius, taps = job.radius, 2 * job.radius + 1
        ring, weights = pointer(job.ring, real), pointer(job.weights, real)
        samples, errors = local(types.float64, _SAMPLES), local(types.float64, _MASK_PITCH)
        spreads, means = local(real, plane_size), local(real, mean_size)
        terms, sums = local(real, _TERMS), local(types.float64, _SUMS)
        _clear(samples, _SAMPLES)
        for left in range(job.left, job.right, STRIP):
            columns = min(STRIP, job.right - left)
            start, stop = max(job.ssim_left - left, 0), min(job.ssim_right - left, columns)
            _clear(errors, _MASK_PITCH)
            _clear(sums, _SUMS)
            slot = 0
            for row in range(job.top - radius, job.bottom + radius):
                source_row = _fold(row, job.height, job.border)
                for side in range(2 + masked):
                    source = job.reference if side == 0 else job.reconstruction if side == 1 else job.mask
                    _load(
                        job,
                        source,
                        source_row,
                        left - radius,
                        columns + 2 * radius,
                        shift(samples, side * _PITCH),
                    )
                counted = 1.0 if job.top <= row < job.bottom else 0.0
                spread(job, samples, (STRIP + 2 * radius + 15) & ~15, counted, spreads, errors)
                if start >= stop:
                    continue
                for plane in range(planes):
                    kernel = shift(weights, taps if plane == moments else 0)  # ones follow the weights
                    across = shift(ring, slot * mean_size + plane * STRIP)
                    convolve(shift(spreads, plane * _PITCH), 1, 0, taps, kernel, across)
                slot = slot + 1 if slot + 1 < taps else 0
                if not job.ssim_top <= row - radius < job.ssim_bottom:
                    continue
                for plane in range(planes):
                    kernel = shift(weights, taps if plane == moments else 0)
                    convolve(shift(ring, plane * STRIP), mean_size, slot, taps, kernel, shift(means, plane * STRIP))
                compare(job, means, terms, sums)
                add_up(means, terms, sums)
                offset = (row - radius - job.ssim_top) * job.map_row_stride + left + start - job.ssim_left
                draw(job, shift(terms, start), offset, stop - start)
            job.squared_error += _sum(errors, radius, radius + columns)
            kept = _sum(shift(errors, _PITCH), radius, radius + columns)
            job.pixels += kept if masked else columns * (job.bottom - job.top)
            job.windows += _sum(shift(sums, _WINDOWS), start, stop)
            job.ssim += _sum(shift(sums, _SSIM), start, stop)
            job.luminance += _sum(shift(sums, _SSIM + STRIP), start, stop)
            job.contrast += _sum(shift(sums, _SSIM + 2 * STRIP), start, stop)
            job.structure += _sum(shift(sums, _SSIM + 3 * STRIP), start, stop)
            job.total_cancellation += _sum(shift(sums, _TOTAL), start, stop)
            for x in range(start, stop):
                job.worst_cancellation = max(job.worst_cancellation, sums[_WORST + x])

    return sweep, types.void(numba.from_dtype(np.dtype(Sweep)))  # Numba passes a record by its address
