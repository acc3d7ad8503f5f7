"""The slips that can be found in a pair: each in words, and what undoes it.

Pixels are ``(y, x, channel)`` floats on which black is 0 and white is 1.
"""

import math
from dataclasses import dataclass
from enum import Enum
from typing import Literal

import numpy as np

from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.images.resampling.launch import resample
from srgauge.images.resampling.taps import shifting

Kind = Literal["shift", "channel_order", "levels", "frame_offset"]

_BLACK, _SPAN = 16 / 255, 219 / 255  # of limited range


@dataclass(frozen=True)
class Shift:
    """The reconstruction lies this many pixels from where it should."""

    down: float
    right: float

    @property
    def kind(self) -> Kind:
        return "shift"

    @property
    def is_whole(self) -> bool:
        return not (self.down % 1 or self.right % 1)

    @property
    def halo(self) -> int:
        """How far ``undo`` looks."""
        return math.ceil(max(abs(self.down), abs(self.right))) + 2

    def undo(self, pixels: Array) -> Array:
        return resample(pixels, shifting(self.down, len(pixels)), shifting(self.right, pixels.shape[1]))

    def shown(self, bounds: Region) -> Region:
        """The part of the reference that has not been pushed over the reconstruction's edge."""
        return bounds.clip(bounds.move(-int(self.down), -int(self.right)))

    def is_near(self, other: "Shift") -> bool:
        """Whether the two differ by no more than estimates of one shift do."""
        return max(abs(self.down - other.down), abs(self.right - other.right)) <= 0.25

    def describe(self) -> str:
        ways = ((self.right, "to the right", "to the left"), (self.down, "down", "up"))
        moves = [
            f"{abs(length):g} {'pixel' if abs(length) == 1 else 'pixels'} {forward if length > 0 else back}"
            for length, forward, back in ways
            if length
        ]
        cause = "Check the crop and the padding."
        if not self.is_whole:
            cause = (
                "Check that shrinking and enlarging agree on where pixel centres lie (align_corners, or shrinking by "
                "taking every nth pixel). Moving it back blurs it, so mending the cause may gain more."
            )
        return f"The reconstruction is shifted {' and '.join(moves)}. {cause}"


@dataclass(frozen=True)
class ChannelOrder:
    """``places`` says which of the reconstruction's channels holds each of the reference's."""

    places: tuple[int, ...]

    @property
    def kind(self) -> Kind:
        return "channel_order"

    def undo(self, pixels: Array) -> Array:
        return pixels.take(self.places, axis=2)

    def describe(self) -> str:
        if self.places[:3] == (2, 1, 0):
            return "Red and blue are swapped. OpenCV reads and writes BGR, and most other libraries RGB."
        names = "RGB" if len(self.places) == 3 else ["1", "2", "3", "4"]
        order = ", ".join(names[channel] for channel in np.argsort(self.places))
        return f"The reconstruction has the reference's channels in the order {order}. Check how they were stacked."


class Levels(Enum):
    """Each is the gain and the offset that turned right values into the reconstruction's."""

    LIMITED = _SPAN, _BLACK
    STRETCHED = 1 / _SPAN, -_BLACK / _SPAN
    UNSCALED = 1 / 255, 0.0

    @property
    def kind(self) -> Kind:
        return "levels"

    def do(self, pixels: Array) -> Array:
        gain, offset = self.value
        return pixels * gain + offset

    def undo(self, pixels: Array) -> Array:
        gain, offset = self.value
        undone = (pixels - offset) / gain
        return undone if self is Levels.STRETCHED else undone.clip(0, 1)

    def describe(self) -> str:
        return {
            Levels.LIMITED: "The reconstruction has limited range (16 to 235) where the reference has full range. "
            "Check the range of each conversion to and from YCbCr or video.",
            Levels.STRETCHED: "The reconstruction is stretched as from limited range (16 to 235) to full range, and "
            "the reference is not. Check the range of each conversion to and from YCbCr or video.",
            Levels.UNSCALED: "The reconstruction is all but black, as when values from 0 to 1 are saved as 8-bit. "
            "Multiply them by 255 first. The files have lost nearly everything, so saving them again will gain far "
            "more than scaling them does.",
        }[self]


@dataclass(frozen=True)
class FrameOffset:
    """The reconstruction shows the reference that is this many frames later than its own."""

    frames: int

    @property
    def kind(self) -> Kind:
        return "frame_offset"

    def describe(self) -> str:
        count = "one frame" if abs(self.frames) == 1 else f"{abs(self.frames)} frames"
        return (
            f"Each reconstruction shows the reference {count} {'after' if self.frames > 0 else 'before'} its own. "
            "Check whether the files are numbered from 0 or from 1, and whether the model drops or delays frames."
        )


PixelSlip = Shift | ChannelOrder | Levels
Slip = PixelSlip | FrameOffset
