"""The records through which Python hands work to the compiled kernel."""

import ctypes
from typing import Any

STRIP = 128
"""Columns filtered at a time. The ring of an 11-row window then stays in the first-level cache."""

MAX_TAPS = 255
RING_SIZE = (MAX_TAPS + 1) * 6 * STRIP
"""Numbers in the scratch ring: six moments for each row of a window, and for their running total."""

BORDERS = {"valid": 0, "nearest": 0, "reflect": 1, "mirror": 2}
ROUNDINGS = {None: 0, "half-up": 1, "half-even": 2}


def _fields(kind: type, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Source(ctypes.Structure):
    """One plane of one image. Strides are in elements.

    A sample is ``value * gain / divisor``. A mixed plane is ``red R + green G + blue B + offset``.
    """

    _fields_ = (
        *_fields(ctypes.c_int64, "loader address row_stride pixel_stride channel_stride"),
        *_fields(ctypes.c_double, "gain divisor red green blue offset"),
    )


class Sweep(ctypes.Structure):
    """One pass over one plane of a block, and its results. Rectangles are in the block's coordinates."""

    _fields_ = (
        # Addresses of three Source records. The mask is 0 where a pixel is left out.
        *_fields(ctypes.c_int64, "reference reconstruction mask"),
        # The block; its core, where squared error counts; and the part of the core where SSIM counts.
        *_fields(ctypes.c_int64, "height width top left bottom right"),
        *_fields(ctypes.c_int64, "ssim_top ssim_left ssim_bottom ssim_right"),
        *_fields(ctypes.c_int64, "radius border weights ring"),
        # Float32 maps, addressed from the first SSIM pixel. The plane is added to them if `accumulate`.
        *_fields(ctypes.c_int64, "maps map_count map_stride map_row_stride accumulate"),
        # What the stored sum is divided by, and a number whose addition rounds it.
        *_fields(ctypes.c_double, "map_divisor map_rounder"),
        # Samples are taken from `origin`, then multiplied by `norm` to a range of 255, which the constants assume.
        *_fields(ctypes.c_double, "origin norm c1 c2 c3 alpha beta gamma clamp"),
        # Results: sums over the core.
        *_fields(ctypes.c_double, "squared_error pixels windows ssim luminance contrast structure"),
    )
