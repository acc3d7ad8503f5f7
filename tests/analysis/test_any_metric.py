"""A metric finds its own way into summaries, checks, histories, codec comparisons and reports."""

import csv
import io
import json
import re
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

import srgauge
from kit import dataset
from srgauge.analysis.codecs import standings
from srgauge.render.codecs import format_codecs

SHAPE = 164, 164
# Its direction is the opposite of the others', so that it has another best.
GRAIN = srgauge.Metric("grain", lambda x, y: np.abs(x - y).mean(), higher_is_better=True, unit="<b>")
METRICS = ["mae", "ms-ssim", GRAIN]


@pytest.fixture
def nights(tmp_path, evaluate):
    """Scores a run of the given name, with the given noise."""

    def score(name, noise, metric=METRICS):
        return evaluate(*dataset(tmp_path, 2, ((f"{name}-out", noise),), SHAPE), name, metric=metric, maps="none")

    return score


def test_the_summary_in_each_format(tmp_path, evaluate):
    hr, *methods = dataset(tmp_path, 2, (("good", 3), ("poor", 9)), SHAPE)
    summary = evaluate(hr, methods, metric=METRICS).summary()
    assert re.search(r"MAE +sd +MS-SSIM +sd +grain", summary.format())
    assert "Lower is better for MAE." in summary.format()
    for style, separator, bold in (("markdown", "|", "**"), ("latex", "&", r"\textbf")):
        lines = [line.strip("| ").split(separator) for line in summary.format(style).splitlines()]
        best = {line[0].strip(): [bold in cell for cell in line[1:]] for line in lines}
        assert (best["good"], best["poor"]) == ([True] * 4 + [False], [False] * 4 + [True])
    for good, _ in (json.loads(summary.format("json"))["cells"], csv.DictReader(io.StringIO(summary.format("csv")))):
        assert [str(good[f"best_{name}"]) for name in ("mae", "ms_ssim", "grain")] == ["True", "True", "False"]
        assert float(good["mae"]) < float(good["mae_max"]) < 3


def about(verdict, title):
    return [finding.message for finding in verdict.findings if re.match(f"(mean )?{title} ", finding.message)]


def test_directions_and_default_limits(nights):
    before, worse, better = nights("before", 6), nights("worse", 9), nights("better", 4)
    verdict = srgauge.check(worse, before)
    assert [message.rpartition("more than ")[2] for message in about(verdict, "MAE")] == ["0.6%", "6%"]
    assert all("rose" in message for message in about(verdict, "MAE"))
    assert "fell" in about(verdict, "MS-SSIM")[0]
    assert about(verdict, "grain") == []
    verdict = srgauge.check(better, before)
    assert len(about(verdict, "grain")) == len(verdict.findings) == 2


def test_the_four_limits_in_each_interface(tmp_path, nights, command, client):
    nights("before", 6, ["mae", "ms-ssim"])
    nights("run", 6.02, ["mae", "ms-ssim"])
    job = 'output = "run"\nreference = "hr"\nreconstruction = "run-out"\nmetric = ["mae", "ms-ssim"]\nmaps = "none"\n'
    tight_and_loose = {
        **dict.fromkeys(["max_mean_mae_rise", "max_mae_rise", "max_mean_ms_ssim_drop", "max_ms_ssim_drop"], (0, 1)),
        **dict.fromkeys(["max_mean_mae", "max_mae"], (4, 6)),
        **dict.fromkeys(["min_mean_ms_ssim", "min_ms_ssim"], (1, 0.5)),
    }
    for name, values in tight_and_loose.items():
        for value, code in zip(values, (4, 0), strict=True):
            assert srgauge.check("run", "before", **{name: value}).exit_code == code, name
            assert command("check", "run", "--baseline", "before", f"--{name.replace('_', '-')}", value).code == code
            (tmp_path / "job.toml").write_text(f'{job}[check]\nbaseline = "before"\n{name} = {value}')
            assert srgauge.run_job("job.toml", client=client).exit_code == code


def test_metrics_that_do_not_line_up(nights, command):
    before, plain = nights("before", 6), nights("plain", 6, [])
    verdict = srgauge.check(plain, before)
    assert (verdict.status, len(verdict.findings)) == ("incomplete", 3)
    verdict = srgauge.check(before, plain)
    assert (verdict.passed, "The baseline has no MAE" in str(verdict)) == (True, True)
    later = nights("later", 6, ["mae", "ms-ssim", replace(GRAIN, version=2)])
    assert [finding.kind for finding in srgauge.check(later, before).findings] == ["not comparable"]
    for arguments, words in (
        ("later --baseline before --max-mae-drop 1", "lower MAE is better; give --max-mae-rise"),
        ("later --max-ms-ssim 1", "higher MS-SSIM is better; give --min-ms-ssim"),
        ("plain --max-mae 1", "a metric that the run lacks"),
        ("before --baseline plain --max-mae-rise 1", "the baseline has no MAE"),
    ):
        done = command("check", *arguments.split())
        assert (done.code, words in done.err) == (2, True), done.err


def test_metrics_come_and_go_in_the_history_and_the_report(tmp_path, nights, command):
    for index, metric in enumerate([[], METRICS, ["nmse"]]):
        nights(f"run{index}", 6, metric)
        assert command("check", f"run{index}", "--min-psnr", 1, "--history", "h.parquet").code == 0
    history = pq.read_table("h.parquet")
    assert [history[name].is_valid().to_pylist() for name in ("psnr", "grain", "nmse")] == [
        [True, True, True],
        [False, True, False],
        [False, False, True],
    ]
    nights("worse", 9)
    assert command("report", "worse", "--baseline", "run1", "--history", "h.parquet", "-o", "r.html").code == 0
    sections = dict(re.findall(r'<section id="(\w+)"(.*?)</section>', (tmp_path / "r.html").read_text(), re.DOTALL))
    for name in ("verdict", "regressions", "history", "summary", "worst"):
        assert [title in sections[name] for title in ("MAE", "MS-SSIM", "grain", "&lt;b&gt;")] == [True] * 4, name


def test_the_comparison_of_codecs(tmp_path, client):
    hr, _ = dataset(tmp_path, 1, shape=(96, 96, 3))
    options = {"bpp": 2, "codec": ["jpeg420", "webp"], "metric": ["mae", GRAIN], "client": client}
    run = srgauge.compare_codecs(hr, tmp_path / "run", **options)
    ((closer, further),) = (sorted(group, key=lambda one: one.means["mae"]) for group in standings(run))
    remarks = dict(re.findall(r"(jpeg420|webp) .* best (.*)", format_codecs(run)))
    assert ("MAE" in remarks[closer.codec], remarks[further.codec].endswith("grain")) == (True, True)
