"""What ``explain`` found, as text."""

from collections.abc import Sequence

from srgauge.analysis.conventions import MEAN, Convention, Search, agrees
from srgauge.render.grids import Grid, number

_MATCHES_SHOWN = 24


def format_search(search: Search) -> str:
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
    if search.left_out:
        blocks.append(f"Missing or failed pairs are left out ({search.left_out:,}), so the means may differ.")
    return "\n\n".join(blocks)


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
