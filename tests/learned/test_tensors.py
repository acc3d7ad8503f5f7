"""``Meter`` and the functions on arrays, on PyTorch's real tensors."""

import json
import subprocess
import sys

import numpy as np
import pytest

import srgauge
from kit import image_pair

pytestmark = pytest.mark.learned

REFERENCES, OUTPUTS = (np.stack(side) for side in zip(*(image_pair(seed=seed) for seed in range(5)), strict=True))

RANK = """
import functools, json, sys, numpy as np, srgauge, torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

folder, rank = sys.argv[1], int(sys.argv[2])
torch.distributed.init_process_group("gloo", init_method=f"file://{folder}/meeting", rank=rank, world_size=2)
sides = [torch.from_numpy(np.load(f"{folder}/{side}.npy")).permute(0, 3, 1, 2) for side in "xy"]
images, meter = TensorDataset(*sides, torch.arange(5)), srgauge.Meter()
for batch in DataLoader(images, batch_size=2, sampler=DistributedSampler(images)):
    meter.update(*batch)
meters = [None] * torch.distributed.get_world_size()
torch.distributed.all_gather_object(meters, meter)
print(json.dumps([len(meter), functools.reduce(srgauge.Meter.merge, meters).compute()]))
torch.distributed.destroy_process_group()
"""


def as_tensor(batch):
    import torch

    return torch.from_numpy(batch).permute(0, 3, 1, 2).contiguous() / 255


def means(*sides, **options):
    meter = srgauge.Meter(**options)
    meter.update(*sides)
    return meter.compute()


@pytest.mark.parametrize("precision", ["float64", "float32", "float16", "bfloat16"])
def test_a_batch_with_gradients_scores_as_its_values_do(precision):
    import torch

    leaf = as_tensor(OUTPUTS).requires_grad_()
    output = leaf.to(getattr(torch, precision))
    values = output.detach().double().numpy().transpose(0, 2, 3, 1)
    assert means(as_tensor(REFERENCES), output) == pytest.approx(means(REFERENCES / 255, values), abs=1e-5)
    output.sum().backward()
    assert leaf.grad.eq(1).all()


def test_quantized_outputs_score_as_their_files_would():
    found = means(as_tensor(REFERENCES), as_tensor(OUTPUTS) + 0.001, protocol="sr", scale=2, quantize=True)
    assert found == pytest.approx(means(REFERENCES, OUTPUTS, protocol="sr", scale=2), abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"channel_axis": 1}])
def test_the_functions_on_arrays_take_a_batch_of_one(options):
    x, y = as_tensor(REFERENCES[:1]), as_tensor(OUTPUTS[:1]).requires_grad_()
    assert srgauge.ssim(x, y, **options) == pytest.approx(srgauge.ssim(REFERENCES[0], OUTPUTS[0]), abs=1e-6)


def test_a_list_of_tensors_and_a_batch_of_masks():
    import torch

    masks = torch.ones(5, 1, *REFERENCES.shape[1:3], dtype=torch.bool).tril()
    meter = srgauge.Meter()
    meter.update(list(as_tensor(REFERENCES)), list(as_tensor(OUTPUTS).requires_grad_().bfloat16()), mask=masks)
    rounded = as_tensor(OUTPUTS).bfloat16().float()
    each = [srgauge.psnr(x, y, mask=masks[0, 0]) for x, y in zip(as_tensor(REFERENCES), rounded, strict=True)]
    assert meter.compute()["psnr"] == pytest.approx(np.mean(each))


@pytest.mark.usefixtures("weights")
def test_a_learned_metric_in_the_loop():
    each = [srgauge.measure(x, y, metric="lpips")["lpips"] for x, y in zip(REFERENCES, OUTPUTS, strict=True)]
    found = means(as_tensor(REFERENCES), as_tensor(OUTPUTS).requires_grad_(), metric="lpips")
    assert found["lpips"] == pytest.approx(np.mean(each), abs=1e-6)


def test_two_ranks_count_each_image_once(tmp_path, spawn, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    np.save(tmp_path / "x.npy", REFERENCES)
    np.save(tmp_path / "y.npy", OUTPUTS)
    ranks = [spawn(sys.executable, "-c", RANK, tmp_path, rank, stdout=subprocess.PIPE) for rank in range(2)]
    for rank in ranks:
        own, merged = json.loads(rank.communicate(timeout=120)[0].splitlines()[-1])
        assert (own, merged) == (3, pytest.approx(means(REFERENCES, OUTPUTS), abs=1e-6))
