"""A zip or tar is a folder."""

import gzip
import os
import shutil
import struct
import tarfile
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import pytest
import tifffile
import zarr

import srgauge
from kit import dataset, image_pair, rows, save, scores
from srgauge.core.errors import StorageError
from srgauge.storage import files, members, tars, zips
from watching import watch_scoring

METHODS = {"stored": zipfile.ZIP_STORED, "bzip2": zipfile.ZIP_BZIP2, "lzma": zipfile.ZIP_LZMA}


def pack(archive, folder, top="", how=""):
    """``archive`` is replaced in one step. Its ending, and ``how``, say what it is."""
    partial, paths = archive.with_name("partial"), sorted(folder.rglob("*"))
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(partial, "w", METHODS.get(how, zipfile.ZIP_DEFLATED)) as file:
            for path in paths:
                file.write(path, top + str(path.relative_to(folder)))
            file.writestr("__MACOSX/._000.png", b"clutter")
    else:
        mode = {".gz": "w:gz", ".tgz": "w:gz", ".bz2": "w:bz2", ".xz": "w:xz"}.get(archive.suffix, "w")
        with tarfile.open(partial, mode, format=getattr(tarfile, f"{how or 'PAX'}_FORMAT")) as file:
            for path in paths:
                file.add(path, top + str(path.relative_to(folder)), recursive=False)
        if archive.suffix == ".zst":
            partial.write_bytes(imagecodecs.zstd_encode(partial.read_bytes()))
    return partial.replace(archive)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *(("a.zip", how) for how in ("deflated", *METHODS)),
        *(("a.tar", how) for how in ("PAX", "GNU", "USTAR")),
        *((name, "") for name in ("a.ZIP", "a.tar.gz", "a.tgz", "a.tar.bz2", "a.tar.xz", "a.tar.zst")),
    ],
)
def test_every_kind_gives_its_files_to_many_threads(tmp_path, monkeypatch, name, how):
    monkeypatch.setattr(zips, "_PIECE", 1000)
    contents = {"empty": b"", "é [1]#?.png": b"x" * 512, f"{'long' * 20}/{'name' * 20}": os.urandom(5000) + bytes(9000)}
    for path, data in contents.items():
        files.write(f"{tmp_path}/folder/{path}", data)
    archive = str(pack(tmp_path / name, tmp_path / "folder", "./", how))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(files.read, [f"{archive}/{path}" for path in contents] * 9)) == [*contents.values()] * 9
    found = [file for file in files.descendants(archive) if "MACOSX" not in file.url]
    assert {files.below(archive, file.url): file.size for file in found} == {p: len(d) for p, d in contents.items()}
    assert found == [files.find(file.url) for file in found] == sorted(files.find_many(f.url for f in found).values())
    assert files.read_ranges(f"{archive}/{path}", [(4000, 6000), (13_990, 15_000)]) == [data[4000:6000], data[13_990:]]
    assert files.find(f"{archive}/absent") is None
    assert files.find(archive).is_folder
    assert not files.children(str(tmp_path))[name].is_folder


@pytest.mark.parametrize(
    ("name", "top"), [("results.zip", ""), ("results.zip", "out/"), ("results.tar.gz", "results/")]
)
def test_an_archive_is_a_method(tmp_path, evaluate, name, top):
    hr, sr = dataset(tmp_path, 2)
    run = evaluate(hr, pack(tmp_path / name, sr, top))
    assert scores(run) == scores(evaluate(hr, sr, "plain"))
    assert {row["method"] for row in rows(run)} == {"results"}
    assert files.read(f"{tmp_path}/{name}/{top}000.png") == (sr / "000.png").read_bytes()


def test_archives_that_differ_only_in_their_ending_keep_it(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 1)
    run = evaluate(hr, [sr, pack(tmp_path / "sr.zip", sr), pack(tmp_path / "other.tar", sr)])
    assert {row["method"] for row in rows(run)} == {"sr", "sr.zip", "other"}


