"""Arrow tables as Parquet files at any location."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from srgauge.core.errors import RequestError
from srgauge.storage import files

_ROW_GROUP = 1 << 16  # small enough that a reader can stream a table one group at a time


def to_parquet(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=_ROW_GROUP)
    return memoryview(sink.getvalue())


def read_parquet(url: str, columns: Sequence[str] | None = None) -> pa.Table:
    """One Parquet file. Columns that it lacks are left out."""
    data = files.read(url)
    try:
        return pq.ParquetFile(pa.BufferReader(data)).read(None if columns is None else list(columns))
    except (pa.ArrowException, OSError):
        raise RequestError(f"{url} is not a whole Parquet file; check the path, or restore the file") from None
