"""A power function made of arithmetic alone. A call to the C library's would stop vectorisation."""

import math
from typing import Any

import numpy as np
from numba import types

from srgauge.native.intrinsics import inline, reinterpret

_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LN2 = math.log(2)


@inline
def power(base: float, exponent: float) -> Any:
    """``base ** exponent`` to 1e-11, for ``exponent >= 0``.

    A negative base counts as 0 under a fractional exponent, as in MATLAB's ``ssim``.
    """
    bits = reinterpret(abs(base), types.int64)
    octave = (bits - _ROOT_HALF) >> 52
    mantissa = reinterpret(bits - (octave << 52), types.float64)  # between sqrt(1/2) and sqrt(2)
    t = (mantissa - 1) / (mantissa + 1)
    u = t * t
    series = 1 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * (1 / 9 + u * (1 / 11 + u * (1 / 13))))))
    log2 = min(max(exponent * (np.int32(octave) + t * series * (2 / _LN2)), -1000.0), 1000.0)

    whole = np.rint(log2)
    f = (log2 - whole) * _LN2
    tail = 1 / 120 + f * (1 / 720 + f * (1 / 5040 + f * (1 / 40320 + f * (1 / 362880))))
    result = 1 + f * (1 + f * (1 / 2 + f * (1 / 6 + f * (1 / 24 + f * tail))))
    result *= reinterpret((np.int64(np.int32(whole)) + 1023) << 52, types.float64)

    remainder = exponent - 2 * np.floor(exponent / 2)
    sign = 1.0 if remainder == 0 else -1.0 if remainder == 1 else 0.0
    at_zero = 1.0 if exponent == 0 else 0.0
    return at_zero if base == 0 else result * sign if base < 0 else result