@pytest.mark.parametrize("name", ["all.zip", "all.tar"])
@pytest.mark.parametrize("where", ["disk", "s3", "web"])
def test_a_whole_life_in_an_archive(tmp_path, bucket, site, evaluate, command, monkeypatch, name, where):
    data = tmp_path / "all"
    hr, sr = dataset(data, 2)
    x, y = image_pair((300, 520))
    zarr.create_array(hr / "big.zarr", data=x, chunks=(200, 200))
    tifffile.imwrite(sr / "big.tif", y, tile=(128, 128), compression="zlib")
    monkeypatch.setattr("srgauge.images.fetching._SMALL_ON_DISK", 50_000)
    monkeypatch.setattr("srgauge.images.fetching._SMALL_ON_A_STORE", 50_000)
    url = {"disk": f"{tmp_path}/{name}", "s3": f"s3://bucket/{name}", "web": f"{site.url}/{name}"}[where]

    def score(day):
        os.utime(pack(tmp_path / name, data, "all/"), (day * 86400, day * 86400))
        bucket.put(f"bucket/{name}", (tmp_path / name).read_bytes())
        return evaluate(f"{url}/hr", f"{url}/s{{method}}/{{name}}.*", tile=256, maps="none")

    run = score(1)
    assert scores(run) == scores(evaluate(hr, sr, "plain", tile=256))
    assert command("map", "run", "big", "-o", "map.png").code == 0
    srgauge.write_report(run, tmp_path / "report.html")
    assert srgauge.check(run, min_psnr=1).exit_code == 0

    save(sr / "001.png", image_pair(seed=1, noise=30)[1])
    scored = watch_scoring(monkeypatch)
    run = score(2)
    assert name == "all.tar" or scored() == ["r/001"]
    assert scores(run) == scores(evaluate(hr, sr, "plain", tile=256))


def test_a_manifest_names_members_and_check_sees_them_change(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 2)
    pack(tmp_path / "sr.zip", sr, "sr/")
    lines = "reference,reconstruction,method\nhr/000.png,sr.zip/000.png,m\nhr/001.png,sr.zip/sr/001.png,m\n"
    (tmp_path / "pairs.csv").write_text(lines)
    run = evaluate(None, None, manifest=tmp_path / "pairs.csv")
    assert scores(run) == scores(evaluate(hr, sr, "plain"))
    assert srgauge.check(run, min_psnr=1).exit_code == 0
    save(sr / "001.png", image_pair(seed=1, noise=30)[1])
    pack(tmp_path / "sr.zip", sr, "sr/")
    assert srgauge.check(run, min_psnr=1).exit_code != 0


@pytest.mark.parametrize(("name", "kind"), [("a.zip", zips.Zip), ("a.tar", tars.Tar), ("a.tgz", tars.Tar)])
def test_it_is_indexed_once_and_again_when_replaced(tmp_path, bucket, monkeypatch, name, kind):
    indexed, plain = [], kind.__init__
    monkeypatch.setattr(kind, "__init__", lambda *given, **named: indexed.append(1) or plain(*given, **named))
    urls = [f"{tmp_path}/{name}/b", f"s3://bucket/{uuid.uuid4()}/{name}/b"]
    for version in (1, 2):
        for member in "ab":
            files.write(f"{tmp_path}/folder/{member}", data := os.urandom(600 * version))
        bucket.put(files.parent(urls[1])[len("s3://") :], pack(tmp_path / name, tmp_path / "folder").read_bytes())
        assert [files.read(url) for url in urls] == [data] * 2
        bucket.requests.clear()
        assert [files.read(url) for url in urls * 3] == [data] * 6
        assert (len(bucket.asked("GET")), name) in {(3, "a.zip"), (3, "a.tar"), (0, "a.tgz")}
        assert len(indexed) == 2 * version


def test_a_signed_url_of_an_archive(tmp_path, site, evaluate):
    hr, sr = dataset(tmp_path, 1)
    pack(tmp_path / "sr.zip", sr)
    site.fault = lambda request: not request.path.endswith("?key=hunter2") and request.reply(403)
    run = evaluate(hr, f"{site.url}/sr.zip?key=hunter2")
    assert run.complete
    assert "hunter2" not in str(rows(run))


def test_a_zipped_zarr_array_is_one_image(tmp_path, evaluate):
    x, y = image_pair((40, 50))
    nested = {"name": "v2", "separator": "/"}
    zarr.create_array(tmp_path / "y", data=y, chunks=(40, 20), zarr_format=2, chunk_key_encoding=nested)
    (row,) = rows(evaluate(save(tmp_path / "x.png", x), pack(tmp_path / "y.zip", tmp_path / "y")))
    assert row["psnr"] == pytest.approx(srgauge.psnr(x, y))


