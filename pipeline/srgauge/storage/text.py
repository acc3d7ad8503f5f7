"""A file name may hold bytes that are not text. A table cannot, so it has them spelt out."""

import re
from collections.abc import Iterable, Mapping

import pyarrow as pa

_SPELT_OUT = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def location_of(stored: str) -> str:
    """The location that a table's text stands for."""
    return _SPELT_OUT.sub(lambda match: chr(int(match[1], 16)), stored) if "\\" in stored else stored


def as_table(columns: Mapping[str, Iterable[object]], schema: pa.Schema) -> pa.Table:
    """These columns of the schema, with any text among them storable."""
    schema = pa.schema([schema.field(name) for name in schema.names if name in columns])
    try:
        return pa.table(dict(columns), schema=schema)
    except UnicodeEncodeError:
        plain = {name: [storable(v) if isinstance(v, str) else v for v in values] for name, values in columns.items()}
        return pa.Table.from_pydict(plain, schema)
