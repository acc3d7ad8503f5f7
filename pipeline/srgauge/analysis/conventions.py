"""Find the convention behind a quoted PSNR or SSIM."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any, Unpack

import numpy as np
import pyarrow.compute as pc

from srgauge.analysis.columns import codes, equals, finite_mean, numbers, partition, pooled_psnr
from srgauge.analysis.run import carry_out
from srgauge.core.errors import RequestError
from srgauge.core.options import COLORS, ExplainOptions, PathLike, ScoreOptions, checked
from srgauge.datasets.pairing import list_pairs
from srgauge.datasets.pairs import label
from srgauge.engine.request import make_cluster, make_request, make_source
from srgauge.metrics.protocols import NAMED, Protocol
from srgauge.render.grids import Grid, number

_CROPS = (0, 1, 2, 3, 4, 6, 8)
_USUAL_SCALES = (2, 3, 4, 8)
_WINDOWS = ("standard", "matlab", "skimage", "torchmetrics")
_MOST_TRIM = 16
_SHOWN = 8
_MEAN = "mean of the images"


@dataclass(frozen=True)
class Convention:
    """One way to score one series of pairs. ``options`` reproduces it with ``srgauge score``."""

    series: str
    options: str
    description: str
    average: str
    psnr: float | None
    ssim: float | None
    named: bool


@dataclass(frozen=True)
class Explanation:
    """``matches`` agree with every quoted digit, the likeliest first. ``nearest`` is filled if there are none.

    ``left_out`` counts the pairs that were missing or could not be scored.
    """

    quoted: dict[str, Decimal]
    tried: list[Convention]
    matches: list[Convention]
    nearest: list[Convention]
    left_out: int

    def __str__(self) -> str:
        quote = " and ".join(f"{metric.upper()} {value}" for metric, value in self.quoted.items())
        if not self.quoted:
            blocks = [
                self._spread(),
                _grid([one for one in self.tried if one.named and one.average == _MEAN]),
            ]
        elif self.matches:
            blocks = [
                f"{len(self.matches)} of {len(self.tried)} conventions match {quote}:",
                _grid(self.matches[: 3 * _SHOWN]),
            ]
        else:
            blocks = [
                f"None of {len(self.tried)} conventions matches {quote}. The nearest:",
                _grid(self.nearest),
            ]
            for metric, value in self.quoted.items():
                if alone := [one for one in self.tried if _agrees(one, {metric: value})]:
                    blocks += [f"{metric.upper()} alone is matched by:", _grid(alone[:3])]
        if self.left_out:
            blocks.append(f"Missing or failed pairs are left out ({self.left_out:,}), so the means may differ.")
        return "\n\n".join(blocks)

    def _spread(self) -> str:
        lines = []
        for series in dict.fromkeys(one.series for one in self.tried):
            spans = []
            for metric, digits in (("psnr", 2), ("ssim", 4)):
                values = [getattr(one, metric) for one in self.tried if one.series == series]
                if values := [value for value in values if value is not None]:
                    spans.append(f"{metric.upper()} from {min(values):.{digits}f} to {max(values):.{digits}f}")
            lines.append([series, " and ".join(spans)])
        return Grid(["Series", "Spread over all conventions"], lines, 2).text()


def _grid(conventions: list[Convention]) -> str:
    rows = [
        [
            one.series,
            one.options,
            number(one.psnr, 4),
            number(one.ssim, 5),
            f"{one.description}; {one.average}",
        ]
        for one in conventions
    ]
    return Grid(["Series", "Options", "PSNR", "SSIM", "Convention"], rows, 2, trailing_text=True).text()


def explain(
    reference: PathLike | None,
    reconstruction: PathLike | None,
    *,
    psnr: str | float | None = None,
    ssim: str | float | None = None,
    client: Any = None,
    processes: bool = False,
    **options: Unpack[ExplainOptions],
) -> Explanation:
    """Try the field's conventions of colour, crop, window and averaging, from one decoding of each image.

    Quote a number as text to keep its trailing zeros, which count as digits.
    """
    quoted = {metric: _digits(metric, value) for metric, value in (("psnr", psnr), ("ssim", ssim)) if value is not None}
    given = checked(ExplainOptions, options)
    source = make_source(reference, reconstruction, given)
    scales = sorted({pair.scale or 0 for pair in list_pairs([source], "", "")} - {0}) or list(_USUAL_SCALES)
    crops = sorted({*_CROPS, *scales, *(scale + NAMED["div2k"].crop for scale in scales)})
    protocols = {one.label: one for one in _candidates(crops, windows=list(quoted) != ["psnr"])}
    with tempfile.TemporaryDirectory() as folder:
        # Sizes that a trim would reconcile are aligned the same way. Larger differences are refused below.
        settings = checked(ScoreOptions, given | {"align": given["align"] or "top-left", "maps": "none"})
        request = make_request([replace(source, scale=None)], folder, settings, make_cluster(given, client, processes))
        every = replace(request.settings, protocols=tuple(protocols.values()))
        table = carry_out(replace(request, sources=(source,), settings=every)).scores

    plain = table.filter(equals(table, "protocol", next(iter(protocols))))
    scored = plain.filter(equals(plain, "status", "ok"))
    if not len(scored):
        raise RequestError(plain["error"][0].as_py())
    if not given["align"]:
        _refuse_more_than_a_trim(scored)

    tried = [
        one
        for labels, rows in partition(table, ("dataset", "method", "scale"))
        for one in _conventions(table.take(rows), labels, protocols, given)
    ]
    tried.sort(key=lambda one: (one.series, not one.named, one.average != _MEAN, one.options.count("--")))
    matches = [one for one in tried if quoted and _agrees(one, quoted)]
    nearest = sorted(tried, key=lambda one: _distance(one, quoted))[:_SHOWN] if quoted and not matches else []
    return Explanation(quoted, tried, matches, nearest, len(plain) - len(scored))


def _refuse_more_than_a_trim(rows: Any) -> None:
    height, width = numbers(rows, "height"), numbers(rows, "width")
    cut = np.maximum(numbers(rows, "reference_height") - height, numbers(rows, "reference_width") - width)
    pixels = np.rint(8 * numbers(rows, "reconstruction_bytes") / numbers(rows, "reconstruction_bpp"))
    for row in np.flatnonzero((cut >= _MOST_TRIM) | (pixels > height * width)):
        raise RequestError(
            f"{rows['reconstruction'][row]} does not have its reference's size; check the pair, or give --align"
        )


def _digits(metric: str, value: str | float) -> Decimal:
    try:
        quoted = Decimal(str(value).lower().removesuffix("db").strip())
    except InvalidOperation:
        quoted = Decimal("nan")
    if not quoted.is_finite() or (metric == "ssim" and abs(quoted) > 1):
        example = "32.63" if metric == "psnr" else "0.9002"
        raise RequestError(f"--{metric} takes the number as it was printed, such as {example}, not {value!r}")
    return quoted


def _agrees(convention: Convention, quoted: dict[str, Decimal]) -> bool:
    return all(
        (value := getattr(convention, metric)) is not None
        and abs(value - float(digits)) <= 0.5 * 10.0 ** int(digits.as_tuple().exponent) + 1e-7
        for metric, digits in quoted.items()
    )


def _distance(convention: Convention, quoted: dict[str, Decimal]) -> float:
    """0.05 dB counts as much as 0.001 SSIM."""
    gaps = (
        (getattr(convention, metric), float(digits), 0.05 if metric == "psnr" else 0.001)
        for metric, digits in quoted.items()
    )
    return sum(np.inf if value is None else abs(value - target) / unit for value, target, unit in gaps)


def _candidates(crops: list[int], *, windows: bool) -> Iterator[Protocol]:
    """Each one's label is the options that give it. The first is the plain standard protocol."""
    for crop in crops:
        cropping = f" --crop {crop}" * (crop > 0)
        for name in _WINDOWS if windows else _WINDOWS[:1]:
            for color in COLORS:
                options = f"--protocol {name}" + f" --color {color}" * (color != "stored") + cropping
                yield replace(NAMED[name], label=options, color=color, crop=crop)
        if windows:
            yield replace(NAMED["pyiqa"], label=f"--protocol pyiqa{cropping}", crop=crop)


