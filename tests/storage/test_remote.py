"""Inputs and runs at URLs. The S3 servers are started here, on loopback."""

import functools
import http.server
import io
import json
import os
import shutil
import subprocess
import sys
import threading
import uuid

import fsspec
import numpy as np
import pytest
import s3fs
import tifffile
import zarr
from fsspec.implementations.memory import MemoryFileSystem

import srgauge
from kit import (
    PROGRAM,
    SLOW_PAIRS,
    dataset,
    free_port,
    image_pair,
    listening,
    program,
    rows,
    save,
    scores,
    started,
    wait_for,
    with_hook,
)
from racing import race
from srgauge.storage import buckets, failures, files, s3_obstore

SECRET = "not-a-real-secret/9f3"


def moto(folder, port):
    return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]


def seaweed(folder, port):
    identity = {
        "name": "test",
        "credentials": [{"accessKey": "test", "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = [f"-{part}.port{kind}={free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    options = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=100",
    ]
    s3 = [
        "-s3",
        f"-s3.port={port}",
        f"-s3.port.grpc={free_port()}",
        "-s3.port.iceberg=0",
        f"-s3.config={folder}/s3.json",
    ]
    return ["weed", "server", f"-dir={folder}", *options, *ports, *s3]


@pytest.fixture(params=[moto, pytest.param(seaweed, marks=pytest.mark.system)])
def s3(request, tmp_path_factory, monkeypatch, spawn):
    port = free_port()
    spawn(*request.param(tmp_path_factory.mktemp("s3"), port), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for name, value in {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": SECRET,
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    wait_for(lambda: listening(port))
    s3fs.S3FileSystem.clear_instance_cache()
    system = s3fs.S3FileSystem(use_listings_cache=False)
    system.mkdir("bucket")
    yield system
    s3fs.S3FileSystem.clear_instance_cache()


def test_a_whole_life_on_s3(tmp_path, s3, evaluate, spawn, client):
    data = tmp_path / "data"
    hr, sr = dataset(data, 6)
    for seed, name in enumerate(("a[1] #%", "a1 #%"), 20):
        for folder, pixels in zip((hr, sr), image_pair(seed=seed), strict=True):
            save(folder / f"{name}.png", pixels)
    x, y = image_pair((300, 520))
    zarr.create_array(hr / "big.zarr", data=x, chunks=(200, 200))
    tifffile.imwrite(sr / "big.tif", y, tile=(128, 128), compression="zlib")
    for path in filter(lambda path: path.is_file(), data.rglob("*")):
        s3.pipe_file(f"bucket/{path.relative_to(data)}", path.read_bytes())
    arguments = ["score", "s3://bucket/hr", "s3://bucket/sr", "-o", "s3://bucket/run", "--tile", 256, "--workers", 1]

    log = tmp_path / "log"
    killed = spawn(*PROGRAM, *arguments, env=with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=0.5)))
    wait_for(lambda: len(started(log)) > 2)
    with pytest.raises(srgauge.RequestError, match="in use"):
        srgauge.evaluate(*arguments[1:3], "s3://bucket/run")
    killed.kill()
    done = program(*arguments)
    assert done.returncode == 0
    run = srgauge.open_run("s3://bucket/run")
    assert scores(run) == scores(evaluate(hr, sr, tile=256))
    np.testing.assert_allclose(run.map("big")[:], srgauge.ssim_map(x, y), atol=1e-4)

    srgauge.accept(run, "s3://bucket/baseline.parquet")
    s3.pipe_file("bucket/sr/001.png", save(sr / "001.png", image_pair(seed=1, noise=30)[1]).read_bytes())
    s3.rm_file("bucket/hr/002.png")
    (hr / "002.png").unlink()
    run = srgauge.evaluate(*arguments[1:3], "s3://bucket/run", client=client, tile=256, prune=True)
    assert scores(run) == scores(evaluate(hr, sr, tile=256, prune=True))
    assert srgauge.check("s3://bucket/run", "s3://bucket/baseline.parquet").exit_code == 4
    srgauge.write_report(run, "s3://bucket/report.html", baseline="s3://bucket/baseline.parquet")
    s3.invalidate_cache()
    stored = s3.find("bucket/run")
    assert {name.split("/")[2] for name in stored} == {"run.json", "scores.parquet", "maps.zarr"}
    assert {name.split("/")[4] for name in stored if name.count("/") > 4} == set(run.scores["key"].to_pylist())
    assert not any(SECRET.encode() in s3.cat_file(name) for name in stored)
    assert SECRET not in done.stdout + done.stderr + str(rows(run))


@pytest.mark.parametrize("stale", [False, True])
def test_of_many_that_race_for_a_lease_on_s3_one_wins(s3, spawn, stale):
    winner = "took over" if stale else "took"
    assert race(spawn, "s3://bucket/run", racers=5, rounds=8, stale=stale) == [[winner]] * 8
    assert not s3.find("bucket/run")


def test_s3_says_when_an_object_was_written(s3):
    s3.pipe_file("bucket/sr/a.png", b"data")
    files.remove_if_empty("s3://bucket/sr")
    found = files.find("s3://bucket/sr/a.png")
    assert found == files.children("s3://bucket/sr")["a.png"]
    assert found.modified == int(s3.modified("bucket/sr/a.png").timestamp()) * 10**6


def test_s3_lists_page_by_page_and_takes_a_file_in_parts(s3, monkeypatch):
    names = [*(f"{number:03}.png" for number in range(14)), "a.png", "a-1", "a0", "é"]
    inside = [f"{folder}/{number}" for folder in ("005", "a", "b/c") for number in range(6)]
    s3.pipe({f"bucket/f/{name}": b"" if name == "a0" else b"data" for name in names + inside})
    for module in (buckets, s3_obstore):
        monkeypatch.setattr(module, "KEYS_A_REQUEST", 4)
    listed = [name for page in files.pages("s3://bucket/f") for name in page]
    assert sorted(listed) == sorted([*names, "005", "a", "b"])
    assert [files.below("s3://bucket/f", file.url) for file in files.descendants("s3://bucket/f")] == sorted(
        names + inside
    )
    files.remove("s3://bucket/f")
    assert not files.descendants("s3://bucket/f")

    monkeypatch.setattr(s3_obstore, "_PART", 5 << 20)
    files.write_from("s3://bucket/large", io.BytesIO(data := os.urandom(6 << 20)))
    assert s3.cat_file("bucket/large") == data
    assert files.find("s3://bucket/large") == files.children("s3://bucket")["large"]


def test_passing_errors_are_retried_and_lasting_ones_become_rows(tmp_path, client, monkeypatch):
    root = f"memory://{uuid.uuid4().hex}"
    for folder in dataset(tmp_path, 3):
        fsspec.filesystem("memory").put(str(folder), f"{root}/{folder.name}", recursive=True)
    faults, plain = {"sr/000.png": 2, "sr/001.png": 99}, MemoryFileSystem.cat_file

    def flaky(self, path, *arguments, **options):
        if faults.get(path[-10:], 0) > 0:
            faults[path[-10:]] -= 1
            raise ConnectionResetError("connection reset")
        return plain(self, path, *arguments, **options)

    monkeypatch.setattr(MemoryFileSystem, "cat_file", flaky)
    monkeypatch.setattr(failures, "_PAUSES", (0, 0, 0))
    found = rows(srgauge.evaluate(f"{root}/hr", f"{root}/sr", f"{root}/run", client=client))
    assert [row["status"] for row in found] == ["ok", "error", "ok"]
    assert "connection reset" in found[1]["error"]


def test_a_zip_file(tmp_path, evaluate):
    folders = dataset(tmp_path / "data")
    archive = shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data")
    assert scores(evaluate(f"zip://hr::{archive}", f"zip://{{method}}/{{name}}.png::{archive}", "zip")) == scores(
        evaluate(*folders)
    )


@pytest.mark.parametrize(("scheme", "secret"), [("http", "hunter2"), ("HTTP", 'it\'s "my" hunter2')])
def test_secrets_in_urls_reach_no_run_and_no_message(tmp_path, command, scheme, secret):
    dataset(tmp_path, 2)
    (tmp_path / "sr/001.png").write_bytes(b"broken")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    handler.func.log_message = lambda *_: None
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"{scheme}://me:{secret}@127.0.0.1:{server.server_port}"
        results = [
            command(
                "score", f"{site}/hr/000.png?signature={secret}", f"{site}/sr/{name}.png?signature={secret}", "-o", name
            )
            for name in ("000", "001", "absent")
        ]
        server.shutdown()
    results.append(command("score", "s3://key:hunter2/x@bucket/hr", "sr", "-o", "refused"))
    assert [done.code for done in results] == [0, 3, 2, 2]
    texts = [
        str(results),
        *(str(rows(srgauge.open_run(name))) + (tmp_path / name / "run.json").read_text() for name in ("000", "001")),
    ]
    assert "hunter2" not in "".join(texts)
