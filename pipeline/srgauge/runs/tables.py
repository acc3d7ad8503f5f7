"""The score table as Arrow, and as Parquet at any location."""

import json
from collections.abc import Sequence
from typing import Any, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq

from srgauge.core.errors import RequestError
from srgauge.runs.results import FORMAT, Result, Settings, require_known_format
from srgauge.storage import files

SCORES = "scores.parquet"
IDENTITY = ("dataset", "method", "scale", "group", "name", "protocol")

_TYPES = {
    str | None: pa.string(),
    int | None: pa.int64(),
    float | None: pa.float64(),
    tuple[str, ...] | None: pa.list_(pa.string()),
    tuple[float, ...] | None: pa.list_(pa.float64()),
}
RESULT_SCHEMA = pa.schema((name, _TYPES[hint | None]) for name, hint in get_type_hints(Result).items())
PAIR_SCHEMA = pa.schema(
    (name, {"scale": pa.int64(), "budget": pa.float64()}.get(name, pa.string()))
    for name in (*IDENTITY, "reference", "reconstruction", "mask", "budget")
)
_LEADING = (*IDENTITY, *Result._fields[1:8], "reference", "reconstruction", *Result._fields[8:])
COLUMNS = (*_LEADING, "mask", "budget", "key")


def from_rows(rows: Sequence[Sequence[Any]], schema: Any) -> Any:
    """A table from tuples in the schema's order."""
    columns = zip(*rows, strict=True) if rows else [[]] * len(schema)
    return pa.table([_column(column, field.type) for column, field in zip(columns, schema, strict=True)], schema=schema)


def _column(values: Sequence[Any], kind: Any) -> Any:
    try:
        return pa.array(values, kind)
    except UnicodeEncodeError:  # a file name may hold bytes that are not text
        return pa.array([value and value.encode(errors="backslashreplace").decode() for value in values], kind)


def to_parquet(table: Any) -> memoryview:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return memoryview(sink.getvalue())


def read_parquet(url: str, columns: Sequence[str] | None = None) -> Any:
    """One Parquet file. Columns that it lacks are left out."""
    data = files.read(url)
    try:
        return pq.ParquetFile(pa.BufferReader(data)).read(columns)
    except (pa.ArrowException, OSError):
        raise RequestError(f"{url} is not a whole Parquet file; check the path, or restore the file") from None


def with_settings(table: Any, settings: Settings, finished: str) -> Any:
    """The table with the metadata that lets it stand alone as a baseline."""
    record = {"format_version": FORMAT, "finished": finished, "settings": settings.to_json()}
    return table.replace_schema_metadata({"srgauge": json.dumps(record)})


def metadata_of(table: Any, url: str) -> tuple[Settings, str]:
    """The settings of a score table, and when it was finished."""
    text = (table.schema.metadata or {}).get(b"srgauge")
    if text is None:
        raise RequestError(f"{url} was not written by srgauge, or has lost its metadata; give a run's own {SCORES}")
    record = json.loads(text)
    require_known_format(record, url)
    return Settings.from_json(record["settings"]), record["finished"]
