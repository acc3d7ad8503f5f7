"""Against real ``dask scheduler`` and ``dask worker`` processes on loopback."""

import io
import os
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cloudpickle
import pytest
from distributed import Client, Status

import srgauge
from dask_kit import QUIET, tls_settings
from kit import PROGRAM, ROOT, SLOW_PAIRS, dataset, free_port, listening, program, rows, started, wait_for, with_hook
from srgauge.engine.dask import transport
from srgauge.engine.watch import Terms

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path, spawn):
    def start(protocol="tcp", env=None):
        port, dask = free_port(), [sys.executable, "-m", "dask"]
        address = f"{protocol}://127.0.0.1:{port}"
        options = ["--port", port, "--protocol", protocol, "--scheduler-file", tmp_path / "scheduler.json"]
        scheduler = spawn(*dask, "scheduler", *LOOPBACK, *options, env=env, **QUIET)
        wait_for(lambda: listening(port))

        def worker(env=env):
            return spawn(*dask, "worker", address, *LOOPBACK, "--nthreads", 1, "--no-nanny", env=env, **QUIET)

        return SimpleNamespace(address=address, scheduler=scheduler, worker=worker)

    return start


def test_workers_join_and_leave_during_a_run(tmp_path, cluster, spawn, evaluate):
    dask, folders, log = cluster(), dataset(tmp_path, 20), tmp_path / "log"
    slow = with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=0.15))
    driver = spawn(
        *PROGRAM, "score", *folders, "-o", tmp_path / "run", "--scheduler-file", tmp_path / "scheduler.json", **QUIET
    )
    first = dask.worker(slow)
    wait_for(lambda: len(started(log)) > 5)
    first.kill()
    dask.worker(slow)
    assert driver.wait(90) == 0
    assert len({pid for _, _, pid in started(log)}) == 2
    expected = rows(evaluate(*folders, "embedded"))
    assert rows(srgauge.open_run(tmp_path / "run")) == expected

    with Client(dask.address, set_as_default=False) as client:
        assert rows(srgauge.evaluate(*folders, tmp_path / "python", client=client)) == expected
        assert client.submit(abs, -1).result() == 1  # the caller's client is left open


def test_the_cluster_workflow_over_tls(tmp_path, cluster, command):
    settings = tls_settings(tmp_path)
    dask = cluster("tls", os.environ | settings)
    dask.worker()
    shutil.copytree(ROOT / "workflows", tmp_path / "workflows", ignore=shutil.ignore_patterns("out"))
    assert command("demo").code == 0
    job = ["run", tmp_path / "workflows/cluster.toml", "--scheduler", dask.address]

    refused = program(*job, "--wait", 1)
    assert refused.returncode == 2
    assert "TLS" in refused.stderr
    assert program(*job, env=os.environ | settings).returncode == 0
    assert sum(row["map"] is not None for row in rows(srgauge.open_run(tmp_path / "workflows/out/cluster"))) == 20
    assert (tmp_path / "workflows/out/cluster.html").exists()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_scheduler(tmp_path, cluster, spawn, how):
    dask, log = cluster(), tmp_path / "log"
    dask.worker(with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=0.3)))
    with Client(dask.address, set_as_default=False) as client:
        client.wait_for_workers(1)
    arguments = ["score", *dataset(tmp_path, 30), "-o", tmp_path / "run"]
    driver = spawn(*PROGRAM, *arguments, "--scheduler", dask.address, "--wait", 4, stderr=subprocess.PIPE)
    wait_for(lambda: len(started(log)) > 3)
    dask.scheduler.send_signal(how)
    messages = driver.communicate(timeout=40)[1]
    assert driver.returncode == 3
    assert "lost the scheduler" in messages
    assert "Traceback" not in messages
    assert " 0 up to date" not in program(*arguments, "--dry-run").stdout


