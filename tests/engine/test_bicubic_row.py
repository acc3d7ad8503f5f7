"""``--bicubic`` in whole runs."""

import shutil
from unittest import mock

import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from PIL import Image

import srgauge
from kit import dataset, image_pair, rows, save
from srgauge.datasets import inventory
from srgauge.storage import spool

SR = {"bicubic": True, "protocol": "sr"}


def baseline(run, *columns):
    return [tuple(row[name] for name in columns) for row in rows(run) if row["method"] == "bicubic"]


@pytest.fixture(params=["at once", "in shards"])
def any_pairing(request, monkeypatch):
    if request.param == "in shards":
        monkeypatch.setattr(inventory, "FEW", 0)
        monkeypatch.setattr(spool, "ROWS", 5)


def test_set5_gives_the_figures_of_matlab(set5, evaluate):
    run = evaluate(set5 / "original", set5 / "{method}/x{scale}/{name}_{method}_x{scale}.png", maps="none", **SR)
    summary = run.summary()
    means = {cell.scale: round(cell.psnr, 3) for cell in summary.cells if cell.method == "bicubic"}
    assert (len(run.scores), run.complete, summary.notes) == (60, True, [])
    assert [means[scale] for scale in (2, 3, 4)] == [33.673, 30.403, 28.429]


