"""Where a check leaves its verdict. Whatever goes wrong, an older verdict must not be left to stand there."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from srgauge.api.checks import Verdict, check_with, failure
from srgauge.api.outputs import is_our_page, refuse_others, refuse_part_of_a_run, require_safe
from srgauge.api.runs import open_published
from srgauge.core.errors import Interrupted, SrgaugeError
from srgauge.render.frame import failure_page
from srgauge.runs import history
from srgauge.runs.stored import StoredRun
from srgauge.storage import files
from srgauge.storage.text import storable

STYLES = ("json", "junit", "markdown")


@dataclass(frozen=True, kw_only=True)
class VerdictFiles:
    """``outputs`` gives a file for each style, and ``page`` is a job's report. ``spared`` are the command's inputs.

    Locations are absolute.
    """

    run: str
    baseline: str | None
    outputs: dict[str, str]
    history: str | None
    page: str | None = None
    spared: tuple[str, ...] = ()

    def open_runs(self) -> list[StoredRun]:
        """The run and the baseline, as far as they can be opened. No output may replace their inputs."""
        runs: list[StoredRun] = []
        for location in filter(None, (self.run, self.baseline)):
            with contextlib.suppress(SrgaugeError):
                runs.append(open_published(location))
        return runs

    def require_safe(self, runs: Sequence[StoredRun]) -> None:
        for url in filter(None, (*self.outputs.values(), self.page)):
            self._require_safe(url, runs)
        if self.history:
            self._require_apart(self.history)
            history.read_history(self.history)

    def _require_safe(self, url: str, runs: Sequence[StoredRun]) -> None:
        if not files.is_stream(url):
            self._require_apart(url)
            require_safe(url, runs=runs)

    def _require_apart(self, url: str) -> None:
        """One of these files must be none of the others, even before they exist."""
        others = [*self.outputs.values(), self.page, self.history]
        others.remove(url)
        refuse_part_of_a_run(url, coming_run=self.run)
        refuse_others(url, [*others, self.run, self.baseline, *self.spared])

    def save(self, verdict: Verdict, runs: Sequence[StoredRun]) -> None:
        self.require_safe(runs)
        for style, url in self.outputs.items():
            files.write_through(url, _formatted(verdict, style))
        self._record(verdict)

    def _record(self, verdict: Verdict) -> None:
        if self.history:
            self._require_apart(self.history)
            history.append(self.history, _history_rows(verdict), verdict.metrics)

    def replace(self, verdict: Verdict, runs: Sequence[StoredRun], *, only_files: bool = False) -> None:
        """Write what can safely be written. The error that is on its way matters more than these files' own.

        ``only_files`` leaves out streams, and files that are not there yet.
        """
        for style, url in self.outputs.items():
            with contextlib.suppress(SrgaugeError):
                if not only_files or (files.find(url) and not files.is_stream(url)):
                    self._require_safe(url, runs)
                    files.write_through(url, _formatted(verdict, style))
        with contextlib.suppress(SrgaugeError):
            if self.page and is_our_page(self.page):
                self._require_safe(self.page, runs)
                files.write_through(self.page, failure_page(verdict))

    def withdraw(self, runs: Sequence[StoredRun]) -> None:
        """Replace the verdicts that are there, in case this process is killed before it has a new one."""
        verdict = failure(self.run, self.baseline, "the command has started, and has not finished")
        self.replace(verdict, runs, only_files=True)

    def record_failure(self, error: BaseException) -> Verdict:
        """The error becomes the verdict, and the history shows a failed night."""
        verdict = failure(self.run, self.baseline, cause_of(error))
        self.replace(verdict, self.open_runs() if self.outputs or self.page else [])
        with contextlib.suppress(SrgaugeError):
            self._record(verdict)
        return verdict

    @contextlib.contextmanager
    def recording_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.record_failure(error)
            raise


def _history_rows(verdict: Verdict) -> list[dict[str, object]]:
    """A row for each series, or one if there are none. Scores that are not this night's are left out."""
    cause = next((storable(str(finding)) for finding in verdict.findings if finding.kind == verdict.status), None)
    shared = {name: getattr(verdict, name) for name in ("time", "run", "baseline", "status")} | {"cause": cause}
    rows: list[dict[str, object]] = []
    for one in verdict.series:
        row = one.record() | {f"{name}_change": change.mean for name, change in one.changes.items()}
        if not verdict.current:
            row = {name: row[name] for name in ("protocol", "dataset", "scale", "method")} | {"pairs": 0}
        rows.append({**shared, **row})
    return rows or [{**shared, "pairs": 0}]


def _formatted(verdict: Verdict, style: str) -> bytes:
    return f"{verdict.format(style)}\n".encode(errors="backslashreplace")


def check_and_save(outputs: VerdictFiles, options: Mapping[str, object]) -> Verdict:
    """``srgauge check``."""
    with outputs.recording_failure():
        baseline = open_published(outputs.baseline) if outputs.baseline else None
        runs = [baseline] if baseline else []
        try:
            runs.append(open_published(outputs.run))
        except Interrupted as error:
            verdict = failure(outputs.run, outputs.baseline, str(error))
        else:
            outputs.withdraw(runs)  # looking at the inputs can hang on a dead mount
            verdict = check_with(runs[-1], baseline, options)
        outputs.save(verdict, runs)
    return verdict


def cause_of(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "the command was interrupted"
    return str(error) if isinstance(error, SrgaugeError) else f"the command failed ({type(error).__name__}: {error})"
