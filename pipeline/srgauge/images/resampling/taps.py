"""Which pixels each new pixel is made of along one axis, and their weights."""

from typing import NamedTuple

import numpy as np

from srgauge.core.layout import Array

_GRAIN = 2.0**-50


class Taps(NamedTuple):
    """``places`` and ``weights`` have a row for each new pixel. Its length is a multiple of four."""

    places: Array
    weights: Array

    @property
    def span(self) -> range:
        """The pixels that are needed."""
        return range(int(self.places.min()), int(self.places.max()) + 1)

    def starting_at(self, first: int) -> "Taps":
        """The same for an array whose first pixel is ``first``."""
        return self._replace(places=self.places - first)


def shrinking(wanted: range, scale: int, length: int) -> Taps:
    """Some pixels of an axis of ``length``, made ``scale`` times shorter. The kernel is stretched as much."""
    return _taps(scale * _numbers(wanted), np.array([(scale - 1) / 2]), length, stretch=scale)


def enlarging(wanted: range, scale: int, length: int) -> Taps:
    """Likewise, made ``scale`` times longer."""
    whole, phases = np.divmod(_numbers(wanted), scale)
    return _taps(whole, (np.arange(scale) + 0.5) / scale - 0.5, length, phases=phases)


def shifting(offset: float, length: int) -> Taps:
    """A whole axis, each pixel taken from ``offset`` further along it."""
    return _taps(_numbers(range(length)), np.array([offset]), length)


def _numbers(wanted: range) -> Array:
    return np.arange(wanted.start, wanted.stop, dtype=np.int64)


def _taps(whole: Array, offsets: Array, length: int, *, phases: Array | None = None, stretch: int = 1) -> Taps:
    """A new pixel lies at ``whole`` plus the offset of its phase. Its weights depend on that phase alone."""
    steps = np.floor(offsets).astype(np.int64)[:, None] + np.arange(1 - 2 * stretch, 1 + 2 * stretch)
    weights = _keys(np.abs(steps - offsets[:, None]) / stretch)
    # Weights that add up to exactly 1 keep opaque alpha opaque in float64.
    weights = np.rint(weights / weights.sum(1, keepdims=True) / _GRAIN) * _GRAIN
    weights[:, 2 * stretch - 1] += 1 - weights.sum(1)
    phases = np.zeros_like(whole) if phases is None else phases
    places = (whole[:, None] + steps[phases]) % (2 * length)
    return Taps(np.minimum(places, 2 * length - 1 - places), weights[phases])  # mirrored, with the edge pixel twice


def _keys(distance: Array) -> Array:
    """The cubic of Keys (1981) with a = -0.5, for distances up to 2."""
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return np.where(distance <= 1, near, far)
