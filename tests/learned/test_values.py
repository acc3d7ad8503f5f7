"""LPIPS and DISTS agree with their authors and with torchmetrics, however a pair is cut up."""

import csv

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from skimage import data

import srgauge
from kit import image_pair, public_data, rows, save
from srgauge import PairError
from srgauge.metrics.learned.measure import LearnedMeasure

pytestmark = [pytest.mark.learned, pytest.mark.usefixtures("weights")]

ALL = ["lpips", "lpips-vgg", "dists"]
X, Y = image_pair((70, 83, 3), noise=15)


def learned(x, y, metrics=ALL, **options):
    scores = srgauge.measure(x, y, metric=metrics, **options)
    return [scores[metric] for metric in metrics]


def test_tid2013_has_the_authors_values_to_their_digits(evaluate):
    folder = public_data("tid2013")
    run = evaluate(folder / "reference", folder / "distorted", metric=["lpips", "dists"], maps="none")
    found = [{"name": row["name"], "lpips": f"{row['lpips']:.4g}", "dists": f"{row['dists']:.4g}"} for row in rows(run)]
    assert found == list(csv.DictReader((folder / "published.csv").read_text().splitlines()))


@settings(max_examples=8)
@given(height=st.integers(31, 110), width=st.integers(31, 110), noise=st.integers(1, 60))
@example(height=31, width=31, noise=9)
@example(height=229, width=243, noise=9)
def test_photographs_of_any_size_agree_with_torchmetrics(peers, height, width, noise):
    x = data.astronaut()[60 : 60 + height, 150 : 150 + width]
    y = (x + np.random.default_rng(noise).normal(0, noise, x.shape)).clip(0, 255).astype(np.uint8)
    assert learned(x, y) == pytest.approx([peers.torchmetrics(metric, x, y) for metric in ALL], abs=2e-5)


def test_dists_of_flat_images_agrees_with_float64(peers):
    import torch

    x, y = np.full((2, 96, 130, 3), 250, np.uint8)
    y[40, 50] = 249
    assert learned(x, y, ["dists"])[0] == pytest.approx(peers.torchmetrics("dists", x, y, torch.float64), abs=1e-6)


@pytest.mark.heavy
def test_against_the_authors_packages(peers, monkeypatch):
    """Run by hand, with lpips installed: both packages import torchvision."""
    import DISTS_pytorch
    import lpips
    import torch
    import torchvision

    for name in ("alexnet", "vgg16"):  # they would fetch torchvision's checkpoints
        built = torch.nn.ModuleDict({"features": peers._features(name)})
        monkeypatch.setattr(torchvision.models, name, lambda pretrained, built=built: built)
    x, y = data.astronaut()[:211, :300], data.astronaut()[1:212, :300]
    a, b = peers.planar(x), peers.planar(y)
    with torch.no_grad():
        theirs = [lpips.LPIPS(net=net)(a, b, normalize=True) for net in ("alex", "vgg")] + [DISTS_pytorch.DISTS()(a, b)]
    print(np.subtract(learned(x, y), list(map(float, theirs))))
    assert learned(x, y) == pytest.approx(list(map(float, theirs)), abs=2e-6)


def test_identical_images_score_exactly_zero():
    assert learned(X, X.copy()) == [0, 0, 0]


@settings(max_examples=6)
@given(
    shape=st.tuples(st.integers(35, 330), st.integers(35, 60)).flatmap(st.permutations),
    span=st.integers(45, 170),
    crop=st.integers(0, 2),
    band=st.sampled_from([1, 1 << 15]),
    masked=st.booleans(),
)
@example(shape=(330, 36), span=110, crop=1, band=1 << 15, masked=True)
def test_values_depend_on_neither_blocks_nor_bands(shape, span, crop, band, masked):
    from srgauge.metrics.learned import streaming

    x, y = image_pair((*shape, 3), noise=20)
    options = {"crop": crop, "mask": np.add(*np.indices(shape)) % 50 < 45 if masked else None}
    whole = learned(x, y, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LearnedMeasure, "span", span)
        patch.setitem(streaming._BAND_VALUES, "cpu", band)
        assert learned(x, y, **options) == pytest.approx(whole, abs=2e-7)


@pytest.mark.parametrize("suffix", [".png", ".npy"])
def test_tiles_of_files_give_the_values_of_the_cropped_arrays(tmp_path, evaluate, suffix):
    """The last tiles are slivers, and those of NumPy's files are tasks that the driver adds up."""
    x, y = image_pair((520, 48, 3), noise=20)
    files = save(tmp_path / f"hr/a{suffix}", x), save(tmp_path / f"sr/a{suffix}", y)
    (row,) = rows(evaluate(*files, metric=ALL, protocol="sr", scale=4, tile=256))
    assert [row["lpips"], row["lpips_vgg"], row["dists"]] == pytest.approx(
        learned(x[4:-4, 4:-4], y[4:-4, 4:-4]), abs=2e-7
    )


def test_any_way_of_storing_the_pixels_gives_the_same():
    expected = pytest.approx(learned(X, Y), abs=1e-6)
    assert learned(X.astype(np.uint16) * 257, Y / 255) == expected
    assert learned(X / 127.5 - 1, Y / 127.5 - 1, data_range="-1:1") == expected
    assert learned(X.transpose(2, 0, 1), Y.transpose(2, 0, 1), channel_axis=0) == expected
    assert learned(X[..., 0], Y[..., 0]) == learned(X[..., [0, 0, 0]], Y[..., [0, 0, 0]])


def test_left_out_pixels_have_no_effect_and_do_not_dilute_the_score():
    x, y = image_pair((64, 400, 3), noise=15)
    mask = np.broadcast_to(np.arange(400) < 200, (64, 400))
    masked = learned(x, y, mask=mask)
    assert learned(np.where(mask[..., None], x / 255, np.nan), np.where(mask[..., None], y / 255, 1)) == pytest.approx(
        masked, abs=1e-6
    )
    assert masked == pytest.approx(learned(x[:, :200], y[:, :200]), rel=0.15)


@pytest.mark.parametrize(
    ("side", "exist"), [(1, [False, False, True]), (15, [False, False, True]), (30, [False, True, True])]
)
def test_an_image_too_small_for_the_network_has_no_value(side, exist):
    assert [value is not None for value in learned(X[:side], Y[:side])] == exist


def test_what_is_no_picture_is_refused():
    with pytest.raises(PairError, match="needs RGB or grey images, not 6 bands"):
        learned(np.dstack([X, X]), np.dstack([Y, Y]), channel_axis=2)
    with pytest.raises(PairError, match="both ends"):
        learned(X / 127.5 - 1, Y / 127.5 - 1, data_range=2)
    vast = Y / 255
    vast[9, 9] = 3e38
    for metric in ALL:
        with pytest.raises(PairError, match="overflows"):
            learned(X / 255, vast, [metric], data_range=1)


def test_a_training_loops_settings_move_nothing_and_are_kept(tmp_path, evaluate, request):
    import torch

    expected, threads = learned(X, Y), torch.get_num_threads()
    torch.backends.mkldnn.conv.fp32_precision = "bf16"
    request.addfinalizer(lambda: setattr(torch.backends.mkldnn.conv, "fp32_precision", "none"))
    with torch.autocast("cpu", torch.bfloat16):
        assert learned(X, Y) == expected
    evaluate(save(tmp_path / "hr/a.png", X), save(tmp_path / "sr/a.png", Y), metric="lpips")
    assert (torch.backends.mkldnn.conv.fp32_precision, torch.get_num_threads()) == ("bf16", threads)
