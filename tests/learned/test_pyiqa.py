"""``pyiqa:NAME``. pyiqa's licence and its torchvision keep it out of CI, where a stand-in has its interface."""

import os
import sys

import numpy as np
import pytest
from skimage import data

import srgauge
from kit import dataset, image_pair, program, rows, save
from srgauge import PairError, RequestError
from srgauge.metrics.choice import choose_measures

pytestmark = pytest.mark.learned

X, Y = image_pair()

CONFIGS = """
DEFAULT_CONFIGS = {
    "bright": {"metric_mode": "NR", "lower_better": True},
    "Gain+": {"metric_mode": "FR"},
    "ssim": {"metric_mode": "FR"},
    "remote": {"metric_mode": "NR"},
    "fid": {"metric_mode": "NR"},
}
"""
PACKAGE = """
from pyiqa.default_model_configs import DEFAULT_CONFIGS
__version__ = "7.1"

def list_models():
    return list(DEFAULT_CONFIGS)

def create_metric(name):
    if name == "remote":
        raise OSError("no route to host")
    def metric(target, ref=None):
        assert target.shape[:2] == (1, 3) and (ref is None) == (metric.metric_mode == "NR")
        return (target[:, 0] if ref is None else target - ref).mean().reshape(1, 1)
    metric.metric_mode = DEFAULT_CONFIGS[name]["metric_mode"]
    return metric
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    (package := tmp_path / "site/pyiqa").mkdir(parents=True)
    (package / "__init__.py").write_text(PACKAGE)
    (package / "default_model_configs.py").write_text(CONFIGS)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)
    yield
    for name in ("pyiqa", "pyiqa.default_model_configs"):
        sys.modules.pop(name, None)


def test_each_has_its_column_direction_and_images(tmp_path, stand_in):
    save(tmp_path / "hr/a.png", X // 2), save(tmp_path / "sr/a.png", X // 2 + 51)
    metrics = [word for name in ("BRIGHT", "gain+", "ssim") for word in ("--metric", f"pyiqa:{name}")]
    assert (
        program("score", tmp_path / "hr", tmp_path / "sr", *metrics, "--crop", 3, "-o", tmp_path / "run").returncode
        == 0
    )
    run = srgauge.open_run(tmp_path / "run")
    assert [(one.name, one.higher_is_better, one.version) for one in run.metrics[2:]] == [
        ("bright", False, "pyiqa-7.1"),
        ("gain_plus", True, "pyiqa-7.1"),
        ("pyiqa_ssim", True, "pyiqa-7.1"),
    ]
    (row,) = rows(run)
    assert (row["bright"], row["gain_plus"]) == pytest.approx(((X[3:-3, 3:-3, 0] // 2).mean() / 255 + 0.2, 0.2))


def test_grey_is_given_as_rgb(stand_in):
    assert srgauge.measure(X[..., 1], Y[..., 1], metric="pyiqa:bright")["bright"] == pytest.approx(
        Y[..., 1].mean() / 255
    )


def test_refusals(stand_in):
    with pytest.raises(RequestError, match="nearest known one is 'bright'"):
        srgauge.measure(X, Y, metric="pyiqa:brigt")
    with pytest.raises(RequestError, match="whole set of images"):
        srgauge.measure(X, Y, metric="pyiqa:fid")
    with pytest.raises(PairError, match="cannot leave out masked pixels"):
        srgauge.measure(X, Y, metric="pyiqa:bright", mask=np.tri(48, 60, 20))
    with pytest.raises(PairError, match="RGB or grey"):
        srgauge.measure(X[..., :2], Y[..., :2], metric="pyiqa:bright", channel_axis=2)


def test_a_model_that_cannot_be_set_up_stops_the_run(tmp_path, stand_in, evaluate):
    with pytest.raises(srgauge.Interrupted, match=r"pyiqa cannot set up remote .*no route to host"):
        evaluate(*dataset(tmp_path, 2), metric="pyiqa:remote")


@pytest.mark.heavy
def test_with_the_real_pyiqa(tmp_path):
    """These metrics need no weights."""
    import pyiqa

    x = data.astronaut()[:300, :280]
    y = (x + image_pair(x.shape)[1].astype(int) // 8).clip(0, 255).astype(np.uint8)
    files = save(tmp_path / "hr/a.png", x), save(tmp_path / "sr/a.png", y)
    columns = {"piqe": "piqe", "gmsd": "gmsd", "vif": "vif", "ms_ssim": "pyiqa_ms_ssim"}
    run = srgauge.evaluate(*files, tmp_path / "run", metric=[f"pyiqa:{name}" for name in columns], processes=True)
    for (name, column), described in zip(columns.items(), run.metrics[2:], strict=True):
        theirs = pyiqa.create_metric(name)
        assert rows(run)[0][column] == pytest.approx(float(theirs(str(files[1]), str(files[0]))), rel=1e-5)
        assert described.higher_is_better != theirs.lower_better
    names = [name for name in pyiqa.list_models() if "fid" not in name and name != "inception_score"]
    assert len(choose_measures([f"pyiqa:{name}" for name in names], ".")) == len(names)
