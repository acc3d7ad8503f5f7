"""What is done with alpha. Opaque alpha is always dropped, unless it is asked for as a band."""

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.layout import Array, Layout
from srgauge.metrics.survey import Survey

_BACKGROUNDS = {None: 0.5, "gray": 0.5, "white": 1.0, "black": 0.0}


def split_alpha(pixels: Array, layout: Layout) -> tuple[Array, Array | None]:
    """The colour channels, and ``(y, x)`` alpha from 0 to 1 unless it is opaque."""
    if not layout.alpha:
        return pixels, None
    alpha = pixels[:, :, -1]
    return pixels[:, :, :-1], None if alpha.min() >= layout.opaque else alpha.astype(np.float64) / layout.opaque


def is_padded(pixels: Array, layout: Layout) -> bool:
    """Whether the last of four plain channels looks like opaque alpha."""
    if layout.channels != 4 or layout.alpha:
        return False
    return bool(pixels[0, 0, -1] == layout.opaque and (pixels[:, :, -1] == layout.opaque).all())


def flatten(pixels: Array, alpha: Array | None, layout: Layout, *, white: float, transparency: str | None) -> Array:
    """The colours to score: laid over the chosen background or, where alpha is a mask, as they are."""
    if alpha is None:
        return pixels
    cover, premultiplied = alpha[:, :, None], layout.alpha == "premultiplied"
    if transparency == "mask":
        return pixels / np.where(cover > 0, cover, 1) if premultiplied else pixels
    front = pixels if premultiplied else pixels * cover
    blended: Array = front + (1 - cover) * (white * _BACKGROUNDS[transparency])
    return blended


def require_choice(layouts: tuple[Layout, Layout], survey: Survey) -> None:
    """Refuse a pair whose score would hang on a guess, when the user has not said what alpha means."""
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
    if survey.padded:
        raise PairError(
            "the fourth channel of both images is constant white, like opaque alpha, and would raise the scores; "
            "remove it, or give --transparency band to score it"
        )
