"""Job files: score, check and report as one TOML file says. Its settings are named as the options are."""

import logging
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from srgauge.analysis.gate import check, require_criteria
from srgauge.analysis.history import save
from srgauge.analysis.run import Run, carry_out
from srgauge.analysis.verdict import Finding, Verdict
from srgauge.core.errors import Interrupted, RequestError, SrgaugeError, redact
from srgauge.core.options import (
    ClusterOptions,
    GateOptions,
    Option,
    PathLike,
    ScoreOptions,
    VerdictOptions,
    checked,
    declared,
    only,
    refuse_unknown,
    validated,
)
from srgauge.datasets.pairs import Source
from srgauge.engine.request import Request, make_cluster, make_request, make_source
from srgauge.runs import ledger
from srgauge.storage import files

log = logging.getLogger("srgauge")

MAX_BYTES = 16 << 20
_LOCATIONS = ("reference", "reconstruction")
_PER_INPUT = (*_LOCATIONS, "manifest", "mask", "dataset", "method", "scale")
_PATH = Option(os.PathLike, "")
_CHOOSES_CLUSTER = ("workers", "scheduler", "scheduler_file")


@dataclass(frozen=True)
class JobResult:
    """What a job came to. ``run`` is None if scoring stopped. ``exit_code`` is 0 only if every step succeeded."""

    run: Run | None
    verdict: Verdict | None
    report: str | None
    exit_code: int

    def __str__(self) -> str:
        parts = self.run and self.run.summary(), self.verdict, self.report and f"Report: {redact(self.report)}"
        return "\n\n".join(str(part) for part in parts if part is not None)


@dataclass(frozen=True)
class _Job:
    request: Request
    checks: bool
    baseline: str | None
    limits: dict[str, Any]
    outputs: dict[str, Any]
    report: str | None


def run_job(
    path: PathLike, *, client: Any = None, processes: bool = False, **cluster: Unpack[ClusterOptions]
) -> JobResult:
    """Carry out a job file. The whole file is checked first. Keywords replace its choice of cluster."""
    url = files.absolute(path)
    checked(ClusterOptions, cluster)
    try:
        job = _parse(_load(url), files.parent(url), only(ClusterOptions, cluster), client, processes)
    except RequestError as error:
        raise RequestError(f"{url}: {error}") from None
    codes = [0]

    def step(action: Callable[[], Any]) -> Any:
        """Later steps run after a failure, so that yesterday's verdict and report are not left to stand."""
        try:
            return action()
        except SrgaugeError as error:
            if len(codes) == 1 and run is None and not ledger.unfinished(job.request.run):
                raise
            log.error("%s", error)
            codes.append(Interrupted.exit_code)
            return None

    run: Run | None = None
    run = step(lambda: carry_out(job.request))
    if run and not run.complete:
        codes.append(Interrupted.exit_code)
    verdict = step(lambda: _check(job)) if job.checks else None
    if verdict is not None:
        codes.append(verdict.exit_code)
        step(lambda: save(verdict, job.outputs))
    report = step(lambda: _report(job)) if job.report else None
    return JobResult(run, verdict, report, max(codes))


def _check(job: _Job) -> Verdict:
    if job.baseline and files.find(job.baseline) is None:
        message = f"there is no baseline at {job.baseline} yet; if this run is good, `srgauge accept` makes it one"
        return Verdict(files.basename(job.request.run), None, [Finding("incomplete", redact(message))])
    return check(job.request.run, job.baseline, **job.limits)


def _report(job: _Job) -> str:
    from srgauge.render.page import write_report

    assert job.report
    baseline = job.baseline if job.baseline and files.find(job.baseline) else None
    write_report(job.request.run, job.report, baseline=baseline, history=job.outputs["history"], **job.limits)
    return job.report


def _load(url: str) -> dict[str, Any]:
    found = files.find(url)
    if found is None or found.is_folder or found.size > MAX_BYTES:
        raise RequestError(f"there is no job file of at most {MAX_BYTES >> 20} MiB here; check the path")
    try:
        return tomllib.loads(files.read(url).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise RequestError("this is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RequestError(
            f"this is not valid TOML: {error}; text needs straight quotes, and paths forward slashes"
        ) from None


def _section(table: Any, name: str, known: Iterable[str]) -> dict[str, Any]:
    """A table with its keys spelt as in Python. The command line's hyphens are accepted too."""
    if not isinstance(table, dict):
        raise RequestError(f"{name} must be a table of settings")
    section = {key.replace("-", "_"): value for key, value in table.items()}
    if len(section) < len(table):
        raise RequestError(f"{name} gives a setting twice, with - and with _; keep one")
    for key in section.keys() - set(known):
        if key in declared(ScoreOptions) or key == "output":
            raise RequestError(
                f"{key!r} does not belong in {name}; move it to the top of the file, above every [table]"
            )
    refuse_unknown(section, known, f"key in {name}:")
    return section


def _parse(document: dict[str, Any], base: str, cluster: Mapping[str, Any], client: Any, processes: bool) -> _Job:
    def place(name: str, value: Any) -> str | None:
        return None if value is None else files.absolute(validated(name, _PATH, value), base)

    top = _section(document, "the job", [*declared(ScoreOptions), *_LOCATIONS, "output", "inputs", "check", "report"])
    top["scheduler_file"] = place("scheduler_file", top.get("scheduler_file"))
    if client is not None or cluster.keys() & set(_CHOOSES_CLUSTER):
        top |= dict.fromkeys(_CHOOSES_CLUSTER)
    options = checked(ScoreOptions, only(ScoreOptions, top) | dict(cluster))
    output = place("output", top.get("output"))
    if output is None:
        raise RequestError('the job names no run; add output = "FOLDER" at the top')
    inputs = top.get("inputs", [{}])
    sources = [
        _source(top | _section(one, "[[inputs]]", _PER_INPUT), base)
        for one in (inputs if isinstance(inputs, list) else [inputs])
    ]
    if not sources:
        raise RequestError("inputs is empty; add an [[inputs]] table")
    request = make_request(sources, output, options, make_cluster(options, client, processes))

    gate = _section(top.get("check", {}), "[check]", ["baseline", *declared(GateOptions), *declared(VerdictOptions)])
    baseline, limits = place("baseline", gate.get("baseline")), checked(GateOptions, only(GateOptions, gate))
    if "check" in top:
        require_criteria(baseline, limits)
    outputs = {name: place(name, gate.get(name)) for name in declared(VerdictOptions)}
    report = place("output", _section(top.get("report", {}), "[report]", ["output"]).get("output"))
    if "report" in top:
        report = report or files.join(output, "report.html")
    return _Job(request, "check" in top, baseline, limits, outputs, report)


def _source(settings: dict[str, Any], base: str) -> Source:
    reference, given = (
        validated("reference", _PATH, settings.get("reference")),
        settings.get("reconstruction"),
    )
    listed = validated(
        "reconstruction",
        Option(os.PathLike, "", (), many=True),
        list(given.values()) if isinstance(given, dict) else given,
    )
    reconstructions = dict(zip(given, listed, strict=True)) if isinstance(given, dict) else listed
    return make_source(reference, reconstructions, checked(ScoreOptions, only(ScoreOptions, settings)), base)
