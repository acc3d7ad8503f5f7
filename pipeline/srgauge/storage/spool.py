"""More rows than memory should hold: set them aside on disk, and take them back in ranges of their keys."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import Interrupted

ROWS = 20_000
"""How many rows are worked on at once."""

_MOST_RANGES = 64  # at one cut, or shuffled rows would end in slivers whose number grows as the square
_SAMPLES_IN_A_RANGE = 32
_WRITING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Packed(NamedTuple):
    """A table that travels. Pickling a slice of one as it is would carry the whole of it along."""

    table: pa.Table

    def __reduce__(self) -> tuple[Callable[[bytes], "Packed"], tuple[bytes]]:
        return _unpacked, (_serialized(self.table).to_pybytes(),)


def _unpacked(data: bytes) -> Packed:
    return Packed(_deserialized(data))


def _serialized(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_WRITING) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _deserialized(data: bytes, columns: list[int] | None = None) -> pa.Table:
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=columns)
    return pa.ipc.open_stream(data, options=options).read_all()


class _Extent(NamedTuple):
    start: int
    length: int
    rows: int


class _Scratch:
    """A temporary file without a name, so that not even a crash leaves it behind."""

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115  # it lives as long as this object
        weakref.finalize(self, file.close)
        return file

    def put(self, table: pa.Table) -> _Extent:
        data = _serialized(table)
        try:
            extent = _Extent(start=self._file.seek(0, os.SEEK_END), length=self._file.write(data), rows=len(table))
            self._file.flush()
        except OSError as error:
            raise Interrupted(
                f"cannot write to the temporary folder ({error.strerror}); make room there, or set TMPDIR to another"
            ) from None
        return extent

    def get(self, extent: _Extent, columns: list[int] | None = None) -> pa.Table:
        self._file.seek(extent.start)
        return _deserialized(self._file.read(extent.length), columns)


class Spool:
    """Rows of one schema, in the order in which they were added. They stay in memory while they are few.

    Iterating gives them in tables of up to a few times ``ROWS``, as often as needed. Its length is in rows.
    """

    def __init__(self, schema: pa.Schema, tables: Iterable[pa.Table] = ()) -> None:
        self.schema, self._scratch = schema, _Scratch()
        self._stored: list[_Extent] = []
        self._waiting: list[pa.Table] = []
        self._rows = self._rows_waiting = 0
        for table in tables:
            self.add(table)

    def __len__(self) -> int:
        return self._rows

    def add(self, table: pa.Table) -> None:
        for start in range(0, len(table), ROWS):
            self._waiting.append(piece := table.slice(start, ROWS))
            self._rows += len(piece)
            self._rows_waiting += len(piece)
            if self._rows_waiting >= ROWS:
                self._stored.append(self._scratch.put(self._joined(self._waiting)))
                self._waiting, self._rows_waiting = [], 0

    def __iter__(self) -> Iterator[pa.Table]:
        return self.select(self.schema.names)

    def select(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """As iterating, but only these columns are read."""
        places, tables, rows = list(map(self.schema.names.index, columns)), list[pa.Table](), 0
        for extent in self._stored:
            tables.append(self._scratch.get(extent, places).select(list(columns)))
            if (rows := rows + extent.rows) >= ROWS or extent is self._stored[-1]:
                joined, tables, rows = self._joined(tables), [], 0
                yield joined
        if self._waiting:
            self._waiting = [self._joined(self._waiting)]
            yield self._waiting[0].select(list(columns))

    def whole(self) -> pa.Table:
        return self._joined([*map(self._scratch.get, self._stored), *self._waiting])

    def _joined(self, tables: list[pa.Table]) -> pa.Table:
        return pa.concat_tables(tables or [self.schema.empty_table()]).combine_chunks()

    def _divided(self, limits: pa.Table) -> list["Spool"]:
        """A spool for each range. They share one file."""
        parts, scratch = [Spool(self.schema) for _ in range(len(limits) + 1)], _Scratch()
        for table in self:
            for number, piece in _cut(table, limits):
                part = parts[number]
                part._scratch = scratch
                part._stored.append(scratch.put(piece))
                part._rows += len(piece)
        return parts


def ranges(spools: Sequence[Spool], keys: Sequence[str]) -> Iterator[list[pa.Table]]:
    """The rows of several spools, a range of their keys at a time, in rising order. There is at least one range.

    Each gives a table for each spool. Rows with equal keys fall in one range and keep their order, so a join can be
    made range by range. A range has about ``ROWS`` rows of the longest spool, unless more share a key.
    """
    count = -(-max(map(len, spools)) // ROWS)
    if count <= 1:
        yield [spool.whole() for spool in spools]
        return
    limits = _limits(spools, keys, min(count, _MOST_RANGES))
    for parts in filter(any, zip(*(spool._divided(limits) for spool in spools), strict=True)):
        size = max(map(len, parts))
        if size > 2 * ROWS and sum(map(len, parts)) < sum(map(len, spools)):
            yield from ranges(parts, keys)
        else:
            yield [part.whole() for part in parts]


def in_order(spool: Spool, keys: Sequence[str], *, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """A spool's rows sorted by ``keys``, with all their columns or these."""
    for (table,) in ranges([spool], keys):
        yield sorted_by(table if columns is None else table.select(list(columns)), keys)


def sorted_by(table: pa.Table, keys: Sequence[str]) -> pa.Table:
    """With nulls last. Rows that are equal keep their order."""
    return _taken(table, _order(table, keys))


def _order(table: pa.Table, keys: Sequence[str]) -> "pa.UInt64Array":
    telling = [key for key in keys if table[key].null_count < len(table)] or keys[:1]
    return pc.sort_indices(table, sort_keys=[(key, "ascending") for key in telling])


def _taken(table: pa.Table, order: "pa.UInt64Array") -> pa.Table:
    """Rows are often in order already, and copying them would cost more than sorting did."""
    return table if np.array_equal(order, np.arange(len(table))) else table.take(order)


def _limits(spools: Sequence[Spool], keys: Sequence[str], count: int) -> pa.Table:
    """The keys at which each range but the first starts, from a sample."""
    step = max(max(map(len, spools)) // (count * _SAMPLES_IN_A_RANGE), 1)
    tables = (table for spool in spools for table in spool.select(keys))
    sample = pa.concat_tables([table.take(np.arange(0, len(table), step)) for table in tables]).combine_chunks()
    return sample.take(_order(sample, keys).take(np.arange(1, count) * len(sample) // count))


def _cut(table: pa.Table, limits: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    """The rows that fall in each range. Sorted among the rows, each limit comes before those that equal it."""
    both = pa.concat_tables([limits, table.select(limits.column_names)]).combine_chunks()
    order = _order(both, limits.column_names).to_numpy()
    is_limit = order < len(limits)
    table = _taken(table, pa.array(order[~is_limit] - len(limits), pa.uint64()))
    edges = [0, *(np.flatnonzero(is_limit) - np.arange(len(limits))).tolist(), len(table)]
    for number in np.flatnonzero(np.diff(edges)).tolist():
        yield number, table.slice(edges[number], edges[number + 1] - edges[number])
