"""What is done with alpha. Opaque alpha is always dropped, unless it is asked for as a band."""

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.layout import Array, Layout
from srgauge.metrics.survey import NEAR_ONE, Survey

_BACKGROUNDS = {None: 0.5, "gray": 0.5, "white": 1.0, "black": 0.0}


def split_alpha(pixels: Array, layout: Layout) -> tuple[Array, Array | None]:
    """The colour channels, and ``(y, x)`` alpha unless it is opaque, which is 1.

    Floats above 1 are not taken for opaque, since they are more likely a band of data.
    """
    if not layout.alpha:
        return pixels, None
    alpha = pixels[:, :, -1]
    if alpha.min() >= layout.opaque and (layout.dtype.kind != "f" or alpha.max() == layout.opaque):
        return pixels[:, :, :-1], None
    cover = alpha.astype(np.float64) / layout.opaque
    return pixels[:, :, :-1], cover if layout.dtype.kind == "f" else np.minimum(cover, 1, out=cover)


def with_last_as_alpha(layout: Layout, other: Layout, transparency: str | None) -> Layout:
    """For an array, which cannot mark alpha. A choice of transparency says that its second or fourth channel is that.

    It is not if the other side has as many channels beside an alpha of its own.
    """
    if transparency in (None, "band") or layout.alpha or layout.channels not in (2, 4):
        return layout
    if other.alpha and other.channels == layout.channels:
        return layout
    return layout._replace(channels=layout.channels - 1, alpha="straight")


def is_padded(pixels: Array, layout: Layout) -> bool:
    """Whether the last of four plain channels looks like opaque alpha."""
    if layout.channels != 4 or layout.alpha:
        return False
    return bool(pixels[0, 0, -1] == layout.opaque and (pixels[:, :, -1] == layout.opaque).all())


def flatten(pixels: Array, alpha: Array | None, layout: Layout, *, white: float, transparency: str | None) -> Array:
    """The colours to score: laid over the chosen background or, where alpha is a mask, as they are."""
    if alpha is None:
        return pixels
    if transparency not in (None, "mask") and (alpha > NEAR_ONE).any():
        raise PairError(
            f"the last channel reaches {np.nanmax(alpha):g}, and alpha in floats runs from 0 to 1; scale it so, "
            "or give --transparency band if it is not alpha"
        )
    cover, premultiplied = alpha.clip(0, 1)[:, :, None], layout.alpha == "premultiplied"
    if transparency == "mask":
        return pixels / np.where(cover > 0, cover, 1) if premultiplied else pixels
    front = pixels if premultiplied else pixels * cover
    blended: Array = front + (1 - cover) * (white * _BACKGROUNDS[transparency])
    return blended


def require_choice(layouts: tuple[Layout, Layout], survey: Survey, transparency: str | None) -> None:
    """Refuse a pair whose score would hang on a guess about alpha that ``transparency`` does not settle."""
    if survey.padded and transparency != "band":
        raise PairError(
            "the fourth channel of both images is constant white, like opaque alpha, and would raise the scores; "
            "remove it, or give --transparency band to score it"
        )
    if transparency:
        return
    for side, layout in zip(("reference", "reconstruction"), layouts, strict=True):
        if side in survey.transparent and layout.alpha_in_doubt:
            raise PairError(
                f"the {side}'s last sample may be alpha, or a band such as near-infrared; give --transparency band "
                "to score it, or gray, white, black or mask if it is alpha"
            )
    if len(survey.transparent) == 1:
        raise PairError(
            f"only the {min(survey.transparent)} is partly transparent; name the other's background with "
            "--transparency gray, white or black, or leave out the reference's transparent pixels with mask"
        )
