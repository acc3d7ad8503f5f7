"""The steps that change a run. A row is the commit.

Workers write a map before they return its row. The driver flushes the maps to disk, records their rows in small
immutable parts, and at the end publishes one table in one atomic step. Only then does it remove what that table no
longer needs. After an interruption at any point, the published table is whole, its maps are there, and a file
shows that an update did not finish.

The run's *products* are the maps and encoded files that it wrote. Each is named in a row or, before it is begun, in
a list in the work folder. Nothing else is ever removed.
"""

import json
import uuid
from collections.abc import Collection, Iterable

import pyarrow as pa

from srgauge.core.errors import RequestError, StorageError
from srgauge.core.run_folder import ENCODED, HELD, MAPS, RECORD, SCORES, UNFINISHED, WORK
from srgauge.runs import maps
from srgauge.runs.columns import equals
from srgauge.runs.folder import flush_products
from srgauge.runs.metadata import metrics_from_json, record_of
from srgauge.runs.schema import conform, table_schema
from srgauge.runs.settings import Record
from srgauge.runs.upgrade import upgrade_scores
from srgauge.storage import files
from srgauge.storage.parquet import read_parquet, to_parquet

_PARTS_IN_A_FOLDER = 1000


def products_of(rows: pa.Table) -> set[str]:
    """The products that rows name, as paths within their run."""
    drawn = {path.rpartition("/")[0] for path in rows["map"].drop_null().to_pylist() if path}
    encoded = rows["reconstruction"].filter(rows["budget"].is_valid()).to_pylist()
    return drawn | {f"{ENCODED}/{files.basename(url)}" for url in encoded if url}


def _is_product(path: str) -> bool:
    """A table may have been edited, so a path that it gives must not lead out of the run's own folders."""
    top, *rest = path.replace("\\", "/").split("/")
    return top in (MAPS, ENCODED) and bool(rest) and all(part.strip(".") for part in rest)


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
        self._commands = files.join(self._work, "commands")
        self._scores, self._held = files.join(run, SCORES), files.join(run, HELD)
        self._next_part = 0
        self.scratch = files.join(self._commands, token)
        """This command's own folder. Workers that cannot see it are elsewhere, or have been superseded."""

    def mark_unfinished(self, cause: str = "") -> None:
        """With no cause the file is empty, which even a full disk can take."""
        files.write_through(files.join(self.run, UNFINISHED), cause.encode(errors="backslashreplace"))

    def recorded(self, schema: pa.Schema, *, may_be_damaged: bool = False) -> pa.Table:
        """Every row recorded so far, oldest first: those held aside, the published ones, and then the parts."""
        found = [schema.empty_table()]
        parts = [part.url for part in files.descendants(self._parts)]
        for url in (*filter(files.find, (self._held, self._scores)), *parts):
            try:
                found.append(conform(_without_manifest_columns(upgrade_scores(read_parquet(url), url)), schema))
            except RequestError:  # a part may be lost in a power cut; its pairs are scored again
                if url == self._scores and not may_be_damaged:
                    raise
        numbers = [name for url in parts if (name := files.basename(url).removesuffix(".parquet")).isdigit()]
        self._next_part = max(map(int, numbers), default=-1) + 1
        return pa.concat_tables(found)

    def has_scores(self) -> bool:
        return bool(equals(self.recorded(table_schema()), "status", "ok").any())

    def listed_products(self) -> set[str]:
        """What commands that did not finish were about to write or remove."""
        texts = [files.read(file.url).decode(errors="replace") for file in files.children(self._lists).values()]
        return {line for text in texts for line in text.split("\n")[:-1]}

    def list_products(self, paths: Collection[str]) -> None:
        if paths:
            text = "".join(f"{path}\n" for path in paths)
            files.write(files.join(self._lists, uuid.uuid4().hex), text.encode(), durable=True)

    def remove_products(self, paths: Iterable[str]) -> None:
        paths = sorted(filter(_is_product, paths))
        maps.remove_maps(self.run, [path for path in paths if path.startswith(MAPS)])
        files.for_each(files.remove, [files.join(self.run, path) for path in paths if path.startswith(ENCODED)])

    def discard_results(self, products: Collection[str]) -> None:
        """Start again. On a full disk this is what makes room, so it does not depend on any write."""
        try:
            self.list_products(products)
        except StorageError as error:
            if not error.full:
                raise
        for url in (self._scores, self._held, self._parts):
            files.remove(url)
        self.remove_products(products)

    def shut_out_earlier_commands(self) -> None:
        """Tasks that an earlier command left running can write only while its own folder is there."""
        files.remove(self._commands)

    def begin(self, record: Record, *, newcomers: pa.Table) -> None:
        """``newcomers`` label the rows that the run gains. It has them even if it stops before scoring them."""
        files.write(files.join(self.scratch, "open"), b"")
        if len(newcomers):
            self._write_part(newcomers)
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
        files.write(url, to_parquet(rows), scratch=self.scratch)

    def publish(self, table: pa.Table, *, held: pa.Table, obsolete: Collection[str]) -> None:
        """``held`` are good results that the table does not show. ``obsolete`` are products that neither names."""
        self.list_products(obsolete)
        if len(held):
            files.write(self._held, to_parquet(held), scratch=self.scratch, durable=True)
        files.write(self._scores, to_parquet(table), scratch=self.scratch, durable=True)
        if not len(held):
            files.remove(self._held)
        files.remove(self._parts)  # before any product goes, since a part may name it
        self.remove_products(obsolete)
        files.remove(self._work)
        files.remove(files.join(self.run, UNFINISHED))
