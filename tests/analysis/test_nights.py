"""Nights on which a gate could pass wrongly."""

import csv
import io
import json
import os
import shutil
import time
from datetime import timedelta

import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr
from scipy import stats

import srgauge
from kit import ROOT, dataset, image_pair, rows, save

JOB = 'output = "run"\nreference = "hr"\nreconstruction = "out/{method}"\n'


@pytest.fixture
def accepted(tmp_path, evaluate):
    """Scores the methods in ``out``. The first call makes the baseline."""
    dataset(tmp_path, 4, (("out/net", 6),))

    def score(**options):
        run = evaluate(tmp_path / "hr", tmp_path / "out/{method}", **options)
        if not (tmp_path / "base.parquet").exists():
            srgauge.accept(run, tmp_path / "base.parquet")
        return run

    return score


def run_job(tmp_path, client, text, **options):
    (tmp_path / "job.toml").write_text(text)
    return srgauge.run_job(tmp_path / "job.toml", client=client, **options)


def test_half_of_the_outputs_are_yesterdays(tmp_path, accepted, command, client):
    for name in ("000", "001"):
        os.utime(tmp_path / f"out/net/{name}.png", (time.time() - 30 * 3600,) * 2)
    run = accepted()
    for style in ("text", "markdown", "json", "junit"):
        done = command("check", "run", "--baseline", "base.parquet", "--format", style)
        assert (done.code, "to 30 h old" in done.out) == (0, True), style
    assert [command("check", "run", "--max-age", age).code for age in ("20h", "2d", "20")] == [3, 0, 2]
    assert srgauge.check(run, max_age=timedelta(hours=20)).findings[0].pairs == ("net 000", "net 001")
    job = f'{JOB}[check]\nmax_age = "20h"\nhistory = "h.parquet"'
    assert [run_job(tmp_path, client, job, **options).exit_code for options in ({}, {"max_age": "2d"})] == [3, 0]
    assert [psnr is None for psnr in pq.read_table("h.parquet")["psnr"].to_pylist()] == [True, False]
    with pytest.raises(srgauge.RequestError, match="no effect"):
        run_job(tmp_path, client, JOB, max_age="2d")


@pytest.mark.parametrize("name", ["hr/001.png", "out/net/001.png"])
@pytest.mark.parametrize("change", ["size", "time"])
def test_files_that_changed_after_scoring(tmp_path, accepted, name, change):
    accepted()
    path, info = tmp_path / name, (tmp_path / name).stat()
    if change == "size":
        path.write_bytes(path.read_bytes() + b"\0")
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns - (10**9 if change == "time" else 0)))
    (finding,) = srgauge.check(tmp_path / "run", tmp_path / "base.parquet").findings
    assert (finding.kind, finding.pairs) == ("incomplete", ("net 001",))
    assert srgauge.check(accepted(), tmp_path / "base.parquet")


def test_a_zarr_array_that_changed_after_scoring(tmp_path, evaluate):
    x, y = image_pair((40, 40))
    array = zarr.create_array(tmp_path / "y.zarr", data=y, chunks=(20, 20))
    run = evaluate(save(tmp_path / "x.npy", x), tmp_path / "y.zarr")
    assert srgauge.check(run, max_age="1h")
    array[0, :20] = 0
    assert srgauge.check(run, max_age="1h").status == "incomplete"


def test_a_new_checkpoint(tmp_path, accepted, command, client):
    accepted()
    dataset(tmp_path, 4, (("out/worse", 20),))
    run = accepted()
    assert "nothing checked worse" in str(srgauge.check(run, "base.parquet"))
    assert srgauge.check(run, "base.parquet", allow_new=True)
    against = "check", "run", "--baseline", "base.parquet"
    assert [command(*against, *more).code for more in ([], ["--allow-new"])] == [3, 0]
    job = f'{JOB}[check]\nbaseline = "base.parquet"\n'
    assert [run_job(tmp_path, client, job + more).exit_code for more in ("", "allow_new = true")] == [3, 0]


def test_most_outputs_are_copies_of_their_references(tmp_path, accepted):
    accepted()
    for name in ("000", "001", "002"):
        shutil.copy(tmp_path / f"hr/{name}.png", tmp_path / "out/net")
    verdict = srgauge.check(accepted(), tmp_path / "base.parquet")
    assert (verdict.exit_code, verdict.findings[0].count) == (5, 3)


