"""Projects that are moved, copied or checked out afresh, and files that are touched but not changed."""

import shutil

import numpy as np
import pytest
import tifffile
import zarr

import srgauge
from kit import dataset, image_pair, rows, save
from srgauge.engine import scoring
from srgauge.storage import files
from watching import watch_scoring

PLACES = "reference", "reconstruction", "mask", "key", "reference_modified", "reconstruction_modified", "mask_modified"
JOB = 'output = "run"\nreference = "hr"\nreconstruction = "out/{method}"\nmask = "mask.png"'


@pytest.fixture
def scored(monkeypatch):
    return watch_scoring(monkeypatch)


def results(run):
    return run.scores.drop_columns(list(PLACES)).to_pylist()


@pytest.fixture(params=["folders", "manifest", "job"])
def score(request, tmp_path, client, monkeypatch):
    """Scores the project in a folder, by relative paths."""
    first = tmp_path / "first"
    dataset(first, 3, (("out/a", 6), ("out/b", 9)))
    save(first / "mask.png", np.full((48, 60), 255, np.uint8))
    lines = [f"hr/00{number}.png,out/{method}/00{number}.png" for number in range(3) for method in "ab"]
    (first / "pairs.csv").write_text("\n".join(["reference,reconstruction", *lines]))
    (first / "job.toml").write_text(JOB)

    def run(folder):
        if request.param == "job":
            return srgauge.run_job(folder / "job.toml", client=client).run
        monkeypatch.chdir(folder)
        if request.param == "manifest":
            return srgauge.evaluate(None, None, "run", manifest="pairs.csv", mask="mask.png", client=client)
        return srgauge.evaluate("hr", ["./out/a", "out/b/"], "run", mask="mask.png", client=client)

    return run


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_run_follows_its_project(tmp_path, score, scored, how):
    first, second = tmp_path / "first", tmp_path / "second"
    before = results(score(first))
    how(first, second)
    scored()
    run = score(second)
    assert (scored(), results(run), run.complete) == ([], before, True)
    assert all(row[side].startswith(f"{second}/") for row in rows(run) for side in PLACES[:3])
    assert np.nanmean(run.map("001", method="b")[:]) == pytest.approx(run.row("001", method="b")["ssim"], abs=1e-5)
    assert srgauge.check(run, min_psnr=1).passed


def test_only_what_differs_in_a_fresh_checkout_is_scored(tmp_path, score, scored):
    first, second = tmp_path / "first", tmp_path / "second"
    score(first)
    shutil.copytree(first, second, copy_function=shutil.copyfile)
    save(second / "out/b/001.png", image_pair(seed=1, noise=30)[1])
    (second / "out/a/002.png").unlink()
    scored()
    run = score(second)
    assert scored() == ["b/001"]
    assert run.row("001", method="b")["psnr"] < 22
    assert run.row("002", method="a")["status"] == "missing"
    assert np.nanmean(run.map("001", method="b")[:]) == pytest.approx(run.row("001", method="b")["ssim"], abs=1e-5)


def test_the_same_inputs_by_other_relative_paths(tmp_path, client, scored, monkeypatch):
    dataset(tmp_path / "project", 2)
    monkeypatch.chdir(tmp_path / "project")
    srgauge.evaluate("hr", "sr", "run", client=client)
    scored()
    monkeypatch.chdir(tmp_path)
    assert srgauge.evaluate("project/hr", "project/sr", "project/run", client=client).complete
    assert scored() == []


def test_inputs_that_were_given_in_full_are_not_followed(tmp_path, evaluate):
    evaluate(*dataset(tmp_path / "first", 1))
    with pytest.raises(srgauge.RequestError, match="also holds"):
        evaluate(*dataset(tmp_path / "second", 1))


def write(path, pixels):
    if path.suffix == ".zarr":
        zarr.create_array(path, data=pixels, chunks=(256, 256), overwrite=True)
    else:
        tifffile.imwrite(path, pixels, tile=(256, 256))
        path.with_name(f"{path.name}.aux.xml").write_text("<PAMDataset></PAMDataset>")


@pytest.mark.parametrize(("name", "side", "tile"), [("a.zarr", 600, 256), ("a.zarr", 600, None), ("a.tif", 4200, None)])
def test_chmod_costs_no_score_and_one_changed_pixel_does(tmp_path, evaluate, scored, name, side, tile):
    x, y = (np.tile(pixels, (side // 60,) * 2) for pixels in image_pair((60, 60)))
    for folder, pixels in (("hr", x), ("sr", y)):
        (tmp_path / folder).mkdir()
        write(tmp_path / folder / name, pixels)
    folders, options = (tmp_path / "hr", tmp_path / "sr"), {"tile": tile, "maps": "none"}
    before = evaluate(*folders, **options)
    for path in tmp_path.glob("?r/**/*"):
        path.chmod(0o750)
    scored()
    after = evaluate(*folders, **options)
    assert (scored(), results(after)) == ([], results(before))
    assert after.scores["key"] != before.scores["key"]
    y[-1, -1] ^= 128
    write(tmp_path / "sr" / name, y)
    assert evaluate(*folders, **options).row("a")["mse"] != before.row("a")["mse"]


def test_touched_files_get_only_what_their_rows_lack(tmp_path, evaluate, monkeypatch):
    folders = dataset(tmp_path, 2)
    before = rows(evaluate(*folders))
    (folders[1] / "000.png").touch()
    monkeypatch.setattr(scoring.maps.MapWriter, "write_chunk", None)
    after = rows(evaluate(*folders, metric="mae"))
    assert [(row["map"], row["ssim"], row["mae"] > 0) for row in after] == [(r["map"], r["ssim"], True) for r in before]


def test_once_its_bytes_are_known_again_a_file_is_not_read(tmp_path, evaluate, monkeypatch):
    folders = dataset(tmp_path, 2)
    evaluate(*folders)
    (folders[1] / "000.png").touch()
    read, plain = [], files.read
    monkeypatch.setattr(files, "read", lambda url: read.append(url) or plain(url))
    for _ in range(2):
        evaluate(*folders)
    assert [url for url in read if url.endswith(".png")] == [str(folder / "000.png") for folder in folders]


def test_the_count_of_work_says_what_may_yet_be_kept(tmp_path, command):
    hr, sr = dataset(tmp_path, 3)
    command("score", hr, sr, "-o", "run")
    (sr / "001.png").chmod(0o600)
    words = "to score (1 only if their files' bytes have changed)"
    assert f"1 {words}, 2 up to date" in command("score", hr, sr, "-o", "run", "--dry-run").out
    assert f"1 of 3 pairs {words}" in command("score", hr, sr, "-o", "run").err
