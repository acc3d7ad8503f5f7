"""Figures that are gathered from one piece of a table after another, for each *owner*: a numbered set of rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.layout import Array
from srgauge.runs.columns import Row, codes, label_order
from srgauge.storage import spool

_OWNER, _ORDER = "(owner)", "(order)"  # no metric can have these names


class Owners:
    """Numbers each combination of values in some columns, when it first appears."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns, self._numbers = list(columns), dict[tuple[object, ...], int]()
        self.labels: list[Row] = []

    def of(self, table: pa.Table) -> Array:
        """The owner of each row."""
        ids = codes(table, self._columns)
        examples = np.zeros(ids.max(initial=-1) + 1, np.int64)
        examples[ids] = np.arange(len(ids))
        found = table.select(self._columns).take(examples).to_pylist()
        owners: Array = np.array(list(map(self._number, found)), np.int64)[ids]
        return owners

    def _number(self, labels: Row) -> int:
        number = self._numbers.setdefault(tuple(labels.values()), len(self.labels))
        if number == len(self.labels):
            self.labels.append(labels)
        return number

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        """Each owner with its labels, in their order."""
        return iter(sorted(enumerate(self.labels), key=lambda one: label_order(one[1])))


class Tally:
    """A number for each owner: a count or a sum or, with another ``combine``, the least or the greatest value."""

    def __init__(self, combine: np.ufunc = np.add, *, start: float | np.uint64 = 0.0) -> None:
        self._combine, self._start, self._values = combine, start, np.full(0, start)

    def add(self, owners: Array, values: Array | float = 1.0) -> None:
        # A piece is added up apart, so that rounding errors do not pile up over millions of rows.
        piece = np.full(self._make_room(owners), self._start)
        self._combine.at(piece, owners, values)
        self._values = self._combine(self._values, piece)

    def of(self, owners: Array) -> Array:
        self._make_room(owners)
        values: Array = self._values[owners]
        return values

    def __getitem__(self, owner: int) -> float:
        value: float = self.of(np.array([owner])).item()
        return value

    def _make_room(self, owners: Array) -> int:
        if (lacking := int(owners.max(initial=-1)) + 1 - len(self._values)) > 0:
            self._values = np.append(self._values, np.full(lacking, self._start))
        return len(self._values)


class Lowest:
    """For each owner, the ``count`` rows that are lowest in some order. The columns ``ties`` decide between equals."""

    def __init__(self, count: int, *, ties: Sequence[str]) -> None:
        self._count, self._sorting = count, (_OWNER, _ORDER, *ties)
        self._kept: list[pa.Table] = []
        self._cutoff = Tally(np.minimum, start=np.inf)

    def add(self, table: pa.Table, rows: Array, *, order: Array | None = None, owners: Array | None = None) -> None:
        """Consider ``rows``, by their numbers. ``order`` and ``owners`` have a value for every row of the table."""
        order = np.zeros(len(table)) if order is None else order
        owners = np.zeros(len(table), np.int64) if owners is None else owners
        for start in range(0, len(rows) if self._count else 0, spool.ROWS):
            some = rows[start : start + spool.ROWS]
            if len(some := some[order[some] <= self._cutoff.of(owners[some])]):
                found = table.take(some).append_column(_OWNER, pa.array(owners[some]))
                self._keep(found.append_column(_ORDER, pa.array(order[some])))

    def _keep(self, found: pa.Table) -> None:
        table = pa.concat_tables([*self._kept, found]).combine_chunks()
        ranked = pc.sort_indices(table, sort_keys=[(name, "ascending") for name in self._sorting]).to_numpy()
        owners, order = table[_OWNER].to_numpy()[ranked], table[_ORDER].to_numpy()[ranked]
        place = np.arange(len(table)) - np.searchsorted(owners, owners)
        self._cutoff.add(owners[place == self._count - 1], order[place == self._count - 1])
        self._kept = [table.take(ranked[place < self._count])]

    def merge(self, other: "Lowest") -> None:
        for table in other._kept:
            self._keep(table)

    def rows(self, owner: int = 0) -> list[Row]:
        if not self._kept:
            return []
        start, stop = np.searchsorted(self._kept[0][_OWNER].to_numpy(), [owner, owner + 1]).tolist()
        return self._kept[0].slice(start, stop - start).drop_columns([_OWNER, _ORDER]).to_pylist()
