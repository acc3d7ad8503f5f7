"""What holds of the learned metrics where PyTorch is absent."""

import subprocess
import sys
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import dataset
from srgauge.core.geometry import Region
from srgauge.metrics.measures import dists, lpips, lpips_vgg


@pytest.mark.parametrize(
    ("metric", "absent", "advice"),
    [("lpips", "torch", "pip install '.[learned]'"), ("pyiqa:niqe", "pyiqa", "pip install pyiqa")],
)
def test_the_error_says_what_to_install_before_a_run_is_made(tmp_path, command, monkeypatch, metric, absent, advice):
    monkeypatch.setitem(sys.modules, absent, None)
    done = command("score", *dataset(tmp_path, 1), "--metric", metric, "-o", "run")
    assert done.code == 2 and advice in done.err
    assert not (tmp_path / "run").exists()


def test_describing_them_imports_no_torch():
    script = "import sys, srgauge.api.runs; from srgauge.metrics.measures import dists, lpips_vgg; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


@given(
    network=st.sampled_from([module.MEASURE.network for module in (lpips, lpips_vgg, dists)]),
    height=st.integers(1, 900),
    cuts=st.lists(st.integers(1, 899), max_size=4),
)
def test_cores_share_out_every_feature_and_need_no_more_than_the_halo(network, height, cuts):
    shape, edges = (height, 64), sorted({0, height, *(cut for cut in cuts if cut < height)})
    cores = [Region(top, 0, bottom, 64) for top, bottom in pairwise(edges)]
    parts = [network.parts(shape, core) for core in cores]
    for whole, *shares in zip(network.parts(shape, Region(0, 0, *shape)), *parts, strict=True):
        owned = [row for share in shares for row in range(share.own.top, share.own.bottom)]
        assert owned == list(range(whole.own.top, whole.own.bottom))
    for core, (pixels, *_) in zip(cores, parts, strict=True):
        assert pixels.needed.empty or pixels.needed.clip(core.grow(network.halo)) == pixels.needed
