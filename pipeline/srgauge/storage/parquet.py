"""Arrow tables as Parquet files at any location."""

import contextlib
import io
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from srgauge.core.errors import Interrupted, RequestError
from srgauge.storage import files, spool

_ROW_GROUP = 1 << 16  # small enough that a reader can stream a table one group at a time
_IN_MEMORY = 16 << 20
_READ_AHEAD = 1 << 20  # of each column; without a limit a whole row group is read, and others write vast ones


def to_parquet(table: pa.Table, *, is_temporary: bool = False) -> memoryview:
    """A temporary file is written in the quickest way, not the smallest."""
    sink, thorough = pa.BufferOutputStream(), not is_temporary
    pq.write_table(table, sink, row_group_size=_ROW_GROUP, use_dictionary=thorough, write_statistics=thorough)
    return memoryview(sink.getvalue())


def write_parquet(url: str, schema: pa.Schema, tables: Iterable[pa.Table], *, scratch: str | None = None) -> None:
    """Write any number of rows as one file, durably and in one step. Only one of the tables is held at a time."""
    try:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            with pq.ParquetWriter(file, schema) as writer:
                for table in tables:
                    writer.write_table(table, row_group_size=_ROW_GROUP)
            files.write_from(url, file, scratch=scratch)
    except OSError as error:
        raise Interrupted(
            f"cannot prepare {url} in the temporary folder ({error.strerror or error}); make room there, or set "
            "TMPDIR to another"
        ) from None


class ParquetFile:
    """A file as it was when it was opened, even if it is replaced afterwards. Its length is in rows."""

    def __init__(self, url: str) -> None:
        self.url, file = url, files.snapshot(url)
        weakref.finalize(self, file.close)
        source: pa.NativeFile = pa.PythonFile(file, mode="r")  # type: ignore[arg-type]  # any file does
        if file.seek(0, io.SEEK_END) <= _IN_MEMORY:  # a program may keep more runs than it can have open files
            with file:
                file.seek(0)
                source = pa.BufferReader(file.read())
        self._open(source)

    def __getstate__(self) -> tuple[str, bytes]:
        """An open file cannot go to another process, but its bytes can."""
        return self.url, self._source.read_at(self._source.size(), 0)

    def __setstate__(self, state: tuple[str, bytes]) -> None:
        self.url, data = state
        self._open(pa.BufferReader(data))

    def _open(self, source: pa.NativeFile) -> None:
        self._source = source
        with self._reading():
            self._file = pq.ParquetFile(source, pre_buffer=False, buffer_size=_READ_AHEAD)
            self.schema = self._file.schema_arrow

    def __len__(self) -> int:
        return self._file.metadata.num_rows

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """All rows. Columns that the file lacks are left out."""
        with self._reading():
            return self._file.read(None if columns is None else list(columns))

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Likewise, in order, at most ``spool.ROWS`` at a time."""
        for group in range(self._file.num_row_groups):
            yield from self._tables_of(group, columns)

    def rows(self, numbers: Sequence[int]) -> list[pa.Table]:
        """A table for each of a few rows. Only their row groups are read."""
        found, start = dict[int, pa.Table](), 0
        for group in range(self._file.num_row_groups):
            stop = start + self._file.metadata.row_group(group).num_rows
            tables = self._tables_of(group, None)
            while wanted := [number for number in numbers if start <= number < stop]:
                table = next(tables)
                found |= {number: table.take([number - start]) for number in wanted if number - start < len(table)}
                start += len(table)
            start = stop
        return [found[number] for number in numbers]

    def _tables_of(self, group: int, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        names = None if columns is None else list(columns)
        with self._reading():
            for batch in self._file.iter_batches(spool.ROWS, [group], names, use_threads=False):
                yield pa.Table.from_batches([batch]).replace_schema_metadata(self.schema.metadata)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (pa.ArrowException, OSError):
            raise RequestError(f"{self.url} is not a whole Parquet file; check the path, or restore the file") from None


def read_parquet(url: str) -> pa.Table:
    return ParquetFile(url).read()
