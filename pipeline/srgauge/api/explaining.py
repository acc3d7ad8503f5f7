"""Find what lowers a score, and the convention behind a quoted PSNR or SSIM."""

import tempfile
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Unpack

from srgauge.analysis.conventions import USUAL_SCALES, Search, candidates, conventions_of, scored_pairs, search
from srgauge.analysis.faults.diagnosis import Fault, find_faults
from srgauge.api.documenting import document_options
from srgauge.api.requests import make_cluster, make_request, make_selection
from srgauge.api.runs import carry_out
from srgauge.core.errors import RequestError
from srgauge.core.keywords import names_keywords
from srgauge.core.options import ExplainOptions, PathLike, ScoreOptions, checked
from srgauge.datasets.shards import shards
from srgauge.engine.progress import busy
from srgauge.render.conventions import format_explanation

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, kw_only=True)
class Explanation(Search):
    """What ``explain`` found. Printing it gives the command's output.

    Attributes:
        faults: Each ``Fault`` that was found, the greatest of each series first.
        quoted: The numbers that were looked for.
        tried: Every ``Convention``, the likeliest first.
        matches: Those that agree with every quoted digit.
        nearest: If there are none, those that come nearest.
        left_out: How many pairs were missing or could not be scored.

    Example:
        >>> found = srgauge.explain("reference/city.png", "methods/lanczos/x2/city.png", psnr="99.00")
        >>> len(found.matches), len(found.nearest)
        (0, 8)
    """

    faults: list[Fault]

    def __str__(self) -> str:
        return format_explanation(self, self.faults)


@names_keywords
def explain(
    reference: PathLike | None,
    reconstruction: PathLike | None,
    *,
    psnr: str | float | None = None,
    ssim: str | float | None = None,
    client: "Client | None" = None,
    processes: bool = False,
    **options: Unpack[ExplainOptions],
) -> Explanation:
    """Look for faults in reconstructions, and try the field's conventions of colour, crop, window and averaging.

    Nothing is corrected, and no file is changed.

    Args:
        reference: As for ``evaluate``.
        reconstruction: One location, as for ``evaluate``.
        psnr: The quoted PSNR in dB. Give it as text to keep its trailing zeros, which count as digits.
        ssim: The quoted SSIM, likewise.
        client: As for ``evaluate``.
        processes: As for ``evaluate``.
        **options: Those of ``srgauge explain``, listed below.

    Example:
        >>> quoted = srgauge.open_run("demo-run").row("city", method="lanczos", scale=4)["psnr"]
        >>> found = srgauge.explain("reference/city.png", "methods/lanczos/x4/city.png", psnr=f"{quoted:.4f}")
        >>> found.matches[0].options
        '--protocol sr --scale 4'
    """
    quoted = {metric: _digits(metric, value) for metric, value in (("psnr", psnr), ("ssim", ssim)) if value is not None}
    given = checked(ExplainOptions, options)
    selection = make_selection(reference, reconstruction, given)
    pairs = {pair.identity: pair for shard in shards([selection]) for pair in shard.pair().pairs}
    scales = sorted({identity.scale for identity in pairs if identity.scale}) or list(USUAL_SCALES)
    tried = candidates(scales, windows=list(quoted) != ["psnr"])
    with tempfile.TemporaryDirectory() as folder:
        # Sizes that a trim would reconcile are aligned the same way. The search refuses larger differences.
        settings = checked(ScoreOptions, {**given, "align": given["align"] or "top-left", "maps": "none"})
        request = make_request(
            [replace(selection, scale=None)], folder, settings, make_cluster(given, client, processes)
        )
        every = replace(request.settings, protocols=tuple(candidate.protocol for candidate in tried))
        table = carry_out(replace(request, selections=(selection,), settings=every)).scores
    scored = scored_pairs(table, tried[0], align=given["align"])
    conventions = conventions_of(
        table, tried, mixed=len(quoted) == 2, align=given["align"], scale_given=given["scale"] is not None
    )
    with busy("looking for faults"):
        faults = find_faults(pairs.values(), scored, conventions, request.settings, quoted)
    return Explanation(**vars(search(list(conventions), quoted, left_out=len(pairs) - len(scored))), faults=faults)


def _digits(metric: str, value: str | float) -> Decimal:
    try:
        quoted = Decimal(str(value).lower().removesuffix("db").strip())
    except InvalidOperation:
        quoted = Decimal("nan")
    if not quoted.is_finite() or (metric == "ssim" and abs(quoted) > 1):
        example = "32.63" if metric == "psnr" else "0.9002"
        raise RequestError(f"--{metric} takes the number as it was printed, such as {example}, not {value!r}")
    return quoted


document_options(explain, ExplainOptions)
