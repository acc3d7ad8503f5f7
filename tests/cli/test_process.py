"""The program as a process: signals, limits, its shell's children, and what it repeats of its arguments."""

import contextlib
import gzip
import os
import resource
import signal
import subprocess
import time

import psutil
import pytest

from kit import PROGRAM, dataset, program, wait_for, with_hook


def in_session(leader):
    """The live processes of a session, even those whose parent has gone."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def catches_sigterm(process):
    with open(f"/proc/{process.pid}/status") as status:
        caught = next(line for line in status if line.startswith("SigCgt")).split()[1]
    return int(caught, 16) >> (signal.SIGTERM - 1) & 1


def test_a_child_that_the_shell_started_is_left_to_finish(tmp_path):
    script = 'exec "$@" > >(sleep 0.2; cat > log; sleep 0.5; gzip log)'
    subprocess.run(["bash", "-c", script, "-", *PROGRAM, "score", *dataset(tmp_path), "-o", "run"], cwd=tmp_path)
    wait_for(lambda: (tmp_path / "log.gz").exists() and not (tmp_path / "log").exists(), seconds=20)
    assert b"PSNR" in gzip.decompress((tmp_path / "log.gz").read_bytes())


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_start_up_ends_everything_quietly(tmp_path, spawn, send, how):
    folders = dataset(tmp_path)
    for delay in (0, 0.03, 0.08, 0.2, 0.35, 0.5, 0.7):
        arguments = ["score", *folders, "-o", tmp_path / f"run{delay}", "--workers", 2]
        process = spawn(*PROGRAM, *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        wait_for(lambda process=process: catches_sigterm(process))  # until then, it is Python that is starting
        time.sleep(delay)
        send(process.pid, how)
        messages = process.communicate(timeout=60)[1]
        assert process.returncode in (0, 130), messages
        assert all(line.startswith("srgauge: ") for line in messages.splitlines() if line), messages
        wait_for(lambda process=process: not in_session(process.pid))


DURING_AN_IMPORT = """
import signal, sys, time
class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def discarded():
    Finalized()
    time.sleep(5)
def disguised():
    try:
        signal.raise_signal(signal.SIGTERM)
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None
def unmapped():
    raise ImportError("libarrow.so: failed to map segment from shared object")
sys.addaudithook(lambda event, details: {fault}() if event == "import" and details[0] == "pyarrow" else None)
"""


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [("discarded", 130, "interrupted"), ("disguised", 130, "interrupted"), ("unmapped", 3, "out of memory")],
)
def test_a_fault_within_an_import_is_named(tmp_path, fault, code, message):
    done = program("summary", tmp_path, env=with_hook(tmp_path / "hook", DURING_AN_IMPORT.format(fault=fault)))
    assert done.returncode == code
    assert message in done.stderr


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces this limit")
@pytest.mark.parametrize(("mebibytes", "code"), [(40, 3), (250, 3), (600, 3), (1024, 0), (1500, 0)])
def test_a_limit_on_address_space_is_enough_or_is_named(tmp_path, mebibytes, code):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20, mebibytes << 20))

    done = program("score", *dataset(tmp_path), "-o", tmp_path / "run", "--workers", 2, preexec_fn=limit)
    assert done.returncode == code
    assert ("ulimit -v" in done.stderr) == bool(code)


FEW_THREADS = """
import multiprocessing, threading
from srgauge.engine.dask import cluster
cluster._START_SECONDS = 0
plain, count = threading.Thread.start, 0
def start(self):
    global count
    if (multiprocessing.current_process().name == "MainProcess") == {in_driver}:
        count += 1
        if count > {allowed}:
            raise RuntimeError("can't start new thread")
    plain(self)
threading.Thread.start = start
"""


@pytest.mark.parametrize("in_driver", [True, False])
@pytest.mark.parametrize("allowed", range(6))
def test_running_out_of_threads_ends_with_a_message(tmp_path, in_driver, allowed):
    environment = with_hook(tmp_path / "hook", FEW_THREADS.format(in_driver=in_driver, allowed=allowed))
    done = program("score", *dataset(tmp_path), "-o", tmp_path / "run", "--workers", 1, "--wait", 8, env=environment)
    assert done.returncode == 0 or (done.returncode == 3 and "memory" in done.stderr), done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["https://host/a?sig=my hunter2"],
        ["summary", "run", "--worst=HTTP://me:it's hunter2@host/a"],
        ["accept", "run", "baseline", "sftp://me:my hunter2@host/a"],
        ["accept", "run", "baseline", "ftp://me:12 3/hunter2@host/a"],
    ],
)
def test_a_refused_argument_is_quoted_without_its_secret(arguments):
    done = program(*arguments)
    assert done.returncode == 2
    assert "://" in done.stderr
    assert "hunter2" not in done.stderr
