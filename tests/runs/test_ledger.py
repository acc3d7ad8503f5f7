"""An update removes only what it wrote, and names only what has reached the disk."""

import hashlib
import json
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import srgauge
from kit import contents, dataset, image_pair, rows, save
from srgauge.images.encoders import encode
from srgauge.runs import ledger
from srgauge.storage import files
from watching import watch_scoring

MD5 = hashlib.md5(b"mine").hexdigest()


def test_the_users_files_survive_every_kind_of_update(tmp_path, evaluate, client):
    x, y = image_pair()
    hr, encoded = save(tmp_path / f"hr/{MD5}.png", x).parent, tmp_path / "encoded"
    encoded.mkdir()
    (encoded / f"{MD5}.webp").write_bytes(encode(y, ".webp"))
    evaluate(hr, encoded, ".")
    theirs = [encoded / f"{MD5}.webp"]
    for name in (f"maps.zarr/{MD5}/zarr.json", f"maps.zarr/{MD5[:3]}/{MD5}/ssim/c.0.0", f"_{MD5}.partial"):
        theirs.append(tmp_path / name)
        theirs[-1].parent.mkdir(parents=True, exist_ok=True)
        theirs[-1].write_text("mine")
    before = [path.read_bytes() for path in theirs]
    for options in ({}, {"maps": "none"}, {"prune": True}, {"overwrite": True}):
        assert evaluate(hr, encoded, ".", **options).complete
    for bpp in (1, 2):
        srgauge.compare_codecs(hr, tmp_path, bpp=bpp, codec="webp", overwrite=True, client=client)
        assert len(list(encoded.iterdir())) == 2
    assert [path.read_bytes() for path in theirs] == before


@pytest.mark.parametrize("overwrite", [False, True])
def test_its_own_half_written_files_go(tmp_path, client, monkeypatch, overwrite):
    def stop(*arguments):
        raise KeyboardInterrupt

    hr, _ = dataset(tmp_path, 1)
    options = {"bpp": 2, "codec": "webp", "client": client}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ledger.Ledger, "commit", stop)
        srgauge.compare_codecs(hr, tmp_path / "run", **options)
    begun = [*tmp_path.glob("run/encoded/*/*"), *tmp_path.glob("run/maps.zarr/*/*/ssim")]
    save(hr / "000.png", image_pair(seed=5)[0])
    assert srgauge.compare_codecs(hr, tmp_path / "run", overwrite=overwrite, **options).complete
    assert [path.exists() for path in begun] == [False, False]


@pytest.mark.parametrize("is_run", [False, True])
def test_a_foreign_work_folder_is_refused_and_kept(tmp_path, evaluate, is_run):
    folders = dataset(tmp_path, 1)
    if is_run:
        evaluate(*folders)
    save(tmp_path / "run/_srgauge/mine.png", image_pair()[0])
    before = contents(tmp_path / "run")
    with pytest.raises(srgauge.RequestError, match="_srgauge"):
        evaluate(*folders, overwrite=True)
    assert contents(tmp_path / "run") == before


def test_maps_are_flushed_before_anything_names_them(tmp_path, evaluate, monkeypatch):
    flushed, named, flush, write = set(), [], files.flush, pq.ParquetWriter.write_table

    def flushing(folder):
        there = {path.parent for path in tmp_path.glob("run/maps.zarr/*/*/ssim/zarr.json")}
        flush(folder)
        flushed.update(there)

    def naming(self, table, **options):
        paths = table["map"].drop_null().to_pylist() if "map" in table.column_names else []
        named.extend(tmp_path / "run" / path in flushed for path in paths)
        return write(self, table, **options)

    monkeypatch.setattr(files, "flush", flushing)
    monkeypatch.setattr(pq.ParquetWriter, "write_table", naming)
    evaluate(*dataset(tmp_path, 3))
    assert named == [True] * 6  # in a part, and in the table


def test_an_emptied_map_file_is_drawn_again(tmp_path, evaluate, monkeypatch):
    folders = dataset(tmp_path, 2)
    chunk = tmp_path / "run" / rows(evaluate(*folders))[1]["map"] / "c.0.0"
    whole, scored = chunk.read_bytes(), watch_scoring(monkeypatch)
    chunk.write_bytes(b"")
    evaluate(*folders)
    assert (scored(), chunk.read_bytes()) == (["sr/001"], whole)


def test_a_mistyped_scheduler_costs_no_results(tmp_path, evaluate):
    folders = dataset(tmp_path, 1)
    before = rows(evaluate(*folders))
    with pytest.raises(srgauge.RequestError, match="does not exist"):
        srgauge.evaluate(*folders, tmp_path / "run", overwrite=True, scheduler_file=tmp_path / "typo.json", wait=1)
    run = srgauge.open_run(tmp_path / "run")
    assert (rows(run), run.finished) == (before, False)


# Dask's temporary files share the disk, which the run's maps fill to the last byte.
ON_A_FULL_DISK = """
import contextlib, json, os, shutil, subprocess, sys
disk, options = sys.argv[1], sys.argv[2:]
shutil.copytree("run", f"{disk}/run")
with contextlib.suppress(OSError), open(f"{disk}/rest", "wb", buffering=0) as rest:
    while True:
        rest.write(bytes(4096))
command = [sys.executable, "-m", "srgauge", "score", "hr", "sr", "-o", f"{disk}/run", *options]
done = subprocess.run(command, env=os.environ | {"TMPDIR": disk, "DASK_TEMPORARY_DIRECTORY": disk}, stdout=sys.stderr)
print(json.dumps([done.returncode, sorted(os.listdir(f"{disk}/run"))]))
"""


@pytest.mark.parametrize("options", ["--maps none", "--overwrite --maps worst:1"])
def test_a_disk_that_its_maps_have_filled_can_be_freed(tmp_path, evaluate, options):
    (tmp_path / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    in_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path / "disk"]
    if not shutil.which("unshare") or subprocess.run([*in_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a small filesystem")
    evaluate(*dataset(tmp_path, 6, shape=(300, 300)))
    dataset(tmp_path, 7, shape=(300, 300))
    done = subprocess.run(
        [*in_small_disk, sys.executable, "-c", ON_A_FULL_DISK, tmp_path / "disk", *options.split()],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert json.loads(done.stdout) == [0, ["maps.zarr", "run.json", "scores.parquet"]], done.stderr