def test_one_band_of_13(tmp_path, evaluate):
    x = np.random.default_rng(0).random((30, 30, 13), np.float32)
    noise = np.random.default_rng(1).normal(0, 0.01, x.shape).astype(np.float32)
    noise[:, :, 4] /= 10  # so that the image as a whole hardly changes
    pair = save(tmp_path / "x.npy", x), save(tmp_path / "y.npy", x + noise)
    before = evaluate(*pair, "before", channel_axis=2)
    noise[:, :, 4] *= 2
    save(pair[1], x + noise)
    (finding,) = srgauge.check(evaluate(*pair, channel_axis=2), before).findings
    assert (finding.kind, finding.message) == ("regression", "PSNR of a channel fell by more than 0.5 dB")


def test_the_nightly_workflow_sees_lost_colour(tmp_path, client):
    images = tmp_path / "demo-run/images"
    x, y = image_pair((48, 64, 3))
    save(images / "reference/a.png", x)
    output = save(images / "methods/lanczos/x4/a.npy", (y / 255).astype(np.float32))
    job = (
        shutil.copytree(ROOT / "workflows", tmp_path / "workflows", ignore=shutil.ignore_patterns("out"))
        / "nightly.toml"
    )
    srgauge.accept(srgauge.run_job(job, client=client).run, job.parent / "out/baseline.parquet")
    luma = y / 255 @ np.array([65.481, 128.553, 24.966]) / 219
    save(output, np.dstack([luma] * 3).astype(np.float32))
    verdict = srgauge.run_job(job, client=client).verdict
    assert verdict.status == "regression"
    assert ["[standard]" in str(finding) and "[sr]" not in str(finding) for finding in verdict.findings] == [
        True
    ] * len(verdict.findings)


@pytest.mark.parametrize(("average", "lengths"), [("image", [3, 3, 3, 3]), ("group", [1, 2, 3, 6])])
def test_the_interval_is_over_groups(tmp_path, evaluate, command, average, lengths):
    for clip, length in enumerate(lengths):
        for frame in range(length):
            for folder, noise in (("old", 6), ("new", 6 + clip)):
                x, y = image_pair((20, 20), 10 * clip + frame, noise)
                save(tmp_path / f"{folder}/{clip}/{frame}.png", y)
            save(tmp_path / f"hr/{clip}/{frame}.png", x)
    runs = [evaluate(tmp_path / "hr", tmp_path / name, f"{name}-run", maps="none") for name in ("new", "old")]
    now, then = (
        [np.mean([row["psnr"] for row in rows(run) if row["group"] == group]) for group in "0123"] for run in runs
    )
    done = command("check", "new-run", "--baseline", "old-run", "--average", average, "--format", "json")
    (series,) = json.loads(done.out)["series"]
    change = series["psnr_change"]
    assert (series["psnr"], change["mean"]) == pytest.approx((np.mean(now), np.mean(now) - np.mean(then)))
    assert (change["low"], change["high"]) == pytest.approx(tuple(stats.ttest_rel(now, then).confidence_interval()))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("check run --min-psnr 1 --max-psnr-drop 1", "no effect without a baseline"),
        ("check run --min-psnr 1 --allow-new", "no effect without a baseline"),
        ("check run --min-psnr 1 --average group", "has no groups"),
        ("check run --min-psnr nan", "must lie between"),
        ("check run --min-ssim 90", "must lie between"),
        ("report run -o r.html --max-psnr-drop 1", "no effect without a baseline"),
        ("report run -o r.html --history gone.parquet", "there is no history"),
    ],
)
def test_what_cannot_take_effect_is_refused(accepted, command, arguments, words):
    accepted()
    done = command(*arguments.split())
    assert (done.code, words in done.err) == (2, True), done.err


def test_a_whole_folder_that_nothing_scored(tmp_path, evaluate, command, client):
    dataset(tmp_path, 2, (("out/x2", 6), ("out/x2.5", 6)))
    evaluate(tmp_path / "hr", tmp_path / "out/x{scale}", protocol="sr")
    job = JOB.replace("{method}", "x{scale}") + 'protocol = "sr"'
    assert run_job(tmp_path, client, job).exit_code == 3
    for arguments in ("score hr out/x{scale} --protocol sr -o run", "check run --min-psnr 1", "accept run b.parquet"):
        done = command(*arguments.split())
        assert (done.code, "x2.5" in done.out + done.err) == (3, True), arguments
    for style in ("text", "markdown", "latex"):
        assert "not scored (2)" in command("summary", "run", "--format", style).out
    assert json.loads(command("summary", "run", "--format", "json").out)["unscored"] == 2
    assert next(csv.DictReader(io.StringIO(command("summary", "run", "--format", "csv").out)))["unscored"] == "2"
