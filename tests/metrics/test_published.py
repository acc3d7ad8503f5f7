"""Figures from the authors of RCAN, who used MATLAB, and from other tools."""

import re

import numpy as np
import pytest
import xarray
import zarr
from dask import array as da
from skimage import data

import srgauge
from kit import image_pair, program, rows


def test_the_command_reproduces_all_forty_published_scores(set5, tmp_path):
    template = "{method}/x{scale}/{name}_{method}_x{scale}.png"
    done = program("score", set5 / "original/{name}.bmp", set5 / template, "--protocol", "sr", "-o", tmp_path)
    assert done.returncode == 0
    assert "Protocol sr" in done.stdout
    assert "32.6336" in done.stdout
    assert "\r" not in done.stderr  # no progress bar in a log

    lines = re.findall(r"(\w+\.png): PSNR= (\S+) SSIM= (\S+)", (set5 / "published.txt").read_text())
    found = {row["reconstruction"].rpartition("/")[2]: row for row in rows(srgauge.open_run(tmp_path))}
    assert len(lines) == len(found) == 40
    for name, psnr, ssim in lines:
        row = found[name]
        assert row["psnr"] == pytest.approx(float(psnr), abs=1e-5)
        assert row["ssim"] == pytest.approx(float(ssim), abs=1.5e-6)
        stored = zarr.open_array(tmp_path / row["map"], mode="r")[:]
        assert (stored.shape, stored.dtype) == ((row["height"], row["width"]), np.float32)
        assert np.nanmean(stored, dtype=float) == pytest.approx(row["ssim"], abs=1e-6)
    np.testing.assert_array_equal(da.from_zarr(str(tmp_path / row["map"])).compute(), stored)
    np.testing.assert_array_equal(xarray.open_zarr((tmp_path / row["map"]).parent)["ssim"], stored)


def test_each_protocol_gives_its_known_figure_from_one_command(set5, evaluate):
    known = {
        "standard": (30.6094, 0.87066),
        "sr": (32.6336, 0.90024),
        "sr-rounded": (32.6107, 0.89914),
        "div2k": (30.7666, 0.87219),
        "torchmetrics": (30.6094, 0.86894),
        "pyiqa": (30.6094, 0.88683),
        "pyiqa-y": (32.5298, 0.89863),
    }
    run = evaluate(set5 / "original", set5 / "RCAN/x4", protocol=list(known), scale=4, maps="none")
    assert {cell.protocol: (round(cell.psnr, 4), round(cell.ssim, 5)) for cell in run.summary().cells} == known


@pytest.mark.heavy
def test_against_tools_that_need_pytorch():
    import pyiqa
    import pytorch_msssim
    import torch
    from torchmetrics.functional import image

    x = data.astronaut()
    y = (x + (image_pair(x.shape)[1].astype(int) - 128) // 6).clip(0, 255).astype(np.uint8)
    a, b = (torch.from_numpy(side).permute(2, 0, 1)[None].double() / 255 for side in (x, y))
    found = {
        "torchmetrics": image.structural_similarity_index_measure(b, a, data_range=1.0),
        "standard": pytorch_msssim.ssim(a, b, data_range=1.0),
        "pyiqa": pyiqa.create_metric("ssim", device="cpu")(b.float(), a.float()),
        "pyiqa-y": pyiqa.create_metric("ssim", device="cpu", color_space="ycbcr")(b.float(), a.float()),
    }
    for protocol, value in found.items():
        print(protocol, abs(srgauge.ssim(x, y, protocol=protocol) - float(value)))
        assert srgauge.ssim(x, y, protocol=protocol) == pytest.approx(float(value), abs=1e-5)
    assert srgauge.psnr(x, y, protocol="pyiqa") == pytest.approx(
        float(pyiqa.create_metric("psnr", device="cpu")(b, a)), abs=1e-3
    )
