"""What reading a pair's pixels shows, beside its scores. Blocks are surveyed apart, and their surveys merge."""

import math
from typing import NamedTuple

import numpy as np

from srgauge.core.layout import Array

BRIGHT = 16384
"""The least 16-bit value that 14 bits cannot hold."""

FAINT = 1 / 32
"""Floats that stay under this are unlikely to have 1 as white."""

NEAR_ONE = 1.5
"""Floats on a scale of 0 to 1 stay under this, even with some overshoot."""

SLACK = 1e-6
"""Rounding can leave a float image this far outside its range."""


class Extent(NamedTuple):
    """One side's values. ``total`` is the sum of ``samples`` of them, which is enough to tell their scale.

    ``bright`` of ``counted`` 16-bit samples reach ``BRIGHT``. ``whole`` says that all values are whole numbers,
    and ``whole_255ths`` that they could be 8-bit ones divided by 255; each is tested only on values so small
    that it matters, and is otherwise false.
    """

    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    samples: int = 0
    bright: int = 0
    counted: int = 0
    whole: bool = True
    whole_255ths: bool = True

    @classmethod
    def of(cls, values: Array) -> "Extent":
        if not values.size:
            return cls()
        low, high, rows = float(values.min()), float(values.max()), values[::8]
        with np.errstate(all="ignore"):
            total = float(rows.sum(dtype=np.float64))
        size = max(-low, high)
        return cls(
            low=low,
            high=high,
            total=total,
            samples=rows.size,
            whole=values.dtype.kind != "f" or (size <= NEAR_ONE and _is_whole(rows[:1]) and _is_whole(values)),
            whole_255ths=size < FAINT and _is_whole(values * np.float32(255)),
        )

    def counting(self, values: Array) -> "Extent":
        """This extent, with the bright samples among ``values`` counted."""
        bright = int(np.count_nonzero(values >= BRIGHT)) if self.high >= BRIGHT else 0
        return self._replace(bright=bright, counted=values.size)

    def merge(self, other: "Extent") -> "Extent":
        return Extent(
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            total=self.total + other.total,
            samples=self.samples + other.samples,
            bright=self.bright + other.bright,
            counted=self.counted + other.counted,
            whole=self.whole and other.whole,
            whole_255ths=self.whole_255ths and other.whole_255ths,
        )

    def less(self, black: float) -> "Extent":
        """The extent of the same values after ``black`` is subtracted."""
        if not black:
            return self
        return self._replace(low=self.low - black, high=self.high - black, total=self.total - black * self.samples)

    @property
    def finite(self) -> bool:
        return not self.samples or math.isfinite(self.high - self.low)

    @property
    def mean(self) -> float:
        return self.total / self.samples

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def inside(self, peak: float) -> bool:
        return self.low >= -SLACK * peak and self.high <= (1 + SLACK) * peak

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


def _is_whole(values: Array) -> bool:
    """The tolerance suits float16. It is relative, so that a tiny value does not pass for 0."""
    nearest = np.rint(values)
    return bool((abs(values - nearest) <= 1e-3 * abs(nearest)).all())


class Survey(NamedTuple):
    """The kept pixels of one or more blocks.

    ``transparent`` names the sides whose alpha is not opaque. ``padded`` says that a fourth channel, which
    nothing marks as alpha, is opaque on both sides.
    """

    reference: Extent = Extent()
    reconstruction: Extent = Extent()
    masked: bool = False
    transparent: frozenset[str] = frozenset()
    padded: bool = True

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            reference=self.reference.merge(other.reference),
            reconstruction=self.reconstruction.merge(other.reconstruction),
            masked=self.masked or other.masked,
            transparent=self.transparent | other.transparent,
            padded=self.padded and other.padded,
        )
