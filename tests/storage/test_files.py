"""The operations on files that everything else is built from."""

import errno
import ntpath
import os
import pickle
import stat
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from srgauge.core.errors import StorageError
from srgauge.storage import files, paths
from srgauge.storage.versions import remote_file


def test_a_full_disk_is_told_from_other_failures_even_by_a_worker(tmp_path):
    with pytest.raises(StorageError) as full:
        files.write_through("/dev/full", b"data")
    with pytest.raises(StorageError) as other:
        files.write(str(tmp_path), b"data")
    assert pickle.loads(pickle.dumps(full.value)).full
    assert not other.value.full


def test_a_durable_write_follows_a_link_and_keeps_access(tmp_path):
    target, link = tmp_path / "kept" / "history", tmp_path / "link"
    files.write(str(target), b"old")
    target.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(target, uid=1234, gid=5678)
    before = target.stat()
    link.symlink_to(target)
    files.write(str(link), b"new", durable=True)
    after = target.stat()
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert os.listdir(target.parent) == ["history"]


def test_a_durable_write_flushes_the_file_and_then_its_folder_if_it_can(tmp_path, monkeypatch):
    flushed = []

    def fsync(descriptor):
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        flushed.append((is_folder, (tmp_path / "table").exists()))
        if is_folder:
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    files.write(str(tmp_path / "map"), b"data")
    files.write(str(tmp_path / "table"), b"data", durable=True)
    assert flushed == [(False, False), (True, True)]


def test_writing_through_keeps_links_and_makes_folders(tmp_path):
    target = tmp_path / "new" / "out"
    files.write_through(str(target), b"a longer text")
    (tmp_path / "soft").symlink_to(target)
    (tmp_path / "hard").hardlink_to(target)
    files.write_through(str(tmp_path / "soft"), b"short")
    assert (tmp_path / "soft").is_symlink()
    assert (tmp_path / "hard").read_bytes() == b"short"


@pytest.mark.parametrize("write", [files.write_through, lambda url, data: files.write(url, data, durable=True)])
def test_a_pipe_stays_a_pipe(tmp_path, write):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        write(str(pipe), b"data")
    assert received.result() == b"data"
    assert files.is_stream(str(pipe))


def test_a_redirected_standard_output_is_written_in_order(tmp_path):
    script = (
        "from srgauge.storage import files; print('before'); files.write_through('/dev/stdout', b'data\\n'); "
        "print(files.is_stream('/dev/stdout'))"
    )
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert (tmp_path / "log").read_text().split() == ["earlier", "before", "data", "True"]


def test_files_and_folders_are_not_streams(tmp_path):
    assert files.is_stream(os.devnull)
    assert not any(map(files.is_stream, [__file__, str(tmp_path), str(tmp_path / "absent"), "memory://a"]))


def test_one_file_is_known_under_any_name(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).touch()
    (tmp_path / "hard").hardlink_to(tmp_path / "a")
    (tmp_path / "here").symlink_to(tmp_path)
    assert files.same_file(f"{tmp_path}/a", f"{tmp_path}/hard")
    assert files.same_file(f"{tmp_path}/absent", f"{tmp_path}/here/absent")
    assert files.same_file("sftp://me:word@host/a", "sftp://host/a")
    assert not files.same_file(f"{tmp_path}/a", f"{tmp_path}/b")
    assert not files.same_file("memory://a", "memory://b")


MOMENT = datetime(2024, 1, 31, 23, 59, 58, tzinfo=UTC)


@pytest.mark.parametrize(
    "said",
    [
        {"LastModified": MOMENT.replace(microsecond=250_000)},
        {"updated": "2024-01-31T23:59:58.000Z"},
        {"last_modified": MOMENT},
        {"mtime": MOMENT.replace(tzinfo=None)},
        {"modify": "20240131235958"},
        {"created": MOMENT.timestamp()},
    ],
)
def test_each_stores_time_is_understood(said):
    file = remote_file("any://a", {"type": "file", "size": 1, **said})
    assert file.modified == MOMENT.timestamp() * 10**6
    assert file.versioned


@pytest.mark.parametrize("said", [{}, {"modify": "Jan 31 23:59"}, {"date_time": (2024, 1, 31, 23, 59, 58)}])
def test_a_store_may_report_no_time_and_no_version(said):
    first, second = (remote_file("any://a", {"type": "file", "size": 1, **said}) for _ in range(2))
    assert first.modified is None
    assert first.state.startswith("?")
    assert not first.versioned
    assert first.state != second.state


def test_finding_and_listing_agree():
    folder = f"memory://{uuid.uuid4().hex}"
    files.write_through(f"{folder}/a", b"data")
    assert files.find(f"{folder}/a") == files.children(folder)["a"]
    assert files.find(f"{folder}/a").modified


def test_local_paths_follow_the_systems_rules_and_urls_do_not(monkeypatch):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath))
    assert files.join(r"C:\run", "maps/key") == r"C:\run\maps\key"
    assert files.parent(r"C:\run\maps") == r"C:\run"
    assert files.basename(r"C:\run\maps") == "maps"
    assert files.join("s3://bucket/run", "maps/key") == "s3://bucket/run/maps/key"
    assert files.join("zip://::s3://bucket/a.zip", "hr") == "zip://hr::s3://bucket/a.zip"


@pytest.mark.parametrize("scheme", ["", "local://"])
def test_only_an_empty_folder_is_removed(tmp_path, scheme):
    (tmp_path / "empty").mkdir()
    files.write(f"{tmp_path}/used/a", b"data")
    for name in ("empty", "used", "used/a", "absent"):
        files.remove_if_empty(f"{scheme}{tmp_path}/{name}")
    assert [path.name for path in tmp_path.rglob("*")] == ["used", "a"]
