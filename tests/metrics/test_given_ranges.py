"""The ways to give a data range, and that a run remembers it."""

import numpy as np
import pytest
import xarray

import oracle
import srgauge
from kit import image_pair, rows, save
from srgauge.cli.parser import parse
from srgauge.core.quantities import DataRange

X, Y = image_pair()
WANTED = oracle.score(X, Y)


@pytest.fixture
def signed(tmp_path):
    return save(tmp_path / "x.npy", X / 127.5 - 1), save(tmp_path / "y.npy", Y / 127.5 - 1)


@pytest.mark.parametrize("words", [["--data-range", "-1:1"], ["--data-range=-1:1"], ["--data-range", "-1e0:+1."]])
def test_on_the_command_line(words):
    assert DataRange.parse(parse(["score", "x", "y", *words, "-o", "run"]).data_range) == DataRange(high=1, low=-1)


@pytest.mark.parametrize("value", ["[-1, 1]", '"-1:1"'])
def test_in_a_job_file(tmp_path, signed, client, value):
    (tmp_path / "job.toml").write_text(
        f'output = "run"\nreference = "x.npy"\nreconstruction = "y.npy"\ndata_range = {value}'
    )
    (row,) = rows(srgauge.run_job(tmp_path / "job.toml", client=client).run)
    assert (row["ssim"], row["data_range"], row["range_low"]) == pytest.approx((WANTED["ssim"], 2, -1), abs=1e-6)


@pytest.mark.parametrize("value", [0, -1, "1:-1", (1, 1), "1:2:3", [], "1:", np.nan, np.inf, True, "max"])
def test_what_is_no_range(value):
    with pytest.raises(srgauge.RequestError, match="data_range= takes"):
        srgauge.psnr(X, Y, data_range=value)


def test_the_maximum_of_an_xarray_is_a_number():
    x = xarray.DataArray(X * 1.0)
    for span in (x.max(), (x.min(), x.max())):
        assert srgauge.psnr(x, Y * 1.0, data_range=span) == pytest.approx(WANTED["psnr"])


def test_a_manifest_gives_each_pair_its_own_and_maps_are_drawn_again_with_it(tmp_path, signed, evaluate, command):
    for side, pixels in (("x", X), ("y", Y)):
        save(tmp_path / f"{side}-faint.npy", pixels * 1e-6)
        save(tmp_path / f"{side}-deep.npy", pixels.astype("u2") * 16)
    manifest = tmp_path / "pairs.csv"
    lines = ["signed,x.npy,y.npy,-1:1", "faint,x-faint.npy,y-faint.npy,reference", "deep,x-deep.npy,y-deep.npy,"]
    manifest.write_text("\n".join(["name,reference,reconstruction,data_range", *lines]))
    run = evaluate(None, None, manifest=manifest, data_range=4080, maps="none")
    evaluate(None, None, "drawn", manifest=manifest, data_range=4080)
    for row in rows(run):
        assert (row["psnr"], row["ssim"]) == pytest.approx((WANTED["psnr"], WANTED["ssim"]), abs=1e-6)
        for folder in ("run", "drawn"):
            assert command("map", folder, row["name"], "-o", f"{folder}.png").code == 0
        assert (tmp_path / "run.png").read_bytes() == (tmp_path / "drawn.png").read_bytes()
    pages = []
    for folder in ("run", "drawn"):
        done = command("report", folder, "-o", "page.html")
        assert (done.code, done.err) == (0, "")
        pages.append((tmp_path / "page.html").read_text().count("data:image/"))
    assert pages[0] == pages[1] >= 9

    manifest.write_text(manifest.read_text().replace("-1:1", "-1:3"))
    run = evaluate(None, None, manifest=manifest, data_range=4080, maps="none")
    assert run.row("signed")["psnr"] == pytest.approx(WANTED["psnr"] + 20 * np.log10(2))
