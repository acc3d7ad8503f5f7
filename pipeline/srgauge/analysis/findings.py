"""Make findings that name rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from srgauge.analysis.verdict import Finding
from srgauge.core.layout import Array
from srgauge.runs.columns import pair_label
from srgauge.runs.schema import IDENTITY

_NAMED = 200


def names(table: pa.Table, rows: Array) -> tuple[str, ...]:
    """The first of these rows as people read them, with the protocol if the table has several."""
    listed = table.select(list(IDENTITY)).take(rows[:_NAMED]).to_pylist()
    if len(table["protocol"].unique()) > 1:
        return tuple(f"{pair_label(row)} [{row['protocol']}]" for row in listed)
    return tuple(map(pair_label, listed))


def about(kind: str, message: str, table: pa.Table, concerned: Array, order: Array | None = None) -> Iterator[Finding]:
    """A finding on the rows that are ``concerned``, if there are any. Those lowest in ``order`` are named first."""
    rows = np.flatnonzero(concerned)
    if len(rows):
        rows = rows if order is None else rows[np.argsort(order[rows], kind="stable")]
        yield Finding(kind, message, len(rows), names(table, rows))