def test_frozen_and_paused_workers_are_named_and_their_work_goes_to_others(
    tmp_path, cluster, evaluate, monkeypatch, caplog
):
    dask, folders, log = cluster(), dataset(tmp_path, 20), tmp_path / "log"
    slow = with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=0.25))
    frozen, paused, _ = (dask.worker(slow) for _ in range(3))
    monkeypatch.setenv("SRGAUGE_STALL_SECONDS", "2")
    with Client(dask.address, set_as_default=False) as client, ThreadPoolExecutor(1) as driver:
        client.wait_for_workers(3)
        addresses = {pid: address for address, pid in client.run(os.getpid).items()}
        client.run(lambda dask_worker: dask_worker.periodic_callbacks["memory_monitor"].stop())  # it would resume them
        run = driver.submit(srgauge.evaluate, *folders, tmp_path / "run", client=client)
        wait_for(lambda: {pid for _, _, pid in started(log)} >= {frozen.pid, paused.pid})
        frozen.send_signal(signal.SIGSTOP)
        client.run(lambda dask_worker: setattr(dask_worker, "status", Status.paused), workers=[addresses[paused.pid]])
        assert rows(run.result(60)) == rows(evaluate(*folders, "unbroken"))
        assert f"the worker at {addresses[frozen.pid]} stopped answering" in caplog.text
        assert f"the worker at {addresses[paused.pid]} paused" in caplog.text

        # Nothing of the run stays in the scheduler's memory.
        assert not any(events for topic, events in client.get_events().items() if topic.startswith("srgauge-"))
        wait_for(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


def test_a_cluster_whose_only_worker_is_frozen(tmp_path, cluster, command, monkeypatch):
    dask = cluster()
    worker = dask.worker()
    with Client(dask.address, set_as_default=False) as client:
        client.wait_for_workers(1)
        (address,) = client.nthreads()
    worker.send_signal(signal.SIGSTOP)
    monkeypatch.setenv("SRGAUGE_STALL_SECONDS", "1")
    done = command("score", *dataset(tmp_path), "-o", "run", "--scheduler", dask.address, "--wait", 1)
    assert (done.code, f"frozen or paused ({address}) for 1 s" in done.err) == (3, True), done.err


BLIND = """
import builtins, os
def hiding(plain):
    return lambda path, *rest, **options: plain(path + "-absent" if {hidden!r} in str(path) else path, *rest, **options)
builtins.open, os.stat = hiding(builtins.open), hiding(os.stat)
"""


def test_clusters_that_cannot_do_the_work(tmp_path, cluster, command):
    hr, sr = dataset(tmp_path)
    for option, place in (("--scheduler", f"tcp://127.0.0.1:{free_port()}"), ("--scheduler-file", "absent.json")):
        done = command("score", hr, sr, "-o", "run", option, place, "--wait", 1)
        assert (done.code, place in done.err, (tmp_path / "run").exists()) == (2, True, False)

    dask = cluster()
    arguments = ["score", hr, sr, "-o", "run", "--scheduler", dask.address]
    done = command(*arguments, "--wait", 1)
    assert (done.code, "no workers" in done.err) == (3, True)

    for hook, words in (
        ("import srgauge; srgauge.__version__ = '0.0.1'", "has srgauge 0.0.1"),
        (
            "import srgauge.engine.dask.transport as t, types; t.sys = types.SimpleNamespace(version_info=(3, 99))",
            "Python 3.99",
        ),
        ("import sys; sys.modules['srgauge'] = None", "has no usable srgauge"),
        (BLIND.format(hidden=str(sr)), f"a worker cannot see {sr}/"),
        (BLIND.format(hidden=str(tmp_path / "run")), "a worker cannot see the run"),
    ):
        worker = dask.worker(with_hook(tmp_path / "hook", hook))
        done = command(*arguments)
        assert (done.code, words in done.err) == (3, True), done.err
        worker.kill()
        worker.wait()


def test_a_task_holds_no_bytecode_and_needs_nothing_of_ours_to_be_unpickled():
    needed = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            needed.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watching(io.BytesIO(cloudpickle.dumps(transport.make_call("topic", b"payload", Terms(20))))).load()
    assert needed == {"functools.partial", "builtins.eval"}
