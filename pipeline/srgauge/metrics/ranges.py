"""The data range: chosen before scoring, and checked against the values afterwards.

A tile cannot see the whole image, so the values can only refuse a pair or flag it. The one exception is a
range that is the reference's maximum, which takes a pass of its own over all tiles first.
"""

from typing import NamedTuple

from srgauge.core.errors import PairError
from srgauge.core.layout import Layout
from srgauge.core.quantities import DataRange
from srgauge.metrics.survey import FAINT, NEAR_ONE, Extent, Survey

_OTHER_SCALE = 16
_BRIGHT_SHARE = 1e-3


class Range(NamedTuple):
    """One side's scale. ``black`` is subtracted from its values, and ``span`` is then white."""

    span: float
    black: float = 0.0


class Ranges(NamedTuple):
    """The scale of each side, and the range that the user gave, if any."""

    reference: Range
    reconstruction: Range
    given: DataRange | None


def choose_ranges(reference: Layout, reconstruction: Layout, given: DataRange | None, maximum: float) -> Ranges:
    """A given range applies to both sides, but not to 8-bit data that faces another type.

    ``maximum`` is the reference's, in case the range is to be that.
    """
    if given and given.high is None:
        if _is_uint(reconstruction, 1) and maximum > 2 * 255:
            raise PairError(
                f"the reference reaches {maximum:g} and the reconstruction has 8 bits; they are on different scales, "
                "so give --data-range as the number that the reconstruction's 255 stands for"
            )
        return Ranges(Range(maximum), Range(maximum), given)

    def one(layout: Layout, other: Layout, side: str) -> Range:
        if given and given.high is not None and not (_is_uint(layout, 1) and not _is_uint(other, 1)):
            return Range(given.high - (given.low or 0), given.low or 0)
        if layout.dtype.kind == "i" or (layout.dtype.kind == "u" and layout.dtype.itemsize > 2 and not layout.peak):
            raise PairError(f"the {side} holds {layout.dtype.name}, which has no usual range; give --data-range")
        return Range(layout.opaque)

    ranges = Ranges(
        one(reference, reconstruction, "reference"), one(reconstruction, reference, "reconstruction"), given
    )
    if _is_uint(reference, 1) and ranges.reference.span > 2 * 255:
        raise PairError(
            f"both images have 8 bits, which cannot span a range of {given}; leave out --data-range, "
            "or give each pair its own in a manifest's data_range column"
        )
    return ranges


def _is_uint(layout: Layout, size: int) -> bool:
    return layout.dtype.kind == "u" and layout.dtype.itemsize == size


def depth_is_in_doubt(layout: Layout, ranges: Ranges) -> bool:
    """Whether a side has 16-bit samples, and nothing says how many of the bits are used."""
    return _is_uint(layout, 2) and layout.peak is None and ranges.given is None


def needs_extents(reference: Layout, reconstruction: Layout, ranges: Ranges) -> bool:
    """Whether any values could make ``judge_ranges`` object."""
    return ranges.given is not None or not (_is_uint(reference, 1) and _is_uint(reconstruction, 1))


def judge_ranges(layouts: tuple[Layout, Layout], ranges: Ranges, survey: Survey, *, quantize: bool) -> bool:
    """Refuse values that contradict the ranges. Return whether the reconstruction overshoots."""
    if not survey.reference.samples:
        return False
    reference = survey.reference.less(ranges.reference.black)
    reconstruction = survey.reconstruction.less(ranges.reconstruction.black)
    span, given = ranges.reference.span, ranges.given
    objection = _against_given(layouts[0], span, survey) if given else _against_default(layouts, ranges, survey)
    # Integers have the scale of their type, unless one range has been put on two different types.
    shared = given is not None and ranges.reference == ranges.reconstruction
    free = layouts[1].dtype.kind == "f" or (shared and layouts[0].dtype != layouts[1].dtype)
    if not objection and free and _on_another_scale(ranges, reference, reconstruction):
        objection = (
            "they are on different scales; save the reconstruction on the reference's scale, "
            "or give --data-range if the reference has 8 bits"
        )
    if not objection and quantize and not reference.inside(span) and not (given and given.low is not None):
        objection = (
            f"--quantize would clip the reconstruction to 0 to {span:g}, which the reference does not keep to; "
            "give both ends of the range, as --data-range LOW:HIGH"
        )
    if objection:
        raise PairError(
            f"the reference spans {survey.reference} and the reconstruction {survey.reconstruction}; {objection}"
        )
    if reference.inside(span):
        return not reconstruction.inside(ranges.reconstruction.span)
    both = reference.merge(reconstruction)
    return not both.less(both.low).inside(span)


