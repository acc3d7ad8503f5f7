"""Score, check and report as one job file says."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Unpack

from srgauge.analysis.gate import assess
from srgauge.analysis.limits import criteria
from srgauge.analysis.verdict import INCOMPLETE, Finding
from srgauge.api.checks import Verdict, check_with, failure
from srgauge.api.documenting import document_options
from srgauge.api.job_files import Job, JobFile
from srgauge.api.reports import require_page_name, write_page
from srgauge.api.runs import Run, carry_out, open_published
from srgauge.api.verdict_files import VerdictFiles, cause_of
from srgauge.core.errors import Interrupted, SrgaugeError, printable, redact
from srgauge.core.keywords import names_keywords
from srgauge.core.options import JobOptions, PathLike, checked
from srgauge.core.run_folder import SCORES
from srgauge.runs.folder import is_unfinished
from srgauge.storage import files
from srgauge.storage.text import storable

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("srgauge")


@dataclass(frozen=True)
class JobResult:
    """What a job came to. Printing it gives the command's output.

    Attributes:
        run: The ``Run``, or None if scoring stopped.
        verdict: The ``Verdict``, if the job has a check.
        report: Where the report is, if one was written.
        exit_code: That of ``srgauge run``: 0 only if every step succeeded.

    Example:
        >>> _ = open("job.toml", "w").write('output = "job"\\nreference = "reference"\\nreconstruction = "reference"')
        >>> result = srgauge.run_job("job.toml")
        >>> result.run.complete, result.verdict
        (True, None)
    """

    run: Run | None
    verdict: Verdict | None
    report: str | None
    exit_code: int

    def __str__(self) -> str:
        parts = (
            self.run and self.run.summary(),
            self.verdict,
            self.report and f"Report: {printable(redact(self.report))}",
        )
        return "\n\n".join(str(part) for part in parts if part is not None)


@names_keywords
def run_job(
    path: PathLike, *, client: "Client | None" = None, processes: bool = False, **options: Unpack[JobOptions]
) -> JobResult:
    """Carry out a job file, as ``srgauge run`` does. If it fails in any way, its verdict files say so.

    Args:
        path: The TOML file, which is checked whole before any work.
        client: As for ``evaluate``.
        processes: As for ``evaluate``.
        **options: Listed below. They replace the file's own.

    Example:
        >>> _ = open("job.toml", "w").write('''
        ... output = "job-run"
        ... reference = "reference"
        ... reconstruction = "methods/lanczos/x2"
        ... check = { min_mean_psnr = 20 }
        ... ''')
        >>> srgauge.run_job("job.toml", max_age="1h").exit_code
        0
    """
    file = JobFile(files.absolute(path))
    verdicts = file.destinations()
    with verdicts.recording_failure():
        job = _prepare(file, verdicts, options, client=client, processes=processes)
        try:
            run = carry_out(job.request)
        except SrgaugeError as error:
            if not is_unfinished(job.request.run):
                raise
            log.error("%s", error)
            if (before := _table_from_before(job, error)) is None:
                failed = verdicts.record_failure(error)
                return JobResult(None, None if job.gate is None else failed, None, failed.exit_code)
            run = before
        baseline = open_published(verdicts.baseline) if verdicts.baseline and files.find(verdicts.baseline) else None
        runs = [run, baseline] if baseline else [run]
        verdict = None if job.gate is None else _check(job.gate, run, baseline, verdicts.baseline)
        if verdict is not None:
            verdicts.save(verdict, runs)

    code, report = 0 if run.complete else Interrupted.exit_code, job.report
    try:
        if report:
            write_page(report, run, baseline, verdict, verdicts.history)
    except BaseException as error:
        failed = failure(verdicts.run, verdicts.baseline, f"there is no report, since {cause_of(error)}")
        if verdict is not None:
            failed = verdict = replace(verdict, findings=[*verdict.findings, *failed.findings])
        verdicts.replace(failed, runs)
        if not isinstance(error, SrgaugeError):
            raise
        log.error("%s", error)
        code, report = Interrupted.exit_code, None
    code = max(code, 0 if verdict is None else verdict.exit_code)
    return JobResult(run if run.finished else None, verdict, report, code)


def _prepare(
    file: JobFile, verdicts: VerdictFiles, options: JobOptions, *, client: "Client | None", processes: bool
) -> Job:
    """The old verdict goes first, since reading the job imports the user's metrics, which can take long or crash."""
    runs = verdicts.open_runs() if verdicts.outputs or verdicts.page else []
    verdicts.withdraw(runs)
    checked(JobOptions, options)
    job = file.parse(options, client, processes)
    if job.report:
        require_page_name(job.report)
    verdicts.require_safe(runs)
    return job


def _table_from_before(job: Job, error: SrgaugeError) -> Run | None:
    """What the verdict and the report can still show once scoring has stopped, if it has the job's metrics."""
    if files.find(files.join(job.request.run, SCORES)) is None:
        return None
    run = open_published(job.request.run)
    run.finished, run.cause = False, storable(str(error))  # a full disk cannot have stored the cause
    return run if run.metrics == job.request.metrics else None


def _check(gate: Mapping[str, object], run: Run, baseline: Run | None, baseline_url: str | None) -> Verdict:
    if baseline or baseline_url is None:
        return check_with(run, baseline, gate)
    message = f"there is no baseline at {baseline_url} yet; if this run is good, `srgauge accept` makes it one"
    found = assess(run, None, criteria(gate, run.metrics, run.metrics))
    return Verdict(**vars(replace(found, findings=[*found.findings, Finding(INCOMPLETE, redact(message))])))


document_options(run_job, JobOptions)
