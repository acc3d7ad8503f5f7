"""Nothing waits for ever, and what is slow but moving is left to finish."""

import os
import socket
import time

import numpy as np
import pytest
import zarr

from kit import dataset, image_pair, rows
from srgauge.core import activity
from srgauge.runs.lockfiles import lock_at
from srgauge.storage import failures, files

SILENCE = 1.5


@pytest.fixture(autouse=True)
def impatient(monkeypatch, hasty):
    import s3fs  # noqa: F401  # it would use up the time

    monkeypatch.setattr(failures, "SILENCE", SILENCE)


def test_a_pipe_a_device_or_a_socket_fails_only_its_pair(tmp_path, evaluate, monkeypatch):
    hr, sr = dataset(tmp_path, 5)
    for name in ("001", "002", "003", "004"):
        (sr / f"{name}.png").unlink()
    os.mkfifo(sr / "001.png")
    (sr / "002.png").symlink_to("/dev/zero")
    monkeypatch.chdir(sr)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("003.png")
    zarr.create_array(sr / "004.zarr", data=image_pair(seed=4)[1])
    (sr / "004.zarr/c/0/0/0").unlink()
    os.mkfifo(sr / "004.zarr/c/0/0/0")
    first, *others = rows(evaluate(hr, sr))
    assert first["status"] == "ok"
    assert len(others) == 4
    for row in others:
        assert f"{sr}/{row['name']}." in row["error"]
        assert "a pipe, a device or a socket" in row["error"]


def test_a_manifest_may_come_through_the_shells_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"data")
    os.close(writer)
    assert files.read(f"/dev/fd/{reader}") == b"data"
    os.close(reader)


def stalls(tmp_path, site, root, evaluate):
    def fault(request):
        if request.command == "GET" and request.path.endswith(("sr/001.png", "sr/002.png")):
            if "002" in request.path:
                headers = {"Content-Length": 9999, "ETag": "a", "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
                request.reply(200, b"a start", headers)
            return site.closed.wait()

    site.fault = fault
    found = rows(evaluate(f"{root}/hr", f"{root}/sr"))
    assert [row["status"] for row in found] == ["ok", "error", "error", "ok"]
    for row in found[1:3]:
        assert f"{root}/sr/{row['name']}.png: the server has stopped answering" in row["error"]
        assert len(site.asked("GET", f"sr/{row['name']}")) <= 3


def test_s3_that_never_answers_or_stops_sending_fails_only_those_pairs(tmp_path, either, evaluate):
    dataset(tmp_path / "data")
    either.put_folder("bucket", tmp_path / "data")
    stalls(tmp_path, either, "s3://bucket", evaluate)


def test_likewise_a_web_server(tmp_path, site, evaluate):
    dataset(tmp_path)
    stalls(tmp_path, site, site.url, evaluate)


@pytest.mark.parametrize(
    ("either", "scheme"), [("obstore", "s3"), ("s3fs", "s3"), ("obstore", "http")], indirect=["either"]
)
def test_a_slow_transfer_is_not_cut_off_and_shows_that_it_moves(either, scheme):
    data, piece = np.random.default_rng(0).bytes(10 << 16), 1 << 16
    either.put("bucket/a", data)
    files.find("s3://bucket/a")

    def trickle(request):
        status, body, headers = either.prepared(request)
        request.reply(status, b"", {"Content-Length": len(body), **headers})
        for start in range(0, len(body) if request.command == "GET" else 0, piece):
            time.sleep(SILENCE / 8)
            request.wfile.write(body[start : start + piece])
        return True

    either.fault, url = trickle, "s3://bucket/a" if scheme == "s3" else f"{either.url}/bucket/a"
    with activity.listening() as heard:
        assert files.read(url) == data
    assert heard.count(url) >= 5


def test_a_conditional_write_that_a_server_queues_is_not_sent_again(bucket):
    bucket.fault = lambda request: time.sleep(1.5 * SILENCE) if request.command == "PUT" else None
    assert lock_at("s3://bucket/run/lock", b"ours").create()
    assert len(bucket.asked("PUT")) == 1
