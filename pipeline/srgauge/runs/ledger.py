"""A run's folder, and the steps that change it. A row is the commit.

Workers write a map before they return its row. The driver records rows in small immutable parts, and at
the end publishes one table in one atomic step. Only then does it remove what that table no longer needs.
After an interruption at any point, the published table is whole, its maps are there, and ``_srgauge``
shows that an update did not finish.
"""

import contextlib
import json
import re
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from srgauge.core.errors import RequestError
from srgauge.runs import maps, tables
from srgauge.runs.results import Result, require_known_format
from srgauge.storage import files

RECORD = "run.json"
ENCODED = "encoded"
LOCK = "_srgauge.lock"
_WORK = "_srgauge"
_UNFINISHED = f"{_WORK}/unfinished"
_OUR_NAME = re.compile(r"[0-9a-f]{32}(\.(jpg|webp|avif))?")
_PARTIAL = re.compile(r"_[0-9a-f]{32}\.partial")


def unfinished(run: str) -> bool:
    """Whether an update of the run is in progress, or stopped before its end."""
    # Files, not the folder: some object stores keep a folder after its last file has gone.
    return any(files.find(files.join(run, name)) for name in (LOCK, _UNFINISHED))


def read_record(run: str) -> dict[str, Any] | None:
    """A run's ``run.json``, or None if the folder is free to become a run."""
    place = files.find(run)
    if place and not place.is_folder:
        raise RequestError(f"{run} is a file; give a folder for the run")
    names = files.children(run)
    if RECORD in names:
        record = None
        with contextlib.suppress(ValueError):
            record = json.loads(files.read(names[RECORD].url))
        if isinstance(record, dict) and record.get("tool") == "srgauge":
            require_known_format(record, run)
            return record
    for name in (RECORD, tables.SCORES, maps.MAPS):
        if name in names:
            raise RequestError(f"{run} holds a {name} but is not an srgauge run; choose another folder")
    return None


class Ledger:
    """Reads and changes one run. Only the holder of the run's lease may change it."""

    def __init__(self, run: str, token: str = "") -> None:
        self.run = run
        self._work = files.join(run, _WORK)
        self._parts = files.join(self._work, "parts")
        self._scores = files.join(run, tables.SCORES)
        self.scratch = files.join(self._work, token)
        """This command's own folder. Workers that cannot see it are elsewhere, or have been superseded."""

    def mark_unfinished(self) -> None:
        files.write(files.join(self.run, _UNFINISHED), b"")

    def committed(self) -> Any:
        """Every result recorded so far, oldest first."""
        found = [tables.RESULT_SCHEMA.empty_table()]
        if files.find(self._scores):
            found.append(tables.read_parquet(self._scores, Result._fields))
        for name, part in sorted(files.children(self._parts).items()):
            if name.endswith(".parquet"):
                with contextlib.suppress(RequestError):  # lost in a power cut; its pairs are scored again
                    found.append(tables.read_parquet(part.url))
        return pa.concat_tables(table.select(Result._fields).cast(tables.RESULT_SCHEMA) for table in found)

    def stored_maps(self) -> set[str]:
        """The keys that have a folder of maps."""
        return set(files.children(files.join(self.run, maps.MAPS)))

    def discard_results(self) -> None:
        files.remove(self._scores)
        files.remove(self._parts)

    def begin(self, record: dict[str, Any]) -> None:
        """Record the request, and shut out any tasks that an earlier command left running."""
        for name, file in files.children(self._work).items():
            if _OUR_NAME.fullmatch(name):
                files.remove(file.url)
        files.write(files.join(self.scratch, "open"), b"")
        text = json.dumps({"tool": "srgauge", **record}, indent=2) + "\n"
        files.write(files.join(self.run, RECORD), text.encode(), scratch=self.scratch, durable=True)

    def commit(self, results: Sequence[Result]) -> Any:
        """Record results, and return them as a table."""
        table = tables.from_rows(results, tables.RESULT_SCHEMA)
        url = files.join(self._parts, f"{uuid.uuid4().hex}.parquet")
        files.write(url, tables.to_parquet(table), scratch=self.scratch)
        return table

    def publish(self, table: Any) -> None:
        files.write(self._scores, tables.to_parquet(table), scratch=self.scratch, durable=True)
        files.remove(self._parts)  # before any map goes, since a part may point to it

    def sweep(self, map_keys: Iterable[str], encoded: Iterable[str] | None = None) -> None:
        """Remove the maps and encoded files that srgauge wrote and that are not among those given."""
        for folder, wanted, remove in (
            (maps.MAPS, map_keys, maps.remove_map),
            (ENCODED, encoded, files.remove),
        ):
            if wanted is not None:
                keep = set(wanted)
                found = files.children(files.join(self.run, folder))
                files.for_each(remove, [found[name].url for name in found.keys() - keep if _OUR_NAME.fullmatch(name)])

    def finish(self) -> None:
        for name, file in files.children(self.run).items():
            if _PARTIAL.fullmatch(name):
                files.remove(file.url)
        files.remove(self._work)