def test_many_members_are_found_at_once(tmp_path):
    names = [f"{number}.png" for number in range(30)]
    for name in names:
        files.write(f"{tmp_path}/folder/{name}", b"data")
    archive = pack(tmp_path / "a.zip", tmp_path / "folder", "top/")
    for folder in (archive, archive / "top"):
        found = files.find_many(f"{folder}/{name}" for name in [*names, "absent"])
        assert found == {file.url: file for name, file in files.children(str(folder)).items() if name in names}
        assert len(found) == 30


def test_links_within_a_tar(tmp_path):
    files.write(f"{tmp_path}/folder/a/file", b"data")
    (tmp_path / "folder/hard").hardlink_to(tmp_path / "folder/a/file")
    for name, target in {"soft": "../hard", "out": "../../outside", "loop": "loop"}.items():
        (tmp_path / "folder/a" / name).symlink_to(target)
    (tmp_path / "outside").write_text("private")
    os.mkfifo(tmp_path / "folder/pipe")
    archive = pack(tmp_path / "a.tar", tmp_path / "folder")
    found = [files.read_if_there(f"{archive}/{name}") for name in ("hard", "a/soft", "a/out", "a/loop", "pipe")]
    assert found == [b"data", b"data", None, None, None]


def test_names_as_other_tools_write_them(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.writestr("sub\\XX.png", b"data")
        file.writestr("other", b"")
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(b"XX", "é".encode()))
    assert files.read(f"{tmp_path}/a.zip/sub/é.png") == b"data"


def test_a_folder_with_an_archives_name_is_a_folder(tmp_path, bucket):
    for root in (tmp_path, "s3://bucket"):
        files.write(f"{root}/folder.zip/a", b"data")
        assert list(files.children(f"{root}/folder.zip")) == ["a"]
        assert files.read(f"{root}/folder.zip/a") == b"data"


def in_index(data, offset, form, value):
    """The zip with one field changed in its index's last entry but one, which is that of its last image."""
    entry = data.rindex(b"PK\1\2", 0, data.rindex(b"PK\1\2"))
    return data[: entry + offset] + struct.pack(form, value) + data[entry + offset + struct.calcsize(form) :]


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("a.zip", lambda data: data[:-200], "damaged or cut short"),
        ("a.zip", lambda data: b"", "damaged or cut short"),
        ("a.zip", lambda data: in_index(data, 8, "<H", 1), "encrypted"),
        ("a.zip", lambda data: in_index(data, 42, "<I", 0), "overlap"),
        ("a.tar", lambda data: data[:3000], "damaged or cut short"),
        ("a.tar", lambda data: b"text" * 500, "no tar header"),
        ("a.tgz", lambda data: data[:-200], "damaged or cut short"),
        ("a.tgz", lambda data: gzip.compress(bytes(9 << 20)), "unpack it yourself"),
    ],
)
def test_a_bad_archive_is_refused_by_name(tmp_path, command, monkeypatch, name, spoil, words):
    monkeypatch.setattr(members, "_ALWAYS_UNPACKED", 1 << 20)
    hr, sr = dataset(tmp_path, 2)
    archive = pack(tmp_path / name, sr)
    archive.write_bytes(spoil(archive.read_bytes()))
    done = command("score", hr, archive, "-o", "run")
    assert done.code == 2
    assert str(archive) in done.err
    assert words in done.err


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ((16, "<I", 7), "checksum is wrong"),
        ((24, "<I", 99), "longer than it claims"),
        ((24, "<I", 2 << 30), "unpack it yourself"),
        ((10, "<H", 9), "compressed with deflate64"),
    ],
)
def test_a_bad_member_fails_only_its_pair(tmp_path, evaluate, field, words):
    hr, sr = dataset(tmp_path, 2)
    archive = pack(tmp_path / "a.zip", sr)
    archive.write_bytes(in_index(archive.read_bytes(), *field))
    good, bad = rows(evaluate(hr, archive))
    assert good["status"] == "ok"
    assert f"{archive}/001.png" in bad["error"]
    assert words in bad["error"]


def test_an_archive_is_never_written(tmp_path, client):
    hr, sr = dataset(tmp_path, 1)
    archive = shutil.make_archive(tmp_path / "a", "zip", sr)
    with pytest.raises(StorageError, match="only reads"):
        files.write(f"{archive}/new", b"data")
    with pytest.raises(srgauge.SrgaugeError, match=r"a\.zip.*only reads"):
        srgauge.evaluate(hr, sr, archive, client=client)
    assert zipfile.ZipFile(archive).namelist() == ["000.png"]
