"""The records through which Python hands work to the compiled code. They are always filled by name."""

import ctypes

STRIP = 128
"""Columns filtered at a time. The ring of an 11-row window then stays in the first-level cache."""

MOMENTS = 6 * STRIP
"""Numbers in one row of the scratch ring."""

ROWS_AHEAD = 3
"""How early a row is prefetched. Processors do not foresee a walk down a strip, whose rows lie pages apart."""

CACHE_LINE = 64
BORDERS = {"valid": 0, "nearest": 0, "reflect": 1, "mirror": 2}
ROUNDINGS = {None: 0, "half-up": 1, "half-even": 2}


def _integers(names: str) -> list[tuple[str, type[ctypes.c_int64]]]:
    return [(name, ctypes.c_int64) for name in names.split()]


def _reals(names: str) -> list[tuple[str, type[ctypes.c_double]]]:
    return [(name, ctypes.c_double) for name in names.split()]


class Samples(ctypes.Structure):
    """Where one plane of one image lies, and the function that loads it. Strides are in elements.

    A sample is ``value * gain / divisor``. A mixed plane is ``red R + green G + blue B + offset``.
    """

    __slots__ = ()  # so that a misspelt name is an error
    _fields_ = (
        *_integers("loader address row_stride pixel_stride channel_stride"),
        *_reals("gain divisor red green blue offset"),
    )


class Sweep(ctypes.Structure):
    """One pass of the SSIM kernel over one plane, and its results. Rectangles are in the plane's coordinates."""

    __slots__ = ()
    _fields_ = (
        # Addresses of three Samples records. The mask is 0 where a pixel is left out.
        *_integers("reference reconstruction mask"),
        # The plane; its core, where squared error counts; and the part of the core where SSIM counts.
        *_integers("height width top left bottom right"),
        *_integers("ssim_top ssim_left ssim_bottom ssim_right"),
        *_integers("radius border weights ring"),
        # Float32 maps, addressed from the first SSIM pixel. The plane is added to them if `accumulate`.
        *_integers("maps map_count map_stride map_row_stride accumulate"),
        # What the stored sum is divided by, and a number whose addition rounds it.
        *_reals("map_divisor map_rounder"),
        # Samples are taken from `origin`, then multiplied by `norm` to a range of 255, which the constants assume.
        *_reals("origin norm c1 c2 c3 alpha beta gamma clamp"),
        # Results: sums over the core.
        *_reals("squared_error pixels windows ssim luminance contrast structure"),
    )


class Differences(ctypes.Structure):
    """One pass that adds up a plane's pixels and their errors, and its results."""

    __slots__ = ()
    _fields_ = (
        *_integers("reference reconstruction mask height width"),
        *_reals("pixels absolute_error squared_error reference_sum reference_squares"),
    )


class Halving(ctypes.Structure):
    """One plane, and the array that receives its 2 x 2 means."""

    __slots__ = ()
    _fields_ = (*_integers("samples height width target"),)
