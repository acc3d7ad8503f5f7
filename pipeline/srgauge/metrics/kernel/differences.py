"""Numba source that adds up one plane's pixels and their errors. Sums are kept by column, so that they vectorise."""

from typing import Any

import numba
import numpy as np
from numba import types

from srgauge.metrics.kernel.loader import load_run
from srgauge.metrics.kernel.records import Differences
from srgauge.native.intrinsics import local

_RUN = 512


def build(masked: bool) -> Any:
    def add_up(job: Any) -> None:
        x, y, mask = local(types.float64, _RUN), local(types.float64, _RUN), local(types.float64, _RUN)
        absolute, squared = local(types.float64, _RUN), local(types.float64, _RUN)
        values, squares, pixels = local(types.float64, _RUN), local(types.float64, _RUN), local(types.float64, _RUN)
        for column in range(_RUN):
            absolute[column] = squared[column] = values[column] = squares[column] = pixels[column] = 0
        for row in range(job.height):
            for left in range(0, job.width, _RUN):
                count = min(_RUN, job.width - left)
                load_run(job.reference, row, left, count, x)
                load_run(job.reconstruction, row, left, count, y)
                if masked:
                    load_run(job.mask, row, left, count, mask)
                for column in range(count):
                    value, error = x[column], x[column] - y[column]
                    if masked:
                        value, error = (value, error) if mask[column] != 0 else (0.0, 0.0)
                        pixels[column] += mask[column]
                    absolute[column] += abs(error)
                    squared[column] += error * error
                    values[column] += value
                    squares[column] += value * value
        job.pixels = 0 if masked else job.height * job.width
        for column in range(_RUN):
            job.pixels += pixels[column]
            job.absolute_error += absolute[column]
            job.squared_error += squared[column]
            job.reference_sum += values[column]
            job.reference_squares += squares[column]

    return add_up, types.void(numba.from_dtype(np.dtype(Differences)))
