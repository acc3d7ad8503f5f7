"""Examine the pairs of one clip, each against its own reference and against those beside it."""

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from srgauge.analysis.faults.detection import SMALLEST, Patch, Sighting, correlation, decibels, examine, gray
from srgauge.analysis.faults.pixels import OpenPair
from srgauge.analysis.faults.slips import FrameOffset, Kind, Shift, Slip
from srgauge.core.errors import PairError, SrgaugeError
from srgauge.core.identity import Identity
from srgauge.datasets.pairs import Pair
from srgauge.runs.settings import Settings

_FARTHEST = 8
_HELD = 5  # the patches that a frame needs if it is off by one, and the next

Slips = dict[Kind, Slip]
"""A pair's, in the order in which to undo them."""

Sightings = dict[Slip, float]
"""What undoing each slip gains, in dB, in the order in which they were undone."""

_Patches = Callable[[int], Patch | None]


class Clip:
    """The pairs of one group, or of a series that has no groups, in order. ``scored`` are the places of some."""

    def __init__(self, pairs: list[Pair], scored: set[Identity], settings: Settings) -> None:
        self.pairs, self._settings = pairs, settings
        self.scored = [place for place, pair in enumerate(pairs) if pair.identity in scored]

    def has(self, place: int) -> bool:
        return 0 <= place < len(self.pairs)

    def _patch(self, place: int) -> Patch | None:
        if not self.has(place):
            return None
        pair = self.pairs[place]
        if pair.problem:  # only its reference is wanted
            pair = pair._replace(reconstruction=pair.reference)
        try:
            return OpenPair(pair, self._settings).patch()
        except SrgaugeError:  # scoring has counted it as left out
            return None

    def examine(self, places: Sequence[int]) -> dict[int, Sightings]:
        patches = lru_cache(_HELD)(self._patch)
        return {place: _examine(patches, place) for place in places}

    def extended(self, place: int, own: Slips, common: Slips) -> Slips:
        """A pair's slips, with those of ``common`` that it lacks and that it is the better without."""
        patch, offset = self._patch(place), (common | own).get("frame_offset")
        if isinstance(offset, FrameOffset):
            crossed = _crossed(patch, self._patch(place + offset.frames))
            if not self.has(place + offset.frames):  # what it shows has no reference to tell by
                return {offset.kind: offset}
            if offset.kind in own:
                patch = crossed
            elif patch and crossed and _unlikeness(crossed) < _unlikeness(patch):
                patch, own = crossed, {offset.kind: offset}  # its other slips were seen against the wrong frame
        slips = dict(own)
        for slip in (*own.values(), *(slip for kind, slip in common.items() if kind not in own)):
            if patch and not isinstance(slip, FrameOffset) and (slip.kind in own or patch.gain(slip) > 0):
                slips[slip.kind], patch = slip, patch.without(slip)
        return slips

    def psnr_without(self, place: int, steps: Sequence[Sequence[Slip]], settings: Settings) -> list[list[float]]:
        """For each step, a pair's PSNR under each protocol of ``settings`` once those slips are undone."""

        @lru_cache(1)
        def opened(offset: int) -> OpenPair:
            pair = self.pairs[place + offset]._replace(reconstruction=self.pairs[place].reconstruction)
            return OpenPair(pair, settings)

        def psnr(slips: Sequence[Slip]) -> list[float]:
            offset = sum(slip.frames for slip in slips if isinstance(slip, FrameOffset))
            if self.has(place + offset):
                with contextlib.suppress(PairError):  # as when that frame's reference is damaged
                    return opened(offset).psnr_without([one for one in slips if not isinstance(one, FrameOffset)])
            return [math.nan] * len(settings.protocols)

        return list(map(psnr, steps))


def _crossed(own: Patch | None, other: Patch | None) -> Patch | None:
    """One's reconstruction with the other's reference, if they are alike in size but for a trim."""
    if own is None or other is None or own.reference.shape[2] != other.reference.shape[2]:
        return None
    if max(abs(ours - theirs) for ours, theirs in zip(own.kept.shape, other.kept.shape, strict=True)) >= SMALLEST:
        return None
    both = tuple(map(slice, map(min, own.kept.shape, other.kept.shape)))
    kept = own.kept[both] & other.kept[both]
    return Patch(other.reference[both], own.reconstruction[both], kept) if kept.any() else None


def _examine(patches: _Patches, place: int) -> Sightings:
    own = patches(place)
    if own is None:
        return {}
    found, error = examine(own)
    if nearest := _nearest_frame(patches, place, own):
        offset, crossed, gain = nearest
        further, left = examine(crossed)
        if decibels(error, left) > _head_start(found, further):
            return {FrameOffset(offset): gain, **dict(further)}
    return dict(found)


def _head_start(own: Sequence[Sighting], other: Sequence[Sighting]) -> float:
    """By how many dB another frame must fit better. As a camera pans, it looks like a shift, and a shift like it."""
    if any(isinstance(slip, Shift) for slip, _ in other):
        return 1  # it takes two slips to explain what one did
    smoothed = any(isinstance(slip, Shift) and not slip.is_whole for slip, _ in own)
    return -4 if smoothed else -0.5  # interpolating takes up to 4 dB off noise


def _nearest_frame(patches: _Patches, place: int, own: Patch) -> tuple[int, Patch, float] | None:
    """Walk from frame to frame while they grow more alike. Correlation sees through other levels and channel orders."""
    best, start = None, _unlikeness(own)
    least = min(0.8 * start, 0.25)
    for step in (-1, 1):
        last = start
        for offset in range(step, step * (_FARTHEST + 1), step):
            crossed = _crossed(own, patches(place + offset))
            if crossed is None or (unlikeness := _unlikeness(crossed)) >= last:
                break
            last = unlikeness
            if unlikeness < least:
                best, least = (offset, crossed, decibels(start, unlikeness)), unlikeness
    return best


def _unlikeness(patch: Patch) -> float:
    sides = (gray(side, patch.kept) for side in (patch.reference, patch.reconstruction))
    return max(1 - correlation(*sides), 1e-6)
