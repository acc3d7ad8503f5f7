"""``summary --by`` and ``check --by``."""

import csv
import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import srgauge
from analysis import made_up
from kit import dataset, rows
from srgauge.storage import spool


def test_a_manifests_column(tmp_path, evaluate, command):
    dataset(tmp_path, 5, (("good", 3), ("poor", 9)), (16, 16))
    isos = ["1600", "200", "200", "1600", ""]
    lines = [f"hr/00{n}.png,{method}/00{n}.png,{iso},1" for method in ("good", "poor") for n, iso in enumerate(isos)]
    (tmp_path / "pairs.csv").write_text("\n".join(["reference,reconstruction,iso,worst", *lines]))
    run = evaluate(None, None, manifest=tmp_path / "pairs.csv", maps="none")
    cells = run.summary(by="iso").cells
    assert [(cell.iso, cell.method, cell.best_psnr) for cell in cells] == [
        (iso, method, method == "good") for iso in (None, "200", "1600") for method in ("good", "poor")
    ]
    for cell in cells:
        own = [row["psnr"] for row in rows(run) if (row["iso"], row["method"]) == (cell.iso, cell.method)]
        assert (cell.psnr, cell.pairs) == (pytest.approx(np.mean(own)), len(own))
    assert "| no iso PSNR" in command("summary", "run", "--by", "iso", "--format", "markdown").out
    assert next(csv.DictReader(io.StringIO(run.summary(by="worst").format("csv"))))["by_worst"] == "1"
    for arguments, words in (
        ("summary run --by ISO", "a manifest's own column (iso, worst), not 'ISO'"),
        ("summary run --by group", "no pair has a group"),
        ("summary run --by iso --quoted pairs.csv", "leave out --by"),
        ("check run --min-psnr 1 --by group", "no pair has a group"),
    ):
        done = command(*arguments.split())
        assert (done.code, words in done.err) == (2, True), done.err
    (tmp_path / "run/_srgauge.unfinished").touch()
    assert "until a run has finished" in command("summary", "run", "--by", "iso").err


def test_channels(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 3, shape=(16, 16, 3))
    (sr / "002.png").unlink()
    run = evaluate(hr, sr, protocol=["standard", "pyiqa"], metric="mae", maps="none")
    summary = run.summary(by="channel", protocol="standard")
    assert [(cell.channel, cell.scored, cell.missing) for cell in summary.cells] == [
        (None, 0, 1),
        *((channel, 2, 0) for channel in range(3)),
    ]
    scored = [row for row in rows(run) if (row["protocol"], row["status"]) == ("standard", "ok")]
    for name in ("psnr", "ssim"):
        expected = np.mean([row[f"{name}_channels"] for row in scored], axis=0)
        assert [getattr(cell, name) for cell in summary.cells[1:]] == pytest.approx(expected)
    assert summary.notes == ["There are no values of MAE for each channel."]
    assert [cell.ssim for cell in run.summary(by="channel", protocol="pyiqa").cells] == [None] * 4  # it is of luma


def night(drop):
    """Of twenty scenes, one is worse by ``drop`` in its last channel."""
    scenes = [("day", 0)] * 19 + [("night", drop)]
    return [
        {"name": str(n), "group": scene, "light": scene, "psnr": 30 - fall / 3, "psnr_channels": [30, 30, 30 - fall]}
        for n, (scene, fall) in enumerate(scenes)
    ]


@pytest.mark.parametrize(("by", "words"), [("group", "sr night"), ("light", "sr light night"), ("name", "sr 19")])
def test_a_check_finds_what_the_whole_mean_hides(scored, command, by, words):
    now, then = scored(night(0.45), "now"), scored(night(0), "then")
    assert srgauge.check(now, then)
    verdict = srgauge.check(now, then, by=by)
    assert [finding.message for finding in verdict.findings] == [
        f"mean PSNR of {words} [standard] fell by 0.15 dB, more than 0.05 dB"
    ]
    assert verdict.series == srgauge.check(now, then).series
    assert not srgauge.check(now, by=by, min_mean_psnr=29.9)
    done = command(
        "check", "now.parquet", "--baseline", "then.parquet", "--by", by, "--format", "json", "--history", "h"
    )
    assert (done.code, json.loads(done.out)["slices"][-1][by], len(pq.read_table("h"))) == (4, words.split()[-1], 1)
    assert command("report", "now.parquet", "--baseline", "then.parquet", "--by", by, "-o", "r.html").code == 0


def test_a_check_by_channel(scored):
    now, then = scored(night(0.45)[-5:], "now"), scored(night(0)[-5:], "then")
    assert srgauge.check(now, then)
    verdict = srgauge.check(now, then, by="channel")
    assert [one.psnr_change.mean for one in verdict.slices] == pytest.approx([0, 0, -0.09])
    assert "mean PSNR of sr channel 2 [standard] fell" in str(verdict)


def test_too_many_slices(scored, monkeypatch):
    monkeypatch.setattr("srgauge.analysis.slices.MOST_SLICES", 19)
    with pytest.raises(srgauge.RequestError, match="more than 19 slices"):
        scored(night(0)).summary(by="name")
    with pytest.raises(srgauge.RequestError, match="needs text or numbers"):
        scored([{"tags": ["a"]}]).summary(by="tags")


@pytest.mark.parametrize("seed", range(4))
def test_pieces_do_not_show(scored, template, monkeypatch, seed):
    now, then = map(scored, made_up.nights(template, seed), "ab")

    def answers():
        for by in ("channel", "name"):
            yield from (value for cell in now.summary(by=by).cells for value in (cell.pairs, cell.psnr, cell.partial))
            yield from (one.psnr_change.mean for one in srgauge.check(now, then, by=by).slices)

    expected = list(answers())
    monkeypatch.setattr(spool, "ROWS", max(len(now.scores) // 9, 1))
    assert list(answers()) == pytest.approx(expected)
