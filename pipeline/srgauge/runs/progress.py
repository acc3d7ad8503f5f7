"""What a run holds while it is being updated: its published table, overlaid with the parts recorded since.

It only reads, and takes no lease, so the command that is running may publish or start again at any moment.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import RequestError, StorageError
from srgauge.core.metric import Description
from srgauge.core.run_folder import WORK
from srgauge.runs.columns import codes, find_rows, present
from srgauge.runs.folder import read_record
from srgauge.runs.merging import Rows, Side, in_step
from srgauge.runs.metadata import metrics_from_json
from srgauge.runs.schema import IDENTITY, LABELS, conform, table_schema
from srgauge.runs.settings import Settings
from srgauge.runs.stored import StoredRun, has_table, settings_of, table_of
from srgauge.storage import files
from srgauge.storage.parquet import ParquetFile
from srgauge.storage.spool import Spool

_PAIR = IDENTITY[:-1]
_PARTS_AT_ONCE = 16


class Progress(NamedTuple):
    """Counts of pairs. One waits until it has a result under every protocol."""

    finished: int
    waiting: int


class Results(NamedTuple):
    """A run's rows, and what they mean. A row whose status is null is waiting to be scored."""

    run: StoredRun
    rows: Rows
    settings: Settings
    metrics: tuple[Description, ...]
    progress: Progress | None = None


def published(run: StoredRun) -> Results:
    return Results(run=run, rows=table_of(run), settings=settings_of(run), metrics=run.metrics)


def so_far(run: StoredRun, columns: Sequence[str]) -> Results:
    """As ``published`` for a run that was finished when it was opened, and otherwise what it holds just now.

    The rows have at least their identity, their status, their metrics and ``columns``.
    """
    if run.finished or run.folder is None:
        return published(run)
    folder, version = run.folder, _version(run.url)
    run = StoredRun.open(folder)
    record, urls = read_record(folder), _part_urls(folder)
    if run.finished or record is None or (has_table(run) and not urls and _version(run.url) == version):
        return published(run)
    settings, metrics = Settings.from_json(record["settings"]), metrics_from_json(record["metrics"])
    names = dict.fromkeys([*IDENTITY, "status", *columns, *(metric.name for metric in metrics)])
    schema = pa.schema(map(table_schema(metrics).field, names))
    parts = Spool(schema, (conform(table, schema) for table in _read(urls, schema.names)))
    if _version(run.url) != version or not set(urls) <= set(_part_urls(folder)):
        # Parts go only when the table takes them in, or when all is discarded. Either way it now says everything.
        run, parts = StoredRun.open(folder), Spool(schema)
        if run.finished:
            return published(run)

    sides = [Side(parts, schema)]
    if has_table(run):
        lacking = {metric.name for metric in metrics if metric not in run.metrics}
        sides.insert(0, table_of(run).side([name for name in names if name not in lacking]))
    rows, pairs, waiting = Spool(schema), 0, 0
    for tables in in_step(sides, _PAIR):
        rows.add(latest := _latest(pa.concat_tables(conform(table, schema) for table in tables), settings))
        ids = codes(latest, _PAIR)
        pairs, waiting = pairs + len(np.unique(ids)), waiting + len(np.unique(ids[~present(latest, "status")]))
    progress = Progress(finished=pairs - waiting, waiting=waiting)
    return Results(run=run, rows=rows, settings=settings, metrics=metrics, progress=progress)


def _version(url: str) -> tuple[int, int | None, str | None] | None:
    """What changes when a file is replaced, on any store."""
    found = files.find(url)
    return None if found is None else (found.size, found.modified, found.state if found.versioned else None)


def _part_urls(run: str) -> list[str]:
    """Oldest first. Each folder is listed apart, since a walk fails if a file goes while it is under way."""
    folders = files.children(files.join(files.join(run, WORK), "parts")).values()
    found = (part.url for folder in folders if folder.is_folder for part in files.children(folder.url).values())
    return sorted(url for url in found if url.endswith(".parquet"))


def _read(urls: Sequence[str], columns: Sequence[str]) -> Iterator[pa.Table]:
    for part in files.each(_open, urls, most=_PARTS_AT_ONCE):
        with contextlib.suppress(RequestError):
            yield from () if part is None else part.tables(columns)


def _open(url: str) -> ParquetFile | None:
    """None for a part that has gone, or that a power cut has damaged."""
    try:
        return ParquetFile(url)
    except RequestError:
        return None
    except StorageError:
        if files.find(url):
            raise
        return None


def _latest(recorded: pa.Table, settings: Settings) -> pa.Table:
    """The last row of each identity, under the protocols that the run now has. One that waits has only its labels."""
    protocols = pa.array([protocol.label for protocol in settings.protocols])
    is_last = find_rows(recorded, recorded, IDENTITY) == np.arange(len(recorded))
    latest = recorded.filter(is_last & np.asarray(pc.is_in(recorded["protocol"], protocols)))
    is_finished = present(latest, "status")
    waiting = latest.select([name for name in latest.column_names if name in LABELS]).filter(~is_finished)
    return pa.concat_tables([latest.filter(is_finished), conform(waiting, latest.schema)])
