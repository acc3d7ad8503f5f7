"""The rows that wait to be scored, handed out a few pairs at a time."""

from collections import deque
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from srgauge.engine.batches import first_rows
from srgauge.engine.pacing import BatchSize
from srgauge.engine.work import NUMBER, WEIGHT
from srgauge.runs.columns import with_column
from srgauge.storage.spool import Spool

_MOST_SHARING = 16  # how far a batch may run on so that a reference is decoded once


class _Front:
    """One table of whole pairs, of which the first ``taken`` have been handed out."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows, self.taken, firsts = rows, 0, first_rows(rows)
        self.starts = np.append(firsts, len(rows))
        self.weight_before = np.append(0, rows[WEIGHT].to_numpy()[firsts].cumsum())

    def __len__(self) -> int:
        return len(self.starts) - 1 - self.taken

    def take(self, size: BatchSize) -> pa.Table:
        start, before = self.taken, self.weight_before
        last = start + min(len(self), size.most_items)
        stop = min(max(int(before.searchsorted(before[start] + size.weight)), start + 1), last)
        references, last = self.rows["reference"], min(last, stop + _MOST_SHARING - 1)
        while stop < last and (before[stop] + before[stop + 1]) / 2 - before[start] < size.most_weight:
            if references[int(self.starts[stop])] != references[int(self.starts[stop]) - 1]:
                break
            stop += 1
        self.taken = stop
        return self.rows.slice(self.starts[start], self.starts[stop] - self.starts[start])


class Backlog:
    """Its length is the pairs that are left, and ``weight`` is theirs. ``rows`` keeps all that were ever added."""

    def __init__(self, schema: pa.Schema) -> None:
        self.rows = Spool(schema)
        self.weight = self._pairs = 0
        self._fronts: deque[_Front] = deque()
        self._tables = self._whole_pairs()

    def __len__(self) -> int:
        return self._pairs

    def add(self, rows: pa.Table) -> None:
        """Call before any are taken. Rows of one pair that lie apart are numbered as different pairs."""
        is_first = np.zeros(len(rows), bool)
        is_first[first_rows(rows)] = True
        rows = with_column(rows, NUMBER, pa.array(self._pairs + is_first.cumsum() - 1))
        self.rows.add(rows)
        self._count(rows, 1)

    def take(self, size: BatchSize) -> pa.Table:
        """The rows of at least one pair."""
        while not (self._fronts and self._fronts[0]):
            if self._fronts:
                self._fronts.popleft()
            else:
                self._fronts.append(_Front(next(self._tables)))
        rows = self._fronts[0].take(size)
        self._count(rows, -1)
        return rows

    def give_back(self, rows: pa.Table) -> None:
        """They are the next to be taken."""
        self._fronts.appendleft(_Front(rows))
        self._count(rows, 1)

    def _count(self, rows: pa.Table, sign: int) -> None:
        weights = rows[WEIGHT].to_numpy()[first_rows(rows)]
        self._pairs += sign * len(weights)
        self.weight += sign * int(weights.sum())

    def _whole_pairs(self) -> Iterator[pa.Table]:
        """A spool's table may end within a pair."""
        carried, left = self.rows.schema.empty_table(), len(self.rows)
        for table in self.rows:
            left -= len(table)
            table = pa.concat_tables([carried, table]) if len(carried) else table
            end = int(first_rows(table)[-1]) if left else len(table)
            carried = table.slice(end)
            yield table.slice(0, end)
