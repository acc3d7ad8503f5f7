"""Read a job file. Its settings are named as the options are."""

import contextlib
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from srgauge.analysis.limits import OptionNames, criteria, refuse_wrong_direction
from srgauge.api.reports import default_page
from srgauge.api.requests import make_cluster, make_request, make_selection
from srgauge.api.salvage import TOP, salvage
from srgauge.api.variables import expanded
from srgauge.api.verdict_files import STYLES, VerdictFiles
from srgauge.core.errors import RequestError, SrgaugeError
from srgauge.core.options import (
    AgeOptions,
    ClusterOptions,
    GateOptions,
    JobOptions,
    Option,
    ScoreOptions,
    VerdictOptions,
    checked,
    declared,
    each,
    only,
    refuse_unknown,
    validated,
)
from srgauge.datasets.pairs import Selection
from srgauge.engine.request import Request
from srgauge.storage import files

if TYPE_CHECKING:
    from distributed import Client

MAX_BYTES = 16 << 20
_LOCATIONS = ("reference", "reconstruction")
_PER_INPUT = (*_LOCATIONS, "manifest", "mask", "dataset", "method", "scale", "bicubic")
_INPUT_FILES = (*_LOCATIONS, "manifest", "mask", "scheduler_file")
_PATH = Option(os.PathLike, "")
_CHOOSES_CLUSTER = ("workers", "scheduler", "scheduler_file")

Table = dict[str, object]


@dataclass(frozen=True, kw_only=True)
class Job:
    """``gate`` holds the options of the check, or is None if there is no check."""

    request: Request
    gate: Table | None
    report: str | None


class JobFile:
    """A job file's text. Relative paths start at its folder."""

    def __init__(self, url: str) -> None:
        self.url, self._base = url, files.parent(url)
        found = files.find(url)
        if found is None or found.is_folder or found.size > MAX_BYTES:
            raise RequestError(f"{url}: there is no job file of at most {MAX_BYTES >> 20} MiB here; check the path")
        self._data = files.read(url)

    def _place(self, name: str, value: object) -> str | None:
        return None if value is None else files.absolute(str(validated(name, _PATH, value)), self._base)

    def destinations(self) -> VerdictFiles:
        """Where the verdict and the report go, as far as even a faulty file says."""
        sections = salvage(self._data.decode("utf-8-sig", errors="replace"))

        def places(key: str, within: Iterable[str]) -> list[str]:
            values = [table.get(key) for wanted in within for name, table in sections if name == wanted]
            found: list[str] = []
            for value in (one for one in values if isinstance(one, str)):
                with contextlib.suppress(SrgaugeError):
                    found += filter(None, [self._place(key, expanded(value))])
            return found

        def place(key: str, *within: str) -> str | None:
            return next(iter(places(key, within)), None)

        names = [name for name, _ in sections]
        misspelt = [
            name for name in names if not name.startswith(("inputs", "reconstruction", "check", "report")) and name
        ]
        check = "check", *misspelt, TOP
        run, page = place("output", TOP), place("output", "report", *misspelt)
        if run and not page and "report" in names:
            page = files.join(run, "report.html")
        return VerdictFiles(
            run=run or self.url,
            baseline=place("baseline", *check),
            outputs={style: url for style in STYLES if (url := place(style, *check))},
            history=place("history", *check),
            page=page,
            spared=(self.url, *(url for key in _INPUT_FILES for url in places(key, (TOP, "inputs")))),
        )

    def parse(self, given: JobOptions, client: "Client | None", processes: bool) -> Job:
        """Check the whole file. What is ``given`` replaces its own settings."""
        try:
            return self._parse(self._document(), given, client, processes)
        except RequestError as error:
            raise RequestError(f"{self.url}: {error}") from None

    def _document(self) -> Table:
        try:
            document = tomllib.loads(self._data.decode("utf-8-sig"))
            return {key: expanded(value) for key, value in document.items()}
        except UnicodeDecodeError:
            raise RequestError("this is not UTF-8 text; save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise RequestError(
                f"this is not valid TOML: {error}; text needs straight quotes, and paths forward slashes"
            ) from None

    def _parse(self, document: Table, given: JobOptions, client: "Client | None", processes: bool) -> Job:
        top = _section(
            document, "the job", [*declared(ScoreOptions), *_LOCATIONS, "output", "inputs", "check", "report"]
        )
        top["scheduler_file"] = self._place("scheduler_file", top.get("scheduler_file"))
        if client is not None or only(ClusterOptions, given).keys() & set(_CHOOSES_CLUSTER):
            top |= dict.fromkeys(_CHOOSES_CLUSTER)
        options = checked(ScoreOptions, only(ScoreOptions, top) | only(ScoreOptions, given))
        output = self._place("output", top.get("output"))
        if output is None:
            raise RequestError('the job names no run; add output = "FOLDER" at the top')
        inputs = top.get("inputs", [{}])
        selections = [
            self._selection(top | _section(one, "[[inputs]]", _PER_INPUT))
            for one in (inputs if isinstance(inputs, list) else [inputs])
        ]
        if not selections:
            raise RequestError("inputs is empty; add an [[inputs]] table")
        request = make_request(selections, output, options, make_cluster(options, client, processes), self._base)

        report = self._place("output", _section(top.get("report", {}), "[report]", ["output"]).get("output"))
        if "report" in top and report is None:
            report = default_page(output)
        if "check" not in top and only(AgeOptions, given):
            raise RequestError("--max-age has no effect, since the job has no [check]; add one")
        gate = self._gate(top["check"], request, given) if "check" in top else None
        return Job(request=request, gate=gate, report=report)

    def _gate(self, table: object, request: Request, given: JobOptions) -> Table:
        places = ["baseline", *declared(VerdictOptions)]
        limits = [name for metric in request.metrics for name in OptionNames.of(metric)]
        if isinstance(table, dict):
            refuse_wrong_direction([key.replace("-", "_") for key in table], request.metrics)
        gate = _section(table, "[check]", [*places, *declared(GateOptions), *limits]) | dict(only(AgeOptions, given))
        found = {name: self._place(name, gate.pop(name, None)) for name in places}
        criteria(gate, request.metrics, request.metrics if found["baseline"] else None)
        return gate

    def _selection(self, settings: Table) -> Selection:
        def path(name: str, value: object) -> str:
            return str(validated(name, _PATH, value))

        reference, given = settings.get("reference"), settings.get("reconstruction")
        reconstructions: Mapping[str, str] | list[str]
        if isinstance(given, dict):
            reconstructions = {method: path("reconstruction", location) for method, location in given.items()}
        else:
            reconstructions = [path("reconstruction", location) for location in each(given)]
        options = checked(ScoreOptions, only(ScoreOptions, settings))
        return make_selection(
            None if reference is None else path("reference", reference), reconstructions, options, self._base
        )


def _section(table: object, name: str, known: Iterable[str]) -> Table:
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
