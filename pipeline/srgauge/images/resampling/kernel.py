"""Numba source that resamples an image row by row, so that nothing but the result is written to memory."""

from typing import Any

import numba
import numpy as np
from numba import types

from srgauge.images.resampling.launch import LANES, Resampling
from srgauge.native.intrinsics import inline, local, pointer, shift
from srgauge.native.lanes import load, repeat, store

_RUN = 1024
_HALF = 0.5 + 2.0**-30  # an exact half rounds away from zero, even where its weights are not exact in binary


def build(dtype: str) -> Any:
    stored, is_whole, is_signed = numba.from_dtype(np.dtype(dtype)), dtype[1] != "f", dtype[1] == "i"
    is_narrow = np.dtype(dtype).itemsize < 4

    @inline
    def settled(value: Any, low: float, high: float) -> Any:
        """As the image's own type holds it."""
        if not is_whole:
            return stored(value)
        value += np.copysign(_HALF, value) if is_signed else _HALF
        value = value if value > low else low
        value = value if value < high else high
        return np.int32(value) if is_narrow else stored(value)

    @inline
    def along_height(job: Any, row: int, sums: Any) -> None:
        places = shift(pointer(job.row_places, types.int64), row * job.row_taps)
        weights = shift(pointer(job.row_weights, types.float64), row * job.row_taps)
        length, low, high = job.source_width * job.channels, job.low, job.high
        for left in range(0, length, _RUN):
            count, source = min(_RUN, length - left), shift(pointer(job.source, stored), left)
            for x in range(count):
                sums[x] = 0
            for tap in range(0, job.row_taps, 4):
                a, b = shift(source, places[tap]), shift(source, places[tap + 1])
                c, d = shift(source, places[tap + 2]), shift(source, places[tap + 3])
                of_a, of_b, of_c, of_d = weights[tap], weights[tap + 1], weights[tap + 2], weights[tap + 3]
                for x in range(count):
                    sums[x] += of_a * a[x] + of_b * b[x] + (of_c * c[x] + of_d * d[x])
            between = shift(pointer(job.between, types.float64), left)
            for x in range(count):
                between[x] = settled(sums[x], low, high)

    @inline
    def along_width(job: Any, taps: int, channels: int) -> None:
        """Lanes beyond a pixel's channels spill into the next pixel, which then overwrites them."""
        places, weights = pointer(job.column_places, types.int64), pointer(job.column_weights, types.float64)
        between, after, step = pointer(job.between, types.float64), pointer(job.after, types.float64), job.channels
        for x in range(job.width):
            for channel in range(0, channels, LANES):
                first = x * taps
                total = repeat(weights[first], LANES) * load(between, places[first] + channel, LANES)
                for tap in range(1, taps):
                    total += repeat(weights[first + tap], LANES) * load(between, places[first + tap] + channel, LANES)
                store(after, x * step + channel, total)

    def resample(job: Any) -> None:
        sums, after = local(types.float64, _RUN), pointer(job.after, types.float64)
        length, low, high = job.width * job.channels, job.low, job.high
        for row in range(job.height):
            along_height(job, row, sums)
            if job.column_taps == 4 and job.channels <= LANES:  # as constants, they unroll the pass that costs most
                along_width(job, 4, LANES)
            else:
                along_width(job, job.column_taps, job.channels)
            target = shift(pointer(job.target, stored), row * length)
            for x in range(length):
                target[x] = settled(after[x], low, high)

    return resample, types.void(numba.from_dtype(np.dtype(Resampling)))
