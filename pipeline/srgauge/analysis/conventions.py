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
from srgauge.core.identity import Identity, label
from srgauge.core.options import COLORS, flag
from srgauge.metrics.protocols import NAMED, Protocol
from srgauge.runs.columns import Row, codes, equals, numbers, partition, with_column

MEAN = "mean of the images"
USUAL_SCALES = (2, 3, 4, 8)
_CROPS = (0, 1, 2, 3, 4, 6, 8)
_WINDOWS = ("standard", "matlab", "skimage", "torchmetrics")
_GRAYS = ("y", "y-rounded", "luma", "luma-rounded")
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
    return all(gives(getattr(convention, metric), digits) for metric, digits in quoted.items())


def is_no_coincidence(convention: Convention, quoted: Quoted) -> bool:
    """Whether it agrees, and could hardly do so by chance. Among hundreds, some often give four digits."""
    digits = sum(len(number.as_tuple().digits) for number in quoted.values())
    return bool(quoted) and agrees(convention, quoted) and (convention.named or digits > 4)


def gives(value: float | None, digits: Decimal) -> bool:
    return value is not None and abs(value - float(digits)) <= 0.5 * 10.0 ** int(digits.as_tuple().exponent) + 1e-7


@dataclass(frozen=True, kw_only=True)
class Search:
    """The data behind ``srgauge.Explanation``, which describes its attributes."""

    quoted: Quoted
    tried: list[Convention]
    matches: list[Convention]
    nearest: list[Convention]
    left_out: int


class Candidate(NamedTuple):
    """A named protocol with colours and a crop put in its place. None and 0 leave its own."""

    base: str
    color: str | None
    crop: int
    psnr_color: str | None = None

    @property
    def overrides(self) -> list[str]:
        given = {"color": self.color, "psnr_color": self.psnr_color, "crop": self.crop}
        return [f"{flag(name)} {value}" for name, value in given.items() if value]

    @property
    def protocol(self) -> Protocol:
        """Its label is the options that give it."""
        base, options = NAMED[self.base], " ".join([f"--protocol {self.base}", *self.overrides])
        color, psnr_color = self.color or base.color, self.psnr_color or base.psnr_color
        return replace(base, label=options, color=color, psnr_color=psnr_color, crop=self.crop)


def candidates(scales: Sequence[int], *, windows: bool) -> list[Candidate]:
    """The first is the plain standard protocol. Without ``windows``, only those that differ in PSNR."""
    found = []
    for crop in sorted({*_CROPS, *scales, *(scale + NAMED["div2k"].crop for scale in scales)}):
        for name in _WINDOWS if windows else _WINDOWS[:1]:
            found += [Candidate(name, None if color == "stored" else color, crop) for color in COLORS]
        if windows:
            found.append(Candidate("pyiqa", None, crop))
        found.append(Candidate("pyiqa-y", None, crop))
    return found


def conventions_of(
    table: pa.Table, tried: Sequence[Candidate], *, mixed: bool, align: str | None, scale_given: bool
) -> dict[Convention, Protocol]:
    """From a table that has every candidate's protocol, with sizes aligned. The likeliest come first."""
    by_label = {candidate.protocol.label: candidate for candidate in tried}
    found = [
        (one, candidate.protocol)
        for labels, rows in partition(table, ("dataset", "method", "scale"))
        for candidate, own in _scorings(table.take(rows), by_label, mixed=mixed)
        for one in _conventions(candidate, own, labels, align=align, scale_given=scale_given)
    ]
    return dict(sorted(found, key=lambda pair: _likelihood(pair[0])))


def _likelihood(one: Convention) -> tuple[str, bool, bool, int]:
    return one.series, not one.named, one.average != MEAN, one.overrides


def scored_pairs(table: pa.Table, plain: Candidate, *, align: str | None) -> set[Identity]:
    """Those that have a score under ``plain``. It is refused if none has, or if sizes differ by more than a trim."""
    rows = table.filter(equals(table, "protocol", plain.protocol.label))
    scored = rows.filter(equals(rows, "status", "ok"))
    if not len(scored):
        raise RequestError(str(rows["error"][0]))
    if not align:
        _refuse_more_than_a_trim(scored)
    return {Identity(**row) for row in scored.select(list(Identity._fields)).to_pylist()}


def search(tried: list[Convention], quoted: Quoted, *, left_out: int) -> Search:
    matches = [one for one in tried if quoted and agrees(one, quoted)]
    nearest = sorted(tried, key=lambda one: _distance(one, quoted))[:_NEAREST] if quoted and not matches else []
    return Search(quoted=quoted, tried=tried, matches=matches, nearest=nearest, left_out=left_out)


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


def _scorings(
    table: pa.Table, by_label: Mapping[str, Candidate], *, mixed: bool
) -> Iterator[tuple[Candidate, pa.Table]]:
    """The rows of one series under each candidate that fails on no more of its pairs than the others.

    ``mixed`` adds PSNR as stored beside SSIM in grey. Those need no scoring of their own.
    """
    table = table.filter(equals(table, "status", "ok"))
    groups = {by_label[protocol["protocol"]]: members for protocol, members in partition(table, ("protocol",))}
    most = max(map(len, groups.values()), default=0)
    whole = {candidate: table.take(members) for candidate, members in groups.items() if len(members) == most}
    for candidate, rows in whole.items():
        yield candidate, rows
        if mixed and candidate.color in _GRAYS and (stored := whole.get(candidate._replace(color=None))):
            for column in ("psnr", "psnr_channels"):
                rows = with_column(rows, column, stored[column])
            yield candidate._replace(psnr_color="stored"), rows


def _conventions(
    candidate: Candidate, rows: pa.Table, labels: Row, *, align: str | None, scale_given: bool
) -> Iterator[Convention]:
    """One for each way to average."""
    named = _as_named(candidate.protocol, labels["scale"], rows)
    if candidate.protocol.color != "stored" and not named and equals(rows, "color", "stored").all():
        return  # on grey images it repeats another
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
