import shutil

import pyarrow.parquet as pq
import pytest

import srgauge
from kit import ROOT, dataset, rows

JOB = 'output = "run"\nreference = "hr"\nreconstruction = "sr"\n'


@pytest.fixture
def workflows(tmp_path, command):
    done = command("demo")
    assert (done.code, "lanczos" in done.out, done.out.rstrip().endswith("report.html")) == (0, True, True)
    return shutil.copytree(ROOT / "workflows", tmp_path / "workflows", ignore=shutil.ignore_patterns("out"))


def test_the_evaluation_workflow(workflows, command):
    assert command("run", workflows / "evaluate.toml").code == 0
    cells = srgauge.open_run(workflows / "out/evaluation").summary().cells
    assert len(cells) == 2 * (8 + 2)
    assert {cell.method for cell in cells if cell.best_psnr} == {"lanczos", "Lanczos"}
    assert (workflows / "out/evaluation.html").exists()


def test_the_nightly_workflow(workflows, command, tmp_path):
    job, out, methods = workflows / "nightly.toml", workflows / "out", tmp_path / "demo-run/images/methods"
    first = command("run", job)
    assert (first.code, "no baseline" in first.out) == (3, True)
    assert command("accept", out / "nightly", out / "baseline.parquet").code == 0
    assert command("run", job).code == 0
    shutil.copy(methods / "bilinear/x4/city.png", methods / "lanczos/x4")
    assert command("run", job).code == 4
    assert "Largest regressions" in (out / "nightly.html").read_text()
    shutil.copy(methods / "lanczos/x2/city.png", methods / "lanczos/x4")
    assert command("run", job).code == 0
    shutil.rmtree(methods / "lanczos/x4")
    assert command("run", job).code == 3
    assert "INCOMPLETE" in (out / "verdict.md").read_text()
    assert pq.read_table(out / "history.parquet")["status"].to_pylist()[::2] == [
        "incomplete",
        "pass",
        "regression",
        "pass",
        "incomplete",
    ]


def test_a_failed_step_is_never_exit_0(tmp_path, client):
    dataset(tmp_path)
    (tmp_path / "job.toml").write_text(JOB + '[report]\noutput = "hr/000.png/report.html"')
    assert srgauge.run_job(tmp_path / "job.toml", client=client).exit_code == 3
    (tmp_path / "sr/000.png").unlink()
    (tmp_path / "job.toml").write_text(JOB)
    assert srgauge.run_job(tmp_path / "job.toml", client=client).exit_code == 3


def test_a_job_as_windows_saves_it_with_the_command_lines_spelling(tmp_path, client):
    dataset(tmp_path, 1)
    (tmp_path / "job.toml").write_bytes(("\ufeff" + JOB + "window-size = 7\n").replace("\n", "\r\n").encode())
    assert rows(srgauge.run_job(tmp_path / "job.toml", client=client).run)[0]["protocol"] == "standard(window_size=7)"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (JOB + 'protocl = "sr"', "'protocl'; the nearest known one is 'protocol'"),
        (JOB + "[check]\nmin_psrn = 3", "the nearest known one is 'min_psnr'"),
        (JOB + '[check]\nmin_psnr = 3\nmaps = "none"', "top of the file"),
        (JOB + "[check]", "nothing to check against"),
        (JOB + 'scale = "4"', "whole number"),
        (JOB + "mask = 4", "a path"),
        (JOB + "report = 4", "must be a table"),
        (JOB + "maps = none", "line 4"),
        ('reference = "hr"', "names no run"),
    ],
)
def test_a_bad_job_is_refused_before_any_work(tmp_path, command, text, words):
    dataset(tmp_path, 1)
    (tmp_path / "job.toml").write_text(text)
    done = command("run", "job.toml")
    assert (done.code, words in done.err, (tmp_path / "run").exists()) == (2, True, False), done.err


def test_variables_are_expanded_in_every_kind_of_setting(tmp_path, command, monkeypatch):
    dataset(tmp_path / "data", 2)
    job = tmp_path / "job.toml"
    job.write_text(
        'output = "${OUT}/run"\nmetric = ["${METRIC}"]\n'
        '[[inputs]]\ndataset = "$${DATA} $5"\nreference = "${DATA}/hr"\n'
        'reconstruction = {net = "${DATA}/sr/{name}.png"}\n'
        '[check]\nmin_psnr = 1\nmarkdown = "${OUT}/verdict.md"'
    )
    for name, value in {"OUT": "out", "DATA": str(tmp_path / "data"), "METRIC": "mae"}.items():
        monkeypatch.setenv(name, value)
    assert command("run", job).code == 0
    assert [(row["dataset"], row["mae"] > 0) for row in rows(srgauge.open_run("out/run"))] == [("${DATA} $5", True)] * 2
    assert "PASS" in (tmp_path / "out/verdict.md").read_text()

    for unset in (lambda: monkeypatch.setenv("DATA", ""), lambda: monkeypatch.delenv("DATA")):
        unset()
        done = command("run", job)
        assert (done.code, "the variable DATA is not set" in done.err) == (2, True)
        assert "INCOMPLETE" in (tmp_path / "out/verdict.md").read_text()
