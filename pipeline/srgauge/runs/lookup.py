"""Find the rows of one image by their labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from srgauge.core.errors import RequestError
from srgauge.core.identity import examples
from srgauge.runs.columns import Row, distinct, equals
from srgauge.runs.schema import IDENTITY
from srgauge.runs.scores import ScoreTable
from srgauge.storage.spool import Spool, ranges

_OFFERED = 8

Labels = Mapping[str, str | int | None]


def rows_named(table: ScoreTable, name: str, columns: Sequence[str] = ()) -> pa.Table:
    """The identities that have this name, each with any further ``columns`` and its ``number`` in the table."""
    found, start = [], 0
    for piece in table.select([*IDENTITY, *columns]):
        rows = np.flatnonzero(equals(piece, "name", name))
        found.append(piece.take(rows).append_column("number", pa.array(start + rows)))
        start += len(piece)
    return pa.concat_tables(found)


def only_row(table: ScoreTable, name: str, labels: Labels, *, run: str) -> Row:
    """The one row with this name and these labels. ``run`` is what errors call the table."""
    rows = _labelled(table, rows_named(table, str(name)), name, labels, run=run)
    _require_alike(rows, IDENTITY, name)
    return table.rows([rows["number"][0].as_py()])[0]


def rows_of_methods(table: ScoreTable, name: str, labels: Labels, *, run: str) -> pa.Table:
    """Likewise one for each method, as ``rows_named`` gives them with their ``reconstruction``."""
    rows = _labelled(table, rows_named(table, str(name), ["reconstruction"]), name, labels, run=run)
    _require_alike(rows, [column for column in IDENTITY if column != "method"], name)
    return rows


def _labelled(table: ScoreTable, rows: pa.Table, name: str, labels: Labels, *, run: str) -> pa.Table:
    if name not in distinct(rows, "name"):
        raise RequestError(f"{run} has no row with the name {name!r}; it has {_some_names(table)}")
    for column, value in labels.items():
        if column not in IDENTITY:
            raise RequestError(f"rows are chosen by {', '.join(IDENTITY)}, not by {column!r}")
        if value is not None:
            present = rows[column].unique().to_pylist()
            if value not in present:
                offer = examples([str(one) for one in present], _OFFERED)
                raise RequestError(f"{run} has no row with the {column} {value!r}; it has {offer}")
            rows = rows.filter(equals(rows, column, value))
    return rows


def _require_alike(rows: pa.Table, columns: Sequence[str], name: str) -> None:
    seen = {column: list(map(str, rows[column].unique().to_pylist())) for column in columns}
    if choices := [f"--{column} ({examples(values, _OFFERED)})" for column, values in seen.items() if values[1:]]:
        raise RequestError(f"{len(rows)} rows are named {name!r}; choose one with {' and '.join(choices)}")


def _some_names(table: ScoreTable) -> str:
    names = Spool(pa.schema({"name": pa.string()}), table.select(["name"]))
    first, count = list[str](), 0
    for (piece,) in ranges([names], ["name"]):
        found = distinct(piece, "name")
        first, count = (first + found)[:_OFFERED], count + len(found)
    return ", ".join(first) + (f" and {count - len(first):,} more" if count > len(first) else "")
