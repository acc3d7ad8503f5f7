"""The field's conventions for PSNR and SSIM, and which of them give a quoted number."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from srgauge.analysis.averages import finite_mean, pooled_psnr
from srgauge.core.errors import RequestError
from srgauge.core.identity import label
from srgauge.core.options import COLORS
from srgauge.metrics.protocols import NAMED, Protocol
from srgauge.runs.columns import Row, codes, equals, numbers, partition

MEAN = "mean of the images"
USUAL_SCALES = (2, 3, 4, 8)
_CROPS = (0, 1, 2, 3, 4, 6, 8)
_WINDOWS = ("standard", "matlab", "skimage", "torchmetrics")
_MOST_TRIM = 16
_NEAREST = 8

Quoted = dict[str, Decimal]


@dataclass(frozen=True, kw_only=True)
class Convention:
    """One way to score one series of pairs.

    Attributes:
        series: The dataset, method and scale.
        options: What reproduces it with ``srgauge score``.
        description: Its colour, crop and window.
        average: How the images' scores were averaged.
        psnr: The PSNR that it gives, in dB.
        ssim: The SSIM that it gives.
        named: Whether it is a protocol as it stands.
        overrides: How many options it takes beside the protocol and its scale.

    Example:
        >>> srgauge.explain("reference", "methods/lanczos/x2").tried[0].named
        True
    """

    series: str
    options: str
    description: str
    average: str
    psnr: float | None
    ssim: float | None
    named: bool
    overrides: int


def agrees(convention: Convention, quoted: Quoted) -> bool:
    """Whether a convention gives every digit of the quoted numbers."""
    return all(
        (value := getattr(convention, metric)) is not None
        and abs(value - float(digits)) <= 0.5 * 10.0 ** int(digits.as_tuple().exponent) + 1e-7
        for metric, digits in quoted.items()
    )


@dataclass(frozen=True, kw_only=True)
class Search:
    """The data behind ``srgauge.Explanation``, which describes its attributes."""

    quoted: Quoted
    tried: list[Convention]
    matches: list[Convention]
    nearest: list[Convention]
    left_out: int


class Candidate(NamedTuple):
    """A named protocol with a colour and a crop put in its place. None and 0 leave its own."""

    base: str
    color: str | None
    crop: int

    @property
    def overrides(self) -> list[str]:
        color = [f"--color {self.color}"] if self.color else []
        return [*color, f"--crop {self.crop}"] if self.crop else color

    @property
    def protocol(self) -> Protocol:
        """Its label is the options that give it."""
        base, options = NAMED[self.base], " ".join([f"--protocol {self.base}", *self.overrides])
        return replace(base, label=options, color=self.color or base.color, crop=self.crop)


def candidates(scales: Sequence[int], *, windows: bool) -> list[Candidate]:
    """The first is the plain standard protocol. Without ``windows``, only those that differ in PSNR."""
    found = []
    for crop in sorted({*_CROPS, *scales, *(scale + NAMED["div2k"].crop for scale in scales)}):
        for name in _WINDOWS if windows else _WINDOWS[:1]:
            found += [Candidate(name, None if color == "stored" else color, crop) for color in COLORS]
        if windows:
            found.append(Candidate("pyiqa", None, crop))
    return found


def search(
    table: pa.Table, tried: Sequence[Candidate], quoted: Quoted, *, align: str | None, scale_given: bool
) -> Search:
    """From a table that has every candidate's protocol, with sizes aligned."""
    by_label = {candidate.protocol.label: candidate for candidate in tried}
    plain = table.filter(equals(table, "protocol", tried[0].protocol.label))
    scored = plain.filter(equals(plain, "status", "ok"))
    if not len(scored):
        raise RequestError(str(plain["error"][0]))
    if not align:
        _refuse_more_than_a_trim(scored)
    conventions = [
        one
        for labels, rows in partition(table, ("dataset", "method", "scale"))
        for one in _conventions(table.take(rows), labels, by_label, align=align, scale_given=scale_given)
    ]
    conventions.sort(key=lambda one: (one.series, not one.named, one.average != MEAN, one.overrides))
    matches = [one for one in conventions if quoted and agrees(one, quoted)]
    nearest = sorted(conventions, key=lambda one: _distance(one, quoted))[:_NEAREST] if quoted and not matches else []
    return Search(quoted=quoted, tried=conventions, matches=matches, nearest=nearest, left_out=len(plain) - len(scored))


