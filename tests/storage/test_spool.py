"""Rows that are set aside come back whole, and in ranges that a join can rely on."""

from itertools import pairwise
from unittest import mock

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from srgauge.storage import spool
from srgauge.storage.parquet import ParquetFile, write_parquet

SCHEMA = pa.schema({"a": pa.string(), "b": pa.int64(), "place": pa.int64()})
KEYS = st.lists(st.tuples(st.none() | st.text("xyz", max_size=2), st.none() | st.integers(0, 3)), max_size=60)


def filled(keys):
    rows = [{"a": a, "b": b, "place": place} for place, (a, b) in enumerate(keys)]
    tables = (pa.Table.from_pylist(rows[start : start + 4], SCHEMA) for start in range(0, len(rows), 4))
    return spool.Spool(SCHEMA, tables)


def key(row):
    return [(row[name] is None, row[name]) for name in "ab"]


@given(KEYS, KEYS, st.integers(1, 70))
def test_ranges_rise_and_keep_equal_keys_together_in_their_order(first, second, size):
    with mock.patch.multiple(spool, ROWS=size, _MOST_RANGES=3):
        spools = [filled(first), filled(second)]
        found = [[table.to_pylist() for table in tables] for tables in spool.ranges(spools, "ab")]
        for place, one in enumerate(spools):
            expected = sorted(one.whole().to_pylist(), key=key)
            assert [row for tables in found for row in sorted(tables[place], key=key)] == expected
            assert [row for table in spool.in_order(one, "ab") for row in table.to_pylist()] == expected
    keys = [[key(row) for rows in tables for row in rows] for tables in found]
    assert all(max(earlier) < min(later) for earlier, later in pairwise(keys))


def test_an_open_parquet_file_outlives_its_replacement(tmp_path, monkeypatch):
    monkeypatch.setattr("srgauge.storage.parquet._IN_MEMORY", 1)
    monkeypatch.setattr(spool, "ROWS", 7)
    url, rows = str(tmp_path / "rows.parquet"), filled([("x", number) for number in range(40)])
    write_parquet(url, SCHEMA, rows)
    opened = ParquetFile(url)
    write_parquet(url, SCHEMA, [])
    assert max(map(len, opened.tables())) == 7
    assert pa.concat_tables(opened.tables()) == opened.read() == rows.whole()
    assert len(ParquetFile(url)) == 0
