"""Ranges, sizes and shapes: what is scored, what is flagged, and what is refused."""

import tracemalloc

import numpy as np
import pytest
import xarray

import srgauge
from kit import image_pair
from srgauge import PairError, RequestError
from srgauge.metrics.protocols import customise

X, Y = image_pair()
PLAIN = srgauge.measure(X, Y)


def test_sixteen_bits_are_kept():
    x = np.full((20, 20), 0x8000, np.uint16)
    assert srgauge.psnr(x, x + 1) == pytest.approx(96.33, abs=0.005)


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (X.astype("i2"), Y.astype("i2"), "data_range="),
        (X.astype("u4"), Y.astype("u4"), "data_range="),
        (X.astype("u2") * 16, Y.astype("u2") * 16, "12- or 14-bit.*data_range="),
        (X, Y.astype("u2") * 16, "12- or 14-bit"),
        (X * 1.0, Y * 1.0, "float reference outside 0 to 1 needs data_range="),
        (X / 255, Y * 1.0, "spans 0 to 1 and the reconstruction 0 to 255.*different scales"),
        (X, Y * 1.0, "different scales"),
        (X / 255, Y / 127.5 - 1, "different scales"),
        (X / 255, np.where(Y > 250, np.nan, Y / 255), "reconstruction holds NaN"),
        (X / 255, np.where(Y > 250, np.inf, Y / 255), "reconstruction holds NaN or infinite"),
        (X * np.nan, Y / 255, "no whole window is left"),
        (X, Y[:-1], "60 x 48 and the reconstruction 60 x 47"),
        (X.transpose(2, 0, 1), Y.transpose(2, 0, 1), "channel_axis="),
        (np.stack([X, X]), np.stack([Y, Y]), "stack"),
        (X * 1j, Y * 1j, "real numbers"),
        (X[:0], Y[:0], "no pixels"),
        (np.ma.masked_equal(X, 0), Y, "masked array"),
    ],
)
def test_refusals_name_the_cause(x, y, words):
    with pytest.raises(PairError, match=words):
        srgauge.measure(x, y)


def test_a_given_range_settles_doubt_but_not_another_scale():
    assert srgauge.psnr(X * 1.0, Y * 1.0, data_range=255) == pytest.approx(PLAIN.psnr)
    assert srgauge.psnr(X, Y * 1.0, data_range=255) == pytest.approx(PLAIN.psnr)
    assert srgauge.psnr(X.astype("u2") * 16, Y.astype("u2") * 16, data_range=4080) == pytest.approx(PLAIN.psnr)
    with pytest.raises(PairError, match="different scales"):
        srgauge.psnr(X * 1.0, Y / 255, data_range=255)


def test_mixed_depths_are_each_scaled_by_their_own_range():
    for x, y in ((X, Y.astype("u2") * 257), (X / 255, Y), (X.astype("u2") * 257, Y / 255)):
        scores = srgauge.measure(x, y)
        assert (scores.psnr, scores.ssim) == pytest.approx((PLAIN.psnr, PLAIN.ssim), abs=1e-6)
        assert scores.flags == ("mixed_depth",)
    assert srgauge.psnr(X, X.astype("u2") * 257) == np.inf


def test_overshoot_is_scored_as_it_is_unless_quantized():
    y = Y / 255 + 0.001
    y[0, 0], y[5, 5] = 40, -0.2
    scores = srgauge.measure(X / 255, y)
    assert scores.mse == pytest.approx(np.mean((X / 255 - y) ** 2))
    assert scores.flags == ("out_of_range",)
    rounded = np.rint(y.clip(0, 1) * 255).astype(np.uint8)
    assert srgauge.psnr(X / 255, y, quantize=True) == pytest.approx(srgauge.psnr(X, rounded))


@pytest.mark.parametrize("color", ["stored", "y", "ycbcr"])
def test_grey_is_repeated_against_rgb(color):
    grey = X[:, :, 0]
    scores = srgauge.measure(grey, Y, color=color)
    assert scores.ssim == srgauge.ssim(np.dstack([grey] * 3), Y, color=color)
    assert scores.flags == ("gray_expanded",)


