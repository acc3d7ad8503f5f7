"""A published table of scores, read a piece at a time and in today's format."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import pyarrow as pa

from srgauge.core.errors import RequestError
from srgauge.runs.columns import Row, equals, row_at
from srgauge.runs.merging import Side
from srgauge.runs.metadata import Metadata
from srgauge.runs.schema import conform, table_schema
from srgauge.runs.upgrade import upgrade_scores
from srgauge.storage.parquet import ParquetFile


class ScoreTable:
    """The table as it was when it was opened, which reads only its metadata. Its length is in rows."""

    def __init__(self, url: str) -> None:
        self._url, self._file = url, ParquetFile(url)
        empty = upgrade_scores(self._file.schema.empty_table(), url)
        self.schema, self.metadata = empty.schema, Metadata.of(empty, url)
        self._is_current = self.schema.equals(self._file.schema)
        self._several: dict[str, bool] = {}

    def __len__(self) -> int:
        return len(self._file)

    def __iter__(self) -> Iterator[pa.Table]:
        """Every column, a manifest's own too, in pieces."""
        return (upgrade_scores(piece, self._url) for piece in self._file.tables())

    @cached_property
    def whole(self) -> pa.Table:
        return upgrade_scores(self._file.read(), self._url).combine_chunks()  # or each take would copy every row

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        """A few whole rows, by their numbers."""
        return [row_at(upgrade_scores(table, self._url), 0) for table in self._file.rows(numbers)]

    def select(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Some columns in at least one piece. srgauge's own have their usual types, whoever wrote the file."""
        schema = self.side(columns).schema
        if not len(self):
            yield schema.empty_table()
        for piece in self._file.tables(columns) if self._is_current else self:
            try:
                yield conform(piece, schema)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise RequestError(f"a column of {self._url} has another type than srgauge gave it: {error}") from None

    def side(self, columns: Sequence[str]) -> Side:
        """Likewise, to be read beside other rows."""
        metrics = self.metadata.metrics
        if lost := [name for name in columns if name not in (*self.schema.names, *(one.name for one in metrics))]:
            raise RequestError(f"{self._url} has lost its column {lost[0]}; give a table with all of a run's columns")
        ours = table_schema(metrics)
        return Side(self, pa.schema((ours if name in ours.names else self.schema).field(name) for name in columns))

    def read(self, columns: Sequence[str]) -> pa.Table:
        """Likewise, in one piece."""
        return pa.concat_tables(self.select(columns)).combine_chunks()

    @cached_property
    def without_score(self) -> int:
        """How many rows are of missing and failed pairs."""
        return sum(int((~equals(piece, "status", "ok")).sum()) for piece in self.select(["status"]))

    def has_several(self, column: str) -> bool:
        """Whether its rows differ in a column."""
        if column not in self._several:
            seen = set[object]()
            for piece in self.select([column]):
                seen.update(piece[column].unique().to_pylist())
                if len(seen) > 1:
                    break
            self._several[column] = len(seen) > 1
        return self._several[column]
