"""The summary of a run whose update has not finished."""

import csv
import io
import json
import shutil
import subprocess

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import srgauge
from kit import PROGRAM, SLOW_PAIRS, contents, dataset, wait_for, with_hook
from srgauge.runs import progress
from srgauge.runs.schema import LABELS
from srgauge.storage import spool

PROTOCOLS = ["skimage", "standard"]


@pytest.fixture
def scores(tmp_path, evaluate):
    """The table of six pairs under two protocols, whose run is marked as unfinished."""
    table = evaluate(*dataset(tmp_path, 6, shape=(16, 16)), protocol=PROTOCOLS, maps="none").scores
    (tmp_path / "run/_srgauge.unfinished").touch()
    return table


@pytest.fixture
def record(tmp_path):
    def add(number, rows):
        path = tmp_path / f"run/_srgauge/parts/{number // 2:06}/{number:09}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(rows.replace_schema_metadata(), path)
        return path

    return add


def with_psnr(rows, value):
    return rows.set_column(rows.column_names.index("psnr"), "psnr", pa.array([value] * len(rows)))


def test_a_first_run(tmp_path, scores, record, command):
    shutil.move("run/scores.parquet", "base.parquet")
    assert "0 pairs finished and 0 waiting" in command("summary", "run").out
    record(0, scores.select(LABELS))
    record(1, scores.slice(0, 5))
    record(2, scores.slice(5)).write_bytes(b"PAR1")
    before, run = contents(tmp_path / "run"), srgauge.open_run("run")

    summary = run.summary()
    assert [(cell.pairs, cell.scored, cell.waiting) for cell in summary.cells] == [(6, 3, 3), (6, 2, 4)]
    assert summary.cells[0].psnr == pytest.approx(np.mean(scores["psnr"].to_pylist()[:5:2]))
    assert (summary.finished, summary.waiting, run.complete, repr(run)) == (
        False,
        4,
        False,
        "<srgauge.Run run: no table yet>",
    )
    for style in ("text", "markdown", "latex", "json"):
        done = command("summary", "run", "--format", style)
        assert (done.code, "2 pairs finished and 4 waiting" in done.out) == (0, True), style
    assert [row["waiting"] for row in csv.DictReader(io.StringIO(summary.format("csv")))] == ["3", "4"]

    with pytest.raises(srgauge.Interrupted, match="no table yet"):
        _ = run.scores
    assert srgauge.check(run, "base.parquet").status == "incomplete"
    for arguments in (
        "check run --baseline base.parquet",
        "check base.parquet --baseline run",
        "accept run new.parquet",
        "report run -o r.html",
        "map run 000 -o m.png",
    ):
        done = command(*arguments.split())
        assert (done.code, "no table yet" in done.out + done.err) == (3, True), arguments
    assert contents(tmp_path / "run") == before


@pytest.mark.parametrize(("rows", "remote"), [(1, False), (100, True)])
def test_the_last_row_of_a_pair_wins(tmp_path, scores, record, monkeypatch, request, rows, remote):
    assert "scores from before" in srgauge.open_run(tmp_path / "run").summary().notes[0]
    record(0, scores.slice(4).select(LABELS))
    record(1, with_psnr(scores.slice(8), 10.0))
    record(2, with_psnr(scores.slice(10), 20.0))
    record(3, scores.slice(8, 2).set_column(scores.column_names.index("status"), "status", pa.nulls(2, pa.string())))
    url = f"memory://{tmp_path.name}" if remote else tmp_path / "run"
    if remote:
        fsspec.filesystem("memory").put(str(tmp_path / "run"), url, recursive=True)
        request.addfinalizer(lambda: fsspec.filesystem("memory").rm(url, recursive=True))
    monkeypatch.setattr(spool, "ROWS", rows)
    run = srgauge.open_run(url)
    summary = run.summary()
    assert "3 pairs finished and 3 waiting" in summary.notes[0]
    assert summary.cells[0].psnr == pytest.approx(np.mean([*scores["psnr"].to_pylist()[:4:2], 20]))
    assert (run.scores == scores, srgauge.check(run, min_psnr=1).exit_code) == (True, 3)


def test_the_update_has_other_metrics_and_protocols(tmp_path, scores, record, evaluate):
    later = evaluate(tmp_path / "hr", tmp_path / "sr", "later", metric="mae", maps="none").scores
    shutil.copy(tmp_path / "later/run.json", tmp_path / "run")
    record(0, later.select(LABELS))
    record(1, later.slice(0, 1))
    (cell,) = srgauge.open_run(tmp_path / "run").summary().cells
    assert (cell.protocol, cell.scored, cell.waiting, cell.mae) == ("standard", 1, 5, later["mae"][0].as_py())


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_the_run_is_published_while_it_is_being_read(tmp_path, scores, record, monkeypatch, steps):
    run = tmp_path / "run"
    shutil.move(run / "scores.parquet", tmp_path)
    record(0, scores.select(LABELS))
    part, read = record(1, scores.slice(0, 4)), progress._read
    publishing = [
        lambda: shutil.move(tmp_path / "scores.parquet", run),
        part.unlink,
        (run / "_srgauge.unfinished").unlink,
    ]

    def late(*arguments):
        for step in publishing[:steps]:
            step()
        return read(*arguments)

    monkeypatch.setattr(progress, "_read", late)
    summary = srgauge.open_run(run).summary()
    assert ([cell.scored for cell in summary.cells], summary.waiting, summary.finished) == ([6, 6], 0, steps == 3)


def test_beside_a_running_command(tmp_path, spawn, command):
    dataset(tmp_path, 12, shape=(16, 16))
    held = 'while pair.name == "011" and not os.path.exists("go"): time.sleep(0.05)'
    hook = SLOW_PAIRS.format(log="log", seconds=0.15).replace("    return plain", f"    {held}\n    return plain")
    arguments = "score", "hr", "sr", "-o", "run", "--workers", 1, "--maps", "none"
    scoring = spawn(*PROGRAM, *arguments, env=with_hook(tmp_path / "hook", hook), stdout=subprocess.DEVNULL)

    def some_finished():
        done = command("summary", "run", "--format", "json")
        return done.code == 0 and [cell for cell in json.loads(done.out)["cells"] if cell["scored"]]

    (cell,) = wait_for(some_finished)
    assert (cell["scored"] + cell["waiting"], cell["waiting"] > 0) == (12, True)
    run = srgauge.open_run("run")
    (tmp_path / "go").touch()
    assert scoring.wait(60) == 0
    assert (run.summary().cells[0].scored, run.summary().notes) == (12, [])
