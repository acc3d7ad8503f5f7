import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

import srgauge
from kit import dataset, image_pair, rows, save

COUNT = 6


@pytest.fixture
def tonight(tmp_path, evaluate):
    """The baseline is accepted, and its files are gone. Call the result to score and check a changed copy."""
    srgauge.accept(evaluate(*dataset(tmp_path / "old", COUNT, (("v1", 6),)), "old/run"), tmp_path / "baseline.parquet")
    shutil.rmtree(tmp_path / "old")
    folders = dataset(tmp_path, COUNT)

    def verdict(limits=None, **options):
        return srgauge.check(evaluate(*folders, **options), tmp_path / "baseline.parquet", **limits or {})

    return verdict


def redo(tmp_path, noise, indices=range(COUNT)):
    for index in indices:
        save(tmp_path / f"sr/{index:03}.png", image_pair(seed=index, noise=noise)[1])


def test_unchanged_and_better_runs_pass_and_new_pairs_are_listed(tmp_path, tonight):
    assert tonight()
    assert tonight().movers == []
    dataset(tmp_path, COUNT + 1, (("sr", 4),))
    verdict = tonight()
    assert (verdict.exit_code, verdict.new_pairs, len(verdict.movers)) == (0, ("sr 006",), COUNT)


def test_a_small_fall_in_the_mean_is_a_regression_with_its_interval(tmp_path, tonight):
    redo(tmp_path, 6.1)
    verdict = tonight()
    assert (bool(verdict), verdict.exit_code) == (False, 4)
    assert all("mean" in finding.message for finding in verdict.findings)
    now, then = (
        [row["psnr"] for row in rows(srgauge.open_run(tmp_path / name))] for name in ("run", "baseline.parquet")
    )
    change = verdict.series[0].psnr_change
    assert change.mean == pytest.approx(np.mean(now) - np.mean(then))
    assert (change.low, change.high) == pytest.approx(tuple(stats.ttest_rel(now, then).confidence_interval()))
    assert tonight({"max_mean_psnr_drop": 0.2, "max_mean_ssim_drop": 0.01})


def test_one_bad_image_is_not_hidden_by_better_ones(tmp_path, tonight):
    redo(tmp_path, 4)
    redo(tmp_path, 6.6, [2])
    assert {(finding.kind, finding.pairs) for finding in tonight().findings} == {("regression", ("sr 002",))}


def test_identical_images(tmp_path, tonight):
    shutil.copy(tmp_path / "hr/000.png", tmp_path / "sr")
    assert [(finding.kind, finding.pairs) for finding in tonight().findings] == [("not comparable", ("sr 000",))]
    srgauge.accept(tmp_path / "run", tmp_path / "baseline.parquet")
    assert tonight()
    almost = image_pair(seed=0)[0]
    almost[0, 0, 0] ^= 1
    save(tmp_path / "sr/000.png", almost)
    assert "no longer are" in str(tonight().findings[0])
    srgauge.accept(tmp_path / "run", tmp_path / "baseline.parquet")
    shutil.copy(tmp_path / "hr/000.png", tmp_path / "sr")
    assert tonight()  # from above 50 dB, losing the last error is believable
    shutil.copytree(tmp_path / "hr", tmp_path / "sr", dirs_exist_ok=True)
    assert tonight().exit_code == 5


@pytest.mark.parametrize("loss", ["missing", "failed", "absent", "unshared"])
def test_it_never_passes_because_something_went_missing(tmp_path, tonight, loss):
    if loss == "failed":
        (tmp_path / "sr/000.png").write_bytes(b"")
    for side in {"missing": ["sr"], "absent": ["sr", "hr"]}.get(loss, []):
        (tmp_path / side / "000.png").unlink()
    assert tonight(dataset="renamed" if loss == "unshared" else None).exit_code == 3
    if loss != "unshared":
        redo(tmp_path, 12, [3])
        assert tonight().exit_code == 4
        save(tmp_path / "hr/001.png", image_pair(seed=99)[0])
        assert tonight().exit_code == 5


