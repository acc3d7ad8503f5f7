"""Real processes that are killed, crash or vanish."""

import contextlib
import ipaddress
import os
import pty
import resource
import signal
import subprocess
import sys
import termios
import time

import psutil
import pytest

import srgauge
from kit import PROGRAM, SLOW_PAIRS, dataset, image_pair, program, rows, started, wait_for, with_hook


@pytest.fixture
def slow(tmp_path, spawn):
    """Starts a score whose pairs take a while, and waits until it is under way."""
    log = tmp_path / "pairs.log"

    def start(count, seconds, until):
        folders = dataset(tmp_path, count)
        srgauge.measure(*image_pair())  # compile now, so that pairs take only their sleep
        environment = with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=seconds))
        arguments = ["score", *folders, "-o", tmp_path / "run", "--workers", 2]
        process = spawn(*PROGRAM, *arguments, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        wait_for(lambda: len(started(log)) >= until)
        return process, arguments, log

    return start


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_resumes_at_once(tmp_path, slow, evaluate, how):
    process, arguments, log = slow(44, 0.25, 32)
    children = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # Ctrl-C reaches the whole group
    stopped = time.time()
    messages = process.communicate(timeout=30)[1]
    assert process.returncode != 0
    assert "Traceback" not in messages
    assert how == signal.SIGKILL or "the same command resumes" in messages
    wait_for(lambda: not alive(children))
    long_finished = {name for name, when, _ in started(log) if when + 0.25 < stopped - 2}
    assert long_finished
    assert srgauge.check(tmp_path / "run", min_psnr=1).exit_code == 3

    again = tmp_path / "again.log"
    assert (
        program(*arguments, env=with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(again), seconds=0))).returncode
        == 0
    )
    assert not long_finished & {name for name, _, _ in started(again)}
    assert rows(srgauge.open_run(tmp_path / "run")) == rows(evaluate(*arguments[1:3], "unbroken"))


def test_a_second_command_is_refused_a_killed_worker_costs_nothing_and_all_listen_on_loopback(tmp_path, slow):
    process, arguments, log = slow(40, 0.4, 4)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    addresses = [link.laddr.ip for member in family for link in member.net_connections()]
    assert addresses
    assert all(ipaddress.ip_address(address).is_loopback for address in addresses)

    os.kill(started(log)[-1][2], signal.SIGKILL)
    second = program(*arguments, "--overwrite")
    assert second.returncode == 2
    assert "in use by another srgauge command" in second.stderr
    assert process.wait(60) == 0
    assert len({pid for _, _, pid in started(log)}) == 3


def test_rows_finished_before_a_stalled_pair_of_their_batch_are_committed(tmp_path, spawn):
    folders = dataset(tmp_path, 60)
    hook = f"""
import time
from srgauge.engine import scoring
plain = scoring.Scorer.open
def stall(self, pair):
    if pair.name == "030":
        open({str(tmp_path / "stalled")!r}, "w").close()
        time.sleep(100)
    return plain(self, pair)
scoring.Scorer.open = stall
"""
    arguments = ["score", *folders, "-o", tmp_path / "run", "--workers", 1]
    process = spawn(*PROGRAM, *arguments, env=with_hook(tmp_path / "hook", hook), stderr=subprocess.DEVNULL)
    wait_for((tmp_path / "stalled").exists)
    time.sleep(2)
    process.kill()
    process.wait()
    to_score = program(*arguments, "--dry-run").stdout.partition(" to score")[0].rpartition(" ")[2]
    assert int(to_score) <= 30


def test_a_pair_that_crashes_its_worker_is_the_only_error(tmp_path):
    folders = dataset(tmp_path, 40)
    hook = """
import os
from srgauge.engine import scoring
plain = scoring.Scorer.open
scoring.Scorer.open = lambda self, pair: os.kill(os.getpid(), 11) if pair.name == "021" else plain(self, pair)
"""
    arguments = ["score", *folders, "-o", tmp_path / "run", "--workers", 2]
    assert program(*arguments, env=with_hook(tmp_path / "hook", hook)).returncode == 3
    (failure,) = srgauge.open_run(tmp_path / "run").failures.to_pylist()
    assert failure["name"] == "021"
    assert "crashed its worker" in failure["error"]
    assert program(*arguments).returncode == 0


def test_a_disk_that_takes_no_more_stops_the_command_and_fails_no_pair(tmp_path, evaluate):
    folders = dataset(tmp_path, 3, shape=(300, 300, 3))
    unbroken = rows(evaluate(*folders, "unbroken"))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    arguments = ["score", *folders, "-o", tmp_path / "run"]
    done = program(*arguments, preexec_fn=limit)
    assert done.returncode == 3
    assert "cannot write" in done.stderr
    assert program(*arguments).returncode == 0
    assert rows(srgauge.open_run(tmp_path / "run")) == unbroken


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run([*PROGRAM, "score", *dataset(tmp_path), "-o", tmp_path / "run"], stderr=theirs, check=True)
    assert b"/4 [" in os.read(ours, 9999)


SCRIPT = """
import multiprocessing.util, sys
import srgauge
started = []
starts = ("os.fork", "os.posix_spawn", "os.system", "subprocess.Popen")
sys.addaudithook(lambda event, details: started.append(details[0]) if event in starts else None)
multiprocessing.util.spawnv_passfds = lambda *details: started.append(details)  # it raises no audit event
print(srgauge.evaluate("hr", "sr", "run", workers=2).complete, *started)
"""


def test_a_script_needs_no_main_guard_and_starts_no_process(tmp_path):
    dataset(tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    # Dask asks Python for the processor's name and the machine's address, and Python may ask these programs.
    asked = {"uname", "ip", "ifconfig"}
    assert [word for word in done.stdout.split() if os.path.basename(word) not in asked] == ["True"], done.stderr