def _as_named(candidate: Protocol, scale: int | None, rows: Any) -> tuple[str, int] | None:
    """The protocol and scale that mean this candidate for these rows, if a protocol that takes a scale does."""
    for named in NAMED.values():
        implied = candidate.crop - named.crop
        if named.trim and implied > 0 and implied == (scale or implied) and (scale or implied in _USUAL_SCALES):
            same = replace(named, label=candidate.label, crop=candidate.crop, crop_scale=False, trim=False) == candidate
            full, used = (
                np.array([numbers(rows, prefix + side) for side in ("height", "width")])
                for prefix in ("reference_", "")
            )
            if same and ((used == full).all(0) | (used == full - full % implied).all(0)).all():
                return named.label, implied
    return None


def _conventions(
    table: Any, labels: dict[str, Any], protocols: dict[str, Protocol], given: dict[str, Any]
) -> Iterator[Convention]:
    table = table.filter(equals(table, "status", "ok"))
    groups = list(partition(table, ("protocol",)))
    for protocol, members in groups:
        candidate, rows = protocols[protocol["protocol"]], table.take(members)
        grey = (
            equals(table, "color", "stored")[members].all()
            and pc.max(pc.list_value_length(rows["psnr_channels"])).as_py() == 1
        )
        named = _as_named(candidate, labels["scale"], rows)
        if len(members) < max(len(others) for _, others in groups) or (
            grey and candidate.color != "stored" and not named
        ):
            continue  # it fails on some pairs, or repeats another
        options = candidate.label
        trimmed = any((numbers(rows, side) != numbers(rows, f"reference_{side}")).any() for side in ("height", "width"))
        if named:
            options = f"--protocol {named[0]}" + f" --scale {named[1]}" * (
                given["scale"] is not None or labels["scale"] is None
            )
        if given["align"] or (trimmed and not named):
            options += f" --align {given['align'] or 'top-left'}"
        description = candidate.describe().partition(": ")[2]
        is_named = bool(named) or candidate.label.count("--") == 1
        for average, psnr, ssim in _averages(rows):
            yield Convention(label(*labels.values()), options, description, average, psnr, ssim, is_named)


def _averages(rows: Any) -> Iterator[tuple[str, float | None, float | None]]:
    psnr, ssim, groups = numbers(rows, "psnr"), numbers(rows, "ssim"), codes(rows, ("group",))
    yield _MEAN, finite_mean(psnr), finite_mean(ssim)
    if len(rows) > 1:
        yield (
            "PSNR of the pooled error (Pooled, in a summary)",
            pooled_psnr(psnr, numbers(rows, "pixels")),
            finite_mean(ssim),
        )
    if groups.any():
        yield (
            "mean of the groups (summary --average group)",
            finite_mean(psnr, groups),
            finite_mean(ssim, groups),
        )
    channels = rows["psnr_channels"].to_pylist()
    if max(map(len, channels)) > 1:
        by_channel = np.array([np.mean(one) for one in channels])
        yield (
            "mean of the channels' PSNR (the psnr_channels column)",
            finite_mean(by_channel),
            finite_mean(ssim),
        )
