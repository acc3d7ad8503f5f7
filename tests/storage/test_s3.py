"""What is asked of S3, and as whom."""

import io
import json
import os
import subprocess
import sys
import threading
import uuid

import fsspec.config
import numpy as np
import pytest
import tifffile
import zarr

import srgauge
from kit import dataset, image_pair, save, scores
from srgauge.core.errors import StorageError
from srgauge.core.geometry import Region
from srgauge.images.reader import Reader
from srgauge.images.sources import ImageFile
from srgauge.runs import maps
from srgauge.storage import ahead, background, files, s3_obstore, store
from srgauge.storage.parquet import read_parquet


def meeting(bucket, count, method, text):
    """The first ``count`` such requests are answered only once all have come. The result tells whether they did."""
    barrier, met = threading.Barrier(count, action=lambda: met.set(), timeout=20), threading.Event()

    def fault(request):
        if request.command == method and text in request.path and not met.is_set():
            barrier.wait()

    bucket.fault = fault
    return met


def test_each_file_takes_one_request(tmp_path, either, evaluate):
    folders = dataset(tmp_path / "data", 3, methods=(("a", 3), ("b", 9)))
    for folder in folders:  # longer than what is read at once from a disk
        save(folder / "large.png", image_pair()[folder.name != "hr"])
        with (folder / "large.png").open("ab") as file:
            file.write(bytes(25 << 20))
    either.put_folder("bucket", tmp_path / "data")
    run = evaluate("s3://bucket/hr", ["s3://bucket/a", "s3://bucket/b"])
    assert scores(run) == scores(evaluate(folders[0], folders[1:], "local"))
    asked = [path for path in either.asked("GET", ".png") if "/hr/" not in path]
    assert len(asked) == len(set(asked)) == 8
    assert not either.asked("HEAD", ".png")


def test_reading_ahead_is_concurrent_shares_files_and_keeps_to_its_budget(bucket, monkeypatch):
    for name in ("shared", *range(9)):
        bucket.put(f"bucket/f/{name}", f"{name:>10}".encode())
    listed = files.children("s3://bucket/f")
    groups = [(listed["shared"], listed[str(name)]) for name in range(9)]
    monkeypatch.setattr(ahead, "MOST_BYTES", 40)
    met, window = meeting(bucket, 4, "GET", "/f/"), ahead.ReadAhead(groups)
    for place in (0, 1, 7):
        window.reach(groups[place])
        assert [window.take(file).split() for file in groups[place]] == [[b"shared"], [str(place).encode()]]
        if place < 2:
            assert window.take(groups[place + 2][1])
            assert window.take(groups[place + 3][1]) is None
            assert len(bucket.asked("GET", "/f/")) == 4 + place
    assert met.is_set()
    assert not bucket.asked("GET", "/f/5")


def test_maps_are_written_together_and_removed_in_bulk(tmp_path, bucket, client):
    met = meeting(bucket, 2, "PUT", "/ssim/")
    run = srgauge.evaluate(*dataset(tmp_path, 1), "s3://bucket/run", client=client)
    assert met.is_set()
    run = srgauge.evaluate(*dataset(tmp_path, 2), "s3://bucket/run", client=client)
    assert not bucket.asked("HEAD", "/maps.zarr/")
    np.testing.assert_allclose(run.map("001")[:], srgauge.ssim_map(*image_pair(seed=1)), atol=1e-4)

    paths = run.scores["map"].to_pylist()
    bucket.put(f"bucket/run/{paths[0]}/c.0.0", b"")
    assert maps.whole_maps("s3://bucket/run", paths) == {paths[1]}
    bucket.requests.clear()
    maps.remove_maps("s3://bucket/run", [path.removesuffix("/ssim") for path in paths])
    assert [key for key in bucket.keys if "maps.zarr" in key] == ["bucket/run/maps.zarr/zarr.json"]
    assert (len(bucket.asked("POST")), bucket.asked("DELETE")) == (3, [])


