"""Learned metrics on workers: sharing a reference's features, threads and memory."""

import contextlib
import subprocess
import sys

import numpy as np
import pytest

import srgauge
from kit import dataset, image_pair, rows, save

pytestmark = [pytest.mark.learned, pytest.mark.usefixtures("weights")]

METHODS = (("a", 3), ("b", 9), ("c", 20))


@pytest.fixture
def convolutions(monkeypatch):
    """The channels that each convolution gave, and its threads."""
    import torch

    from srgauge.metrics.learned import convolving

    seen, plain = [], convolving.convolve

    def convolve(inputs, weight, bias, stride):
        seen.append((len(bias), torch.get_num_threads()))
        return plain(inputs, weight, bias, stride)

    monkeypatch.setattr(convolving, "convolve", convolve)
    return seen


@pytest.fixture
def in_one_batch(monkeypatch):
    from srgauge.engine import pacing

    monkeypatch.setattr(pacing.Pace, "batch_size", lambda *_, **__: pacing.BatchSize(1e12, 1e12, 100))
    monkeypatch.setattr(pacing.Pace, "allowance", lambda *_: pacing.Allowance(share_every=1, stop_after=0))


@pytest.mark.usefixtures("in_one_batch")
@pytest.mark.parametrize(
    ("metric", "channels", "layers"), [("lpips", 384, 1), ("lpips_vgg", 512, 6), ("dists", 512, 6)]
)
def test_methods_share_their_references_features(
    tmp_path, evaluate, convolutions, monkeypatch, metric, channels, layers
):
    reference, *methods = dataset(tmp_path, 2, METHODS)
    mask = save(tmp_path / "mask.png", np.tri(48, 60, 30, np.uint8) * 255)

    def scored(output):
        convolutions.clear()
        values = [row[metric] for row in rows(evaluate(reference, methods, output, metric=metric, mask=mask))]
        return values, convolutions.count((channels, 1)) / layers

    shared, passes = scored("shared")
    assert passes == 2 + 6 and len(set(shared)) == 6
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 1 << 30)  # which leaves no room for them
    assert scored("apart") == (shared, 6 + 6)


@pytest.mark.usefixtures("in_one_batch")
def test_features_are_not_shared_between_different_views_of_a_reference(tmp_path, evaluate):
    x, y = image_pair((80, 90, 3), noise=20)
    views = {"a": y, "b": y[:70, :84], "c": y[..., 0]}
    for name, view in views.items():
        save(tmp_path / name / "one.png", view)
    reference = save(tmp_path / "hr/one.png", x).parent
    run = evaluate(reference, [tmp_path / name for name in views], metric="lpips", align="center")
    expected = [srgauge.measure(x, view, metric="lpips", align="center")["lpips"] for view in views.values()]
    assert [row["lpips"] for row in rows(run)] == pytest.approx(expected, abs=1e-7)


@pytest.mark.usefixtures("in_one_batch")
@pytest.mark.parametrize("metric", ["lpips", "dists"])
def test_all_work_stays_on_the_workers_device(tmp_path, evaluate, monkeypatch, metric):
    """PyTorch's meta device stands in for a GPU. It holds no values, but refuses to mix its tensors with the CPU's."""
    import torch

    from srgauge.metrics.learned import runtime, streaming

    devices = set()
    monkeypatch.setattr(runtime, "device", lambda: torch.device("meta"))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(torch.Tensor, "cpu", lambda sums: devices.add(sums.device.type) or torch.ones(sums.shape))
    monkeypatch.setitem(streaming._BAND_VALUES, "meta", 1 << 23)
    reference, *methods = dataset(tmp_path, 1, METHODS)
    assert [row["status"] for row in rows(evaluate(reference, methods, metric=metric))] == ["ok"] * 3
    assert devices == {"meta"}


MEMORY = """
import pathlib, sys, numpy as np, srgauge
x, y = np.random.default_rng(0).integers(0, 255, (2, int(sys.argv[1]), 1500, 3), np.uint8)
srgauge.measure(x, y, metric="dists")
print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_layer_is_held_whole():
    """The first layers of this pair would take 1.1 GiB."""
    small, large = (int(subprocess.check_output([sys.executable, "-c", MEMORY, height])) for height in ("2", "750"))
    assert large - small < 400 << 10