def test_trim_and_align():
    x, y = image_pair((50, 62))
    assert srgauge.ssim(x, y[:48, :60], protocol="sr", scale=4) == srgauge.ssim(
        x[:48, :60], y[:48, :60], crop=4, color="y"
    )
    with pytest.raises(PairError, match="align="):
        srgauge.ssim(x, y[:48, :60], protocol="sr", scale=5)
    assert srgauge.ssim(x, y[5:45, 1:61], align="center") == srgauge.ssim(x[5:45, 1:61], y[5:45, 1:61])
    assert srgauge.ssim(x[:30], y[:, :40], align="top-left") == srgauge.ssim(x[:30, :40], y[:30, :40])


def test_smaller_than_the_window():
    scores = srgauge.measure(X[:10], Y[:10])
    assert (scores.ssim, scores.flags) == (None, ("too_small",))
    assert scores.mse == pytest.approx(np.mean((X[:10] - Y[:10].astype(float)) ** 2))
    with pytest.raises(PairError, match="smaller than the window"):
        srgauge.ssim(X[:10], Y[:10])


def test_axes_by_number_or_by_name():
    x, y = X.transpose(2, 0, 1), Y.transpose(2, 0, 1)
    assert srgauge.measure(x, y, channel_axis=0) == PLAIN
    assert srgauge.measure(*(xarray.DataArray(side, dims=("band", "y", "x")) for side in (x, y))) == PLAIN


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sigmaa": 2}, "nearest known one is 'sigma'"),
        ({"protocol": "sr"}, "give scale="),
        ({"scale": 4}, "scale= is not used"),
        ({"protocol": "srr"}, "one of standard"),
        ({"window_size": 8}, "odd"),
        ({"window_size": 257}, "between 3 and 255"),
        ({"sigma": float("nan")}, "must lie between"),
        ({"k1": 0.1, "c1": 2}, "same constant"),
        ({"protocol": "skimage", "sigma": 2}, "uniform"),
        ({"crop": 1.5}, "whole number"),
    ],
)
def test_unusable_options(options, words):
    with pytest.raises(RequestError, match=words):
        srgauge.measure(X, Y, **options)


@pytest.mark.parametrize(
    ("name", "options", "label", "colors"),
    [
        ("sr", {"psnr_color": "stored"}, "sr(psnr_color=stored)", ("y", "stored")),
        ("sr", {"psnr_color": "y"}, "sr", ("y", None)),
        ("sr", {"color": "luma", "psnr_color": "luma"}, "sr(color=luma)", ("luma", None)),
        ("pyiqa", {"color": "y"}, "pyiqa(color=y)", ("y", None)),
        ("pyiqa", {"psnr_color": "stored", "crop": 2}, "pyiqa(crop=2)", ("luma-rounded", "stored")),
        ("pyiqa", {"psnr_color": "luma-rounded"}, "pyiqa(psnr_color=luma-rounded)", ("luma-rounded", None)),
        ("pyiqa", {"color": "y", "psnr_color": "stored"}, "pyiqa(color=y,psnr_color=stored)", ("y", "stored")),
    ],
)
def test_psnr_takes_a_colour_of_its_own(name, options, label, colors):
    protocol = customise(name, options)
    assert (protocol.label, (protocol.color, protocol.psnr_color)) == (label, colors)


def test_two_colours_treat_grey_alike_and_refuse_bands():
    x, y = X[:, :, 0], Y[:, :, 0]
    grey, repeated = (
        srgauge.measure(*pair, protocol="pyiqa-y") for pair in ((x, y), map(np.dstack, ([x] * 3, [y] * 3)))
    )
    assert (grey.psnr, grey.ssim) == (repeated.psnr, repeated.ssim)
    with pytest.raises(srgauge.PairError, match="needs RGB or grey"):
        srgauge.psnr(X[:, :, :2], Y[:, :, :2], channel_axis=2, psnr_color="y")


def test_a_label_shows_what_was_overridden():
    assert customise("sr", {"sigma": 2.0, "crop": 0}).label == "sr(crop=0,sigma=2)"
    assert customise("standard", {"sigma": 1.5, "crop": 0}).label == "standard"
    assert customise("standard", {"sigma": 2.0}).window_size == 13


def test_no_image_sized_temporaries():
    x, y = image_pair((1000, 1000, 3))
    srgauge.measure(x, y, protocol="sr", scale=4)
    tracemalloc.start()
    srgauge.measure(x, y, protocol="sr", scale=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000
