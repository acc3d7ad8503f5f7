"""Score columns as NumPy arrays, and the grouping and averaging that summaries and checks share."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.layout import Array
from srgauge.datasets.pairs import label

SERIES = ("protocol", "dataset", "scale", "method")
"""The columns whose rows may be averaged together."""


def numbers(table: Any, column: str) -> Array:
    """A column as float64, with NaN for null."""
    values: Array = table[column].cast(pa.float64()).to_numpy()
    return values


def equals(table: Any, column: str, value: object) -> Array:
    mask: Array = pc.fill_null(pc.equal(table[column], value), False).to_numpy()
    return mask


def codes(table: Any, columns: Sequence[str]) -> Array:
    """A small integer for each row, equal where all of ``columns`` are. Nulls equal each other."""
    combined = np.zeros(len(table), np.int64)
    for column in columns:
        encoded = table[column].combine_chunks().dictionary_encode(null_encoding="encode")
        if len(encoded.dictionary) > 1:
            merged = pa.array(combined * len(encoded.dictionary) + encoded.indices.to_numpy())
            combined = merged.dictionary_encode().indices.to_numpy().astype(np.int64)
    return combined


def partition(table: Any, columns: Sequence[str]) -> Iterator[tuple[dict[str, Any], Array]]:
    """Each combination of values in ``columns``, in order, with the numbers of its rows."""
    if not len(table):
        return
    ids = codes(table, columns)
    order = np.argsort(ids, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)
    labels = table.select(columns).take([int(rows[0]) for rows in groups]).to_pylist()
    yield from sorted(zip(labels, groups, strict=True), key=lambda one: [(v is not None, v) for v in one[0].values()])


def flag_masks(table: Any) -> dict[str, Array]:
    """For each flag that occurs, which rows have it."""
    lists = table["flags"].combine_chunks()
    flags, rows = lists.flatten().dictionary_encode(), lists.value_parent_indices().to_numpy()
    masks = {}
    for index, name in enumerate(flags.dictionary.to_pylist()):
        masks[name] = np.zeros(len(table), bool)
        masks[name][rows[flags.indices.to_numpy() == index]] = True
    return masks


def finite_mean(values: Array, groups: Array | None = None) -> float | None:
    """The mean of the finite values or, given ``groups``, of each group's mean. Infinite if all are."""
    finite = np.isfinite(values)
    if not finite.any():
        return math.inf if np.isinf(values).any() else None
    if groups is None:
        return float(values[finite].mean())
    counts, sums = np.bincount(groups[finite]), np.bincount(groups[finite], values[finite])
    return float((sums[counts > 0] / counts[counts > 0]).mean())


def pooled_psnr(psnr: Array, pixels: Array) -> float | None:
    """PSNR of the squared error of all pixels together, each image's taken relative to its own range."""
    scored = ~np.isnan(psnr)
    if not scored.any():
        return None
    error = float(np.average(10 ** (-psnr[scored] / 10), weights=pixels[scored]))
    return -10 * math.log10(error) if error else math.inf


def pair_label(row: dict[str, Any]) -> str:
    """A row's identity, less its protocol, as people read it."""
    group = None if row["name"].startswith(f"{row['group']}/") else row["group"]
    return label(row["dataset"], row["method"], row["scale"], group, row["name"])