def test_a_map_that_cannot_be_written_stops_the_command_and_no_row_names_it(tmp_path, bucket, client):
    bucket.fault = lambda request: request.path.endswith("c.0.0") and request.reply(403)
    with pytest.raises(srgauge.Interrupted, match=r"cannot write s3://bucket/run/maps.zarr/.*(403|Forbidden)"):
        srgauge.evaluate(*dataset(tmp_path, 3), "s3://bucket/run", client=client)
    tables = [read_parquet(f"s3://{key}") for key in bucket.keys if key.endswith(".parquet")]
    assert tables
    assert not any(table["map"].drop_null() for table in tables if "map" in table.column_names)


@pytest.mark.parametrize("form", ["zarr", "sharded", "tiff"])
def test_the_pieces_of_a_region_are_fetched_together(tmp_path, bucket, form):
    pixels = np.random.default_rng(0).integers(0, 255, (1280, 20480 if form == "tiff" else 1280), np.uint8)
    if form == "tiff":
        tifffile.imwrite(
            file := io.BytesIO(), pixels, tile=(256, 256), compression="zlib", compressionargs={"level": 0}
        )
        bucket.put("bucket/a", file.getvalue())
    else:
        zarr.create_array(tmp_path / "a", data=pixels, chunks=(128, 128), shards=(256, 256) if form != "zarr" else None)
        bucket.put_folder("bucket/a", tmp_path / "a")
    reader, met = Reader(ImageFile.at("s3://bucket/a")), meeting(bucket, 5 if form == "tiff" else 20, "GET", "")
    bucket.requests.clear()
    np.testing.assert_array_equal(reader.read(Region(9, 9, 1200, 1200))[:, :, 0], pixels[9:1200, 9:1200])
    assert met.is_set()
    assert form != "tiff" or len(bucket.requests) == 5
    bucket.requests.clear()
    Reader(reader.file)
    assert not bucket.requests


NAMES = {
    "padded": lambda number: f"frame_{number:06}.png",
    "unpadded": lambda number: f"{number}.png",
    "hashed": lambda number: f"{uuid.uuid5(uuid.NAMESPACE_URL, str(number)).hex}.png",
    "uneven": lambda number: f"{number**3:012}é.png",
}


@pytest.mark.parametrize("style", NAMES)
def test_a_long_listing_is_whole_and_in_order(bucket, monkeypatch, style):
    names = sorted(map(NAMES[style], range(12_345)))
    bucket.put_many([f"bucket/f/{name}" for name in names] + ["bucket/f0", "bucket/f.png"])
    monkeypatch.setattr(store, "PAGE", 5000)
    pages = list(files.pages("s3://bucket/f"))
    assert [len(page) for page in pages] == [5000, 5000, 2345]
    assert [name for page in pages for name in page] == names
    assert len(bucket.requests) < 3 * 13  # a wrong guess wastes a request


def test_pages_of_a_listing_are_asked_for_together_but_not_far_ahead(bucket):
    bucket.put_many([f"bucket/f/{number:06}" for number in range(60_000)])
    met = meeting(bucket, 4, "GET", "start-after")
    assert len(next(files.pages("s3://bucket/f"))) == files.PAGE
    assert met.is_set()
    assert len(bucket.requests) < 25


def test_folders_their_marks_and_odd_keys(either):
    either.put_many([f"bucket/f/deep/{number:05}" for number in range(5000)] + ["bucket/f/deep.png", "bucket/f/z"])
    for key in ("f/", "f/deep/", "f/vacant/", "f/empty", "odd/a//b", "odd/c"):
        either.put(f"bucket/{key}", b"")
    listed = files.children("s3://bucket/f")
    assert len(either.asked("GET")) == 2
    assert {name for name, file in listed.items() if file.is_folder} == {"deep", "vacant"}
    assert listed == {
        name: files.find(f"s3://bucket/f/{name}") for name in ("deep", "deep.png", "empty", "vacant", "z")
    }
    assert len(files.descendants("s3://bucket/f")) == 5003
    assert set(files.children("s3://bucket/odd")) == {"a", "c"}
    assert list(files.pages("s3://bucket/absent")) == [{}]
    assert files.find("s3://bucket/absent") is None
    files.remove("s3://bucket/f/deep")
    assert len(either.keys) == 8


