"""Make findings that name rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from srgauge.analysis.tallies import Lowest
from srgauge.analysis.verdict import Finding
from srgauge.core.layout import Array
from srgauge.runs.columns import Row, pair_label
from srgauge.runs.schema import IDENTITY
from srgauge.runs.stored import StoredRun, table_of

_NAMED = 200


class Concerned:
    """Counts the rows of a run that something concerns, and keeps the first ``most``, with any further ``columns``."""

    def __init__(self, run: StoredRun, *, columns: Sequence[str] = (), most: int = _NAMED) -> None:
        self._run, self._columns, self._first = run, [*IDENTITY, *columns], Lowest(most, ties=IDENTITY)
        self.count = 0

    def add(self, table: pa.Table, concerned: Array, order: Array | None = None) -> None:
        """Those lowest in ``order`` come first, and otherwise they come in order of identity."""
        if len(rows := np.flatnonzero(concerned)):
            self.count += len(rows)
            self._first.add(table.select(self._columns), rows, order=order)

    def merge(self, other: "Concerned") -> None:
        self.count += other.count
        self._first.merge(other._first)

    def rows(self) -> list[Row]:
        return self._first.rows()

    def names(self) -> tuple[str, ...]:
        """The first rows as people read them, with the protocol if the run has several."""
        if self.count and table_of(self._run).has_several("protocol"):
            return tuple(f"{pair_label(row)} [{row['protocol']}]" for row in self.rows())
        return tuple(map(pair_label, self.rows()))

    def finding(self, kind: str, message: str) -> Iterator[Finding]:
        """A finding on these rows, if there are any."""
        if self.count:
            yield Finding(kind, message, self.count, self.names())
