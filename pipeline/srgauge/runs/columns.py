"""Score columns as NumPy arrays, and the grouping of rows by their labels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.identity import label
from srgauge.core.layout import Array

Row = dict[str, Any]
"""Some columns of one row, by name. ``schema`` gives their types, but for metrics and a manifest's own."""

SERIES = ("protocol", "dataset", "scale", "method")
"""The columns whose rows may be averaged together."""


def numbers(table: pa.Table, column: str) -> Array:
    """A column as float64, with NaN for null, and throughout if the table lacks it."""
    if column not in table.column_names:
        return np.full(len(table), np.nan)
    return table[column].cast(pa.float64()).to_numpy()


def equals(table: pa.Table, column: str, value: str | int) -> Array:
    return np.asarray(pc.equal(table[column], pa.scalar(value)).fill_null(False))


def present(table: pa.Table, column: str) -> Array:
    return np.asarray(table[column].is_valid())


def distinct(table: pa.Table, column: str) -> list[str]:
    """The values of a column of text, in order of appearance, without null."""
    return [str(value) for value in table[column].unique().drop_null().to_pylist()]


def with_column(table: pa.Table, column: str, values: "pa.Array[Any] | pa.ChunkedArray[Any]") -> pa.Table:
    return table.set_column(table.column_names.index(column), column, values)


def only_where(kept: Array, values: "pa.ChunkedArray[Any]") -> "pa.ChunkedArray[Any]":
    """With null elsewhere."""
    return values.take(pa.array(np.arange(len(values)), pa.int64(), mask=~kept))


def row_at(table: pa.Table, index: int) -> Row:
    return table.slice(index, 1).to_pylist()[0]


def codes(table: pa.Table, columns: Sequence[str]) -> Array:
    """A small integer for each row, equal where all of ``columns`` are. Nulls equal each other."""
    combined = np.zeros(len(table), np.int64)
    for column in columns:
        if table[column].null_count == len(table):
            continue
        encoded = table[column].combine_chunks().dictionary_encode(null_encoding="encode")
        if len(encoded.dictionary) > 1:
            merged = pa.array(combined * len(encoded.dictionary) + encoded.indices.to_numpy())
            combined = merged.dictionary_encode().indices.to_numpy().astype(np.int64)
    return combined


def find_rows(table: pa.Table, other: pa.Table, columns: Sequence[str]) -> Array:
    """For each row of ``table``, the number of the last row of ``other`` that is equal in ``columns``, or -1."""
    if not (len(table) and len(other)):
        return np.full(len(table), -1)
    ids = codes(pa.concat_tables([table.select(list(columns)), other.select(list(columns))]), columns)
    place = np.full(len(ids), -1)
    np.maximum.at(place, ids[len(table) :], np.arange(len(other)))
    found: Array = place[ids[: len(table)]]
    return found


def partition(table: pa.Table, columns: Sequence[str]) -> Iterator[tuple[Row, Array]]:
    """Each combination of values in ``columns``, in order, with the numbers of its rows."""
    if not len(table):
        return
    ids = codes(table, columns)
    order = np.argsort(ids, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)
    labels = table.select(list(columns)).take([int(rows[0]) for rows in groups]).to_pylist()
    yield from sorted(zip(labels, groups, strict=True), key=lambda one: label_order(one[0]))


def label_order(labels: Row) -> list[tuple[bool, object]]:
    """What sets of rows are listed by: their labels, with absent ones first."""
    return [(value is not None, value) for value in labels.values()]


def flag_masks(table: pa.Table) -> dict[str, Array]:
    """For each flag that occurs, which rows have it."""
    lists = table["flags"].combine_chunks()
    flags, rows = pc.list_flatten(lists).dictionary_encode(), np.asarray(pc.list_parent_indices(lists))
    masks = {}
    for index, name in enumerate(flags.dictionary.to_pylist()):
        masks[str(name)] = mask = np.zeros(len(table), bool)
        mask[rows[flags.indices.to_numpy() == index]] = True
    return masks


def pair_label(row: Row) -> str:
    """A row's identity, less its protocol, as people read it."""
    group = None if row["name"].startswith(f"{row['group']}/") else row["group"]
    return label(row["dataset"], row["method"], row["scale"], group, row["name"])
