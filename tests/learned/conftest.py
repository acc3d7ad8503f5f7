"""These tests reach only the Hugging Face hub, for VGG16. They import PyTorch only once they run."""

import runpy
from types import SimpleNamespace

import pytest

from kit import ROOT


@pytest.fixture(scope="package")
def peers():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "learned_peers.py")))


@pytest.fixture(scope="package")
def weights(peers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    peers.write_weights(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SRGAUGE_WEIGHTS", str(folder))
        yield folder
