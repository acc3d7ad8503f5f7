"""Numba source that shrinks one plane to its 2 x 2 means. An odd side repeats its last pixel."""

from typing import Any

import numba
import numpy as np
from numba import types

from srgauge.metrics.kernel.loader import load_run
from srgauge.metrics.kernel.records import Halving
from srgauge.native.intrinsics import local, pointer, shift

_RUN = 1024


def build(precision: str) -> Any:
    real = numba.from_dtype(np.dtype(precision))

    def halve(job: Any) -> None:
        upper, lower = local(types.float64, _RUN), local(types.float64, _RUN)
        for row in range(0, job.height, 2):
            for left in range(0, job.width, _RUN):
                count = min(_RUN, job.width - left)
                load_run(job.samples, row, left, count, upper)
                load_run(job.samples, min(row + 1, job.height - 1), left, count, lower)
                if count % 2:
                    upper[count], lower[count] = upper[count - 1], lower[count - 1]
                out = shift(pointer(job.target, real), row // 2 * ((job.width + 1) // 2) + left // 2)
                for x in range((count + 1) // 2):
                    out[x] = (upper[2 * x] + lower[2 * x] + (upper[2 * x + 1] + lower[2 * x + 1])) * 0.25

    return halve, types.void(numba.from_dtype(np.dtype(Halving)))