@pytest.mark.parametrize(("step", "most"), [(1, 22), (10, 18), (200, 55)])
def test_many_files_are_found_in_the_cheaper_way(bucket, step, most):
    bucket.put_many([f"bucket/f/{number:05}" for number in range(9000)] + ["bucket/f/00500.zarr/zarr.json"])
    urls = [f"s3://bucket/f/{number:05}" for number in range(0, 9000, step)]
    found = files.find_many([*urls, "s3://bucket/f/00500.zarr", "s3://bucket/f/absent"])
    assert len(bucket.requests) <= most
    assert found.pop("s3://bucket/f/00500.zarr").is_folder
    assert sorted(found) == urls
    assert found[urls[7]] == files.find(urls[7])


def test_both_libraries_report_the_same(bucket, monkeypatch):
    bucket.put("bucket/f/a b+%é", b"data")
    reports = []
    for settings in ({}, {"use_ssl": False}):
        monkeypatch.setitem(fsspec.config.conf, "s3", settings)
        reports += files.find("s3://bucket/f/a b+%é"), *files.descendants("s3://bucket/f")
    assert reports == [reports[0]] * 4
    assert len({headers["User-Agent"].partition("/")[0] for _, _, headers in bucket.requests}) == 2


def test_a_large_file_goes_in_parts_and_comes_back(either):
    data = os.urandom(2 * s3_obstore._PART + 5)
    files.write_from("s3://bucket/large", io.BytesIO(data))
    assert len(either.asked("PUT", "partNumber")) > 1
    with files.snapshot("s3://bucket/large") as file:
        either.put("bucket/large", b"another")
        assert file.read() == data
    assert files.read_ranges("s3://bucket/large", [(5, 99), (0, 2), (1, 1), (10**6, 10**7)]) == [b"er", b"an", b"", b""]


def test_a_failing_upload_leaves_the_old_file(either, hasty):
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell() > s3_obstore._PART:
                raise PermissionError("no more")
            return super().read(size)

    either.put("bucket/large", b"old")
    with pytest.raises(StorageError, match="no more"):
        files.write_from("s3://bucket/large", Failing(bytes(2 * s3_obstore._PART + 5)))
    assert files.read("s3://bucket/large") == b"old"


PROCESS = {"Version": 1, "AccessKeyId": "from-process", "SecretAccessKey": "test", "SessionToken": "ticket"}


@pytest.mark.parametrize(
    ("options", "profile", "library", "header", "expected"),
    [
        ({}, None, "object_store", "Authorization", "Credential=test/"),
        ({"anon": True}, None, "object_store", "Authorization", None),
        ({"key": "mine", "secret": "test"}, None, "object_store", "Authorization", "Credential=mine/"),
        ({"requester_pays": True}, None, "object_store", "x-amz-request-payer", "requester"),
        ({"client_kwargs": {"region_name": "eu-west-3"}}, None, "object_store", "Authorization", "/eu-west-3/"),
        ({"profile": "stored"}, None, "object_store", "Authorization", "Credential=from-file/"),
        ({}, "stored", "object_store", "Authorization", "/eu-north-1/"),
        ({}, "process", "object_store", "x-amz-security-token", "ticket"),
        ({}, "hosted", "aiobotocore", "Authorization", "Credential=from-file/"),
        ({"s3_additional_kwargs": {"ACL": "private"}}, None, "aiobotocore", "x-amz-acl", "private"),
    ],
)
def test_settings_are_honoured(tmp_path, bucket, monkeypatch, options, profile, library, header, expected):
    (tmp_path / "credentials.json").write_text(json.dumps(PROCESS))
    keys = "aws_access_key_id = from-file\naws_secret_access_key = test\n"
    (tmp_path / "config").write_text(
        f"[profile stored]\n{keys}region = eu-north-1\nendpoint_url = {bucket.url}\n"
        f"[profile process]\ncredential_process = cat {tmp_path}/credentials.json\n"
        f"[profile hosted]\n{keys}s3 =\n  addressing_style = virtual\n"
    )
    if profile or "profile" in options:
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    if profile:
        monkeypatch.setenv("AWS_PROFILE", profile)
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    files.write("s3://bucket/a", b"data")
    ((_, _, headers),) = bucket.requests
    assert headers["User-Agent"].startswith(library)
    assert expected in headers[header] if expected else header not in headers


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "FSSPEC_S3_ENDPOINT_URL"])
def test_plain_settings_need_no_slow_import(bucket, monkeypatch, variable):
    bucket.put("bucket/a", b"data")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv(variable, bucket.url)
    script = (
        "import sys; from srgauge.storage import s3_settings, files; "
        f"assert s3_settings.for_obstore(s3_settings.s3fs_options()).endpoint == {bucket.url!r}; "
        "print(files.read('s3://bucket/a'), 'botocore' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "b'data' False\n"


def test_a_process_that_is_forked_after_reading_can_read(bucket):
    bucket.put("bucket/a", b"data")
    script = (
        "import multiprocessing; from srgauge.storage import files; files.read('s3://bucket/a'); "
        "pool = multiprocessing.get_context('fork').Pool(1); "
        "print(pool.apply_async(files.read, ['s3://bucket/a']).get(60)); pool.terminate()"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "b'data'\n"


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("ENDPOINT_URL", "127.0.0.1:9", "Invalid endpoint"),
        ("PROFILE", "typo", "typo"),
        ("ACCESS_KEY_ID", "", "credentials"),
    ],
)
def test_faulty_settings_are_explained(bucket, monkeypatch, hasty, name, value, words):
    monkeypatch.setenv(f"AWS_{name}", value)
    with pytest.raises(StorageError, match=words):
        files.read("s3://bucket/a")


