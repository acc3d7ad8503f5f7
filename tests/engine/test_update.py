"""Resuming and updating a run."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import srgauge
from kit import contents, dataset, image_pair, rows, save
from srgauge import Interrupted, RequestError
from srgauge.core.errors import StorageError
from srgauge.runs import lease
from srgauge.storage import files
from watching import watch_scoring


@pytest.fixture
def scored(monkeypatch):
    return watch_scoring(monkeypatch)


def assert_whole(folder):
    """The published table's maps are all there and all complete."""
    run = srgauge.open_run(folder)
    for row in rows(run):
        if row["map"]:
            assert np.nanmean(zarr.open_array(folder / row["map"], mode="r")[:]) == pytest.approx(row["ssim"], abs=1e-5)
    return run


def assert_tidy(folder):
    run = assert_whole(folder)
    assert {path.name for path in folder.iterdir()} == {"run.json", "scores.parquet", "maps.zarr"}
    groups = {(folder / row["map"]).parent for row in rows(run) if row["map"]}
    shards = {group.parent for group in groups}
    assert set((folder / "maps.zarr").iterdir()) == {folder / "maps.zarr/zarr.json", *shards}
    assert {path for shard in shards for path in shard.iterdir()} == groups | {shard / "zarr.json" for shard in shards}


def test_bad_pairs_become_rows_and_the_rest_are_stored(tmp_path, command):
    hr, sr = dataset(tmp_path, 5)
    (sr / "000.png").unlink()
    (sr / "001.png").write_bytes((sr / "001.png").read_bytes()[:200])
    save(sr / "002.png", image_pair((40, 60, 3))[0])
    done = command("score", hr, "-o", "run", sr)
    found = rows(srgauge.open_run("run"))
    assert done.code == 3
    assert [row["status"] for row in found] == ["missing", "error", "error", "ok", "ok"]
    for row, words in zip(
        found, ("no reconstruction", "001.png is cut short", "60 x 48 and the reconstruction 60 x 40"), strict=False
    ):
        assert words in row["error"]
        assert words in done.err
        assert (row["psnr"], row["ssim"], row["map"]) == (None, None, None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("nowhere sr", "does not exist"),
        ("hr sr/{name}.jpg", "no image matches"),
        ("hr sr --protocol sr", "give --scale"),
        ("hr sr --scale 4", "not used by the standard protocol"),
        ("hr sr --maps best", "all, none or worst:N"),
        ("hr", "at least one RECONSTRUCTION"),
        ("hr sr --workers 2 --scheduler tcp://127.0.0.1:1", "give one of them"),
        ("hr nosuch://sr", "cannot use"),
    ],
)
def test_an_unusable_request_exits_2_and_writes_nothing(tmp_path, command, arguments, words):
    dataset(tmp_path, 1)
    done = command("score", *arguments.split(), "-o", "run")
    assert (done.code, done.out) == (2, "")
    assert words in done.err
    assert not (tmp_path / "run").exists()


def test_only_new_changed_and_failed_pairs_are_scored(tmp_path, evaluate, scored):
    hr, sr, other = dataset(tmp_path, 5, (("sr", 6), ("other", 9)))
    good = (sr / "004.png").read_bytes()
    (sr / "004.png").write_bytes(b"broken")
    evaluate(hr, sr)
    scored()
    evaluate(hr, sr, tile=256)
    assert scored() == ["sr/004"]

    (sr / "004.png").write_bytes(good)
    shutil.copy(other / "001.png", sr / "001.png")
    for folder in (hr, sr, other):
        (folder / "002.png").unlink()
    run = evaluate(hr, [sr, other], prune=True)
    assert scored() == ["other/000", "other/001", "other/003", "other/004", "sr/001", "sr/004"]
    assert rows(run) == rows(evaluate(hr, [other, sr], "fresh"))
    assert_tidy(tmp_path / "run")


