"""``compare``, against SciPy."""

import csv
import io
import json
import math
import random

import numpy as np
import pytest
from scipy import stats

import srgauge
from analysis import made_up
from kit import dataset, rows
from srgauge.storage import spool


def figures(row):
    return row.n, row.difference, row.low, row.high, row.p, row.wins, row.losses


def by_scipy(a, b, sign=1):
    a, b = np.array(a), np.array(b)
    test, better = stats.ttest_rel(b, a), sign * (b - a)
    expected = len(a), np.mean(b - a), *test.confidence_interval(), test.pvalue, sum(better > 0), sum(better < 0)
    return pytest.approx(expected, rel=1e-9)


def test_rcan_against_its_ensemble(set5, evaluate, command):
    run = evaluate(set5 / "original", set5 / "{method}/x4/{name}_{method}_x4.png", protocol="sr", scale=4, maps="none")
    done = command("compare", "run", "RCAN", "RCANplus", "--format", "csv")
    assert done.out.splitlines()[0] == "dataset,scale,protocol,metric,n,difference,low,high,p,wins,losses"
    for line, metric in zip(csv.reader(done.out.splitlines()[1:]), ("psnr", "ssim"), strict=True):
        a, b = ([row[metric] for row in rows(run) if row["method"] == method] for method in ("RCAN", "RCANplus"))
        assert (line[:4], tuple(map(float, line[4:]))) == (["", "4", "sr", metric], by_scipy(a, b))


def test_lower_is_better(tmp_path, evaluate):
    hr, *methods = dataset(tmp_path, 4, (("old", 6), ("new", 5)), (16, 16))
    run = evaluate(hr, methods, metric="mae", maps="none")
    differences = srgauge.compare(run, "old", "new", metric="mae")
    old, new = ([row["mae"] for row in rows(run) if row["method"] == method] for method in ("old", "new"))
    assert figures(differences.rows[0]) == by_scipy(old, new, sign=-1)
    assert (differences.rows[0].wins, differences.table["wins"].to_pylist()) == (4, [4])
    for a, b in (("old", "new"), ("new", "old")):
        assert [line.split()[-1] for line in str(srgauge.compare(run, a, b)).splitlines()[3:6]] == ["new"] * 3


@pytest.mark.parametrize("size", [20_000, 3])
def test_over_groups_where_there_are_groups(scored, monkeypatch, size):
    chance = np.random.default_rng(1)
    clips = [(30 + chance.normal(size=(2, frames)) / 10) + [[0], [chance.normal()]] for frames in (3, 40, 17, 8)]
    stills = chance.normal(30, 1, (2, 9))
    table = [
        {"dataset": name, "group": group, "name": str(frame), "method": method, "psnr": psnr}
        for name, group, values in [("stills", None, stills), *(("video", str(n), one) for n, one in enumerate(clips))]
        for method, own in zip("ab", values, strict=True)
        for frame, psnr in enumerate(own)
    ]
    random.Random(0).shuffle(table)
    run = scored(table)
    monkeypatch.setattr(spool, "ROWS", size)
    still, video = srgauge.compare(run, "a", "b", metric="psnr").rows
    assert (figures(still), still.over) == (by_scipy(*stills), "images")
    assert (figures(video), video.over) == (by_scipy(*np.array([one.mean(axis=1) for one in clips]).T), "groups")
    a, b = run.summary(average="group", dataset="video").cells
    assert video.difference == pytest.approx(b.psnr - a.psnr)
    (frames,) = srgauge.compare(run, "a", "b", metric="psnr", dataset="video", over="image").rows
    assert figures(frames) == by_scipy(*np.hstack(clips))


@pytest.mark.parametrize("seed", range(4))
def test_pieces_do_not_show(scored, template, monkeypatch, seed):
    nights = zip("ab", made_up.nights(template, seed), strict=True)
    table = [
        row | {"method": method, "reference_hash": row["name"]}
        for method, night in nights
        for row in night
        if row["method"] in ("net", "renamed")
    ]
    run = scored(table)
    expected = srgauge.compare(run, "a", "b")
    monkeypatch.setattr(spool, "ROWS", 1)
    found = srgauge.compare(run, "a", "b")
    assert list(map(figures, found.rows)) == [pytest.approx(figures(row), abs=1e-12) for row in expected.rows]
    assert found.notes == expected.notes


def test_what_is_left_out_is_said(scored, command):
    a = [{"method": "a", "name": str(n), "psnr": 30 + n} for n in range(6)]
    b = [
        row | {"method": "b", "psnr": row["psnr"] + gain}
        for row, gain in zip(a, (1, 2, -1, math.inf, 9, 9), strict=True)
    ]
    b[4] |= {"status": "missing", "psnr": None, "ssim": None, "mae": None}
    b[5] |= {"reference_hash": "another"}
    differences = srgauge.compare(scored([*a, *b]), "a", "b", metric=["psnr", "ssim"])
    psnr, ssim = differences.rows
    assert figures(psnr) == by_scipy([0, 0, 0], [1, 2, -1])
    assert figures(ssim) == (4, 0, 0, 0, None, 0, 0)
    assert [line.split("  ")[-1] for line in str(differences).splitlines()[3:5]] == ["(not clear)", "(equal)"]
    assert [note[:10] + note[-5:] for note in differences.notes] == [
        "Pairs of a (2).",
        "Pairs of b (1).",
        "PSNR leavesent.",
    ]
    done = command("compare", "scores.parquet", "a", "b", "--format", "csv")
    assert (done.code, len(list(csv.reader(io.StringIO(done.out)))), "left out" in done.err) == (0, 4, True)


def test_one_image_and_odd_names(scored, command):
    differences = srgauge.compare(scored([{"method": "<i>|", "psnr": 31}, {"method": "a", "psnr": 30}]), "a", "<i>|")
    assert figures(differences.rows[0]) == (1, 1, None, None, None, 1, 0)
    assert json.loads(differences.format("json"))["rows"][0]["p"] is None
    assert "<i>" not in differences.format("markdown") + differences._repr_html_()
    assert "(too few to test)" in str(differences)


def test_requests_that_cannot_be_used(scored, command):
    scored([{"method": "a", "scale": 2}, {"method": "b", "scale": 4}])
    for arguments, words in (
        ("a B", "no method 'B'; choose from a, b"),
        ("a a", "two different methods"),
        ("a b", "no scored image in common"),
        ("a b --over clip", "takes one of group, image"),
    ):
        done = command("compare", "scores.parquet", *arguments.split())
        assert (done.code, words in done.err) == (2, True), done.err
