"""Settle how a pair is compared, from its layouts alone, and turn its totals into scores."""

import math
from dataclasses import dataclass
from functools import lru_cache

from srgauge.core.errors import PairError, RequestError
from srgauge.core.geometry import Window
from srgauge.core.layout import Layout
from srgauge.metrics.color import Plane, planes
from srgauge.metrics.protocols import Protocol
from srgauge.metrics.ranges import Ranges, choose_ranges, judge_ranges, needs_survey
from srgauge.metrics.totals import Scores, Totals


@dataclass(frozen=True, eq=False)
class Comparison:
    """Everything that is fixed for a pair before any block of it is scored.

    Windows are in the coordinates of the compared images, which are the size of ``bounds`` and start at
    ``origins`` in the reference and the reconstruction. PSNR covers ``area``, and SSIM ``ssim_area``.
    """

    protocol: Protocol
    layouts: tuple[Layout, Layout]
    origins: tuple[tuple[int, int], tuple[int, int]]
    ranges: Ranges
    survey: bool
    bounds: Window
    area: Window
    ssim_area: Window
    color: str
    psnr_planes: tuple[Plane, ...]
    ssim_planes: tuple[Plane, ...]
    components: bool
    flags: frozenset[str]

    @property
    def halo(self) -> int:
        return 0 if self.ssim_area.empty else self.protocol.window_size // 2

    def judge(self, totals: Totals) -> bool:
        """Refuse values that contradict the data range. Return whether the reconstruction overshoots it."""
        return judge_ranges(self.layouts, self.ranges, totals.reference, totals.reconstruction)

    def scores(self, totals: Totals, *, with_ssim: bool = True) -> Scores:
        """The pair's scores, from the totals of all of its blocks."""
        flags = set(self.flags | totals.flags)
        if not totals.pixels or (with_ssim and not totals.windows and not self.ssim_area.empty):
            raise PairError("no whole window is left after masking; check the mask, and the reference for NaN")
        if self.judge(totals):
            flags.add("out_of_range")
        peak = self.ranges.reference
        errors = [error / totals.pixels for error in totals.squared_errors]
        mse = math.fsum(errors) / len(errors)
        ssims = tuple(total / totals.windows for total in totals.ssims) if totals.windows else None
        if not all(map(math.isfinite, (mse, *(ssims or ())))):
            raise PairError("the values are too large to square; check the reconstruction and --data-range")
        if mse == 0:
            flags.add("identical")
        count = totals.windows * len(self.ssim_planes)
        terms = [total / count for total in totals.components] if count and self.components else [None] * 3

        def decibels(error: float) -> float:
            return 20 * math.log10(peak) - 10 * math.log10(error) if error else math.inf

        return Scores(
            decibels(mse),
            mse,
            math.fsum(ssims) / len(ssims) if ssims else None,
            tuple(map(decibels, errors)),
            ssims,
            terms[0],
            terms[1],
            terms[2],
            self.color,
            peak,
            totals.pixels,
            totals.windows,
            tuple(sorted(flags)),
        )


def crop_of(protocol: Protocol, scale: int | None) -> int:
    """The pixels that ``protocol`` leaves out at each edge."""
    if not protocol.crop_scale:
        return protocol.crop
    if scale is None:
        raise RequestError(
            f"the {protocol.label} protocol crops a border that depends on the scale; "
            "give --scale, or put {scale} in a template"
        )
    return protocol.crop + scale


@lru_cache(maxsize=1024)
def compare(
    reference: Layout,
    reconstruction: Layout,
    protocol: Protocol,
    scale: int | None,
    data_range: float | None,
    align: str | None,
    components: bool,
) -> Comparison:
    """Plan a comparison, or raise ``PairError`` if the two images cannot be compared."""
    crop, layouts = crop_of(protocol, scale), (reference, reconstruction)
    bounds, origins = _overlap(reference, reconstruction, scale if protocol.trim else None, align)
    area = bounds.grow(-crop)
    if area.empty:
        raise PairError(f"a crop of {crop} leaves nothing of {bounds.right} x {bounds.bottom} pixels; crop less")

    flags = set()
    channels = max(reference.channels, reconstruction.channels)
    if reference.channels != reconstruction.channels:
        if {reference.channels, reconstruction.channels} != {1, 3}:
            raise PairError(
                f"the reference has {reference.channels} channels and the reconstruction "
                f"{reconstruction.channels}; save both with the same channels"
            )
        flags.add("gray_expanded")
    color = "stored" if channels == 1 else protocol.color  # a grey image is used as it is
    if color != "stored" and channels != 3:
        raise PairError(f"{protocol.label} needs RGB or grey images, not {channels} bands; use --color stored")
    ranges = choose_ranges(reference, reconstruction, data_range)
    if ranges.reference != ranges.reconstruction:
        flags.add("mixed_depth")

    ssim_area = area.grow(-(protocol.window_size // 2)) if protocol.border == "valid" else area
    if min(area.shape) < protocol.window_size:
        flags.add("too_small")
        ssim_area = Window(0, 0, 0, 0)
    return Comparison(
        protocol,
        layouts,
        origins,
        ranges,
        needs_survey(reference, reconstruction, ranges),
        bounds,
        area,
        ssim_area,
        color,
        planes(protocol.psnr_color or color, channels),
        planes(color, channels),
        components,
        frozenset(flags),
    )


def _overlap(
    reference: Layout, reconstruction: Layout, trim: int | None, align: str | None
) -> tuple[Window, tuple[tuple[int, int], tuple[int, int]]]:
    size, other = reference[:2], reconstruction[:2]
    if size == other or (trim and tuple(length - length % trim for length in size) == other):
        return reconstruction.bounds, ((0, 0), (0, 0))
    if align is None:
        raise PairError(
            f"the reference is {size[1]} x {size[0]} and the reconstruction {other[1]} x {other[0]} (width x "
            "height); images are never resized, so check the pair, or use --align to score their overlap"
        )
    height, width = min(size[0], other[0]), min(size[1], other[1])

    def origin(layout: Layout) -> tuple[int, int]:
        return ((layout.height - height) // 2, (layout.width - width) // 2) if align == "center" else (0, 0)

    return Window(0, 0, height, width), (origin(reference), origin(reconstruction))