@pytest.mark.parametrize("changed", ["x.npy", "y.zarr", "mask.npy"])
def test_a_change_is_seen_with_the_same_size_and_time(tmp_path, evaluate, changed):
    x, y = image_pair((40, 40))
    zarr.create_array(tmp_path / "y.zarr", data=y, chunks=(20, 20), compressors=None)
    inputs = save(tmp_path / "x.npy", x), tmp_path / "y.zarr"
    mask = save(tmp_path / "mask.npy", np.ones_like(x))
    before = rows(evaluate(*inputs, mask=mask))[0]
    path = tmp_path / changed.replace(".zarr", ".zarr/c/1/1")
    info = path.stat()
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))
    assert rows(evaluate(*inputs, mask=mask))[0]["psnr"] != before["psnr"]


def test_the_choice_of_maps_can_change(tmp_path, evaluate, scored):
    folders = dataset(tmp_path, 5)
    plain = rows(evaluate(*folders, maps="none"))
    lowest = sorted(row["name"] for row in sorted(plain, key=lambda row: row["ssim"])[:2])
    everything = [row["name"] for row in plain]
    scored()
    for maps, mapped, work in (("worst:2", lowest, 2), ("all", everything, 3), ("worst:2", lowest, 0), ("none", [], 0)):
        found = rows(evaluate(*folders, maps=maps))
        assert [row["name"] for row in found if row["map"]] == mapped
        assert [row | {"map": None} for row in found] == plain
        assert len(scored()) == work
        assert_tidy(tmp_path / "run")
    assert [row["name"] for row in rows(evaluate(*folders, "fresh", maps="worst:2")) if row["map"]] == lowest


def test_deleted_maps_are_made_again(tmp_path, evaluate):
    folders = dataset(tmp_path, 2)
    evaluate(*folders)
    shutil.rmtree(tmp_path / "run/maps.zarr")
    evaluate(*folders)
    assert_tidy(tmp_path / "run")


def test_other_settings_or_fewer_inputs_are_refused_and_overwrite_spares_other_files(tmp_path, evaluate):
    hr, sr, other = dataset(tmp_path, 2, (("sr", 6), ("other", 9)))
    evaluate(hr, [sr, other], protocol="sr", scale=2)
    for name in ("notes.txt", "_mine", "maps.zarr/keep.txt"):
        (tmp_path / "run" / name).write_text("mine")
    before = contents(tmp_path / "run")
    for change, words in (
        ({"scale": 3}, r"\(scale= was 2, now 3\)"),
        ({"sigma": 2}, r"was sr, now sr\(sigma=2\)"),
        ({"data_range": 99}, "data_range="),
        ({"mask": hr}, "mask="),
    ):
        with pytest.raises(RequestError, match=words):
            evaluate(hr, [sr, other], **{"protocol": "sr", "scale": 2} | change)
    with pytest.raises(RequestError, match="other, which this would drop"):
        evaluate(hr, sr, protocol="sr", scale=2)
    for overwrite in (False, True):
        with pytest.raises(RequestError, match="does not exist"):
            evaluate(hr, [sr, other, tmp_path / "typo"], protocol="sr", scale=2, overwrite=overwrite)
    assert contents(tmp_path / "run") == before

    assert {(row["protocol"], row["method"]) for row in rows(evaluate(hr, sr, overwrite=True))} == {("standard", "sr")}
    assert [path.read_text() for path in before if path.name in ("notes.txt", "_mine", "keep.txt")] == ["mine"] * 3
    assert len(list((tmp_path / "run/maps.zarr").glob("*/*/ssim"))) == 2


def test_files_of_other_programs_are_never_replaced(tmp_path, evaluate):
    folders = dataset(tmp_path, 1)
    (tmp_path / "run").mkdir()
    (tmp_path / "run/scores.parquet").write_text("mine")
    with pytest.raises(RequestError, match="not an srgauge run"):
        evaluate(*folders, overwrite=True)
    assert contents(tmp_path / "run") == {tmp_path / "run/scores.parquet": b"mine"}


