import csv
import io
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from kit import dataset, image_pair, program, rows, save
from srgauge.analysis.summary import summarize

METHODS = ("good", 3), ("poor", 9)


def test_means_spread_and_counts(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 5)
    shutil.copy(hr / "000.png", sr)
    (sr / "001.png").unlink()
    for folder, pixels in zip((hr, sr), image_pair((90, 30, 3), noise=15), strict=True):
        save(folder / "clip/frame.png", pixels)
    run = evaluate(hr, sr, protocol=["standard", "skimage"])
    skimage, cell = run.summary().cells
    scored = [row for row in rows(run) if row["protocol"] == "standard" and row["status"] == "ok"]
    finite = [row["psnr"] for row in sorted(scored, key=lambda row: row["name"])[1:]]
    assert (cell.pairs, cell.scored, cell.missing, cell.failed, cell.identical) == (6, 5, 1, 0, 1)
    assert (cell.psnr, cell.psnr_std) == pytest.approx((np.mean(finite), np.std(finite, ddof=1)))
    assert cell.ssim == pytest.approx(np.mean([row["ssim"] for row in scored])) != skimage.ssim
    pooled = sum(row["mse"] * row["pixels"] for row in scored) / sum(row["pixels"] for row in scored)
    assert cell.pooled_psnr == pytest.approx(10 * np.log10(255**2 / pooled))
    assert cell.worst[0]["name"] == "clip/frame"
    assert run.summary(average="group").cells[1].psnr == pytest.approx((np.mean(finite[:3]) + finite[3]) / 2)


def test_a_method_with_fewer_images_is_not_ranked(tmp_path, evaluate):
    hr, *methods = dataset(tmp_path, 3, (("best", 1), *METHODS))
    (methods[0] / "000.png").unlink()
    summary = evaluate(hr, methods).summary()
    assert [(cell.partial, cell.best_psnr, cell.best_ssim) for cell in summary.cells] == [
        (True, False, False),
        (False, True, True),
        (False, False, False),
    ]
    assert "Methods cover different images" in summary.notes[0]
    lines = summary.format("latex").splitlines()
    assert [(r"\textbf" in line, r"\dag" in line) for line in lines if line.startswith(("best &", "good &"))] == [
        (False, True),
        (True, False),
    ]
    assert "1 missing" in summary.format("markdown")


def test_different_codecs_are_noted(tmp_path, evaluate):
    hr, good, poor = dataset(tmp_path, 1, METHODS)
    assert evaluate(hr, [good, poor]).summary().notes == []
    Image.open(poor / "000.png").save(poor / "000.jpg")
    (poor / "000.png").unlink()
    assert "good: png, poor: jpeg 4:2:0" in evaluate(hr, [good, poor]).summary().notes[0]


def test_several_runs_are_never_blended(tmp_path, evaluate):
    hr, good, poor = dataset(tmp_path, 2, METHODS)
    monday, tuesday = evaluate(hr, {"net": good}, "monday"), evaluate(hr, {"net": poor}, "tuesday")
    assert [(cell.method, cell.best_psnr) for cell in summarize([monday, tuesday]).cells] == [
        ("net (monday)", True),
        ("net (tuesday)", False),
    ]
    other = evaluate(*dataset(tmp_path / "other", 3, (("net", 5),), (30, 30)), "urban")
    assert [(cell.dataset, cell.method, cell.pairs) for cell in summarize([monday, other]).cells] == [
        ("monday", "net", 2),
        ("urban", "net", 3),
    ]


def test_an_ascii_locale(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 1)
    evaluate(hr, {"caf\u00e9": sr})
    assert "caf\\xe9" in program("summary", tmp_path / "run", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_names_stay_text_and_json_is_valid(tmp_path, evaluate, command):
    hr, _ = dataset(tmp_path, 1)
    evaluate(hr, {"=a|b_\\input{c}<i>\x1b[2J": hr})
    printed = {
        style: command("summary", "run", "--format", style).out
        for style in ("text", "markdown", "latex", "csv", "json")
    }
    assert json.loads(printed["json"], parse_constant=pytest.fail)["cells"][0]["psnr"] == "inf"
    assert next(csv.DictReader(io.StringIO(printed["csv"])))["method"].startswith("'=a|b")
    assert r"=a\|b\_\\input{c}\<i\>" in printed["markdown"]
    assert r"=a\textbar{}b\_\textbackslash{}input\{c\}" in printed["latex"]
    assert "\x1b" not in "".join(printed.values())
