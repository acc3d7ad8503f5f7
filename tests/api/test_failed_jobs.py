"""However a night fails, yesterday's PASS must not be left to stand."""

import json
import os
import shutil
import signal
import subprocess

import pyarrow.parquet as pq
import pytest

import srgauge
from kit import PROGRAM, SLOW_PAIRS, dataset, started, wait_for, with_hook
from srgauge.core.errors import StorageError
from srgauge.runs.ledger import Ledger

JOB = """\
output = "run"
reference = "hr"
reconstruction = "sr"
[check]
min_psnr = 20
json = "v.json"
junit = "v.xml"
markdown = "v.md"
history = "history.parquet"
[report]
output = "r.html"
"""


@pytest.fixture
def job(tmp_path, client):
    """A job that passed yesterday. Tonight it has one more pair to score."""
    dataset(tmp_path, 1)
    (tmp_path / "job.toml").write_text(JOB)
    assert srgauge.run_job(tmp_path / "job.toml", client=client).exit_code == 0
    dataset(tmp_path, 2)
    return tmp_path / "job.toml"


def assert_failed(folder, cause, names=("v.json", "v.xml", "v.md", "r.html")):
    marks = {"v.json": '"exit_code": 3', "v.xml": "<failure", "v.md": "## INCOMPLETE", "r.html": "verdict failed"}
    for name in names:
        text = (folder / name).read_text()
        assert (marks[name] in text, cause in text) == (True, True), name


def nights(folder):
    return [(row["status"], row["psnr"] is not None) for row in pq.read_table(folder / "history.parquet").to_pylist()]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("min_psnr = 20", "min_psnr = twenty", "not valid TOML"),
        ("[check]", "[check", "not valid TOML"),
        ("[check]", "[chek]", "unknown key"),
        ("[check]\n", "", "unknown key"),
        ("[report]", "[reprot]", "unknown key"),
        ("min_psnr", "min_psrn", "unknown key"),
        ("min_psnr = 20", "max_psnr_drop = 1", "no effect without a baseline"),
        ("[check]", 'metric = "absent:thing"\n[check]', "absent"),
        ("[check]", 'protocol = "matlab"\n[check]', "other settings"),
        ("[check]", 'scheduler_file = "gone.json"\nwait = 1\n[check]', "start the scheduler"),
    ],
)
def test_a_faulty_job(job, command, old, new, cause):
    job.write_text(JOB.replace(old, new))
    assert command("run", job).code in (2, 3)
    assert_failed(job.parent, cause)
    assert nights(job.parent) == [("pass", True), ("incomplete", False)]


def test_a_moved_folder(job, client):
    shutil.rmtree(job.parent / "sr")
    result = srgauge.run_job(job, client=client)
    assert (result.exit_code, result.run) == (3, None)
    assert_failed(job.parent, "does not exist")
    assert nights(job.parent) == [("pass", True), ("incomplete", False)]


@pytest.mark.parametrize("first_night", [False, True])
def test_a_full_disk(job, client, monkeypatch, first_night):
    def fail(*arguments, **options):
        raise StorageError("cannot write: No space left on device", full=True)

    if first_night:
        shutil.rmtree(job.parent / "run")
    mark = Ledger.mark_unfinished
    monkeypatch.setattr(Ledger, "mark_unfinished", lambda self, cause="": fail() if cause else mark(self))
    monkeypatch.setattr(Ledger, "commit", fail)
    assert srgauge.run_job(job, client=client).exit_code == 3
    assert_failed(job.parent, "No space left")


def test_a_report_that_cannot_be_written(job, client):
    job.write_text(JOB.replace('"r.html"', '"job.toml/r.html"'))
    assert srgauge.run_job(job, client=client).exit_code == 3
    assert_failed(job.parent, "there is no report", ["v.json", "v.xml", "v.md"])


@pytest.mark.parametrize(("number", "cause"), [(signal.SIGTERM, "interrupted"), (signal.SIGKILL, "has not finished")])
def test_a_signal(job, spawn, number, cause):
    log = job.with_name("log")
    hooked = with_hook(job.with_name("hook"), SLOW_PAIRS.format(log=str(log), seconds=60))
    process = spawn(*PROGRAM, "run", job, env=hooked, stderr=subprocess.DEVNULL)
    wait_for(lambda: started(log))
    os.kill(process.pid, number)
    assert process.wait() != 0
    assert_failed(job.parent, cause)
    assert not srgauge.check(job.with_name("run"), min_psnr=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("gone --min-psnr 1", "does not exist"), ("run --baseline gone", "does not exist"), ("run --min-mae 1", "lacks")],
)
def test_a_failing_check_replaces_its_own(job, command, arguments, cause):
    outputs = "--json", "v.json", "--junit", "v.xml", "--markdown", "v.md", "--history", "history.parquet"
    assert command("check", *arguments.split(), *outputs).code == 2
    assert_failed(job.parent, cause, ["v.json", "v.xml", "v.md"])
    assert nights(job.parent)[-1] == ("incomplete", False)


def test_every_pair_fails(job, client):
    for path in job.with_name("sr").iterdir():
        path.write_bytes(path.read_bytes()[:99])
    assert srgauge.run_job(job, client=client).exit_code == 3
    assert_failed(job.parent, "cut short")
    assert nights(job.parent) == [("pass", True), ("incomplete", False)]
    assert len(json.loads(job.with_name("v.json").read_text())["findings"]) == 1