def _against_default(layouts: tuple[Layout, Layout], ranges: Ranges, survey: Survey) -> str | None:
    reference = survey.reference
    if layouts[0].dtype.kind == "f":
        if not reference.inside(1):
            return "a float reference outside 0 to 1 needs --data-range"
        if 0 < reference.high < FAINT and not reference.whole_255ths:
            return (
                "against the usual range of 1 even a black image would score well; give --data-range "
                "(reference for each reference's maximum, or 1 if the images are just dark)"
            )
    if layouts[0].peak and reference.high > layouts[0].peak:
        return f"the reference declares that white is {layouts[0].peak:g}, which it exceeds; give --data-range"
    if _may_have_fewer_bits(layouts, ranges, survey):
        return (
            "this looks like 12- or 14-bit data in 16-bit samples, which would score up to 24 dB too well; "
            "give --data-range (4095, 10000, 16383, or 65535 if the images are just dark)"
            + (", and put the floats on that scale too" if any(one.dtype.kind == "f" for one in layouts) else "")
        )
    return None


def _may_have_fewer_bits(layouts: tuple[Layout, Layout], ranges: Ranges, survey: Survey) -> bool:
    """Whether a 16-bit side is too dark for 65535 to be its white, and the other side does not vouch for it."""
    extents = survey.reference, survey.reconstruction
    if not any(extent.magnitude for extent in extents):  # two black images score the same on any scale
        return False
    # A few bright samples prove nothing: sensors have hot and saturated pixels.
    shallow = [
        depth_is_in_doubt(layout, ranges) and extent.bright < _BRIGHT_SHARE * extent.counted
        for layout, extent in zip(layouts, extents, strict=True)
    ]
    if all(depth_is_in_doubt(layout, ranges) for layout in layouts):
        return all(shallow)
    level, other_level = extents[0].mean / ranges.reference.span, extents[1].mean / ranges.reconstruction.span
    if shallow[0]:
        # Floats cannot vouch, since loaders divide by 65535 whatever the depth.
        return layouts[1].dtype.kind == "f" or not level / 2 <= other_level <= 2 * level
    return shallow[1] and level > 2 * other_level


def _against_given(layout: Layout, span: float, survey: Survey) -> str | None:
    reference = survey.reference
    if (
        layout.dtype.kind == "f"
        and span > _OTHER_SCALE
        and 0 < reference.magnitude <= NEAR_ONE
        and not (reference.whole and survey.reconstruction.whole)
    ):
        return f"a range of {span:g} is far too wide for that; correct --data-range, which is 1 for floats in 0 to 1"
    if reference.mean - reference.low > _OTHER_SCALE * span:
        return f"a range of {span:g} is far too narrow for that; correct --data-range, or leave out nodata with --mask"
    return None


def _on_another_scale(ranges: Ranges, reference: Extent, reconstruction: Extent) -> bool:
    """Recognise 0 to 1 against 0 to 255 or -1 to 1, either way round. A few wild pixels are none of these."""
    span, other_span = ranges.reference.span, ranges.reconstruction.span
    mean, other_mean = reference.mean / span, reconstruction.mean / other_span
    size, other_size = reference.magnitude / span, reconstruction.magnitude / other_span
    larger = other_size > 2 * max(size, 1) and abs(other_mean) > _OTHER_SCALE * max(abs(mean), 1e-3)
    if reference.low < 0:  # signed data may have a mean near 0
        larger = larger and abs(other_mean) > size
    smaller = other_span > _OTHER_SCALE and 0 < reconstruction.magnitude < 2 and size > _OTHER_SCALE * other_size
    signed = (
        reference.inside(span)
        and reconstruction.low < -0.25 * other_span
        and abs(other_mean - (2 * mean - 1)) < 0.2 * abs(other_mean - mean)
    )
    unsigned = (
        ranges.reconstruction.black == -other_span / 2
        and reference.low < 0.25 * span
        and reconstruction.low > 0.45 * other_span
        and reconstruction.high > 0.6 * other_span
        and abs(other_mean - (mean + 1) / 2) < 0.2 * abs(other_mean - mean)
    )
    return larger or smaller or signed or unsigned
