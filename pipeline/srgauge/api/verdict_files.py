"""Where a check leaves its verdict. Whatever goes wrong, an older verdict must not be left to stand there."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from srgauge.api.checks import Verdict, check_with, failure
from srgauge.api.outputs import refuse_part_of_a_run, require_safe
from srgauge.api.runs import open_run
from srgauge.core.errors import Interrupted, SrgaugeError
from srgauge.runs import history
from srgauge.runs.stored import StoredRun
from srgauge.storage import files

STYLES = ("json", "junit", "markdown")


@dataclass(frozen=True, kw_only=True)
class VerdictFiles:
    """``outputs`` gives a file for each style. ``spared`` are other files of the command. Locations are absolute."""

    run: str
    baseline: str | None
    outputs: dict[str, str]
    history: str | None
    spared: tuple[str, ...] = ()

    def require_safe(self, runs: Sequence[StoredRun] = ()) -> None:
        for style in self.outputs:
            self._require_safe(style, runs)
        if self.history:
            refuse_part_of_a_run(self.history)
            history.read_history(self.history)

    def _require_safe(self, style: str, runs: Sequence[StoredRun]) -> None:
        others = [url for other, url in self.outputs.items() if other != style]
        require_safe(self.outputs[style], others=[*others, self.baseline, self.history, *self.spared], runs=runs)

    def save(self, verdict: Verdict, runs: Sequence[StoredRun] = ()) -> None:
        self.require_safe(runs)
        for style in self.outputs:
            self._write(style, verdict)
        self._record(verdict)

    def _write(self, style: str, verdict: Verdict) -> None:
        files.write_through(self.outputs[style], f"{verdict.format(style)}\n".encode(errors="backslashreplace"))

    def _record(self, verdict: Verdict) -> None:
        if self.history:
            refuse_part_of_a_run(self.history)
            history.append(self.history, verdict.history_rows(), verdict.metrics)

    def _replace(self, styles: Sequence[str], verdict: Verdict) -> None:
        """Write those files that can safely be written. The error that is on its way matters more than theirs."""
        runs = []
        for location in filter(None, (self.run, self.baseline) if styles else ()):
            with contextlib.suppress(SrgaugeError):
                runs.append(StoredRun.open(location))
        for style in styles:
            with contextlib.suppress(SrgaugeError):
                self._require_safe(style, runs)
                self._write(style, verdict)

    def withdraw(self) -> None:
        """Replace the verdicts that are there, in case this process is killed before it has a new one."""
        existing = [style for style, url in self.outputs.items() if files.find(url) and not files.is_stream(url)]
        self._replace(existing, failure(self.run, self.baseline, "the job has started, and has not finished"))

    @contextlib.contextmanager
    def recording_failure(self) -> Iterator[None]:
        """If the body fails in any way, its cause becomes the verdict, and the history shows a failed night."""
        try:
            yield
        except BaseException as error:
            verdict = failure(self.run, self.baseline, cause_of(error))
            self._replace(list(self.outputs), verdict)
            with contextlib.suppress(SrgaugeError):
                self._record(verdict)
            raise


def check_and_save(outputs: VerdictFiles, options: Mapping[str, object]) -> Verdict:
    """``srgauge check``. Nothing is written until every output is known to be safe."""
    with outputs.recording_failure():
        baseline = open_run(outputs.baseline) if outputs.baseline else None
        runs = [baseline] if baseline else []
        try:
            runs.append(open_run(outputs.run))
        except Interrupted as error:
            verdict = failure(outputs.run, outputs.baseline, str(error))
        else:
            verdict = check_with(runs[-1], baseline, options)
        outputs.save(verdict, runs)
    return verdict


def cause_of(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "the command was interrupted"
    return str(error) if isinstance(error, SrgaugeError) else f"the command failed ({type(error).__name__}: {error})"
