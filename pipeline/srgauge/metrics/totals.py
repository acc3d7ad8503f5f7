"""Sums that blocks contribute, and the scores that they end as."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from srgauge.metrics.ranges import Extent


class Totals(NamedTuple):
    """What one or more blocks add to a pair's scores. Tuples have one sum for each plane."""

    squared_errors: tuple[float, ...] = ()
    pixels: int = 0
    ssims: tuple[float, ...] = ()
    components: tuple[float, ...] = ()
    windows: int = 0
    reference: Extent = Extent()
    reconstruction: Extent = Extent()
    flags: frozenset[str] = frozenset()


def merge(parts: Iterable[Totals]) -> Totals:
    """Add totals. The sums are exactly rounded, so the order of ``parts`` cannot move a score."""
    parts = list(parts)
    if len(parts) == 1:
        return parts[0]

    def sums(columns: Iterable[tuple[float, ...]]) -> tuple[float, ...]:
        return tuple(map(math.fsum, zip(*filter(None, columns), strict=True)))

    reference = reconstruction = Extent()
    for part in parts:
        reference, reconstruction = reference.merge(part.reference), reconstruction.merge(part.reconstruction)
    return Totals(
        sums(part.squared_errors for part in parts),
        sum(part.pixels for part in parts),
        sums(part.ssims for part in parts),
        sums(part.components for part in parts),
        sum(part.windows for part in parts),
        reference,
        reconstruction,
        frozenset().union(*(part.flags for part in parts)),
    )


@dataclass(frozen=True)
class Scores:
    """The scores of one pair. A value that does not exist is None.

    ``psnr`` is in dB, and infinite for identical images. ``mse`` and ``data_range`` are in the reference's
    units. The channel tuples follow the planes of ``color``, the conversion that was really used.
    ``pixels`` counts the pixels in the PSNR, and ``ssim_pixels`` the windows in the SSIM.
    """

    psnr: float
    mse: float
    ssim: float | None
    psnr_channels: tuple[float, ...]
    ssim_channels: tuple[float, ...] | None
    luminance: float | None
    contrast: float | None
    structure: float | None
    color: str
    data_range: float
    pixels: int
    ssim_pixels: int
    flags: tuple[str, ...]
