"""Record finished rows and tiles every so often. That waits for the disk, and workers must not."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import pyarrow as pa

from srgauge.engine.saved_tiles import SavedTiles, Unsaved
from srgauge.runs.ledger import Ledger
from srgauge.storage import spool

_EVERY = 0.6


class Recorder:
    """``schema`` has the columns to record. Leaving records the rest, on Ctrl-C or a lost cluster too."""

    def __init__(self, ledger: Ledger, schema: pa.Schema, tiles: SavedTiles) -> None:
        self._ledger, self._schema, self._tiles = ledger, schema, tiles
        self._waiting: list[pa.Table] = []
        self._writer, self._writing = ThreadPoolExecutor(1), Future[None]()
        self._writing.set_result(None)
        self._due = time.monotonic() + _EVERY

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._writer:
            self._start()
            self._writing.result()

    def add(self, finished: list[pa.Table]) -> None:
        self._waiting += [rows.select(self._schema.names) for rows in finished]
        is_behind = sum(map(len, self._waiting)) > spool.ROWS
        if is_behind or (time.monotonic() >= self._due and self._writing.done()):
            self._start()

    def _start(self) -> None:
        self._writing.result()
        rows, self._waiting, tiles = self._waiting, [], self._tiles.unsaved()
        if rows or tiles:
            self._writing, self._due = self._writer.submit(self._write, rows, tiles), time.monotonic() + _EVERY

    def _write(self, rows: list[pa.Table], tiles: Unsaved | None) -> None:
        if rows:
            self._ledger.commit(pa.concat_tables(rows))
        if tiles:
            self._tiles.save(tiles)
