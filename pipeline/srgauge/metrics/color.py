"""Colour conversions, each a list of planes that the kernel mixes as it loads pixels."""

from typing import NamedTuple

Mix = tuple[float, float, float, float]


class Plane(NamedTuple):
    """One stored channel or, if ``mix`` is set, the weights of R, G and B (0 to 255) and an offset.

    ``to_gray`` sets a grey reference, as it is, against the luma of an RGB reconstruction.
    """

    channel: int = 0
    mix: Mix | None = None
    rounding: str | None = None
    to_gray: bool = False


def _bt601(red: float, green: float, blue: float, offset: float) -> Mix:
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


# Luma with weights that are multiples of 2**-24 and add up to 1, so that equal channels give exactly their value.
_RED, _BLUE = (round(weight * 2**24) / 2**24 for weight in (_LUMA[0], _LUMA[2]))
GRAY = Plane(mix=(_RED, 1 - _RED - _BLUE, _BLUE, 0.0))

_GRAY_AS_IT_IS = ("y-rounded", "luma", "luma-rounded")
_GRAY_REPEATED = ("y", "ycbcr")


def conversion(
    color: str, reference: int, reconstruction: int, *, beside: str | None = None
) -> tuple[str, tuple[Plane, ...]]:
    """The conversion that ``color`` comes to for images with these numbers of channels, and its planes.

    It depends on the reference alone, so that a grey output scores the same whether it was saved as grey or
    as RGB. The scripts that take unrounded Y repeat grey in three channels first; those that round use it as it is.
    ``beside`` is the protocol's other colour, if it has two. Grey that is repeated for one is repeated for both.
    """
    if reference == 1 and color in _GRAY_AS_IT_IS and beside not in _GRAY_REPEATED:
        return "stored", (Plane(to_gray=reconstruction == 3),)
    if color == "stored":
        return color, tuple(Plane(channel) for channel in range(max(reference, reconstruction)))
    return color, _CONVERSIONS[color]