def test_a_run_inside_its_inputs_is_not_an_input(tmp_path, evaluate):
    folders = dataset(tmp_path, 2)
    assert rows(evaluate(*folders, "hr/run")) == rows(evaluate(*folders, "hr/run")) == rows(evaluate(*folders))


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_interruption_at_each_step_of_a_commit(tmp_path, evaluate, monkeypatch, overwrite):
    """From the nth change to the folder onwards nothing reaches it, as after a kill or on a full disk."""
    hr, sr = dataset(tmp_path, 3)
    evaluate(hr, sr, "start")
    save(sr / "000.png", image_pair(noise=20)[1])
    (hr / "002.png").unlink()
    old, new = rows(srgauge.open_run(tmp_path / "start")), rows(evaluate(hr, sr, "unbroken"))
    monkeypatch.setattr(lease, "_lives", lambda holder: False)  # the killed command was this same process
    allowed = [0]

    def limited(operation):
        def attempt(url, *arguments, **options):
            allowed[0] -= 1
            if allowed[0] < 0:
                raise StorageError(f"cannot write {url}: No space left on device")
            return operation(url, *arguments, **options)

        return attempt

    for step in range(100):
        folder = Path(shutil.copytree(tmp_path / "start", tmp_path / f"step{step}"))
        allowed[0] = step
        with monkeypatch.context() as patch:
            for name in ("write", "write_from", "write_through", "remove"):
                patch.setattr(files, name, limited(getattr(files, name)))
            try:
                evaluate(hr, sr, folder, overwrite=overwrite, prune=True)
            except (Interrupted, StorageError) as error:
                assert "No space left" in str(error)
        if allowed[0] >= 0:
            break
        if (folder / "scores.parquet").exists():
            run = assert_whole(folder)
            assert rows(run) in (old, new)
            assert rows(run) == new or not run.finished or step == 0
        assert rows(evaluate(hr, sr, folder, prune=True)) == new
        assert_tidy(folder)
    assert 15 < step < 99


def test_a_dry_run_shows_the_work_and_writes_nothing(tmp_path, command):
    hr, sr = dataset(tmp_path, 4, shape=(100, 100, 3))
    (sr / "003.png").unlink()
    before = contents(tmp_path)
    done = command("score", hr, sr, "-o", "run", "--dry-run")
    assert (done.code, contents(tmp_path)) == (0, before)
    assert f"{hr}/001.png <- {sr}/001.png" in done.out
    assert "3 to score, 0 up to date, 1 missing" in done.out
    assert "Maps: 3, about 51.0kB in 12 files" in done.out
    command("score", hr, sr, "-o", "run")
    assert sum(path.is_file() for path in (tmp_path / "run/maps.zarr").glob("*/**/*")) == 12
    assert "0 to score, 3 up to date" in command("score", hr, sr, "-o", "run", "--dry-run").out


def test_a_later_format_is_refused_and_not_overwritten(tmp_path, evaluate):
    folders = dataset(tmp_path, 1)
    evaluate(*folders)
    record = json.loads((tmp_path / "run/run.json").read_text())
    (tmp_path / "run/run.json").write_text(json.dumps(record | {"format_version": 3}))
    with pytest.raises(RequestError, match="upgrade srgauge"):
        evaluate(*folders)


def test_the_option_that_an_error_names_works_on_a_run_with_no_score(tmp_path, evaluate):
    for side, pixels in zip(("hr", "sr"), image_pair(), strict=True):
        save(tmp_path / side / "a.npy", pixels * 1e-6)
    folders = tmp_path / "hr", tmp_path / "sr"
    assert "--data-range" in rows(evaluate(*folders))[0]["error"]
    assert evaluate(*folders, data_range="reference").complete
    with pytest.raises(srgauge.RequestError, match="other settings"):
        evaluate(*folders, data_range=1)
