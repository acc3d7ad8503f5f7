"""A job across hosts, each a network namespace. They share one bridge, which has no route to anywhere else."""

import os
import re
import subprocess
import sys
import uuid

import numpy as np
import pytest

import srgauge
from dask_kit import QUIET, tls_settings
from kit import PROGRAM, SLOW_PAIRS, dataset, rows, started, wait_for, with_hook

pytestmark = pytest.mark.system

WORKERS = ("cut", "killed", "sound")
ADDRESSES = {host: f"192.0.2.{number}" for number, host in enumerate(("driver", "scheduler", "s3", *WORKERS), 1)}
SCHEDULER = f"tls://{ADDRESSES['scheduler']}:8786"
PLACED = ["key", "map", "reference", "reconstruction", "reference_modified", "reconstruction_modified"]
UPLOAD = """
import socket, sys, time, s3fs
while socket.socket().connect_ex((sys.argv[1], 9000)):
    time.sleep(0.1)
store = s3fs.S3FileSystem()
store.mkdir("bucket")
for side in ("hr", "sr"):
    store.put(side, f"bucket/{side}", recursive=True)
"""
DOWNLOAD = "import s3fs; s3fs.S3FileSystem().get('bucket/run', 'fetched', recursive=True)"


class Network:
    def __init__(self):
        self._prefix = f"srgauge-{uuid.uuid4().hex[:8]}-"
        self._made = []

    def build(self):
        for host in ("switch", *ADDRESSES):
            subprocess.run(["ip", "netns", "add", self._prefix + host], check=True)
            self._made.append(self._prefix + host)
        self._ip("switch", "link add name lan up type bridge")
        for host, address in ADDRESSES.items():
            self._ip("switch", f"link add name to-{host} up type veth peer name eth0 netns {self._prefix}{host}")
            self._ip(host, f"address add {address}/24 dev eth0")
            self._ip(host, "link set eth0 up")
            self._ip(host, "link set lo up")
            self.connect(host)

    def connect(self, host):
        self._ip("switch", f"link set to-{host} master lan")

    def cut(self, host):
        """Its packets vanish, and neither end is told."""
        self._ip("switch", f"link set to-{host} nomaster")

    def on(self, host, *command):
        return ["ip", "netns", "exec", self._prefix + host, *map(str, command)]

    def remove(self):
        for name in self._made:
            subprocess.run(["ip", "netns", "delete", name], check=True)

    def _ip(self, host, words):
        subprocess.run(["ip", "-netns", self._prefix + host, *words.split()], check=True)


@pytest.fixture
def network():
    network = Network()
    try:
        network.build()
        yield network
    finally:
        network.remove()


def measured(run):
    """The rows, without what depends on where the files are."""
    return run.scores.drop_columns(PLACED).to_pylist()


def test_a_run_survives_a_partition_and_a_killed_host(tmp_path, network, spawn, evaluate):
    folders, log, messages, hurry = dataset(tmp_path, 120), *(tmp_path / name for name in ("log", "messages", "hurry"))
    unbroken = evaluate(*folders, "unbroken")
    settings = tls_settings(tmp_path) | {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_ENDPOINT_URL": f"http://{ADDRESSES['s3']}:9000",
        "SRGAUGE_STALL_SECONDS": "5",
    }
    plain = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()} | settings
    seconds = f"0 if os.path.exists({str(hurry)!r}) else 1"
    slow = plain | {
        "PYTHONPATH": with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=seconds))["PYTHONPATH"]
    }

    def dask(host, *arguments, env):
        listening = [
            "--host",
            ADDRESSES[host],
            "--protocol",
            "tls",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        return spawn(*network.on(host, sys.executable, "-m", "dask", *arguments, *listening), env=env, **QUIET)

    def on_driver(source, *arguments):
        command = network.on("driver", sys.executable, "-c", source, *arguments)
        subprocess.run(command, env=plain, cwd=tmp_path, check=True, timeout=90)

    def wait_for_news(host, words):
        wait_for(lambda: re.search(f"tls://{ADDRESSES[host]}:.*{words}", messages.read_text()), 60)

    spawn(*network.on("s3", sys.executable, "-m", "moto.server", "-H", ADDRESSES["s3"], "-p", 9000), env=plain, **QUIET)
    dask("scheduler", "scheduler", "--port", 8786, env=plain)
    workers = {host: dask(host, "worker", SCHEDULER, "--nthreads", 1, "--no-nanny", env=slow) for host in WORKERS}
    on_driver(UPLOAD, ADDRESSES["s3"])
    job = ["score", "s3://bucket/hr", "s3://bucket/sr", "-o", "s3://bucket/run", "--scheduler", SCHEDULER]
    with messages.open("w") as stream:
        driver = spawn(*network.on("driver", *PROGRAM, *job), env=plain, stdout=subprocess.DEVNULL, stderr=stream)
    wait_for(lambda: {pid for _, _, pid in started(log)} == {worker.pid for worker in workers.values()}, 90)

    network.cut("cut")
    network.cut("killed")  # first, as a machine that loses power closes no connection
    workers["killed"].kill()
    wait_for_news("cut", "stopped answering")
    network.connect("cut")
    wait_for_news("killed", "stopped answering")
    wait_for_news("cut", "came back")
    hurry.touch()
    assert driver.wait(90) == 0, messages.read_text()

    on_driver(DOWNLOAD)
    run = srgauge.open_run(tmp_path / "fetched")
    assert measured(run) == measured(unbroken)
    for row in rows(run):
        np.testing.assert_array_equal(run.map(row["name"])[:], unbroken.map(row["name"])[:])
