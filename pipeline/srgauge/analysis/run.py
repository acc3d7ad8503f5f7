"""Make a run, or open one."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow.compute as pc

from srgauge.core.errors import Interrupted, RequestError
from srgauge.core.options import COMPONENTS, PathLike, ScoreOptions, checked
from srgauge.datasets.pairs import examples
from srgauge.runs import ledger, tables
from srgauge.storage import files

if TYPE_CHECKING:
    from srgauge.analysis.summary import Summary
    from srgauge.engine.request import Request

Row = dict[str, Any]


class Run:
    """The stored results of a command, as they were when it was opened.

    ``scores`` is a ``pyarrow.Table`` with one row for each pair and protocol. ``folder`` is None for a
    score table on its own, such as a baseline, which has no maps. ``finished`` is false while an update is
    in progress, or if the latest one stopped early; ``scores`` is then the table from before it.
    """

    def __init__(self, url: str, scores: Any, folder: str | None, finished: bool) -> None:
        self.url, self.scores, self.folder, self.finished = url, scores, folder, finished
        self.settings, self.time = tables.metadata_of(scores, url)

    def __repr__(self) -> str:
        return f"<srgauge.Run {self.name}: {len(self.scores):,} rows>"

    @property
    def name(self) -> str:
        name = files.basename(self.url)
        return files.basename(files.parent(self.url)) if name == tables.SCORES else name.removesuffix(".parquet")

    @property
    def failures(self) -> Any:
        """The rows of missing and failed pairs."""
        return self.scores.filter(pc.not_equal(self.scores["status"], "ok"))

    @property
    def complete(self) -> bool:
        """Whether the latest update finished and scored every pair."""
        return self.finished and not len(self.failures)

    def summary(self, *, average: str = "image") -> "Summary":
        """Means for each method, dataset, scale and protocol. ``average="group"`` averages each group first."""
        from srgauge.analysis.summary import summarize

        return summarize([self], average=average)

    def row(self, name: str, **labels: str | int | None) -> Row:
        """The one row with this name. ``dataset``, ``method``, ``scale``, ``group`` and ``protocol`` narrow it."""
        rows = self.scores
        for column, value in {"name": name, **labels}.items():
            if column not in tables.IDENTITY:
                raise RequestError(f"rows are chosen by {', '.join(tables.IDENTITY)}, not by {column!r}")
            if value is not None:
                present = rows[column].unique().to_pylist()
                if value not in present:
                    offer = examples([str(one) for one in present], 8)
                    raise RequestError(f"{self.name} has no row with the {column} {value!r}; it has {offer}")
                rows = rows.filter(pc.equal(rows[column], value))
        if len(rows) > 1:
            open_ = {column: rows[column].unique().to_pylist() for column in tables.IDENTITY}
            choices = [
                f"--{column} ({examples(list(map(str, seen)), 8)})" for column, seen in open_.items() if seen[1:]
            ]
            raise RequestError(f"{len(rows)} rows are named {name!r}; choose one with {' and '.join(choices)}")
        row: Row = rows.to_pylist()[0]
        return row

    def map(self, name: str, *, component: str = "ssim", **labels: str | int | None) -> Any:
        """A row's stored map, as a read-only ``zarr.Array``. The row is chosen as in ``row``."""
        row = self.row(name, **labels)
        stored = self.stored_map(row, component)
        if stored is None:
            raise RequestError(
                f"{self.name} stores no {component} map for {name!r}; score it with --maps all"
                + " --components" * (component != "ssim")
            )
        return stored

    def stored_map(self, row: Row, component: str = "ssim") -> Any:
        """The ``zarr.Array`` of a row, or None."""
        if component not in ("ssim", *COMPONENTS):
            raise RequestError(f"a component is ssim, {', '.join(COMPONENTS)}, not {component!r}")
        if not (self.folder and row["map"]):
            return None
        url = files.join(files.parent(files.join(self.folder, row["map"])), component)
        if files.find(files.join(url, "zarr.json")) is None:
            return None
        from srgauge.images.formats.zarrs import open_node

        return open_node(url)


def open_run(path: "PathLike | Run") -> Run:
    """Open a run's folder, or a ``scores.parquet`` on its own."""
    if isinstance(path, Run):
        return path
    url = files.absolute(path)
    place = files.find(url)
    if place is None:
        raise RequestError(f"{url} does not exist; give the folder of a run, or its {tables.SCORES}")
    url = files.join(url, tables.SCORES) if place.is_folder else url
    folder = files.parent(url)
    in_run = files.basename(url) == tables.SCORES
    # Asked before reading: an update that ends in between then errs on the safe side.
    finished = not (in_run and ledger.unfinished(folder))
    if files.find(url) is None:
        if not finished:
            raise Interrupted(f"{folder} has no table yet, because its update did not finish; run its command again")
        raise RequestError(f"{folder} holds no {tables.SCORES}; give the folder of a run")
    has_record = in_run and files.find(files.join(folder, ledger.RECORD)) is not None
    return Run(url, tables.read_parquet(url), folder if has_record else None, finished)


def carry_out(request: "Request") -> Run:
    from srgauge.engine.update import update

    return Run(files.join(request.run, tables.SCORES), update(request), request.run, True)


def evaluate(
    reference: PathLike | None,
    reconstructions: PathLike | Sequence[PathLike] | Mapping[str, PathLike] | None,
    output: PathLike,
    *,
    client: Any = None,
    processes: bool = False,
    **options: Unpack[ScoreOptions],
) -> Run:
    """Score every pair into the run at ``output``, as ``srgauge score`` does. The same call resumes or updates it.

    Locations are files, folders, Zarr arrays or templates, local or URLs; both are None with ``manifest=``.
    A mapping of reconstructions labels each method. Missing and failed pairs become rows and raise nothing,
    so look at ``Run.complete``.

    Tasks run on ``client``, on ``scheduler=``, or on threads of this process. ``processes=True`` uses worker
    processes, which survive a crashing decoder; the calling script then needs a ``__main__`` guard.
    """
    from srgauge.engine.request import request_for

    return carry_out(request_for(reference, reconstructions, output, checked(ScoreOptions, options), client, processes))
