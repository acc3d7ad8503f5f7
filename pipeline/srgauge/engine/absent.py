"""Pairs that a run had and that can no longer be found, and what is kept for the day that they come back."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from srgauge.runs.columns import equals, find_rows, pair_label, present
from srgauge.runs.schema import IDENTITY, SIDES, conform
from srgauge.storage.spool import Spool, ranges

BY_NAME = ("group", "name")
"""Rows of one identity share these, and so do most rows of one reference."""

GONE = (*IDENTITY, *SIDES, "given_range", "budget", "key")
"""The columns that a row keeps when its pair has gone."""

_FILES = ("reference", "reconstruction")
_SERIES = ("dataset", "method", "scale")


def gone_rows(earlier: pa.Table, labels: pa.Table) -> pa.Table:
    """The latest of the ``earlier`` rows of each identity that ``labels`` lack."""
    gone = earlier.select(GONE).filter(present(earlier, "name") & (find_rows(earlier, labels, IDENTITY) < 0))
    return gone.filter(find_rows(gone, gone, IDENTITY) == np.arange(len(gone)))


def vanished_rows(gone: Spool, labels: Spool, schema: pa.Schema) -> Iterator[pa.Table]:
    """A ``missing`` row for each that has gone, unless its files merely have other labels now."""
    if not gone:
        return
    columns = [*_SERIES, *_FILES]
    listed = Spool(labels.schema.empty_table().select(columns).schema, labels.select(columns))
    left, series = Spool(gone.schema), gone.schema.empty_table()
    for rows, now in ranges([gone, listed], ["reference"]):
        has_files = present(rows, "reconstruction")
        relabelled = has_files & (find_rows(rows, now, _FILES) >= 0)
        series = pa.concat_tables([series, rows.filter(relabelled)])
        series = series.take(np.unique(find_rows(series, series, _SERIES)))
        # A template with * names a reference's missing output after the reference, and its real outputs otherwise.
        relabelled |= ~has_files & (find_rows(rows, now, (*_SERIES, "reference")) >= 0)
        left.add(rows.filter(~relabelled))
    for rows in left:
        yield _missing(rows.filter(present(rows, "reconstruction") | (find_rows(rows, series, _SERIES) < 0)), schema)


def _missing(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    errors = [
        f"{pair_label(row)} was in this run, and {row['reconstruction'] or row['reference']} is no longer among its "
        "pairs; restore the files, or add --prune to drop it"
        for row in rows.select([*IDENTITY, *_FILES]).to_pylist()
    ]
    rows = rows.append_column("status", pa.repeat("missing", len(rows)))
    rows = rows.append_column("error", pa.array(errors, pa.string()))
    return conform(rows.append_column("flags", pa.array([[]] * len(rows), pa.list_(pa.string()))), schema)


def good_results(recorded: pa.Table) -> pa.Table:
    return recorded.filter(equals(recorded, "status", "ok") & present(recorded, "measures"))


def results_to_hold(recorded: Spool, unscored: Spool) -> Iterator[pa.Table]:
    """The latest good result of each of the ``unscored`` rows."""
    for earlier, rows in ranges([recorded, unscored], BY_NAME) if recorded and unscored else ():
        good = good_results(earlier)
        found = find_rows(rows, good, IDENTITY)
        yield good.take(found[found >= 0])