def test_a_lost_metric(tmp_path, tonight):
    tonight()
    table = pq.read_table(tmp_path / "run/scores.parquet")
    column = table.schema.get_field_index("ssim")
    pq.write_table(
        table.set_column(column, "ssim", [[None, *table["ssim"].to_pylist()[1:]]]), tmp_path / "lost.parquet"
    )
    assert "lost their SSIM" in str(srgauge.check(tmp_path / "lost.parquet", tmp_path / "baseline.parquet"))


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_yesterdays_table_cannot_pass_for_todays(tmp_path, tonight, command, options):
    assert tonight()
    shutil.rmtree(tmp_path / "sr")
    assert command("score", "hr", "sr", "-o", "run", *options).code == 2
    for run in ("run", "run/scores.parquet"):
        done = command("check", run, "--baseline", "baseline.parquet")
        assert (done.code, "did not finish" in done.out) == (3, True)
    assert command("accept", "run", "baseline.parquet").code == 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sigma": 2}, "protocol settings"),
        ({"protocol": "matlab"}, "protocol settings"),
        ({"data_range": 300}, "data range"),
        ({"mask": "m.png"}, "masks"),
    ],
)
def test_runs_that_do_not_compare(tmp_path, tonight, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    save("m.png", np.ones((48, 60), np.uint8))
    verdict = tonight(**options)
    assert (verdict.exit_code, words in str(verdict)) == (5, True)


def test_a_grey_output_compares_however_it_is_saved(tmp_path, evaluate):
    x, y = image_pair((40, 40))
    pair, protocols = (save(tmp_path / "x.png", x), save(tmp_path / "y.png", y)), ["standard", "sr", "sr-rounded"]
    grey = evaluate(*pair, "grey", protocol=protocols, scale=2)
    save(pair[1], np.dstack([y] * 3))
    rgb = evaluate(*pair, "rgb", protocol=protocols, scale=2)
    assert srgauge.check(rgb, grey, max_psnr_drop=1e-9, max_ssim_drop=1e-9).passed


def test_methods_match_by_label(tmp_path, evaluate):
    hr, good, poor = dataset(tmp_path, 2, (("good", 3), ("poor", 9)))
    verdict = srgauge.check(evaluate(hr, {"a": poor, "b": good}, "now"), evaluate(hr, {"a": good, "b": poor}, "then"))
    assert [one.psnr_change.mean < 0 for one in verdict.series] == [True, False]


def test_floors_outputs_history_and_refusals(tmp_path, tonight, command):
    tonight()
    assert command("check", "run", "--min-mean-psnr", 20, "--min-ssim", 0.5, "--history", "h.parquet").code == 0
    outputs = ["--json", "v.json", "--junit", "v.xml", "--markdown", "v.md", "--history", "h.parquet"]
    assert command("check", "run", "--min-psnr", 50, *outputs).code == 4
    assert json.loads((tmp_path / "v.json").read_text())["findings"][0]["count"] == COUNT
    assert [case.get("name") for case in ElementTree.parse(tmp_path / "v.xml").iter("testcase") if len(case)] == [
        "no regression"
    ]
    assert (tmp_path / "v.md").read_text().startswith("## REGRESSION")
    assert pq.read_table(tmp_path / "h.parquet")["status"].to_pylist() == ["pass", "regression"]

    (tmp_path / "link").symlink_to("run")
    for arguments, words in (
        ("check run", "nothing to check against"),
        ("check run --baseline link/scores.parquet", "its own baseline"),
        ("check run --baseline h.parquet", "not written by srgauge"),
        ("check run --min-psnr 1 --history baseline.parquet", "not a history"),
        ("accept run h.parquet", "not written by srgauge"),
        ("accept baseline.parquet run", "belongs to a run"),
    ):
        done = command(*arguments.split())
        assert (done.code, words in done.err) == (2, True), arguments
