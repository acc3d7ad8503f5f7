"""The data range: chosen from sample types before scoring, and checked against the values afterwards.

A tile cannot see the whole image, so nothing that decides a score may depend on pixel values.
The values can only refuse a pair or flag it.
"""

import math
from typing import NamedTuple

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.layout import Array, Layout

_SLACK = 1e-6  # rounding can leave a float image this far outside its range
_SHALLOW = 16384
_OTHER_SCALE = 16


class Extent(NamedTuple):
    """The least and greatest values seen on one side and, for floats, enough to give their mean."""

    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    samples: int = 0

    @classmethod
    def of(cls, values: Array) -> "Extent":
        if not values.size:
            return cls()
        # A sample of rows is enough for the mean, which only tells one scale from another.
        rows = values[::8]
        with np.errstate(all="ignore"):
            total = float(rows.sum(dtype=np.float64))
        return cls(float(values.min()), float(values.max()), total, rows.size)

    def merge(self, other: "Extent") -> "Extent":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Extent(low, high, self.total + other.total, self.samples + other.samples)

    @property
    def finite(self) -> bool:
        return not self.samples or math.isfinite(self.high - self.low)

    def inside(self, peak: float) -> bool:
        return self.low >= -_SLACK * peak and self.high <= (1 + _SLACK) * peak

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


class Ranges(NamedTuple):
    """White minus black on each side, and whether the user gave it."""

    reference: float
    reconstruction: float
    given: bool


def choose_ranges(reference: Layout, reconstruction: Layout, data_range: float | None) -> Ranges:
    """Each side's range. A given range applies to both, but not to 8-bit data that faces another type."""

    def one(layout: Layout, other: Layout, side: str) -> float:
        kind, size = layout.dtype.kind, layout.dtype.itemsize
        if data_range and not (_is_uint(layout, 1) and not _is_uint(other, 1)):
            return data_range
        if kind == "i" or (kind == "u" and size > 2):
            raise PairError(f"the {side} holds {layout.dtype.name}, which has no usual range; give --data-range")
        return layout.opaque

    sides = one(reference, reconstruction, "reference"), one(reconstruction, reference, "reconstruction")
    return Ranges(*sides, data_range is not None)


def _is_uint(layout: Layout, size: int) -> bool:
    return layout.dtype.kind == "u" and layout.dtype.itemsize == size


def needs_survey(reference: Layout, reconstruction: Layout, ranges: Ranges) -> bool:
    """Whether any values could make ``judge_ranges`` object."""
    return ranges.given or not (_is_uint(reference, 1) and _is_uint(reconstruction, 1))


def judge_ranges(layouts: tuple[Layout, Layout], ranges: Ranges, reference: Extent, reconstruction: Extent) -> bool:
    """Refuse values that contradict the ranges. Return whether the reconstruction overshoots."""
    if not reference.samples:
        return False
    found = f"the reference spans {reference} and the reconstruction {reconstruction}"
    if not ranges.given:
        if layouts[0].dtype.kind == "f" and not reference.inside(1):
            raise PairError(f"{found}; a float reference outside 0 to 1 needs --data-range")
        deep = [_is_uint(layout, 2) and layout.peak is None for layout in layouts]
        levels = [reference.high / ranges.reference, reconstruction.high / ranges.reconstruction]
        for side, high in enumerate((reference.high, reconstruction.high)):
            other = levels[1 - side]
            suspect = other * 65535 < _SHALLOW if all(deep) else other > 2 * levels[side]
            if deep[side] and high < _SHALLOW and suspect:
                raise PairError(
                    f"{found}, which looks like 12- or 14-bit data in 16-bit samples and would score up to "
                    "24 dB too well; give --data-range (4095, 16383, or 65535 if the images are just dark)"
                )
    if layouts[1].dtype.kind == "f" and _on_another_scale(ranges, reference, reconstruction):
        raise PairError(
            f"{found}, so they are on different scales; save the reconstruction on the reference's scale, "
            "or give --data-range if the reference has 8 bits"
        )
    if reference.inside(ranges.reference):
        return not reconstruction.inside(ranges.reconstruction)
    span = max(reference.high, reconstruction.high) - min(reference.low, reconstruction.low)
    return span > (1 + _SLACK) * ranges.reference


def _on_another_scale(ranges: Ranges, reference: Extent, reconstruction: Extent) -> bool:
    """Recognise 0 to 255 against 0 to 1, the reverse, and -1 to 1. A few wild pixels are none of these."""
    mean, other_mean = (
        extent.total / extent.samples / peak for extent, peak in zip((reference, reconstruction), ranges, strict=False)
    )
    size = max(-reference.low, reference.high) / ranges.reference
    magnitude = max(-reconstruction.low, reconstruction.high)
    other_size = magnitude / ranges.reconstruction
    larger = other_size > 2 * max(size, 1) and abs(other_mean) > _OTHER_SCALE * max(abs(mean), 1e-3)
    if reference.low < 0:  # signed data may have a mean near 0
        larger = larger and abs(other_mean) > size
    smaller = ranges.reconstruction > _OTHER_SCALE and 0 < magnitude < 2 and size > _OTHER_SCALE * other_size
    signed = (
        reference.inside(ranges.reference)
        and reconstruction.low < -0.25 * ranges.reconstruction
        and abs(other_mean - (2 * mean - 1)) < 0.2 * abs(other_mean - mean)
    )
    return larger or smaller or signed
