"""Pairs that hang and workers that freeze, on the embedded cluster. Separate clusters are in ``test_clusters.py``."""

import hashlib
import math
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import srgauge
from kit import PROGRAM, SLOW_PAIRS, dataset, image_pair, program, rows, save, started, wait_for, with_hook
from srgauge.core import activity
from srgauge.engine import scoring, stalls, tasks, watch
from srgauge.storage import background

HANGS = """
import threading
from srgauge.engine import scoring
plain = scoring.Scorer.open
def hanging(self, pair):
    if pair.name in {names}:
        {how}
    return plain(self, pair)
scoring.Scorer.open = hanging
"""


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    srgauge.measure(*image_pair())  # compile now
    monkeypatch.setenv("SRGAUGE_STALL_SECONDS", "1")


@pytest.fixture
def script(monkeypatch):
    """Has this process call a function with each pair that it opens, and with an event for the test's end."""
    plain, ended = scoring.Scorer.open, threading.Event()

    def install(before):
        def opening(self, pair):
            before(pair, ended)
            if ended.is_set():
                raise srgauge.PairError("the test is over")
            return plain(self, pair)

        monkeypatch.setattr(scoring.Scorer, "open", opening)

    yield install
    ended.set()


def failures(run):
    return {row["name"]: row["error"] for row in run.failures.to_pylist()}


def test_a_hung_pair_is_the_only_error_and_the_command_exits(tmp_path):
    hr, sr = dataset(tmp_path, 30)
    hook = with_hook(tmp_path / "hook", HANGS.format(names={"004"}, how="threading.Event().wait()"))
    done = program("score", hr, sr, "-o", tmp_path / "run", "--workers", 1, env=hook)
    assert done.returncode == 3
    assert f"scoring {sr}/004.png against {hr}/004.png on the worker at tls://127.0.0.1" in done.stderr
    ((name, error),) = failures(srgauge.open_run(tmp_path / "run")).items()
    assert (name, "stalled" in error) == ("004", True)