def test_a_private_authority_is_trusted(tmp_path, bucket, monkeypatch):
    bucket.put("bucket/a", b"data")
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.secure(tmp_path / "certificate.pem"))
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "certificate.pem"))
    assert files.read("s3://bucket/a") == b"data"
    assert [headers["User-Agent"].partition("/")[0] for _, _, headers in bucket.requests] == ["object_store"]


def test_a_bucket_in_another_region_is_followed_there(bucket):
    def redirect(request):
        region = {"x-amz-bucket-region": "ap-south-1"}
        if "/ap-south-1/" not in request.headers["Authorization"]:
            return request.reply(301, b"<Error><Code>PermanentRedirect</Code></Error>", region)
        return request.path == "/bucket" and request.reply(200, headers=region)

    bucket.put("bucket/a", b"data")
    bucket.fault = redirect
    assert files.read("s3://bucket/a") == b"data"
    bucket.requests.clear()
    assert files.read("s3://bucket/a") == b"data"
    assert [headers["User-Agent"].partition("/")[0] for _, _, headers in bucket.requests] == ["object_store"]


def test_what_a_server_takes_only_from_s3fs_goes_that_way(bucket):
    bucket.put("bucket/a", b"data")
    files.read("s3://bucket/a")

    def fussy(request):
        is_plain_put = request.command == "PUT" and request.headers["User-Agent"].startswith("object_store")
        return (is_plain_put or request.command == "POST") and request.reply(400)

    bucket.fault = fussy
    files.write("s3://bucket/b", b"data")
    files.remove("s3://bucket/a")
    assert bucket.keys == ["bucket/b"]


def test_a_crowded_process_reads_only_the_next_pair_ahead(bucket, monkeypatch):
    bucket.put_many([f"bucket/f/{number}" for number in range(9)])
    groups = [(file,) for file in files.children("s3://bucket/f").values()]
    monkeypatch.setattr(background, "_CROWD", 0)
    window = ahead.ReadAhead(groups)
    window.reach(groups[0])
    assert [window.take(file) for (file,) in groups[:3]] == [b"data", b"data", None]


def test_a_refusal_is_explained_in_one_line(either, hasty):
    denial = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
    either.put("bucket/a", b"data")
    files.read("s3://bucket/a")
    either.fault = lambda request: request.reply(403, denial)
    with pytest.raises(StorageError, match=r"^cannot read s3://bucket/a: Access Denied$") as refusal:
        files.read("s3://bucket/a")
    assert refusal.value.inaccessible
