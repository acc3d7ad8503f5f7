"""What ``explain`` found, as text."""

import textwrap
from collections.abc import Sequence

from srgauge.analysis.conventions import MEAN, Convention, Search, agrees, gives, is_no_coincidence
from srgauge.analysis.faults.diagnosis import Fault
from srgauge.core.errors import printable
from srgauge.core.identity import examples
from srgauge.render.grids import Grid, number

_MATCHES_SHOWN = 24
_WIDTH = 110


def format_explanation(search: Search, faults: Sequence[Fault]) -> str:
    """Faults come first. Conventions that come near a quoted number, or hit it by chance, are then beside the point."""
    blocks = [_fault(fault, search) for fault in faults]
    if not faults or not search.quoted or any(is_no_coincidence(one, search.quoted) for one in search.matches):
        blocks += _conventions(search)
    if not faults:
        blocks.append("No fault was found: no shift, swapped channels, wrong levels or misnumbered frames.")
    if search.left_out:
        blocks.append(f"Missing or failed pairs are left out ({search.left_out:,}), so the means may differ.")
    return "\n\n".join(blocks)


def _fault(fault: Fault, search: Search) -> str:
    where = f"{len(fault.names):,} of {fault.pairs:,} pairs" if fault.pairs > 1 else "its one pair"
    if len(fault.names) < fault.pairs:
        where += f" ({examples(fault.names)})"
    figures = f"PSNR is {fault.psnr_before:.4f} dB, and {fault.psnr:.4f} without it ({fault.options})"
    if "psnr" in search.quoted and gives(fault.psnr, search.quoted["psnr"]):
        figures += f", which matches {search.quoted['psnr']}"
    lines = [*textwrap.wrap(fault.description, _WIDTH), f"{figures}."]
    return "\n  ".join([printable(f"Fault in {fault.series}, in {where}: {fault.kind}"), *lines])


def _conventions(search: Search) -> list[str]:
    quote = " and ".join(f"{metric.upper()} {value}" for metric, value in search.quoted.items())
    tried = search.tried
    if not search.quoted:
        blocks = [_spread(tried), _grid([one for one in tried if one.named and one.average == MEAN])]
    elif search.matches:
        blocks = [
            f"{len(search.matches)} of {len(tried)} conventions match {quote}:",
            _grid(search.matches[:_MATCHES_SHOWN]),
        ]
    else:
        blocks = [f"None of {len(tried)} conventions matches {quote}. The nearest:", _grid(search.nearest)]
        for metric, value in search.quoted.items():
            if alone := [one for one in tried if agrees(one, {metric: value})]:
                blocks += [f"{metric.upper()} alone is matched by:", _grid(alone[:3])]
    return blocks


def _spread(tried: Sequence[Convention]) -> str:
    lines = []
    for series in dict.fromkeys(one.series for one in tried):
        spans = []
        for metric, digits in (("psnr", 2), ("ssim", 4)):
            values = [getattr(one, metric) for one in tried if one.series == series]
            if values := [value for value in values if value is not None]:
                spans.append(f"{metric.upper()} from {min(values):.{digits}f} to {max(values):.{digits}f}")
        lines.append([series, " and ".join(spans)])
    return Grid(["Series", "Spread over all conventions"], lines, 2).text()


def _grid(conventions: Sequence[Convention]) -> str:
    rows = [
        [one.series, one.options, number(one.psnr, 4), number(one.ssim, 5), f"{one.description}; {one.average}"]
        for one in conventions
    ]
    return Grid(["Series", "Options", "PSNR", "SSIM", "Convention"], rows, 2, trailing_text=True).text()
