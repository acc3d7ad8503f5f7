"""Look for slips in the pixels of one pair.

That undoing a slip lowers the error proves little: interpolation also smooths noise, and more contrast also helps a
blurred image. So each slip needs evidence that noise and blur cannot give.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from srgauge.analysis.faults.slips import ChannelOrder, Levels, PixelSlip, Shift
from srgauge.core.geometry import Region
from srgauge.core.layout import Array

SMALLEST = 16
"""The shortest side on which anything is looked for."""

_FARTHEST_SHIFT = 32
_LEAST_ERROR = 1e-10  # 100 dB, so that gains stay finite
_COARSE = 4  # the side of the means that colours and levels are judged on, which noise disturbs less


@dataclass(frozen=True)
class Patch:
    """The same part of both images, as float32 from 0 to 1. Only ``kept`` pixels count, but all are finite."""

    reference: Array
    reconstruction: Array
    kept: Array

    @cached_property
    def squares(self) -> Array:
        """Each pixel's squared error."""
        errors = self.reference - self.reconstruction
        squares: Array = np.einsum("yxc,yxc->yx", errors, errors) * self.kept / errors.shape[2]
        return squares

    @cached_property
    def error(self) -> float:
        return float(self.squares.sum(dtype=np.float64) / max(self.kept.sum(), 1)) + _LEAST_ERROR

    def coarse(self, pixels: Array) -> Array:
        """The means of small squares of an array of this size, with 0 for the pixels that are not kept."""
        height, width = (length // _COARSE for length in self.kept.shape)
        kept = pixels if self.kept.all() else pixels * self.kept[:, :, None]
        bands = kept[: height * _COARSE, : width * _COARSE].reshape(height, _COARSE, width, _COARSE, -1).sum(1)
        means: Array = np.einsum("yxsc->yxc", bands) / _COARSE**2
        return means

    def without(self, slip: PixelSlip) -> "Patch":
        """A shift loses the pixels that it, or its opposite, would fill from beyond the edge or from a hole."""
        kept = self.kept
        if isinstance(slip, Shift):
            kept = ndimage.minimum_filter(kept, 2 * slip.halo - 1, mode="constant")
        return Patch(self.reference, slip.undo(self.reconstruction), kept)

    def gain(self, slip: PixelSlip) -> float:
        """What undoing a slip adds to the PSNR."""
        if isinstance(slip, ChannelOrder) and len(slip.places) != self.reconstruction.shape[2]:
            return 0
        after = self.without(slip)
        return decibels(replace(self, kept=after.kept).error if isinstance(slip, Shift) else self.error, after.error)


class Sighting(NamedTuple):
    slip: PixelSlip
    gain: float


def decibels(before: float, after: float) -> float:
    return 10 * math.log10(before / after)


def gray(pixels: Array, kept: Array) -> Array:
    """The mean of the channels, less its own mean."""
    values = pixels @ np.full(pixels.shape[2], 1 / pixels.shape[2], np.float32)
    centred: Array = (values - values.mean(where=kept)) * kept
    return centred


def correlation(ours: Array, theirs: Array) -> float:
    def product(a: Array, b: Array) -> float:
        return float((a * b).sum(dtype=np.float64))

    norm = math.sqrt(product(ours, ours) * product(theirs, theirs))
    return product(ours, theirs) / norm if norm else 0


def examine(patch: Patch) -> tuple[list[Sighting], float]:
    """The slips of a pair, and the error that is left. The greatest is undone first, since it may hide the others."""
    if _is_unscaled(patch):  # too little is left to judge anything else
        return [Sighting(Levels.UNSCALED, gain=math.inf)], patch.error
    found, tests = list[Sighting](), [_channel_order, _range, _shift]
    while sightings := {test: one for test in tests if (one := test(patch))}:
        test = max(sightings, key=lambda test: sightings[test].gain)
        found.append(sighting := sightings[test])
        tests.remove(test)
        patch = patch.without(sighting.slip)
    return found, patch.error


def _is_unscaled(patch: Patch) -> bool:
    """Rounding leaves 0 and 1, or 2 where a model overshoots. Truncation leaves little but 0."""
    is_black = np.abs(patch.reconstruction).max() < 2.5 / 255
    return bool(is_black and patch.reference[patch.kept].mean() > 8 / 255)


def _channel_order(patch: Patch) -> Sighting | None:
    """Colours that are merely poor may also gain, so the reordered ones must follow the reference's closely."""
    channels = patch.reference.shape[2]
    if channels not in (3, 4) or patch.reconstruction.shape[2] != channels:
        return None
    x, y = (patch.coarse(side).reshape(-1, channels).astype(float) for side in (patch.reference, patch.reconstruction))
    products = x.T @ y
    places = max(permutations(range(channels)), key=lambda places: products[range(channels), places].sum())
    if places == tuple(range(channels)):
        return None
    colours = (side - side.mean(1, keepdims=True) for side in (x, y[:, places]))
    ours, theirs = (side - side.mean(0) for side in colours)  # a cast over the whole image is no evidence
    gain = patch.gain(slip := ChannelOrder(places))
    return Sighting(slip, gain) if gain > 0.1 and correlation(ours, theirs) > 0.9 else None


def _range(patch: Patch) -> Sighting | None:
    """The slip must account for nearly all of the error in the broad shapes, of which blur can explain only half."""

    def broad_error(expected: Array) -> float:
        errors = ndimage.gaussian_filter(patch.coarse(patch.reconstruction - expected), (2, 2, 0))
        return float(np.square(errors).mean()) + _LEAST_ERROR

    gains = {slip: patch.gain(slip) for slip in (Levels.LIMITED, Levels.STRETCHED)}
    for slip in (slip for slip, gain in gains.items() if gain > 0.05):
        expected = slip.do(patch.reference)
        least = min(broad_error(expected), broad_error(expected.clip(0, 1)))
        if least < 0.1 * broad_error(patch.reference):
            return Sighting(slip, gains[slip])
    return None


def _shift(patch: Patch) -> Sighting | None:
    """Moving back must beat moving as far the other way, which smooths as much, and do so all over the image."""
    slip = _likeliest_shift(patch)
    if slip is None:
        return None
    back, further = patch.without(slip), patch.without(Shift(-slip.down, -slip.right))
    gain = decibels(min(replace(patch, kept=back.kept).error, further.error), back.error)
    if gain < 0.01:
        return None
    leads = np.array([cell.sum(dtype=np.float64) for cell in _cells(further.squares - back.squares)])
    is_consistent = leads.mean() > 4 * leads.std() / math.sqrt(len(leads))
    return Sighting(slip, gain) if is_consistent or gain > 6 else None


def _cells(values: Array) -> Iterator[Array]:
    bounds = Region(0, 0, *values.shape)
    rows, columns = (-(-length // 8) for length in values.shape)
    return (values[cell.within(bounds)] for cell in bounds.split((rows, columns)))


def _likeliest_shift(patch: Patch) -> Shift | None:
    """Where the cross-correlation peaks. Noise, and blur that is the same both ways, leave that where it is."""
    height, width = shape = patch.kept.shape
    window = np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    if not patch.kept.all():  # the edges of holes are the same on both sides, and would pull the peak to 0
        window *= ndimage.uniform_filter(ndimage.minimum_filter(patch.kept, 9).astype(np.float32), 9) ** 2
    padded = [fft.next_fast_len(length, real=True) for length in shape]
    x, y = (fft.rfft2(gray(side, patch.kept) * window, padded) for side in (patch.reference, patch.reconstruction))
    down, across = fft.fftfreq(padded[0]), fft.rfftfreq(padded[1])
    squared = np.add.outer(down**2, across**2).astype(np.float32)
    cross = y * x.conj() * (squared / (squared + 0.05**2))  # broad shapes say little of position

    def peak(rows: Array, columns: Array) -> tuple[float, float]:
        """Along a straight edge all shifts are alike, so the shorter is favoured a little."""
        by_row, by_column = np.exp(2j * np.pi * np.outer(rows, down)), np.exp(2j * np.pi * np.outer(across, columns))
        by_column[1:] *= 2  # for the half of the spectrum that is not kept
        values = (by_row.astype(np.complex64) @ cross @ by_column.astype(np.complex64)).real
        values *= 1 - 2e-4 * np.add.outer(np.abs(rows), np.abs(columns))
        row, column = np.unravel_index(values.argmax(), values.shape)
        return (float(rows[row]), float(columns[column])) if values.max() > 0 else (0, 0)

    reach = min(_FARTHEST_SHIFT, min(shape) // 4)
    whole, fractions = np.arange(-reach, reach + 1), np.arange(-16, 17) / 16
    row, column = peak(whole, whole)
    row, column = map(_plain, peak(row + fractions, column + fractions))
    return Shift(down=row, right=column) if row or column else None


def _plain(length: float) -> float:
    """The nearest half if that is close, since real slips are mostly halves, and otherwise the nearest quarter."""
    half = round(2 * length) / 2
    return half if abs(length - half) < 0.15 else round(4 * length) / 4
