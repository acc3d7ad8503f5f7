"""Web servers, SFTP, the Hugging Face Hub and chains, each on a server of the test's own."""

import contextlib
import hashlib
import json
import shutil
from urllib.parse import parse_qs, unquote, urlsplit

import fsspec.config
import numpy as np
import pytest

import srgauge
from kit import dataset, image_pair, save, scores
from srgauge.core.errors import StorageError
from srgauge.storage import files
from watching import watch_scoring

ODD = ("a b", "50%25", "é#?[1]", "sub/deep")


def odd_dataset(folder):
    for seed, name in enumerate(ODD):
        for side, pixels in zip(("hr", "sr"), image_pair(seed=seed), strict=True):
            save(folder / side / f"{name}.png", pixels)
    return folder / "hr", folder / "sr"


def test_index_pages_are_folders_and_resume(tmp_path, site, evaluate, monkeypatch):
    expected = scores(evaluate(*odd_dataset(tmp_path), "local"))
    assert scores(evaluate(f"{site.url}/hr", f"{site.url}/sr/")) == expected
    scored = watch_scoring(monkeypatch)
    save(tmp_path / "sr/a b.png", image_pair(noise=30)[1])
    evaluate(f"{site.url}/hr", f"{site.url}/sr")
    assert scored() == ["sr/a b"]
    (tmp_path / "pairs.csv").write_text("reference,reconstruction\n" + "".join(f"hr/{n}.png,sr/{n}.png\n" for n in ODD))
    assert evaluate(None, None, "listed", manifest=f"{site.url}/pairs.csv").complete
    urls = [f"{site.url}/hr/{name}.png" for name in ("a%20b", "a b", "absent")]
    assert list(files.find_many(urls)) == urls[:2]


@pytest.mark.parametrize("operation", [files.find, files.read, files.children, lambda url: files.find_many([url])])
def test_a_server_in_trouble_is_not_taken_for_an_absent_file(site, hasty, operation):
    site.fault = lambda request: request.reply(503)
    with pytest.raises(StorageError, match="503") as failure:
        operation(f"{site.url}/a.png")
    assert not failure.value.inaccessible


def test_a_url_that_is_signed_for_get_only(tmp_path, site):
    (tmp_path / "a.png").write_bytes(b"data")
    site.fault = lambda request: request.command == "HEAD" and request.reply(403)
    assert files.find(f"{site.url}/a.png?signature=1").size == 4


def test_a_server_that_ignores_ranges_gives_the_right_bytes_and_sends_them_once(tmp_path, site):
    (tmp_path / "a").write_bytes(data := np.random.default_rng(0).bytes(1 << 20))
    assert files.read_ranges(f"{site.url}/a", [(5, 9), (900_000, 900_004)]) == [data[5:9], data[900_000:900_004]]
    site.requests.clear()
    assert files.read_ranges(f"{site.url}/a", [(7, 9)]) == [data[7:9]]
    assert not site.asked("GET")
    (tmp_path / "a").write_bytes(b"another file")
    assert files.read_ranges(f"{site.url}/a", [(8, 99)]) == [b"file"]


@pytest.mark.parametrize("name", ["a.tar", "a.zip"])
def test_an_archive_that_would_be_fetched_again_for_each_member_is_refused(site, name):
    site.fault = lambda request: request.reply(200, b"no version, and no ranges")
    with pytest.raises(StorageError, match="download it first"):
        files.children(f"{site.url}/{name}")


def test_a_run_on_a_web_server_is_refused(tmp_path, site, client):
    with pytest.raises(srgauge.SrgaugeError, match="only reads from web servers"):
        srgauge.evaluate(*dataset(tmp_path, 1), f"{site.url}/run", client=client)


def test_caches_in_a_chain_are_left_out_and_other_wrappers_refused(tmp_path, bucket, evaluate):
    expected = scores(evaluate(*dataset(tmp_path / "data"), "local"))
    bucket.put_folder("bucket", tmp_path / "data")
    assert scores(evaluate("simplecache::s3://bucket/hr", "filecache::s3://bucket/sr/{name}.png")) == expected
    with pytest.raises(StorageError, match="does not read through dir::"):
        files.find("dir::s3://bucket/hr")


def test_sftp_follows_links_and_outlives_its_connection(tmp_path, evaluate, client, monkeypatch, hasty):
    server = pytest.importorskip("sftp_server").SftpSite
    hr, sr = dataset(tmp_path, 2)
    (sr / "000.png").rename(tmp_path / "target.png")
    (sr / "000.png").symlink_to(tmp_path / "target.png")
    monkeypatch.setitem(fsspec.config.conf, "sftp", {"look_for_keys": False, "allow_agent": False})
    with contextlib.closing(server(tmp_path)) as site:
        locations = [f"{site.url}/{name}" for name in ("hr", "sr", "remote")]
        assert scores(srgauge.evaluate(*locations, client=client, maps="none")) == scores(evaluate(hr, sr))
        site.hang_up()
        save(tmp_path / "target.png", image_pair(noise=30)[1])
        assert scores(srgauge.evaluate(*locations, client=client, maps="none")) == scores(evaluate(hr, sr))
    assert sorted(path.name for path in (tmp_path / "remote").iterdir()) == ["run.json", "scores.parquet"]


def test_the_hub(tmp_path, site, evaluate, monkeypatch):
    def entry(path):
        data = path.read_bytes() if path.is_file() else b""
        name, kind = str(path.relative_to(root)), "file" if path.is_file() else "directory"
        return {"type": kind, "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}

    def hub(request):
        path = unquote(urlsplit(request.path).path)
        if "/resolve/main/" in path:
            data = (root / path.partition("/resolve/main/")[2]).read_bytes()
            first, last = map(int, request.headers.get("Range", f"=0-{len(data)}").partition("=")[2].split("-"))
            return request.reply(206 if "Range" in request.headers else 200, data[first : last + 1])
        if "/tree/main" in path:
            answer = [entry(one) for one in (root / path.partition("/tree/main")[2].strip("/")).iterdir()]
        elif "/paths-info/" in path:
            answer = [entry(root / one) for one in parse_qs(request.body.decode())["paths"] if (root / one).exists()]
        else:
            answer = {"id": "me/set", "sha": "0" * 40}
        return request.reply(200, json.dumps(answer).encode())

    pytest.importorskip("huggingface_hub")
    root, site.fault = tmp_path / "repository", hub
    hr, sr = dataset(root, 3)
    shutil.make_archive(root / "sr", "zip", sr)
    monkeypatch.setitem(fsspec.config.conf, "hf", {"endpoint": site.url, "token": False})
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    locations = "hf://datasets/me/set/hr", "hf://datasets/me/set@main/sr"
    expected = scores(evaluate(hr, sr, "local"))
    assert scores(evaluate(*locations)) == expected
    assert len(site.asked("GET", "/tree/")) == 2
    assert scores(evaluate(locations[0], "hf://datasets/me/set/sr.zip", "zipped")) == expected
    scored = watch_scoring(monkeypatch)
    save(sr / "001.png", image_pair(seed=1, noise=30)[1])
    run = evaluate(*locations)
    assert scored() == ["sr/001"]
    assert scores(run) == scores(evaluate(hr, sr, "local"))
