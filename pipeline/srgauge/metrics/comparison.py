"""Settle how a pair is compared, from its layouts alone, and judge afterwards whether its values allow that."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from srgauge.core.errors import PairError
from srgauge.core.geometry import NOWHERE, Region
from srgauge.core.layout import Layout
from srgauge.core.quantities import DataRange
from srgauge.metrics.color import Plane, conversion
from srgauge.metrics.protocols import Protocol
from srgauge.metrics.ranges import Ranges, choose_ranges, judge_ranges, needs_extents
from srgauge.metrics.survey import Survey
from srgauge.metrics.transparency import require_choice

Origin = tuple[int, int]

_MOST_TRIMMED = 24  # datasets are cut to a multiple of all their scales before they are shrunk


class Handling(NamedTuple):
    """What the user says about a pair, apart from the protocol.

    ``maximum`` is the reference's, once it has been found for a ``data_range`` that asks for it. ``derived``
    says that the reconstruction was made from the reference, so that it differs at most by a trim, under any protocol.
    """

    scale: int | None = None
    data_range: DataRange | None = None
    align: str | None = None
    transparency: str | None = None
    components: bool = False
    maximum: float | None = None
    derived: bool = False


@dataclass(frozen=True, eq=False)
class Comparison:
    """Everything that is fixed for a pair before any block of it is scored.

    Regions are in the coordinates of the compared images, which are the size of ``bounds`` and start at
    ``origins`` in the reference and the reconstruction. ``area`` is what the crop leaves, and ``ssim_area`` the
    part of that which has an SSIM.
    """

    protocol: Protocol
    handling: Handling
    layouts: tuple[Layout, Layout]
    origins: tuple[Origin, Origin]
    ranges: Ranges
    needs_extents: bool
    bounds: Region
    area: Region
    ssim_area: Region
    color: str
    psnr_planes: tuple[Plane, ...]
    ssim_planes: tuple[Plane, ...]
    flags: frozenset[str]

    @property
    def channels(self) -> int:
        """How many stored channels are compared. A grey side is repeated to match the other."""
        return max(layout.channels for layout in self.layouts)

    @property
    def needs_maximum(self) -> bool:
        """Whether the pair must be surveyed, and ``with_maximum`` called, before it can be scored."""
        given = self.handling.data_range
        return given is not None and given.high is None and self.handling.maximum is None

    def with_maximum(self, maximum: float) -> "Comparison":
        """This comparison, with the whole reference's maximum as the range if that is what it needs."""
        if not self.needs_maximum:
            return self
        if not maximum > 0:
            raise PairError("the reference has no value above 0 to serve as the range; give --data-range as a number")
        return compare(*self.layouts, self.protocol, self.handling._replace(maximum=maximum))

    @property
    def may_be_refused(self) -> bool:
        """Whether any values could make ``judge`` object."""
        return self.needs_extents or any(layout.alpha or layout.channels == 4 for layout in self.layouts)

    def judge(self, survey: Survey) -> frozenset[str]:
        """Refuse a pair whose values contradict this comparison, and otherwise return its flags."""
        require_choice(self.layouts, survey, self.handling.transparency)
        found = {
            "out_of_range": judge_ranges(self.layouts, self.ranges, survey, quantize=self.protocol.quantize),
            "masked": survey.masked,
            "alpha": bool(survey.transparent),
        }
        return self.flags | {flag for flag, applies in found.items() if applies}


@lru_cache(maxsize=1024)
def compare(reference: Layout, reconstruction: Layout, protocol: Protocol, handling: Handling) -> Comparison:
    """Plan a comparison, or raise ``PairError`` if the two images cannot be compared."""
    if handling.derived:  # an array's last channel may have been declared alpha since
        reconstruction = reference._replace(height=reconstruction.height, width=reconstruction.width)
    if handling.transparency == "band":
        reference, reconstruction = reference.with_alpha_as_band(), reconstruction.with_alpha_as_band()
    crop = protocol.crop
    if protocol.crop_scale and handling.scale:
        crop += handling.scale
    trim = handling.scale if protocol.trim or handling.derived else None
    bounds, origins = _overlap(reference, reconstruction, trim, handling.align)
    area = bounds.grow(-crop)
    if area.empty:
        raise PairError(f"a crop of {crop} leaves nothing of {bounds.right} x {bounds.bottom} pixels; crop less")

    flags = set()
    channels = reference.channels, reconstruction.channels
    if channels[0] != channels[1]:
        if set(channels) != {1, 3}:
            remedy = "save both with the same channels"
            if any(layout.alpha and layout.channels + 1 == max(channels) for layout in (reference, reconstruction)):
                remedy += ", or give --transparency band if what is marked as alpha is a band"
            raise PairError(f"the reference has {channels[0]} channels and the reconstruction {channels[1]}; {remedy}")
        flags.add("gray_expanded")
    psnr_color = protocol.psnr_color or protocol.color
    if {protocol.color, psnr_color} != {"stored"} and channels[0] not in (1, 3):
        raise PairError(f"{protocol.label} needs RGB or grey images, not {channels[0]} bands; use --color stored")
    color, ssim_planes = conversion(protocol.color, *channels, beside=psnr_color)
    ranges = choose_ranges(reference, reconstruction, handling.data_range, handling.maximum or 1)
    if ranges.reference != ranges.reconstruction:
        flags.add("mixed_depth")

    ssim_area = area.grow(-(protocol.window_size // 2)) if protocol.border == "valid" else area
    if min(area.shape) < protocol.window_size:
        flags.add("too_small")
        ssim_area = NOWHERE
    return Comparison(
        protocol=protocol,
        handling=handling,
        layouts=(reference, reconstruction),
        origins=origins,
        ranges=ranges,
        needs_extents=needs_extents(reference, reconstruction, ranges),
        bounds=bounds,
        area=area,
        ssim_area=ssim_area,
        color=color,
        psnr_planes=conversion(psnr_color, *channels, beside=protocol.color)[1],
        ssim_planes=ssim_planes,
        flags=frozenset(flags),
    )


def _overlap(
    reference: Layout, reconstruction: Layout, trim: int | None, align: str | None
) -> tuple[Region, tuple[Origin, Origin]]:
    size, other = reference.bounds.shape, reconstruction.bounds.shape
    if size == other or (trim and tuple(length - length % trim for length in size) == other):
        return reconstruction.bounds, ((0, 0), (0, 0))
    found = f"the reference is {size[1]} x {size[0]} and the reconstruction {other[1]} x {other[0]} (width x height)"
    for side, large, small in (("reconstruction", size, other), ("reference", other, size)):
        if factor := _whole_factor(large, small):
            raise PairError(
                f"{found}, so the {side} looks like a low-resolution input, {factor} times too small; "
                "images are never resized, and --align would score only a corner, so check the pair"
            )
    if align is None:
        raise PairError(f"{found}; images are never resized, so check the pair, or use --align to score their overlap")
    height, width = min(size[0], other[0]), min(size[1], other[1])

    def origin(layout: Layout) -> Origin:
        return ((layout.height - height) // 2, (layout.width - width) // 2) if align == "center" else (0, 0)

    return Region(0, 0, height, width), (origin(reference), origin(reconstruction))


def _whole_factor(large: tuple[int, int], small: tuple[int, int]) -> int | None:
    """The factor, if trimming both ``large`` lengths a little and dividing by a whole number gives the ``small``."""
    factor = round(max(large) / max(small))
    fits = all(
        -factor < long - factor * short < max(factor, min(_MOST_TRIMMED, long // 10))
        for long, short in zip(large, small, strict=True)
    )
    return factor if factor > 1 and fits else None