def test_alone_and_through_every_command(tmp_path, command):
    dataset(tmp_path, 3, shape=(50, 62, 3))
    score = ["score", "hr", "--bicubic", "--scale", 4, "--maps", "none", "-o", "run"]
    assert "000.png <- bicubic x4" in command(*score, "--dry-run").out
    assert command(*score).code == 0
    assert baseline(srgauge.open_run("run"), "name", "height", "width")[0] == ("000", 48, 60)  # `standard` has no trim
    assert "0 of 3 pairs to score" in command(*score).err
    for _ in range(2):  # the second time, it must make sure that the picture is none of the run's inputs
        assert command("map", "run", "001", "-o", "map.png").code == 0
    assert Image.open("map.png").size == (60, 48)
    assert command("report", "run", "-o", "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert ("cannot be shown" in page, "Reconstruction" in page) == (False, True)
    assert command("accept", "run", "base.parquet").code == 0
    assert command("check", "run", "--baseline", "base.parquet").code == 0

    centred = command("score", "hr", "--bicubic", "--scale", 4, "--align", "center", "-o", "centred")
    assert centred.code == 0
    assert baseline(srgauge.open_run("centred"), "psnr") == baseline(srgauge.open_run("run"), "psnr")


def test_it_is_added_kept_and_dropped_like_any_method(tmp_path, command):
    dataset(tmp_path, 3)
    score = ["score", "hr", "sr", "--protocol", "sr", "--scale", 2, "-o", "run"]
    assert command(*score).code == 0
    assert "3 of 6 pairs to score" in command(*score, "--bicubic").err
    assert command("check", "run", "--min-psnr", 10, "--max-age", "1h").code == 0  # it has no age, and needs none
    before = baseline(srgauge.open_run("run"), "psnr")
    save(tmp_path / "hr/001.png", image_pair(seed=9)[0])
    assert "2 of 6 pairs to score" in command(*score, "--bicubic").err
    assert np.equal(before, baseline(srgauge.open_run("run"), "psnr")).ravel().tolist() == [True, False, True]
    refused = command(*score)
    assert (refused.code, "also holds --bicubic at x2" in refused.err) == (2, True)
    assert command(*score, "--prune").code == 0
    assert baseline(srgauge.open_run("run")) == []


def test_a_moved_run_is_not_scored_again(tmp_path, monkeypatch, client):
    dataset(tmp_path / "here", 2)
    monkeypatch.chdir(tmp_path / "here")
    before = baseline(srgauge.evaluate("hr", None, "run", client=client, scale=3, **SR), "psnr", "map")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    monkeypatch.chdir(tmp_path / "there")
    with mock.patch("srgauge.images.bicubic.resample", side_effect=AssertionError):
        after = srgauge.evaluate("hr", None, "run", client=client, scale=3, **SR)
    assert baseline(after, "psnr", "map") == before
    assert all("there" in url for (url,) in baseline(after, "reference"))


@pytest.mark.parametrize("scale", [3, 8])
def test_tiles_give_what_the_whole_image_does(tmp_path, evaluate, scale):
    pixels = image_pair((514, 770, 3), noise=30)[1]  # at x8 the last tiles lie wholly in what is trimmed
    save(tmp_path / "hr/whole.png", pixels)
    tifffile.imwrite(tmp_path / "hr/tiled.tif", pixels, tile=(128, 128))
    zarr.create_array(tmp_path / "hr/chunked.zarr", data=pixels, chunks=(100, 100, 3))
    whole = baseline(evaluate(tmp_path / "hr/whole.png", None, "one", scale=scale, **SR), "mse", "ssim")
    tiled = evaluate(tmp_path / "hr", None, tile=256, scale=scale, **SR)
    np.testing.assert_allclose(baseline(tiled, "mse", "ssim"), whole * 3, rtol=1e-7)


def test_a_tile_fetches_its_part_of_the_reference_once(tmp_path, evaluate):
    zarr.create_array(tmp_path / "a.zarr", data=image_pair((601, 601))[0], chunks=(64, 64))
    plain, shapes = zarr.Array.__getitem__, []

    def logged(self, index):
        shapes.append((pixels := plain(self, index)).shape)
        return pixels

    with mock.patch.object(zarr.Array, "__getitem__", logged):
        assert evaluate(tmp_path / "a.zarr", None, tile=256, scale=2, maps="none", **SR).complete
    assert (len(shapes), max(map(max, shapes))) == (9, 256 + 2 * (5 + 16))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_nodata_does_not_lower_the_score(tmp_path, evaluate):
    pixels = image_pair((90, 90))[0].astype(np.int16)
    for name in ("full", "holed"):
        options = {"driver": "GTiff", "width": 90, "height": 90, "count": 1, "dtype": "int16", "nodata": -9999}
        with rasterio.open(tmp_path / f"{name}.tif", "w", **options) as file:
            file.write(pixels, 1)
        pixels[40:50, 40:50] = -9999
    run = evaluate(tmp_path / "{name}.tif", None, bicubic=True, scale=2, data_range=255)
    (full, _), (holed, flags) = baseline(run, "psnr", "flags")
    assert (holed, "masked" in flags) == (pytest.approx(full, abs=1.5), True)


def test_an_array_with_alpha(tmp_path, evaluate):
    pixels = image_pair((48, 60, 4))[0] / 255
    pixels[:, :, 3] = np.arange(60) > 30
    run = evaluate(save(tmp_path / "a.npy", pixels), None, scale=3, channel_axis=2, transparency="white", **SR)
    assert baseline(run, "status", "error") == [("ok", None)]


def test_each_dataset_at_its_own_scales_even_where_a_method_lacks_files(tmp_path, evaluate, any_pairing):
    for name, scales in (("A", (2, 3)), ("B", (4,))):
        methods = [(f"../../out/{method}/{name}/x{scale}", 6) for method in "mn" for scale in scales]
        (tmp_path / "data" / name).mkdir(parents=True)
        dataset(tmp_path / "data" / name, 4, methods, shape=(24, 24))
    for method in "mn":
        (tmp_path / f"out/{method}/A/x3/001.png").unlink()
    run = evaluate(tmp_path / "data/{dataset}/hr", tmp_path / "out/{method}/{dataset}/x{scale}/{name}.png", **SR)
    alone = evaluate(tmp_path / "data/{dataset}/hr", None, "alone", scale=2, **SR)
    assert baseline(run, "dataset", "scale", "status") == [
        (*series, "ok") for series in (("A", 2), ("A", 3), ("B", 4)) for _ in range(4)
    ]
    assert baseline(alone, "dataset", "psnr")[:4] == baseline(run, "dataset", "psnr")[:4]
    assert (len(alone.scores), alone.complete, alone.unscored.files) == (8, True, 0)


def test_a_manifest_whose_methods_have_their_own_copies_of_the_references(tmp_path, evaluate, any_pairing):
    hr, _, _ = dataset(tmp_path, 6, (("a", 6), ("b", 9)))
    shutil.copytree(hr, tmp_path / "hr2")
    lines = [
        f"{folder}/00{number}.png,{method}/00{number}.png,{number},2,cam{number}"
        for number in range(6)
        for folder, method in (("hr2", "a"), ("hr", "b"))
    ]
    lines.append("hr/none.png,a/000.png,none,2,")
    (tmp_path / "m.csv").write_text("\n".join(["reference,reconstruction,name,scale,camera", *lines]))
    run = evaluate(None, None, manifest=tmp_path / "m.csv", bicubic=True, protocol=["sr", "standard"])
    found = baseline(run, "reference", "camera", "status")
    assert found[:12] == [(str(hr / f"00{n}.png"), f"cam{n}", "ok") for n in range(6) for _ in range(2)]
    assert [status for *_, status in found[12:]] == ["error"] * 2


def test_a_job_whose_inputs_share_references(tmp_path, client):
    dataset(tmp_path, 2, (("a", 6), ("b", 9)))
    inputs = ['reconstruction = "a"\nscale = 2', 'reconstruction = "b"\nscale = 2', "scale = 3"]
    inputs.append('reconstruction = "a"\nscale = 4\nbicubic = false')
    top = 'output = "run"\nprotocol = "sr"\nreference = "hr"\nbicubic = true'
    (tmp_path / "job.toml").write_text("\n[[inputs]]\n".join([top, *inputs]))
    for _ in range(2):
        result = srgauge.run_job(tmp_path / "job.toml", client=client)
        assert (result.exit_code, baseline(result.run, "scale")) == (0, [(2,), (2,), (3,), (3,)])


def test_masks_apply(tmp_path, evaluate):
    hr, _ = dataset(tmp_path, 2)
    save(tmp_path / "masks/000.png", (np.arange(60) < 30) * np.full((48, 1), 255, np.uint8))
    run = evaluate(hr, None, mask=tmp_path / "masks", bicubic=True, scale=2)
    assert baseline(run, "status", "pixels") == [("ok", 48 * 30), ("error", None)]


def test_refusals(tmp_path, evaluate):
    hr, named = dataset(tmp_path, 2, (("bicubic", 6),))
    with pytest.raises(srgauge.RequestError, match="needs a scale"):
        evaluate(hr, None, bicubic=True)
    with pytest.raises(srgauge.RequestError, match="already has that name"):
        evaluate(hr, named, scale=2, **SR)
    with pytest.raises(srgauge.RequestError, match="labels for 0 reconstructions"):
        evaluate(hr, None, scale=2, method="mine", **SR)
    assert "too small to shrink 50 times" in rows(evaluate(hr, None, scale=50, **SR))[0]["error"]
    (hr / "000.png").write_bytes((hr / "000.png").read_bytes()[:-400])
    error = rows(evaluate(hr, None, "damaged", scale=2, **SR))[0]["error"]
    assert (error.count("000.png"), "cut short" in error) == (1, True)
    save(hr / "001.npy", image_pair()[0])
    with pytest.raises(srgauge.RequestError, match="have the same name"):
        evaluate(hr, None, "twins", scale=2, **SR)
