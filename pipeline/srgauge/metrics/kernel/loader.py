"""The kernel's first stage: a run of stored pixels to one plane of float64 samples."""

from typing import Any

import numba
import numpy as np
from numba import types

from srgauge.metrics.kernel.records import CACHE_LINE, ROUNDINGS, ROWS_AHEAD, Samples
from srgauge.native.intrinsics import call, inline, pointer, prefetch, shift

_SAMPLES = numba.from_dtype(np.dtype(Samples))
_HALF_UP, _HALF_EVEN = ROUNDINGS["half-up"], ROUNDINGS["half-even"]


@inline
def load_run(samples: int, row: int, column: int, count: int, out: Any) -> None:
    """Load part of a row, through the loader that the ``Samples`` record at this address names."""
    call(pointer(samples, types.int64)[0], (samples, row, column, count, out))


def build(dtype: str, step: int, adjacent: bool, scaled: bool, mixed: bool, rounding: int) -> Any:
    """A loader for one memory layout and one kind of colour conversion.

    ``step`` is the pixel stride, or 0 to read it at run time. ``adjacent`` says that the channel stride
    is 1. With both known, the compiler reads interleaved pixels as whole vectors.
    """
    stored, line = numba.from_dtype(np.dtype(dtype)), CACHE_LINE // np.dtype(dtype).itemsize

    @inline
    def sample(value: Any, gain: float, divisor: float) -> Any:
        # Dividing last keeps 16-bit multiples of 257 exactly equal to their 8-bit originals.
        return np.float64(value) * gain / divisor if scaled else np.float64(value)

    def load(source: Any, row: int, column: int, count: int, out: Any) -> None:
        stride = step if step else source.pixel_stride
        hop = 1 if adjacent else source.channel_stride
        pixels = shift(pointer(source.address, stored), row * source.row_stride + column * stride)
        gain, divisor, offset = source.gain, source.divisor, source.offset
        red, green, blue = source.red, source.green, source.blue
        for channel in range(3 if mixed and not adjacent else 1):
            for element in range(0, count * step + line, line):
                prefetch(shift(pixels, ROWS_AHEAD * source.row_stride + channel * hop + element))
        for x in range(count):
            value = sample(pixels[x * stride], gain, divisor)
            if mixed:
                # Left to right and unfused: this order rounds exact halves as MATLAB does.
                value = value * red + sample(pixels[x * stride + hop], gain, divisor) * green
                value = value + sample(pixels[x * stride + 2 * hop], gain, divisor) * blue + offset
            if rounding == _HALF_UP:
                value = np.floor(value + 0.5)
            elif rounding == _HALF_EVEN:
                value = np.rint(np.rint(value * 2.0**20) * 2.0**-20)  # first put near-halves on the half
            out[x] = value

    return load, types.void(_SAMPLES, *[types.int64] * 3, types.CPointer(types.float64))
