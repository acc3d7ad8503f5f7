"""Pairs that a run had, and that vanish."""

import shutil

import pytest
import tifffile

import srgauge
from kit import contents, dataset, image_pair, rows, save
from srgauge.engine import update
from srgauge.runs import keys
from watching import watch_scoring

METHODS = ("methods/a", 6), ("methods/b", 9)


@pytest.fixture
def scored(monkeypatch):
    return watch_scoring(monkeypatch)


@pytest.fixture(params=["plain", "template", "manifest"])
def score(request, tmp_path, evaluate):
    """Scores two methods on three images, however they are named."""
    hr, *methods = dataset(tmp_path, 3, METHODS)
    lines = [f"hr/{index:03}.png,methods/{method}/{index:03}.png" for method in "ab" for index in range(3)]
    (tmp_path / "pairs.csv").write_text("\n".join(["reference,reconstruction", *lines]))
    if request.param == "manifest":
        return lambda **options: evaluate(None, None, manifest=tmp_path / "pairs.csv", **options)
    given = methods if request.param == "plain" else tmp_path / "methods/{method}/{name}.png"
    return lambda **options: evaluate(hr, given, **options)


def statuses(run):
    return [row["status"] for row in rows(run)]


def hide(folder, how):
    """Leave a folder empty. Returns a function that brings its files back."""
    away = folder.parent.parent / "away"
    if how == "folder":
        folder.rename(away)
        folder.mkdir()
        return lambda: away.replace(folder)
    away.mkdir()
    for path in list(folder.iterdir()):
        path.rename(away / path.name)
    return lambda: [(shutil.copy if how == "copies" else shutil.move)(path, folder) for path in list(away.iterdir())]


@pytest.mark.parametrize("how", ["folder", "files", "copies"])
def test_an_emptied_method_is_missing_and_nothing_is_redone_when_it_returns(tmp_path, score, scored, command, how):
    before, maps = rows(score()), contents(tmp_path / "run/maps.zarr")
    scored()
    restore = hide(tmp_path / "methods/b", how)
    for _ in range(2):
        assert statuses(score()) == ["ok"] * 3 + ["missing"] * 3
    assert command("check", "run", "--min-psnr", 1).code == command("accept", "run", "b.parquet").code == 3
    restore()
    for _ in range(2):
        run = score()
        assert [(row["psnr"], row["map"]) for row in rows(run)] == [(row["psnr"], row["map"]) for row in before]
    assert (scored(), contents(tmp_path / "run/maps.zarr")) == ([], maps)
    assert srgauge.check(run, min_psnr=1).passed


def test_a_file_that_returns_changed_is_scored(tmp_path, score, scored):
    score()
    restore = hide(tmp_path / "methods/b", "copies")
    score()
    restore()
    save(tmp_path / "methods/b/001.png", image_pair(seed=1, noise=20)[1])
    scored()
    assert score().row("001", method="b")["psnr"] < 25
    assert scored() == ["b/001"]
    assert len(list(tmp_path.glob("run/maps.zarr/*/*/ssim"))) == 6


def test_a_held_result_does_not_outlive_its_rules(tmp_path, evaluate, scored, monkeypatch):
    hr, b = dataset(tmp_path, 1, METHODS[1:])
    evaluate(hr, b)
    restore = hide(b, "files")
    evaluate(hr, b)
    restore()
    scored()
    monkeypatch.setattr(keys, "RULES", keys.RULES + 1)
    evaluate(hr, b)
    assert scored() == ["b/000"]


def test_a_tiff_that_returns_with_other_nodata_is_scored(tmp_path, evaluate):
    x, y = image_pair((30, 30))
    x[:10] = 0
    for name, pixels in (("hr", x), ("sr", y)):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "a.tif", pixels)
    folders = tmp_path / "hr", tmp_path / "sr"
    evaluate(*folders)
    (tmp_path / "sr/a.tif").rename(tmp_path / "a.tif")
    evaluate(*folders)
    (tmp_path / "a.tif").rename(tmp_path / "sr/a.tif")
    band = '<PAMRasterBand band="1"><NoDataValue>0</NoDataValue></PAMRasterBand>'
    (tmp_path / "hr/a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert rows(evaluate(*folders))[0]["pixels"] == (x != 0).sum()
    (tmp_path / "sr/a.tif").rename(tmp_path / "a.tif")
    evaluate(*folders)
    (tmp_path / "a.tif").rename(tmp_path / "sr/a.tif")
    (tmp_path / "hr/a.tif.aux.xml").unlink()
    assert rows(evaluate(*folders))[0]["pixels"] == x.size


def test_hidden_references_are_missing(tmp_path, score, scored):
    score()
    scored()
    for index in (0, 1):
        (tmp_path / f"hr/00{index}.png").rename(tmp_path / f"00{index}.png")
    assert [status == "ok" for status in statuses(score())] == [False, False, True] * 2
    for index in (0, 1):
        (tmp_path / f"00{index}.png").rename(tmp_path / f"hr/00{index}.png")
    assert (score().complete, scored()) == (True, [])


def test_prune_drops_rows_and_maps(tmp_path, score):
    score()
    hide(tmp_path / "methods/b", "files")
    manifest = tmp_path / "pairs.csv"
    manifest.write_text("\n".join(manifest.read_text().splitlines()[:4]))
    assert "--prune" in rows(score())[-1]["error"]
    assert statuses(score(prune=True)) == statuses(score()) == ["ok"] * 3
    assert len(list(tmp_path.glob("run/maps.zarr/*/*/ssim"))) == 3
    assert {path.name for path in (tmp_path / "run").iterdir()} == {"run.json", "scores.parquet", "maps.zarr"}


def test_an_interrupted_first_run_knows_the_pairs_that_it_never_reached(tmp_path, score, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(update._Update, "_score", stop)
        score()
    hide(tmp_path / "methods/b", "files")
    assert statuses(score()) == ["ok"] * 3 + ["missing"] * 3


def test_relabelling_a_method_is_no_loss(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 2)
    (sr / "001.png").unlink()
    evaluate(hr, {"old": sr})
    assert [(row["method"], row["status"]) for row in rows(evaluate(hr, {"new": sr}))] == [
        ("new", "ok"),
        ("new", "missing"),
    ]


def test_a_folder_that_a_wildcard_no_longer_finds_leaves_the_run_unfinished(tmp_path, evaluate):
    hr, a, b = dataset(tmp_path, 1, METHODS)
    evaluate(hr, [a, b])
    shutil.rmtree(b)
    with pytest.raises(srgauge.RequestError, match="prune="):
        evaluate(hr, a)
    assert srgauge.check(tmp_path / "run", min_psnr=1).status == "incomplete"
    assert evaluate(hr, a, prune=True).complete


def test_the_command_exits_3_until_prune(tmp_path, evaluate, command):
    hr, a, b = dataset(tmp_path, 1, METHODS)
    evaluate(hr, [a, b])
    hide(b, "files")
    assert "stay as missing" in command("score", hr, a, b, "-o", "run", "--dry-run").out
    assert [command("score", hr, a, b, "-o", "run", *more).code for more in ([], ["--prune"])] == [3, 0]


def test_an_output_that_was_never_there_may_arrive_under_another_name(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 2)
    (sr / "000.png").rename(sr / "000_a.png")
    assert statuses(evaluate(hr, sr / "{name}_*.png")) == ["ok", "missing"]
    (sr / "001.png").rename(sr / "001_a.png")
    assert statuses(evaluate(hr, sr / "{name}_*.png")) == ["ok", "ok"]
