"""One holder at a time. ``storage/test_remote.py`` runs the same races on S3."""

import json
import os
import shutil
import subprocess
import sys
import uuid

import psutil
import pyarrow.parquet as pq
import pytest

import srgauge
from kit import PROGRAM, dataset
from racing import abandon, race
from srgauge.runs import lease
from srgauge.runs.lease import Busy, Lease
from srgauge.storage import files


@pytest.fixture
def elsewhere(monkeypatch):
    """Each holder seems to be on another machine, and a lease expires soon."""
    monkeypatch.setattr(lease, "_RENEWAL", 0.05)
    monkeypatch.setattr(lease, "_EXPIRY", 1.5)
    monkeypatch.setattr(lease, "this_machine", lambda: f"{uuid.uuid4().hex} 0")


@pytest.fixture(params=["disk", "store"])
def folder(request, tmp_path):
    return str(tmp_path) if request.param == "disk" else f"memory://{uuid.uuid4().hex}"


@pytest.mark.parametrize("stale", [False, True])
def test_of_many_that_race_one_wins(tmp_path, spawn, stale):
    winner = "took over" if stale else "took"
    assert race(spawn, str(tmp_path), racers=8, rounds=25, stale=stale) == [[winner]] * 25
    assert not os.listdir(tmp_path)


def test_checks_that_end_together_lose_no_history(tmp_path, evaluate, spawn):
    evaluate(*dataset(tmp_path))
    history = tmp_path / "history" / "all.parquet"
    abandon(f"{history}.lock")
    arguments = ["check", tmp_path / "run", "--min-psnr", 1, "--history", history]
    checks = [spawn(*PROGRAM, *arguments, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [check.wait() for check in checks] == [0] * 6
    assert len(pq.read_table(history)) == 6
    assert os.listdir(history.parent) == [history.name]


def test_a_lease_from_another_machine_holds_only_while_it_is_renewed(folder, elsewhere):
    first, second = Lease(f"{folder}/lock"), Lease(f"{folder}/lock")
    assert not first.acquire()
    with pytest.raises(Busy, match="in use"):
        second.acquire()

    first._released.set()  # as if suspended just before a renewal
    assert second.acquire()
    first._lock.renew()
    with pytest.raises(srgauge.Interrupted, match="taken over"):
        first.verify()
    first.release()
    second.verify()
    second.release()
    assert not files.children(folder)


def test_a_takeover_that_died_is_taken_over(folder):
    abandon(f"{folder}/lock")
    abandon(f"{folder}/lock.srgauge-takeover")
    ours = Lease(f"{folder}/lock")
    assert ours.acquire()
    abandon(f"{folder}/lock.srgauge-takeover")
    ours.release()
    assert not files.children(folder)


def test_a_live_holder_of_the_first_release_is_respected(folder):
    record = {"machine": lease.this_machine(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    files.write(f"{folder}/lock", json.dumps(record | {"token": "a", "beat": "b"}).encode())
    with pytest.raises(Busy, match=f"process {os.getpid()}"):
        Lease(f"{folder}/lock").acquire()


@pytest.mark.parametrize("content", [b"my notes", b"[1]", b'{"pid": 1}', b"\xff\xfe\xfd"])
def test_someone_elses_file_is_refused_and_kept(folder, content):
    files.write(f"{folder}/lock", content)
    with pytest.raises(srgauge.RequestError, match="did not write it"):
        Lease(f"{folder}/lock").acquire()
    assert files.read(f"{folder}/lock") == content


def test_a_link_is_not_a_lock(tmp_path):
    (tmp_path / "lock").symlink_to("absent")
    with pytest.raises(srgauge.RequestError, match="did not write it"):
        Lease(str(tmp_path / "lock")).acquire()


ON_A_FULL_DISK = """
import contextlib, os, sys
from srgauge.runs import lease
lease._RENEWAL, lease._EXPIRY = 0.05, 1.5
os.chdir(sys.argv[1])
with contextlib.suppress(OSError), open("maps", "wb", buffering=0) as maps:
    while True:
        maps.write(bytes(4096))
url = os.path.abspath("lock")
open(url, "x").close()  # left by a command that was killed
first = lease.Lease(url)
print(first.acquire(), os.path.getsize(url))
try:
    lease.Lease(url).acquire()
except lease.Busy:
    print("busy")
first.verify()
os.remove("maps")
first.verify()
first.release()
print(os.listdir())
"""


def test_a_lease_is_taken_and_kept_on_a_full_disk(tmp_path):
    mount = 'mount -t tmpfs -o size=64k tmpfs "$0" && exec "$@"'
    in_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*in_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a small filesystem")
    done = subprocess.run(
        [*in_small_disk, sys.executable, "-c", ON_A_FULL_DISK, tmp_path], capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["True 0", "busy", "[]"], done.stderr