def _refuse_more_than_a_trim(rows: pa.Table) -> None:
    height, width = numbers(rows, "height"), numbers(rows, "width")
    cut = np.maximum(numbers(rows, "reference_height") - height, numbers(rows, "reference_width") - width)
    with np.errstate(invalid="ignore"):  # the bicubic baseline has no bytes
        pixels = np.rint(8 * numbers(rows, "reconstruction_bytes") / numbers(rows, "reconstruction_bpp"))
    for row in np.flatnonzero((cut >= _MOST_TRIM) | (pixels > height * width)).tolist():
        raise RequestError(
            f"{rows['reconstruction'][row]} does not have its reference's size; check the pair, or give --align"
        )


def _distance(convention: Convention, quoted: Quoted) -> float:
    """0.05 dB counts as much as 0.001 SSIM."""
    gaps = (
        (getattr(convention, metric), float(digits), 0.05 if metric == "psnr" else 0.001)
        for metric, digits in quoted.items()
    )
    return sum(math.inf if value is None else abs(value - target) / unit for value, target, unit in gaps)


def _as_named(candidate: Protocol, scale: int | None, rows: pa.Table) -> tuple[str, int] | None:
    """The protocol and scale that mean this candidate for these rows, if a protocol that takes a scale does."""
    for named in NAMED.values():
        implied = candidate.crop - named.crop
        if named.trim and implied > 0 and implied == (scale or implied) and (scale or implied in USUAL_SCALES):
            same = replace(named, label=candidate.label, crop=candidate.crop, crop_scale=False, trim=False) == candidate
            full, used = (
                np.array([numbers(rows, prefix + side) for side in ("height", "width")])
                for prefix in ("reference_", "")
            )
            if same and ((used == full).all(0) | (used == full - full % implied).all(0)).all():
                return named.label, implied
    return None


def _conventions(
    table: pa.Table, labels: Row, by_label: Mapping[str, Candidate], *, align: str | None, scale_given: bool
) -> Iterator[Convention]:
    table = table.filter(equals(table, "status", "ok"))
    groups = list(partition(table, ("protocol",)))
    for protocol, members in groups:
        candidate, rows = by_label[protocol["protocol"]], table.take(members)
        named = _as_named(candidate.protocol, labels["scale"], rows)
        repeats_another = candidate.protocol.color != "stored" and not named and equals(rows, "color", "stored").all()
        if repeats_another or len(members) < max(len(others) for _, others in groups):  # or it fails on some pairs
            continue
        base, overrides, scale = candidate.base, candidate.overrides, []
        if named:
            base, overrides = named[0], []
            scale = [f"--scale {named[1]}"] if scale_given or labels["scale"] is None else []
        trimmed = any((numbers(rows, side) != numbers(rows, f"reference_{side}")).any() for side in ("height", "width"))
        aligning = [f"--align {align or 'top-left'}"] if align or (trimmed and not named) else []
        for average, psnr, ssim in _averages(rows):
            yield Convention(
                series=label(labels["dataset"], labels["method"], labels["scale"]),
                options=" ".join([f"--protocol {base}", *scale, *overrides, *aligning]),
                description=candidate.protocol.describe().partition(": ")[2],
                average=average,
                psnr=psnr,
                ssim=ssim,
                named=not overrides,
                overrides=len(overrides) + len(aligning),
            )


def _averages(rows: pa.Table) -> Iterator[tuple[str, float | None, float | None]]:
    psnr, ssim, groups = numbers(rows, "psnr"), numbers(rows, "ssim"), codes(rows, ("group",))
    yield MEAN, finite_mean(psnr), finite_mean(ssim)
    if len(rows) > 1:
        pooled = pooled_psnr(psnr, numbers(rows, "pixels"))
        yield "PSNR of the pooled error (Pooled, in a summary)", pooled, finite_mean(ssim)
    if groups.any():
        yield "mean of the groups (summary --average group)", finite_mean(psnr, groups), finite_mean(ssim, groups)
    channels = [row["psnr_channels"] for row in rows.select(["psnr_channels"]).to_pylist()]
    if max(map(len, channels)) > 1:
        by_channel = np.array([np.mean(one) for one in channels])
        yield "mean of the channels' PSNR (the psnr_channels column)", finite_mean(by_channel), finite_mean(ssim)
