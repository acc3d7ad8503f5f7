"""Score, check and report as one job file says."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Unpack

from srgauge.analysis.gate import assess
from srgauge.analysis.limits import criteria
from srgauge.analysis.verdict import INCOMPLETE, Finding
from srgauge.api.checks import Verdict, check_with, failure
from srgauge.api.documenting import document_options
from srgauge.api.job_files import Job, JobFile
from srgauge.api.reports import is_our_page, require_safe_page, write_page
from srgauge.api.runs import Run, carry_out, open_run
from srgauge.api.verdict_files import VerdictFiles, cause_of
from srgauge.core.errors import Interrupted, SrgaugeError, redact
from srgauge.core.options import JobOptions, PathLike, checked
from srgauge.render.page import failure_page
from srgauge.runs.folder import is_unfinished
from srgauge.storage import files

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
        parts = self.run and self.run.summary(), self.verdict, self.report and f"Report: {redact(self.report)}"
        return "\n\n".join(str(part) for part in parts if part is not None)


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
    verdicts, page = file.destinations()
    with verdicts.recording_failure(), _replacing_on_failure(page, verdicts):
        checked(JobOptions, options)
        job = file.parse(options, client, processes)
        verdicts.require_safe()
        if job.report:
            require_safe_page(job.report, others=[file.url, verdicts.history, verdicts.baseline])
        verdicts.withdraw()
        run = _score(job)
        verdict = None if job.gate is None else _check(job, verdicts)
        if verdict is not None:
            verdicts.save(verdict, [run] if run else [])

    codes = [0 if run and run.complete else Interrupted.exit_code, 0 if verdict is None else verdict.exit_code]
    report = job.report
    try:
        if report:
            with _replacing_on_failure(page, verdicts):
                baseline = verdicts.baseline if verdicts.baseline and files.find(verdicts.baseline) else None
                before = open_run(baseline) if baseline else None
                write_page(report, run or open_run(job.request.run), before, verdict, verdicts.history)
    except SrgaugeError as error:
        log.error("%s", error)
        report = None
        codes.append(Interrupted.exit_code)
    return JobResult(run, verdict, report, max(codes))


def _score(job: Job) -> Run | None:
    """None if scoring stopped and the run shows that, so that the later steps can say so."""
    try:
        return carry_out(job.request)
    except SrgaugeError as error:
        if not is_unfinished(job.request.run):
            raise
        log.error("%s", error)
        return None


def _check(job: Job, verdicts: VerdictFiles) -> Verdict:
    assert job.gate is not None
    if verdicts.baseline is None or files.find(verdicts.baseline):
        return check_with(job.request.run, verdicts.baseline, job.gate)
    try:
        run = open_run(job.request.run)
    except Interrupted as error:
        return failure(job.request.run, None, str(error))
    message = f"there is no baseline at {verdicts.baseline} yet; if this run is good, `srgauge accept` makes it one"
    found = assess(run, None, criteria(job.gate, job.request.metrics, job.request.metrics))
    return Verdict(**vars(replace(found, findings=[Finding(INCOMPLETE, redact(message)), *found.findings])))


@contextlib.contextmanager
def _replacing_on_failure(page: str | None, verdicts: VerdictFiles) -> Iterator[None]:
    """An earlier report leads with its own verdict, so it must not be left to stand either."""
    try:
        yield
    except BaseException as error:
        with contextlib.suppress(SrgaugeError):
            if page and is_our_page(page):
                files.write_through(page, failure_page(failure(verdicts.run, verdicts.baseline, cause_of(error))))
        raise


document_options(run_job, JobOptions)
