"""Where weights come from, and what a user is told when they cannot be had."""

import os
import shutil
import time
from dataclasses import replace

import pytest

import srgauge
from kit import dataset, free_port, program, rows, with_hook
from servers import Site
from srgauge import RequestError
from srgauge.metrics.learned.published import ALEXNET, DISTS, LPIPS_ALEXNET

pytestmark = pytest.mark.learned

FROM_SITE = """
from srgauge.metrics.learned import published
for weights in (published.ALEXNET, published.LPIPS_ALEXNET):
    vars(weights).update(url=f"{url}/{{weights.file}}", packaged=None)
"""


@pytest.fixture
def site(weights):
    served = Site(weights)
    yield served
    served.close()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SRGAUGE_WEIGHTS", str(tmp_path / "weights"))
    return tmp_path / "weights"


def at(url):
    return replace(LPIPS_ALEXNET, url=url, packaged=None)


def test_workers_fetch_once_between_them_and_are_not_stalled_meanwhile(tmp_path, site, folder):
    site.fault = lambda request: time.sleep(8 if ALEXNET.file in request.path else 0)
    hooked = with_hook(tmp_path / "hook", FROM_SITE.format(url=site.url))
    hooked["PYTHONPATH"] += os.pathsep + os.environ.get("PYTHONPATH", "")
    arguments = *dataset(tmp_path, 6), "--metric", "lpips", "--workers", 2, "-o", tmp_path / "run"
    done = program("score", *arguments, env=hooked | {"SRGAUGE_STALL_SECONDS": "5"})
    assert done.returncode == 0 and "stalled" not in done.stderr, done.stderr
    assert "fetching the weights of AlexNet" in done.stderr and "LPIPS" in done.stdout
    assert sorted(site.asked("GET")) == [f"/{ALEXNET.file}", f"/{LPIPS_ALEXNET.file}"]
    run = srgauge.open_run(tmp_path / "run")
    assert all(row["lpips"] > 0 for row in rows(run))
    assert ALEXNET.checksum[:12] in rows(run)[0]["measures"] and LPIPS_ALEXNET.checksum[:12] in rows(run)[0]["measures"]


def test_offline_the_command_stops_and_says_what_to_copy_where(tmp_path, folder):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = program("score", *dataset(tmp_path, 1), "--metric", "dists", "-o", tmp_path / "run", env=offline)
    assert done.returncode == 3
    source = "https://huggingface.co/timm/vgg16.tv_in1k/resolve/main/model.safetensors"
    assert f"copy {source} to {folder / 'vgg16.safetensors'}" in done.stderr


def test_a_file_that_was_copied_as_told_is_used(folder, weights):
    unreachable = at(f"http://127.0.0.1:{free_port()}/alex.pth")
    with pytest.raises(RequestError, match=f"copy {unreachable.url} to {folder / unreachable.file}"):
        unreachable.load()
    shutil.copy(weights / unreachable.file, folder)
    assert len(unreachable.load()) == 5


@pytest.mark.parametrize("body", [b"<html>Please log in</html>", b"", "half", "other"])
def test_a_bad_download_is_not_kept(site, folder, weights, body):
    others = {
        "half": (weights / LPIPS_ALEXNET.file).read_bytes()[:3000],
        "other": (weights / "lpips-vgg.pth").read_bytes(),
    }
    site.fault = lambda request: request.reply(200, others.get(body, body))
    source = at(f"{site.url}/{LPIPS_ALEXNET.file}")
    with pytest.raises(RequestError, match="cannot fetch the weights of LPIPS on AlexNet") as caught:
        source.load()
    assert "\n" not in str(caught.value)
    assert [path for path in folder.iterdir() if path.suffix != ".lock"] == []
    site.fault = lambda request: False
    assert len(source.load()) == 5


def test_other_weights_are_refused(folder):
    import torch

    tensors = DISTS.load()  # from its authors' package
    tensors["beta"][0, 7] += 1e-6
    folder.mkdir()
    torch.save(tensors, folder / DISTS.file)
    with pytest.raises(RequestError, match=r"dists\.pt on .* does not hold the weights of DISTS .*checksum"):
        DISTS.load()


def test_a_file_of_weights_cannot_run_code(folder, tmp_path):
    import torch

    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder.mkdir()
    torch.save({"alpha": Hostile()}, folder / DISTS.file)
    with pytest.raises(RequestError, match="does not hold"):
        DISTS.load()
    assert not (tmp_path / "ran").exists()