def test_a_script_ends_though_every_thread_has_hung(tmp_path):
    dataset(tmp_path, 4)
    source = HANGS.format(names={"000", "001"}, how="threading.Event().wait()")
    source += "import srgauge; print(*srgauge.evaluate('hr', 'sr', 'run', workers=2).failures['name'])"
    done = subprocess.run([sys.executable, "-c", source], cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert (done.returncode, done.stdout) == (0, "000 001\n"), done.stderr


def test_a_pair_that_stalls_once_is_scored_and_its_late_result_does_no_harm(tmp_path, evaluate, script, caplog):
    folders, tries, retried = dataset(tmp_path, 12), [], threading.Event()
    expected = rows(evaluate(*folders, "unbroken"))

    def before(pair, ended):
        if pair.name == "001":
            tries.append(pair)
            retried.wait() if len(tries) == 1 else retried.set()

    script(before)
    assert rows(evaluate(*folders)) == expected
    assert ["001.png" in message for message in caplog.messages if "stalled" in message] == [True]


def test_the_pair_in_hand_is_named_while_earlier_outcomes_are_held_back(
    tmp_path, evaluate, script, monkeypatch, caplog
):
    monkeypatch.setattr("srgauge.engine.update.this_machine", lambda: "another")  # so that workers flush their maps
    monkeypatch.setattr(tasks, "_FLUSH_EVERY", 100)
    script(lambda pair, ended: pair.name == "002" and ended.wait())
    assert list(failures(evaluate(*dataset(tmp_path, 30)))) == ["002"]
    assert ["002.png" in message for message in caplog.messages if "stalled" in message] == [True, True]


def test_a_stalled_tile_fails_its_pair(tmp_path, evaluate, monkeypatch):
    for side, pixels in zip(("hr", "sr"), image_pair((300, 600)), strict=True):
        for name in ("a", "b"):
            save(tmp_path / side / f"{name}.npy", pixels)
    plain, ended = scoring.Scorer.score_tile, threading.Event()

    def score_tile(self, plan, readers, tile):
        if (plan.item.pair.name, tile.top, tile.left) == ("a", 256, 256):
            ended.wait()
            raise srgauge.PairError("the test is over")
        return plain(self, plan, readers, tile)

    monkeypatch.setattr(scoring.Scorer, "score_tile", score_tile)
    try:
        assert list(failures(evaluate(tmp_path / "hr", tmp_path / "sr", tile=256))) == ["a"]
    finally:
        ended.set()


def compute(pair, until):
    while not until():
        hashlib.sha256(bytes(1 << 20))


def compute_in_a_child(pair, until):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as child:
        try:
            while not until():
                time.sleep(0.1)
        finally:
            child.kill()


def read_in_another_thread(pair, until):
    def trickle():
        while not until():
            activity.moved(f"{pair.reference.url}/c/0")
            time.sleep(0.1)

    background.start(trickle).result()


@pytest.mark.parametrize("work", [compute, compute_in_a_child, read_in_another_thread])
def test_slow_work_is_named_but_is_no_stall(tmp_path, evaluate, script, monkeypatch, caplog, work):
    monkeypatch.setattr(watch, "_LONG", 1.5)
    monkeypatch.setattr("srgauge.engine.vitals._HELPERS_SHARE", 0.05 if work is compute_in_a_child else math.inf)
    script(lambda pair, ended: work(pair, until=lambda: ended.is_set() or "000.png" in caplog.text))
    assert evaluate(*dataset(tmp_path, 1)).complete
    assert ["is still busy" in message for message in caplog.messages if "000.png" in message] == [True]


def test_the_work_of_other_tasks_hides_no_stall(tmp_path, evaluate, script, caplog):
    def before(pair, ended):
        if pair.name == "000" and "stalled" not in caplog.text:
            ended.wait()
        deadline = time.monotonic() + 30
        while "stalled" not in caplog.text:
            assert time.monotonic() < deadline
            activity.moved(pair.reference.url)
            hashlib.sha256(bytes(1 << 20))

    script(before)
    assert evaluate(*dataset(tmp_path, 2)).complete


def test_the_command_stops_where_everything_stalls(tmp_path, script, monkeypatch):
    monkeypatch.setattr(stalls, "_FEWEST_IN_A_ROW", 1)
    script(lambda pair, ended: ended.wait())
    with pytest.raises(srgauge.Interrupted, match="references in a row have stalled"):
        srgauge.evaluate(*dataset(tmp_path, 40), tmp_path / "run", workers=2)


def test_a_frozen_worker_is_named_and_replaced(tmp_path, spawn, evaluate):
    folders, log = dataset(tmp_path, 12), tmp_path / "log"
    hook = with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=0.1))
    arguments = ["score", *folders, "-o", tmp_path / "run", "--workers", 1]
    driver = spawn(*PROGRAM, *arguments, env=hook, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    os.kill(wait_for(lambda: started(log))[0][2], signal.SIGSTOP)
    messages = driver.communicate(timeout=60)[1]
    assert (driver.returncode, "the worker at tls://127.0.0.1" in messages, "stopped answering" in messages) == (
        0,
        True,
        True,
    )
    assert rows(srgauge.open_run(tmp_path / "run")) == rows(evaluate(*folders, "unbroken"))


def test_a_worker_that_computes_without_letting_go_of_python_is_left_alone(tmp_path):
    how = "start = time.process_time(); sum(range(10**6)); sum(range(int(4.5e6 / (time.process_time() - start))))"
    hook = with_hook(tmp_path / "hook", "import time" + HANGS.format(names={"000"}, how=how))
    done = program("score", *dataset(tmp_path, 1), "-o", tmp_path / "run", env=hook)
    assert (done.returncode, "but used the processor" in done.stderr) == (0, True), done.stderr


def test_tasks_reuse_their_threads_which_end_with_the_cluster(tmp_path, script):
    threads = set()
    script(lambda pair, ended: threads.add(threading.current_thread()))
    srgauge.evaluate(*dataset(tmp_path, 6), tmp_path / "run", workers=1)
    (thread,) = threads
    wait_for(lambda: not thread.is_alive())


@pytest.mark.parametrize("text", ["soon", "0", "nan"])
def test_an_unusable_limit_is_refused(tmp_path, command, monkeypatch, text):
    monkeypatch.setenv("SRGAUGE_STALL_SECONDS", text)
    done = command("score", *dataset(tmp_path, 1), "-o", "run")
    assert (done.code, f"SRGAUGE_STALL_SECONDS is '{text}'" in done.err) == (2, True)
    assert not (tmp_path / "run").exists()


def test_a_task_that_the_scheduler_drops_is_tried_again(tmp_path, evaluate, script, client):
    once = threading.Lock()

    def drop_all(dask_scheduler):
        dask_scheduler.stimulus_cancel(list(dask_scheduler.tasks), client.id, force=True, reason="", msg="")

    def before(pair, ended):
        if once.acquire(blocking=False):
            client.cluster.scheduler.loop.add_callback(drop_all, client.cluster.scheduler)
            time.sleep(0.3)

    script(before)
    assert evaluate(*dataset(tmp_path, 3)).complete
