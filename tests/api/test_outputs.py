"""No output may replace what a command uses, and each is written as a shell would write it."""

import json
import logging
import os
import shutil

import pyarrow.parquet as pq
import pytest

import srgauge
from kit import contents, dataset, program

JOB = 'output = "run"\nmanifest = "pairs.csv"\n[check]\nbaseline = "base.parquet"\n'
COMMANDS = {
    ".json": "check run --baseline base.parquet --json",
    ".xml": "check run --baseline base.parquet --junit",
    ".md": "check run --baseline base.parquet --markdown",
    ".pq": "check run --baseline base.parquet --history",
    ".html": "report run --baseline base.parquet -o",
    ".png": "map run 000 --baseline base.parquet -o",
}


@pytest.fixture
def precious(tmp_path, evaluate):
    """A run and its baseline. Gives one file of each kind that must be spared."""
    dataset(tmp_path, 1)
    (tmp_path / "pairs.csv").write_text("reference,reconstruction\nhr/000.png,sr/000.png\n")
    run = evaluate(None, None, manifest=tmp_path / "pairs.csv")
    srgauge.accept(run, tmp_path / "base.parquet")
    in_run = "run.json", "scores.parquet", f"{run.row('000')['map']}/c.0.0"
    return ["hr/000.png", "sr/000.png", "pairs.csv", "base.parquet", *(f"run/{name}" for name in in_run)]


def names_for(target, suffix):
    """The file's own name, and then a link to it of each kind."""
    yield target
    for link in (os.symlink, os.link):
        link(target, f"out{suffix}")
        yield f"out{suffix}"
        os.unlink(f"out{suffix}")


@pytest.mark.parametrize("suffix", COMMANDS)
def test_no_output_replaces_an_input_a_baseline_or_part_of_a_run(tmp_path, precious, command, suffix):
    before = contents(tmp_path)
    for target in precious:
        for name in names_for(target, suffix):
            assert command(*COMMANDS[suffix].split(), name).code == 2, (target, name)
    assert contents(tmp_path) == before


def test_accept_replaces_only_a_baseline(tmp_path, precious, command):
    before = contents(tmp_path)
    for target in set(precious) - {"base.parquet"}:
        for name in names_for(target, ".parquet"):
            is_own_name = target.endswith(".parquet") and name != target and not os.path.islink(name)
            assert command("accept", "run", name).code == (0 if is_own_name else 2), (target, name)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("key", "suffix"), [("junit", ".xml"), ("history", ".pq"), ("[report]\noutput", ".html")])
def test_nor_does_a_jobs(tmp_path, precious, command, key, suffix):
    (tmp_path / "job.toml").write_text("")
    before = contents(tmp_path)
    for target in [*precious, "job.toml"]:
        for name in names_for(target, suffix):
            (tmp_path / "job.toml").write_text(text := f'{JOB}{key} = "{name}"')
            assert command("run", "job.toml").code == 2, (target, name)
            assert contents(tmp_path).items() >= (before | {tmp_path / "job.toml": text.encode()}).items()


@pytest.mark.parametrize("setting", ['json = "run/run.json"', 'history = "base.parquet"', 'json = "run"'])
def test_a_first_night_spares_what_is_still_to_come(tmp_path, command, setting):
    (tmp_path / "job.toml").write_text(JOB + setting)
    done = command("run", "job.toml")
    assert (done.code, "choose another name" in done.err, os.listdir()) == (2, True, ["job.toml"])


def test_two_outputs_cannot_share_a_file(precious, command):
    for other in ("--junit", "--history"):
        done = command("check", "run", "--min-psnr", 1, "--json", "v", other, "./v")
        assert (done.code, "also uses" in done.err, os.path.exists("v")) == (2, True, False)


@pytest.mark.parametrize("suffix", [*COMMANDS, ".parquet"])
def test_links_and_permissions_stay(tmp_path, precious, command, suffix):
    arguments, real = COMMANDS.get(suffix, "accept run").split(), tmp_path / f"real{suffix}"
    assert command(*arguments, real).code == 0
    real.chmod(0o640)
    os.utime(real, (0, 0))
    os.symlink(real, f"link{suffix}")
    assert command(*arguments, f"link{suffix}").code == 0
    assert (os.path.islink(f"link{suffix}"), real.stat().st_mode & 0o777) == (True, 0o640)
    assert real.stat().st_mtime > 0


def test_pipes_and_standard_output(tmp_path, precious, command):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert command("check", "run", "--min-psnr", 1, "--json", "pipe").code == 0
        assert json.loads(pipe.read())["status"] == "pass"
        assert command("map", "run", "000", "-o", "pipe").code == 0
        assert pipe.read().startswith(b"\x89PNG")
    assert program("check", "run", "--min-psnr", 1, "--markdown", "/dev/stdout").stdout.startswith("## PASS")
    assert program("report", "run", "-o", "/dev/stdout").stdout.rstrip().endswith("</html>")


def test_a_foreign_report_is_not_the_default_one(tmp_path, precious, command):
    (tmp_path / "run/report.html").write_text("mine")
    (tmp_path / "job.toml").write_text(f"{JOB}[report]")
    for arguments in (["run", "job.toml"], ["demo", "-o", "run"]):
        assert "not written by srgauge" in command(*arguments).err
    assert (tmp_path / "run/report.html").read_text() == "mine"


def test_a_folder_whose_name_is_not_text(tmp_path, evaluate, command, monkeypatch):
    monkeypatch.setattr(logging.getLogger("srgauge"), "propagate", False)  # xdist cannot pass such a log on
    odd = os.fsdecode(b"caf\xe9")
    hr, sr = dataset(tmp_path / odd, 1)
    shutil.copytree(sr, tmp_path / odd / "all/net")
    evaluate(hr, tmp_path / odd / "all/{method}", odd)
    assert command("accept", odd, f"{odd}.parquet").code == 0
    for style in ("text", "markdown", "latex", "csv", "json"):
        assert command("summary", odd, f"{odd}.parquet", "--format", style).code == 0
    against = "--baseline", f"{odd}.parquet", "--history", f"{odd}.history"
    for style in ("text", "markdown", "json", "junit"):
        done = command("check", odd, *against, "--format", style, "--json", f"{odd}.json")
        assert (done.code, "udce9" in done.out) == (0, True)
    assert command("report", odd, *against, "-o", "r.html").code == 0
    assert "<figcaption>Reference" in (tmp_path / "r.html").read_text()
    assert "is an input" in command("map", odd, "000", "-o", hr / "000.png").err

    os.utime(tmp_path / odd / "all/net/000.png", (0, 0))
    assert "have changed since" in command("check", odd, *against).out
    (tmp_path / odd / "all/other").mkdir()
    shutil.copy(sr / "000.png", tmp_path / odd / "all/other/unknown.png")
    evaluate(hr, tmp_path / odd / "all/{method}", odd)
    assert command("check", odd, *against).code == 3
    assert command("report", odd, *against, "-o", "r.html").code == 0
    with open(f"{odd}.history", "rb") as history:
        assert pq.read_table(history)["status"][-1].as_py() == "incomplete"
