"""Run the compiled resampler."""

import ctypes

import numpy as np

from srgauge.core.layout import Array, DataType
from srgauge.images.resampling.taps import Taps
from srgauge.native import code

LANES = 4
"""Channels that are filtered at once along a row. The scratch rows are this much longer than their pixels."""


class Resampling(ctypes.Structure):
    """One image and its result, both with packed pixels. Strides and ``places`` are in samples."""

    __slots__ = ()
    _fields_ = (
        *[(name, ctypes.c_int64) for name in ("source", "source_width", "channels", "target", "height", "width")],
        *[(name, ctypes.c_int64) for name in ("row_places", "row_weights", "row_taps")],
        *[(name, ctypes.c_int64) for name in ("column_places", "column_weights", "column_taps")],
        # Float64 scratch: a row after the pass along the height, and after that along the width.
        *[(name, ctypes.c_int64) for name in ("between", "after")],
        # Integers are clipped to these.
        *[(name, ctypes.c_double) for name in ("low", "high")],
    )


def resample(pixels: Array, rows: Taps, columns: Taps, peak: float | None = None) -> Array:
    """``(y, x, channel)`` resampled along its height and then its width, and put in its own type after each pass.

    Integers are rounded, and clipped to their type or to ``peak``. The GIL is released meanwhile.
    """
    stored = pixels.dtype
    working: DataType
    if stored.kind == "b":
        working, peak = np.dtype(np.uint8), 1
    elif stored.kind == "f":
        working = np.dtype(np.float32 if stored.itemsize <= 4 else np.float64)
    else:
        working = stored.newbyteorder("=")
    if not (stored == working and pixels.flags.aligned and pixels[0].flags.c_contiguous):
        pixels = pixels.astype(working, order="C")
    (_, source_width, channels), height, width = pixels.shape, len(rows.places), len(columns.places)
    target = np.empty((height, width, channels), working)
    between, after = (np.zeros(length * channels + LANES) for length in (source_width, width))
    row_places, column_places = rows.places * (pixels.strides[0] // working.itemsize), columns.places * channels
    job = Resampling(
        source=pixels.ctypes.data,
        source_width=source_width,
        channels=channels,
        target=target.ctypes.data,
        height=height,
        width=width,
        row_places=row_places.ctypes.data,
        row_weights=rows.weights.ctypes.data,
        row_taps=rows.weights.shape[1],
        column_places=column_places.ctypes.data,
        column_weights=columns.weights.ctypes.data,
        column_taps=columns.weights.shape[1],
        between=between.ctypes.data,
        after=after.ctypes.data,
    )
    if working.kind != "f":
        limits = np.iinfo(working)
        job.low, job.high = limits.min, peak or limits.max - (limits.max >> 53)  # the most that float64 holds
    code.function("srgauge.images.resampling.kernel", working.str)(ctypes.addressof(job))
    return target.astype(stored, copy=False)
