"""Check a run, and accept one as the baseline."""

from collections.abc import Mapping
from datetime import timedelta

from srgauge.analysis.gate import assess
from srgauge.analysis.limits import criteria
from srgauge.analysis.verdict import INCOMPLETE, Assessment, Finding
from srgauge.api.outputs import place_for_a_table
from srgauge.api.runs import Run, open_published
from srgauge.core.errors import Interrupted, redact
from srgauge.core.identity import examples
from srgauge.core.keywords import names_keywords
from srgauge.core.options import PathLike
from srgauge.render.verdict import format_verdict
from srgauge.runs.stored import name_of, table_of
from srgauge.storage import files
from srgauge.storage.parquet import write_parquet
from srgauge.storage.text import storable


class Verdict(Assessment):
    """The result of ``check``. It is true only if the check passed, and printing it gives the text format.

    Attributes:
        run: The run's name.
        baseline: The baseline's, if there is one.
        findings: Each ``Finding`` that keeps it from passing.
        metrics: The ``Description`` of each of the run's metrics.
        series: A ``Series`` for each mean.
        slices: With ``by``, a ``Series`` for each slice of each of those.
        movers: The shared pairs that changed most, either way, with their scores and changes.
        new_count: How many pairs have no score in the baseline. ``new_pairs`` names the first.
        notes: What else a reader should know.
        current: False if the scores may not be those of the latest outputs.
        oldest: When the oldest reconstruction was written, if that is known; ``newest`` likewise.
        time: When the check was made.

    Example:
        >>> verdict = srgauge.check("demo-run", min_mean_psnr=40)
        >>> bool(verdict), verdict.status, verdict.exit_code
        (False, 'regression', 4)
    """

    @names_keywords
    def format(self, style: str = "text") -> str:
        """The verdict for people or for programs.

        Args:
            style: ``text``, ``markdown``, ``json`` or ``junit``.

        Example:
            >>> srgauge.check("demo-run", min_psnr=1).format("markdown").splitlines()[0]
            '## PASS: demo-run'
        """
        return format_verdict(self, style)

    def __str__(self) -> str:
        return self.format()


def failure(run: str, baseline: str | None, cause: str) -> Verdict:
    """The verdict on a night that gave nothing to check. ``run`` and ``baseline`` are locations."""
    finding = Finding(INCOMPLETE, storable(redact(cause)))
    return Verdict(run=name_of(run), baseline=baseline and name_of(baseline), findings=[finding], current=False)


@names_keywords
def check(
    run: PathLike | Run,
    baseline: PathLike | Run | None = None,
    *,
    average: str = "image",
    max_age: str | timedelta | None = None,
    allow_new: bool = False,
    by: str | None = None,
    **limits: float | None,
) -> Verdict:
    """Compare a run with a baseline pair by pair, and with any floors and ceilings, as ``srgauge check`` does.

    Args:
        run: A run, its folder or its table.
        baseline: Likewise. Neither side's images are needed, and floors and ceilings need no baseline.
        average: ``image``, or ``group`` to average each group first.
        max_age: The greatest age of a reconstruction, such as ``"20h"``.
        allow_new: Pass methods, datasets and scales that the baseline lacks.
        by: ``group``, ``name``, ``channel`` or a manifest's column. The limits on means then hold for each slice too.
        **limits: For each metric in which higher is better, such as PSNR: ``max_mean_psnr_drop``,
            ``max_psnr_drop``, ``min_mean_psnr`` and ``min_psnr``. For the others, such as MAE:
            ``max_mean_mae_rise``, ``max_mae_rise``, ``max_mean_mae`` and ``max_mae``. All are in the metric's units.

    Example:
        >>> srgauge.accept("demo-run", "baseline.parquet")
        >>> srgauge.check("demo-run", "baseline.parquet", max_psnr_drop=0.1, min_mean_ssim=0.3).passed
        True
    """
    options = {"average": average, "max_age": max_age, "allow_new": allow_new, "by": by, **limits}
    return check_with(run, baseline, options)


def check_with(run: PathLike | Run, baseline: PathLike | Run | None, options: Mapping[str, object]) -> Verdict:
    before = None if baseline is None else open_published(baseline)
    try:
        now = open_published(run)
    except Interrupted as error:
        return failure(files.absolute(str(run)), before.url if before else None, str(error))
    return Verdict(**vars(assess(now, before, criteria(options, now.metrics, before.metrics if before else None))))


@names_keywords
def accept(run: PathLike | Run, baseline: PathLike) -> None:
    """Make a complete run the baseline, by copying its table in one atomic step.

    Args:
        run: A run, its folder or its table.
        baseline: A ``.parquet`` file or a folder. Only a table of scores is ever replaced.

    Example:
        >>> srgauge.accept("demo-run", "baseline.parquet")
        >>> srgauge.open_run("baseline.parquet")
        <srgauge.Run baseline: 48 rows>
    """
    source = open_published(run)
    table = table_of(source)
    if not source.complete:
        if not source.finished:
            reason = "its latest update did not finish"
        elif table.without_score:
            reason = f"{table.without_score:,} rows have no score"
        else:
            reason = f"nothing is scored in {examples(list(source.unscored.folders))}"
        raise Interrupted(f"{source.name} is incomplete ({reason}), so it cannot be a baseline; score it again")
    write_parquet(place_for_a_table(baseline), table.schema, table)
