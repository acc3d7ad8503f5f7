"""The steps that change a run. A row is the commit.

Workers write a map before they return its row. The driver flushes the maps to disk, records their rows in small
immutable parts, and at the end publishes one table in one atomic step. Only then does it remove what that table no
longer needs. After an interruption at any point, the published table is whole, its maps are there, and a file
shows that an update did not finish.

The run's *products* are the maps and encoded files that it wrote. Each is named in a row or, before it is begun, in
a list in the work folder. Nothing else is ever removed.
"""

import contextlib
import json
import uuid
from collections.abc import Iterable, Iterator

import pyarrow as pa

from srgauge.core.errors import RequestError, StorageError
from srgauge.core.run_folder import HELD, RECORD, SCORES, UNFINISHED, WORK
from srgauge.runs import products
from srgauge.runs.columns import distinct, equals
from srgauge.runs.folder import flush_products
from srgauge.runs.metadata import metrics_from_json, record_of
from srgauge.runs.schema import conform, table_schema
from srgauge.runs.settings import Record
from srgauge.runs.upgrade import upgrade_scores
from srgauge.storage import files
from srgauge.storage.parquet import ParquetFile, to_parquet, write_parquet
from srgauge.storage.spool import Spool

_PARTS_IN_A_FOLDER = 1000
_PARTS_AT_ONCE = 8


def _without_manifest_columns(table: pa.Table) -> pa.Table:
    """One of them may have had the name of a metric that is asked for now."""
    record = record_of(table)
    return table if record is None else conform(table, table_schema(metrics_from_json(record["metrics"])))


class Ledger:
    """Reads and changes one run. Only the holder of the run's lease may change it."""

    def __init__(self, run: str, token: str = "") -> None:
        self.run = run
        self._work = files.join(run, WORK)
        self._parts, self._lists = files.join(self._work, "parts"), files.join(self._work, "products")
        self._commands, self.tiles = files.join(self._work, "commands"), files.join(self._work, "tiles")
        self._scores, self._held = files.join(run, SCORES), files.join(run, HELD)
        self._next_part = 0
        self.scratch = files.join(self._commands, token)
        """This command's own folder. Workers that cannot see it are elsewhere, or have been superseded."""

    def mark_unfinished(self, cause: str = "") -> None:
        """With no cause the file is empty, which even a full disk can take."""
        files.write_through(files.join(self.run, UNFINISHED), cause.encode(errors="backslashreplace"))

    def recorded(self, schema: pa.Schema, *, may_be_damaged: bool = False) -> Spool:
        """Every row recorded so far, oldest first: those held aside, the published ones, and then the parts."""
        parts = [part.url for part in files.descendants(self._parts)]
        numbers = [name for url in parts if (name := files.basename(url).removesuffix(".parquet")).isdigit()]
        self._next_part = max(map(int, numbers), default=-1) + 1
        found = Spool(schema)

        def opened(url: str) -> ParquetFile | None:
            with self._unless_damaged(url, may_be_damaged):
                return ParquetFile(url)
            return None

        urls = *(file.url for file in files.each(files.find, (self._held, self._scores)) if file), *parts
        for file in filter(None, files.each(opened, urls, most=_PARTS_AT_ONCE)):
            with self._unless_damaged(file.url, may_be_damaged):
                for table in file.tables():
                    found.add(conform(_without_manifest_columns(upgrade_scores(table, file.url)), schema))
        return found

    def _unless_damaged(self, url: str, may_be_damaged: bool) -> contextlib.suppress:
        """A part may be lost in a power cut; its pairs are scored again."""
        return contextlib.suppress(*[RequestError] if may_be_damaged or url != self._scores else [])

    def has_scores(self) -> bool:
        return any(equals(table, "status", "ok").any() for table in self.recorded(table_schema()).select(["status"]))

    def listed_products(self) -> Iterator[list[str]]:
        """What commands that did not finish were about to write or remove."""
        for file in files.children(self._lists).values():
            yield files.read(file.url).decode(errors="replace").split("\n")[:-1]

    def list_products(self, listed: Spool) -> None:
        for table in listed:
            text = "".join(f"{path}\n" for path in distinct(table, "path"))
            files.write(files.join(self._lists, uuid.uuid4().hex), text.encode(), durable=True)

    def discard_results(self, written: Spool) -> None:
        """Start again. On a full disk this is what makes room, so it does not depend on any write."""
        try:
            self.list_products(written)
        except StorageError as error:
            if not error.full:
                raise
        for url in (self._scores, self._held, self._parts, self.tiles):
            files.remove(url)
        products.remove(self.run, written)

    def shut_out_earlier_commands(self) -> None:
        """Tasks that an earlier command left running can write only while its own folder is there."""
        files.remove(self._commands)

    def begin(self, record: Record, *, waiting: Iterable[pa.Table]) -> None:
        """``waiting`` label the rows that are to be scored. The run has them even if it stops before then."""
        files.write(files.join(self.scratch, "open"), b"")
        for labels in waiting:
            self._write_part(labels)
        text = json.dumps({"tool": "srgauge", **record}, indent=2) + "\n"
        files.write(files.join(self.run, RECORD), text.encode(), scratch=self.scratch, durable=True)

    def commit(self, rows: pa.Table) -> None:
        """Record rows, once the products that they name have reached the disk."""
        if rows["map"].null_count < len(rows) or rows["budget"].null_count < len(rows):
            flush_products(self.run)
        self._write_part(rows)

    def _write_part(self, rows: pa.Table) -> None:
        number, self._next_part = self._next_part, self._next_part + 1
        url = files.join(self._parts, f"{number // _PARTS_IN_A_FOLDER:06}/{number:09}.parquet")
        files.write(url, to_parquet(rows, is_temporary=True), scratch=self.scratch)

    def publish(self, schema: pa.Schema, rows: Iterable[pa.Table], *, held: Spool, obsolete: Spool) -> None:
        """``held`` are good results that ``rows`` do not show. ``obsolete`` are products that neither names."""
        self.list_products(obsolete)
        if held:
            write_parquet(self._held, held.schema, held, scratch=self.scratch)
        write_parquet(self._scores, schema, rows, scratch=self.scratch)
        # Before any product goes, since these may name it.
        files.for_each(files.remove, [self._parts] if held else [self._held, self._parts])
        products.remove(self.run, obsolete)
        files.remove(self._work)
        files.remove_files([files.join(self.run, UNFINISHED)])
