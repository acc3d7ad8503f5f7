"""A run as it is stored: its table, what the table says of itself, and its maps."""

from typing import TYPE_CHECKING, Self

import pyarrow as pa

from srgauge.core.errors import Interrupted, RequestError
from srgauge.core.keywords import names_keywords
from srgauge.core.options import COMPONENTS, PathLike
from srgauge.core.run_folder import RECORD, SCORES
from srgauge.datasets.pairs import Unscored
from srgauge.runs.columns import Row, equals
from srgauge.runs.folder import is_run, is_unfinished, read_record, why_unfinished
from srgauge.runs.lookup import only_row
from srgauge.runs.metadata import metrics_from_json
from srgauge.runs.scores import ScoreTable
from srgauge.runs.settings import Record, Settings
from srgauge.storage import files
from srgauge.storage.text import storable

if TYPE_CHECKING:
    from srgauge.images.formats.zarrs import ZarrArray


class StoredRun:
    """The data behind ``srgauge.Run``, which describes its attributes. Opening one runs no code that it names."""

    def __init__(
        self,
        url: str,
        *,
        folder: str | None,
        finished: bool = True,
        cause: str | None = None,
        record: Record | None = None,
    ) -> None:
        """``record`` is the ``run.json`` of a run that has no table yet."""
        self.url, self.folder, self.finished, self.cause = url, folder, finished, cause
        self._table: ScoreTable | None = None
        self.time: str | None = None
        if record:
            self._settings, self.metrics = Settings.from_json(record["settings"]), metrics_from_json(record["metrics"])
            self.unscored = Unscored()
        else:
            self._table = ScoreTable(url)
            metadata = self._table.metadata
            self._settings, self.metrics = metadata.settings, metadata.metrics
            self.time, self.unscored = metadata.finished, metadata.unscored

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """The run or table at ``path``, as ``srgauge.open_run`` gives it.

        Example:
            >>> srgauge.Run.open("demo-run").name
            'demo-run'
        """
        url = files.absolute(path)
        place = files.find(url)
        if place is None:
            raise RequestError(f"{url} does not exist; give the folder of a run, or its {SCORES}")
        url = files.join(url, SCORES) if place.is_folder else url
        folder, in_run = files.parent(url), files.basename(url) == SCORES
        if not in_run and files.basename(files.resolved(url)) == SCORES:  # a link to a run's table is that run
            return cls.open(files.resolved(url))
        # Asked before reading: an update that ends in between then errs on the safe side.
        finished = not (in_run and is_unfinished(folder))
        cause = None if finished else why_unfinished(folder)
        if files.find(url) is None:
            if finished:
                raise RequestError(f"{folder} holds no {SCORES}; give the folder of a run")
            if not is_run(folder):
                raise _no_table(folder, cause)
            return cls(url, folder=folder, finished=False, cause=cause, record=read_record(folder))
        has_record = in_run and files.find(files.join(folder, RECORD)) is not None
        return cls(url, folder=folder if has_record else None, finished=finished, cause=cause)

    def __repr__(self) -> str:
        rows = "no table yet" if self._table is None else f"{len(self._table):,} rows"
        return f"<srgauge.Run {self.name}: {rows}>"

    @property
    def scores(self) -> pa.Table:
        """A ``pyarrow.Table`` with one row for each pair and protocol. It is read, whole, on first use.

        Example:
            >>> srgauge.open_run("demo-run").scores.num_rows
            48
        """
        return table_of(self).whole

    @property
    def name(self) -> str:
        """The name of its folder, or of a table that stands alone."""
        return name_of(self.url)

    @property
    def failures(self) -> pa.Table:
        """The rows of missing and failed pairs."""
        table = table_of(self)
        found = [piece.filter(~equals(piece, "status", "ok")) for piece in table] if table.without_score else []
        return pa.concat_tables([table.schema.empty_table(), *found]).combine_chunks()

    @property
    def complete(self) -> bool:
        """Whether the latest update finished, scored every pair, and left no folder of reconstructions unscored."""
        return self.finished and not self.unscored.folders and not table_of(self).without_score

    @names_keywords
    def row(self, name: str, **labels: str | int | None) -> Row:
        """The one row with this name, as a dict.

        Args:
            name: The pair's name.
            **labels: ``dataset``, ``method``, ``scale``, ``group`` or ``protocol``, to choose among rows.

        Example:
            >>> srgauge.open_run("demo-run").row("city", method="lanczos", scale=2)["status"]
            'ok'
        """
        return only_row(table_of(self), name, labels, run=self.name)

    @names_keywords
    def map(self, name: str, *, component: str = "ssim", **labels: str | int | None) -> "ZarrArray":
        """A row's stored map, as a read-only float32 ``zarr.Array`` of shape ``(y, x)``.

        Args:
            name: The pair's name.
            component: ``ssim`` or, if the run has them, ``luminance``, ``contrast`` or ``structure``.
            **labels: As for ``row``.

        Example:
            >>> srgauge.open_run("demo-run").map("city", method="lanczos", scale=2).shape
            (240, 320)
        """
        stored = stored_map(self, self.row(name, **labels), component)
        if stored is None:
            options = "--maps all" if component == "ssim" else "--maps all --components"
            raise RequestError(f"{self.name} stores no {component} map for {name!r}; score it with {options}")
        return stored


def has_table(run: StoredRun) -> bool:
    return run._table is not None


def table_of(run: StoredRun) -> ScoreTable:
    """Its published table. Whatever needs one is refused until the run's first update has finished."""
    if run._table is None:
        raise _no_table(files.parent(run.url), run.cause)
    return run._table


def _no_table(folder: str, cause: str | None) -> Interrupted:
    because = f" ({cause})" if cause else ""
    return Interrupted(f"{folder} has no table yet, because its update did not finish{because}; run its command again")


def settings_of(run: StoredRun) -> Settings:
    return run._settings


def stored_map(run: StoredRun, row: Row, component: str = "ssim") -> "ZarrArray | None":
    """The map of a row that is already chosen, or None if that component is not stored."""
    if component not in ("ssim", *COMPONENTS):
        raise RequestError(f"a component is ssim, {', '.join(COMPONENTS)}, not {component!r}")
    if not (run.folder and row["map"]):
        return None
    url = files.join(files.parent(files.join(run.folder, row["map"])), component)
    if files.find(files.join(url, "zarr.json")) is None:
        return None
    from srgauge.images.formats.zarrs import open_array

    return open_array(url)


def name_of(url: str) -> str:
    """What a run or a table is called in messages and files. Bytes that are not text are spelt out."""
    name = files.basename(url)
    name = files.basename(files.parent(url)) if name == SCORES else name.removesuffix(".parquet")
    return storable(name)
