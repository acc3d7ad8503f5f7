"""What any release stored must open whole, and update.

``format1`` and ``format1-more`` were written by 0.1.0, from the files of the ``inputs`` fixture: never regenerate them.
"""

import shutil
from pathlib import Path

import fsspec
import imagecodecs
import numpy as np
import pyarrow.parquet as pq
import pytest

import srgauge
from kit import image_pair, rows, save
from watching import watch_scoring

SR = {"protocol": "sr", "scale": 2}
MANIFEST = (
    "reference,reconstruction,scene,iso,mae\nhr/0.png,sr/0.png,indoor,100,low\nhr/1.png,sr/1.png,outdoor,800,high\n"
)


@pytest.fixture
def stored(tmp_path):
    """A copy of all that is stored, in the test's folder."""
    here = Path(__file__).parent
    shutil.copytree(here / "format1", tmp_path / "format1")
    return shutil.copytree(here / "format1-more", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def inputs():
    memory = fsspec.filesystem("memory")
    pairs = {("hr", "sr", index): image_pair((20, 24, 3), index) for index in range(2)}
    pairs["grey-hr", "grey-sr", 0] = image_pair((20, 24))
    for (*folders, index), images in pairs.items():
        for folder, pixels in zip(folders, images, strict=True):
            memory.pipe(f"/{folder}/{index}.png", imagecodecs.png_encode(pixels, level=1))
    memory.pipe("/pairs.csv", MANIFEST.encode())
    yield memory
    memory.rm(["/hr", "/sr", "/grey-hr", "/grey-sr", "/pairs.csv"], recursive=True)


def test_a_run_opens_whole(stored, evaluate):
    run = srgauge.open_run(stored / "format1")
    assert [row["status"] for row in rows(run)] == ["ok", "missing"]
    old = pq.read_table(stored / "format1/scores.parquet")
    assert run.scores.select(old.column_names).to_pylist() == old.to_pylist()
    for component in ("ssim", "luminance", "contrast", "structure"):
        assert np.nanmean(run.map("0", component=component)[:]) == pytest.approx(rows(run)[0][component], abs=1e-5)

    for index in range(2):
        for side, pixels in zip(("hr", "sr"), image_pair((20, 24, 3), index), strict=True):
            save(stored / side / f"{index}.npy", pixels)
    today = evaluate(stored / "hr", stored / "sr", **SR)
    for baseline in (run, stored / "baseline.parquet"):  # passing shows that the pixel hash is the same too
        assert srgauge.check(today, baseline, max_psnr_drop=1e-9, max_ssim_drop=1e-6).passed


def test_they_serve_in_every_command(stored, command, inputs):
    summary = command("summary", "format1", "baseline.parquet", "manifest", "codecs", "--format", "csv")
    assert (summary.code, len(summary.out.splitlines())) == (0, 5)
    assert command("check", "format1", "--baseline", "baseline.parquet").code == 3
    assert command("accept", "format1", "new.parquet").code == 3
    assert command("accept", "baseline.parquet", "new.parquet").code == 0
    assert command("check", "new.parquet", "--baseline", "baseline.parquet").code == 0
    assert "cannot take effect" in command("check", "baseline.parquet", "--max-age", "1h").err
    assert command("check", "interrupted", "--min-psnr", 1).code == 3
    for run in ("format1", "codecs", "manifest"):
        arguments = "--baseline", "baseline.parquet", "--history", "history.parquet", "-o", "r.html"
        assert command("report", run, *arguments).code == 0
        assert 'id="history"' in (stored / "r.html").read_text()
    assert command("accept", "manifest", "baseline.parquet").code == 0


def test_a_history_takes_new_rows(stored, command, inputs, evaluate):
    before = pq.read_table(stored / "history.parquet")
    evaluate("memory://hr", "memory://sr", metric="mae", **SR)
    assert command("check", "run", "--baseline", "baseline.parquet", "--history", "history.parquet").code == 0
    after = pq.read_table(stored / "history.parquet")
    assert after.select(before.column_names).to_pylist()[:2] == before.to_pylist()
    assert after["status"].to_pylist() == ["pass", "regression", "pass"]
    assert [value is None for value in after["mae"].to_pylist()] == [True, True, False]


@pytest.mark.parametrize(("name", "options"), [("format1", {"components": True}), ("interrupted", {})])
def test_a_run_is_scored_again_once(stored, inputs, evaluate, monkeypatch, name, options):
    scored, old_maps = watch_scoring(monkeypatch), list((stored / name).glob("maps.zarr/*/ssim"))
    for expected in (["sr/0", "sr/1"], []):
        run = evaluate("memory://hr", "memory://sr", name, **SR, **options)
        assert (scored(), run.complete) == (expected, True)
    assert {path.parent.exists() for path in old_maps} == {False}
    assert {path.name for path in (stored / name).iterdir()} == {"run.json", "scores.parquet", "maps.zarr"}
    assert run.map("1").shape == (20, 24)
    assert srgauge.check(run, stored / "baseline.parquet").passed


def test_a_comparison_of_codecs_updates(stored, inputs, client, monkeypatch):
    scored = watch_scoring(monkeypatch)
    for expected in (2, 0):
        run = srgauge.compare_codecs("memory://hr", stored / "codecs", bpp=4, codec="webp", client=client)
        assert (len(scored()), run.complete) == (expected, True)
    assert {str(path) for path in (stored / "codecs/encoded").rglob("*.*")} == {
        row["reconstruction"] for row in rows(run)
    }


def test_a_manifests_columns_and_a_range_survive(stored, inputs, evaluate, monkeypatch):
    scored, old = watch_scoring(monkeypatch), rows(srgauge.open_run(stored / "manifest"))
    for expected in (2, 0):
        run = evaluate(None, None, "manifest", manifest="memory://pairs.csv", data_range=300)
        assert len(scored()) == expected
    for column in ("scene", "iso", "mae", "data_range", "psnr"):
        assert [row[column] for row in rows(run)] == [row[column] for row in old]


def test_a_metric_can_take_the_name_that_a_manifests_column_had(stored, inputs, evaluate):
    inputs.pipe("/pairs.csv", MANIFEST.replace("mae", "noise").encode())
    run = evaluate(None, None, "manifest", manifest="memory://pairs.csv", data_range=300, metric="mae")
    assert [4 < row["mae"] < 6 for row in rows(run)] == [True, True]


def test_a_row_scored_under_a_changed_rule_does_not_survive(stored, inputs, evaluate):
    old = srgauge.open_run(stored / "grey")
    new = evaluate("memory://grey-hr", "memory://grey-sr", "grey", **SR)
    assert rows(new)[0]["psnr"] - rows(old)[0]["psnr"] == pytest.approx(20 * np.log10(255 / 219), abs=1e-3)
    srgauge.accept(old, stored / "old.parquet")
    assert srgauge.check(new, stored / "old.parquet").status == "not comparable"
