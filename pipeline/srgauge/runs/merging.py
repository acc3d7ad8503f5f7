"""Go through several tables together, in the order of their keys, however long they are."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.runs.columns import present, row_at
from srgauge.storage import spool

_PIECES_AT_ONCE = 8

Key = list[tuple[bool, object]]


class Rows(Protocol):
    """Rows that can be read in pieces, as often as needed: a published table, or a spool."""

    def __len__(self) -> int: ...

    def select(self, columns: Sequence[str]) -> Iterator[pa.Table]: ...


class Side(NamedTuple):
    """Some rows, and the columns of them that are wanted."""

    rows: Rows
    schema: pa.Schema

    def pieces(self) -> Iterator[pa.Table]:
        return self.rows.select(self.schema.names)

    def joined(self, pieces: Iterable[pa.Table]) -> pa.Table:
        return pa.concat_tables([*pieces, self.schema.empty_table()]).combine_chunks()


def in_step(sides: Sequence[Side], keys: Sequence[str]) -> Iterator[list[pa.Table]]:
    """A table of each side for one range of keys after another. Rows with equal keys fall in one range, in order.

    Published tables are sorted, so they are only read. Others are first sorted on disk, unless one range holds all.
    """
    if max(len(side.rows) for side in sides) <= _PIECES_AT_ONCE * spool.ROWS:
        yield [side.joined(side.pieces()) for side in sides]
        return
    readers = [_Reader(side, keys) for side in sides]
    unfinished = list(readers)
    while unfinished:
        behind = min(unfinished, key=lambda reader: reader.reached)
        if not behind.read_on():
            unfinished.remove(behind)
        limit = min((reader.reached for reader in unfinished), default=None)
        tables = [reader.take_below(limit) for reader in readers]
        if any(map(len, tables)):
            yield tables


class _Reader:
    """One side in order. Every row whose key is below ``reached`` has been read."""

    def __init__(self, side: Side, keys: Sequence[str]) -> None:
        self._side, self._keys, self._held = side, list(keys), side.schema.empty_table()
        self.reached: Key = []
        if _is_sorted(side.rows, keys):
            self._pieces = side.pieces()
        else:
            self._pieces = spool.in_order(spool.Spool(side.schema, side.pieces()), keys)

    def read_on(self) -> bool:
        """False if there is no more."""
        piece = next(filter(len, self._pieces), None)
        if piece is not None:
            self._held = self._side.joined([self._held, piece])
            self.reached = _key(piece.select(self._keys), len(piece) - 1)
        return piece is not None

    def take_below(self, limit: Key | None) -> pa.Table:
        keys, count = self._held.select(self._keys), len(self._held)
        if limit is not None:
            count = bisect_left(range(count), limit, key=lambda row: _key(keys, row))
        taken, self._held = self._held.slice(0, count), self._held.slice(count)
        return taken


def _key(keys: pa.Table, row: int) -> Key:
    """It sorts as Arrow does, with nulls last."""
    return [(value is None, value) for value in row_at(keys, row).values()]


def _is_sorted(rows: Rows, keys: Sequence[str]) -> bool:
    reached: Key = []
    for piece in filter(len, rows.select(keys)):
        if _key(piece, 0) < reached or _falls(piece):
            return False
        reached = _key(piece, len(piece) - 1)
    return True


def _falls(keys: pa.Table) -> bool:
    """Whether any row sorts before the one above it."""
    above, below, tied = keys.slice(0, len(keys) - 1), keys.slice(1), np.ones(len(keys) - 1, bool)
    for name in keys.column_names:
        had, has = present(above, name), present(below, name)
        if (tied & ((has & ~had) | np.asarray(pc.less(below[name], above[name]).fill_null(False)))).any():
            return True
        tied &= ~(had | has) | np.asarray(pc.equal(below[name], above[name]).fill_null(False))
    return False
