"""Colour conversions, each a list of planes that the kernel mixes as it loads pixels."""

from typing import NamedTuple


class Plane(NamedTuple):
    """One stored channel or, if ``mix`` is set, the weights of R, G and B (0 to 255) and an offset."""

    channel: int = 0
    mix: tuple[float, float, float, float] | None = None
    rounding: str | None = None


def _bt601(red: float, green: float, blue: float, offset: float) -> tuple[float, float, float, float]:
    # Times 1/255, not divided by 255: the last bit decides how exact halves round.
    return red * (1 / 255), green * (1 / 255), blue * (1 / 255), offset


_Y = _bt601(65.481, 128.553, 24.966, 16)
_CB = _bt601(-37.797, -74.203, 112.0, 128)
_CR = _bt601(112.0, -93.786, -18.214, 128)
_LUMA = (0.299, 0.587, 0.114, 0.0)

_CONVERSIONS = {
    "y": (Plane(mix=_Y),),
    "y-rounded": (Plane(mix=_Y, rounding="half-up"),),
    "luma": (Plane(mix=_LUMA),),
    "luma-rounded": (Plane(mix=_LUMA, rounding="half-even"),),
    "ycbcr": (Plane(mix=_Y), Plane(mix=_CB), Plane(mix=_CR)),
}


def planes(color: str, channels: int) -> tuple[Plane, ...]:
    """The planes to score in an image of ``channels`` channels."""
    if color == "stored":
        return tuple(Plane(channel) for channel in range(channels))
    return _CONVERSIONS[color]
