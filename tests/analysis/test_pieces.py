"""Summaries and checks go through tables in pieces. Neither their size nor the order of the rows may show."""

import json
import os
import pickle
import random
import shutil
import zipfile
from itertools import pairwise
from unittest import mock

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import srgauge
from analysis import made_up
from kit import dataset
from srgauge.analysis import freshness
from srgauge.analysis.summary import summarize
from srgauge.render.summary import format_summary
from srgauge.runs.merging import Side, in_step
from srgauge.storage import parquet, spool

KEYS = st.lists(st.tuples(st.none() | st.text("x\u00e9", max_size=2), st.none() | st.integers(0, 3)), max_size=40)


@pytest.fixture(scope="module")
def real(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("real")
    options = {"protocol": ["standard", "skimage"], "metric": "mae", "maps": "none", "client": client}
    return srgauge.evaluate(*dataset(folder, 1), folder / "run", **options).scores


def roughly(value):
    if isinstance(value, dict):
        return {name: roughly(one) for name, one in value.items()}
    if isinstance(value, list):
        return list(map(roughly, value))
    return pytest.approx(value, rel=1e-11, abs=1e-13) if isinstance(value, float) else value


def answers(now, then, average):
    runs = srgauge.open_run(now), srgauge.open_run(then)
    found = [json.loads(format_summary(summarize(some, average=average), "json")) for some in (runs[:1], runs)]
    average = average if any(runs[0].scores["group"].to_pylist()) else "image"
    for baseline in (None, then):
        verdict = srgauge.check(now, baseline, average=average, min_psnr=24.9, max_mean_mae=5, max_age="10000d")
        found.append(json.loads(verdict.format("json")) | {"time": None, "age": None})
    return found


@pytest.mark.parametrize("seed", range(12))
def test_neither_pieces_nor_row_order_change_an_answer(tmp_path, real, monkeypatch, seed):
    sides, average = made_up.nights(real, seed), ("image", "group")[seed % 2]

    def answer(**options):
        paths = [
            made_up.write(tmp_path / f"{name}.parquet", real, rows, **options)
            for name, rows in zip("ab", sides, strict=True)
        ]
        return answers(*paths, average)

    expected = roughly(answer())
    monkeypatch.setattr(spool, "ROWS", max(len(sides[0]) // (9 if seed % 3 else 2), 1))
    assert answer(row_group_size=2 * spool.ROWS + 1) == expected
    for rows in sides[: 1 + seed % 4 // 2]:
        random.Random(seed).shuffle(rows)
    assert answer() == expected


def test_the_spread_of_many_close_values(tmp_path, real, monkeypatch):
    values = 0.999 + np.random.default_rng(0).normal(0, 1e-9, 100)
    rows = [real.to_pylist()[0] | {"name": str(number), "ssim": value} for number, value in enumerate(values)]
    monkeypatch.setattr(spool, "ROWS", 30)
    (cell,) = srgauge.open_run(made_up.write(tmp_path / "a.parquet", real, rows)).summary().cells
    assert cell.ssim_std == pytest.approx(values.std(ddof=1), rel=1e-6, abs=0)


@given(KEYS, KEYS, st.booleans(), st.integers(1, 4))
def test_tables_in_step_keep_equal_keys_together_in_their_order(first, second, are_sorted, size):
    def key(row):
        return [(row[name] is None, row[name]) for name in "ab"]

    schema = pa.schema({"a": pa.string(), "b": pa.int64(), "place": pa.int64()})
    given_rows = [[{"a": a, "b": b, "place": place} for place, (a, b) in enumerate(keys)] for keys in (first, second)]
    given_rows = [sorted(rows, key=key) if are_sorted else rows for rows in given_rows]
    with mock.patch.object(spool, "ROWS", size):
        sides = [Side(spool.Spool(schema, [pa.Table.from_pylist(rows, schema)]), schema) for rows in given_rows]
        found = [[table.to_pylist() for table in tables] for tables in in_step(sides, "ab")]
    for place, rows in enumerate(given_rows):
        assert [row for tables in found for row in sorted(tables[place], key=key)] == sorted(rows, key=key)
    keys = [[key(row) for rows in tables for row in rows] for tables in found]
    assert all(max(earlier) < min(later) for earlier, later in pairwise(keys))
    assert len(found) > 1 or max(len(set(first)), len(set(second))) <= 8 * size


def test_no_command_but_the_report_loads_the_table(tmp_path, command, evaluate, monkeypatch):
    hr, sr = dataset(tmp_path, 5)
    evaluate(hr, sr, "old")
    (sr / "003.png").unlink()
    run = evaluate(hr, sr)
    for name in ("whole", "read"):
        monkeypatch.setattr(f"srgauge.runs.scores.ScoreTable.{name}", property(lambda _: pytest.fail("it was loaded")))
    monkeypatch.setattr("srgauge.evaluate", lambda *_, **__: run)
    monkeypatch.setattr(spool, "ROWS", 2)
    (tmp_path / "v.json").write_text("{}")
    for arguments, code, words in (
        ("score hr sr -o run", 3, "1 of 5 rows have no score"),
        ("summary run old", 0, "sr (old)"),
        ("accept run base.parquet", 3, "1 rows have no score"),
        ("accept old base.parquet", 0, "now holds"),
        ("check run --baseline base.parquet --json v.json --history h.parquet", 3, "missing: sr 003"),
        ("map run 004 --baseline old -o map.png", 0, "map.png"),
        ("map run 005 -o map.png", 2, "it has 000, 001, 002, 003, 004"),
    ):
        done = command(*arguments.split())
        assert (done.code, words in done.out + done.err) == (code, True), arguments
    assert (run.failures["name"].to_pylist(), run.row("004")["name"], repr(run)) == (
        ["003"],
        "004",
        "<srgauge.Run run: 5 rows>",
    )
    assert pq.read_table("base.parquet").equals(pq.read_table("old/scores.parquet"), check_metadata=False)


@pytest.mark.parametrize("in_memory", [1, 1 << 20])
def test_a_run_stays_as_it_was_opened_and_can_be_pickled(tmp_path, evaluate, monkeypatch, in_memory):
    monkeypatch.setattr(parquet, "_IN_MEMORY", in_memory)
    run = evaluate(*dataset(tmp_path, 2))
    assert len(evaluate(*dataset(tmp_path, 3)).scores) == 3
    for one in (pickle.loads(pickle.dumps(run)), run):
        assert (one.summary().cells[0].pairs, one.scores["name"].to_pylist()) == (2, ["000", "001"])


def test_a_table_that_another_program_rewrote(tmp_path, real, command):
    wide = pa.schema(
        [field.with_type(pa.large_string()) if field.type == pa.string() else field for field in real.schema]
    )
    pq.write_table(real, "same.parquet")
    pq.write_table(real.cast(wide.with_metadata(real.schema.metadata)), "wide.parquet")
    pq.write_table(real.drop_columns("status"), "lost.parquet")
    pq.write_table(real.set_column(real.column_names.index("psnr"), "psnr", [["high", "low"]]), "text.parquet")
    assert command("summary", "wide.parquet").out == command("summary", "same.parquet").out
    assert command("check", "wide.parquet", "--baseline", "same.parquet").code == 0
    for name, words in (("lost", "has lost its column status"), ("text", "has another type")):
        for arguments in (["summary"], ["check", "same.parquet", "--baseline"]):
            done = command(*arguments, f"{name}.parquet")
            assert (done.code, words in done.err) == (2, True)


@pytest.mark.parametrize("store", ["disk", "memory"])
def test_changed_inputs_are_found_in_every_piece(tmp_path, evaluate, monkeypatch, request, store):
    dataset(tmp_path / "data", 7, (("a", 3), ("b", 6)), (16, 16))
    system, root = fsspec.filesystem("file"), str(tmp_path / "data")
    if store == "memory":
        system, root = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
        system.put(str(tmp_path / "data"), root, recursive=True)
        request.addfinalizer(lambda: system.rm(root, recursive=True))
    run = evaluate(f"{root}/hr", [f"{root}/a", f"{root}/b"], maps="none")
    monkeypatch.setattr(spool, "ROWS", 3)
    monkeypatch.setattr(freshness, "MANY", 3)
    assert srgauge.check(run, min_psnr=1)
    for name in ("hr/005", "b/005", "b/000"):
        system.pipe_file(f"{root}/{name}.png", os.urandom(9))
    system.rm_file(f"{root}/a/002.png")
    (finding,) = srgauge.check(run, min_psnr=1).findings
    assert (finding.count, finding.pairs) == (3, ("a 005", "b 000", "b 005"))
    system.rm(f"{root}/hr", recursive=True)
    assert srgauge.check(run, min_psnr=1).findings[0].pairs == ("b 000", "b 005")


def test_a_changed_member_of_an_archive(tmp_path, evaluate, monkeypatch):
    monkeypatch.setattr(freshness, "MANY", 2)
    hr, sr = dataset(tmp_path, 3, shape=(16, 16))
    run = evaluate(hr, shutil.make_archive(tmp_path / "net", "zip", sr), maps="none")
    assert srgauge.check(run, min_psnr=1)
    with zipfile.ZipFile(tmp_path / "net.zip", "w") as archive:
        archive.writestr("001.png", b"other")
    assert srgauge.check(run, min_psnr=1).findings[0].pairs == ("net 001",)


def test_accept_without_a_temporary_folder(tmp_path, real, command, monkeypatch):
    pq.write_table(real, "a.parquet")
    monkeypatch.setattr(parquet, "_IN_MEMORY", 1)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    done = command("accept", "a.parquet", "b.parquet")
    assert (done.code, "TMPDIR" in done.err, os.path.exists("b.parquet")) == (3, True, False)
