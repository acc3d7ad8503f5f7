import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, metrics

import oracle
import srgauge
from kit import image_pair


def assert_agrees(x, y, expected, **options):
    scores = srgauge.measure(x, y, **options)
    assert scores.psnr == pytest.approx(expected["psnr"], abs=1e-5)
    assert scores.ssim == pytest.approx(expected["ssim"], abs=1e-6)
    np.testing.assert_allclose(srgauge.ssim_map(x, y, **options), expected["map"], atol=1e-5, rtol=0)


def degraded(image, how):
    if how == "blur":
        return ndimage.gaussian_filter(image, (1.2, 1.2, 0)[: image.ndim])
    if how == "jpeg":
        return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 20])[1], cv2.IMREAD_UNCHANGED)
    return (image.astype(int) + {"brighter": 3, "much brighter": 45}[how]).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("how", ["blur", "jpeg", "brighter", "much brighter"])
@pytest.mark.parametrize("name", ["astronaut", "camera", "hubble_deep_field", "page", "retina", "moon"])
def test_photographs(name, how):
    x = getattr(data, name)()[:400, :400]
    y = degraded(x, how)
    assert_agrees(x, y, oracle.score(x, y))
    assert_agrees(x, y, oracle.score(x, y, color="y", crop=4), protocol="sr", scale=4)


@pytest.mark.parametrize("protocol", oracle.PROTOCOLS)
def test_every_protocol(protocol):
    x = data.chelsea()
    y = degraded(x, "jpeg")
    y[:40, :40] = 255 - y[:40, :40]  # negative structure, which pyiqa clamps
    scale = {"scale": 3} if protocol in ("sr", "sr-rounded", "div2k") else {}
    assert_agrees(x, y, oracle.score(x, y, **oracle.PROTOCOLS[protocol](3)), protocol=protocol, **scale)


def test_against_scikit_image_and_opencv():
    x = data.coffee()
    y = degraded(x, "jpeg")
    wang = metrics.structural_similarity(x, y, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)
    assert srgauge.ssim(x, y) == pytest.approx(wang, abs=1e-6)
    assert srgauge.ssim(x, y, protocol="skimage") == pytest.approx(
        metrics.structural_similarity(x, y, channel_axis=2), abs=1e-6
    )
    assert srgauge.psnr(x, y) == pytest.approx(metrics.peak_signal_noise_ratio(x, y), abs=1e-9)
    assert srgauge.psnr(x, y) == pytest.approx(cv2.PSNR(x, y), abs=1e-9)
    channels = cv2.quality.QualitySSIM_compute(x, y)[0][:3]  # OpenCV works in float32
    assert srgauge.measure(x, y, protocol="torchmetrics").ssim_channels == pytest.approx(channels, abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 0.8, "window_size": 7},
        {"sigma": 4, "window_size": 25},
        {"window": "uniform", "window_size": 3, "covariance": "sample"},
        {"window": "uniform", "window_size": 31, "border": "reflect"},
        {"window": "uniform", "window_size": 17, "beta": 0.5, "mask": np.arange(70 * 150).reshape(70, 150) % 4001},
        {"k1": 0.001, "k2": 0.002},
        {"k1": 0.05, "k2": 0.1},
        {"c1": 2, "c2": 30, "c3": 5},
        {"alpha": 0.5, "beta": 2, "gamma": 1.5},
        {"alpha": 0, "beta": 0.2, "gamma": 3},
        {"gamma": 2, "border": "reflect"},
        *({"color": color} for color in ("y", "y-rounded", "luma", "luma-rounded", "ycbcr")),
        {"color": "luma", "psnr_color": "stored"},
        {"psnr_color": "ycbcr"},
        {"crop": 7, "border": "mirror"},
    ],
    ids=" ".join,
)
def test_every_parameter(options):
    x, y = image_pair((70, 150, 3), noise=25)
    y[:25] = 255 - y[:25]
    assert_agrees(x, y, oracle.score(x, y, **options), **options)


def test_components():
    x, y = image_pair((50, 140, 3), noise=20)
    expected, scores = oracle.score(x, y), srgauge.measure(x, y, components=True)
    assert scores.ssim == pytest.approx(expected["ssim"], abs=1e-9)
    for name in ("luminance", "contrast", "structure"):
        assert getattr(scores, name) == pytest.approx(np.nanmean(expected[name]), abs=1e-9)
        np.testing.assert_allclose(srgauge.ssim_map(x, y, component=name), expected[name], atol=1e-6)


@pytest.mark.parametrize("protocol", ["standard", "sr"])
@pytest.mark.parametrize(
    ("dtype", "peak", "offset"),
    [
        ("u2", 65535, 0),
        (">u2", 65535, 0),
        ("f4", 1, 0),
        ("f8", 1, 0),
        ("f2", 1, 0),
        ("i2", 4000, -1000),
        ("i8", 1000, 10**9),
        ("f8", 2, 1e7),
    ],
)
def test_sample_types(dtype, peak, offset, protocol):
    x, y = ((side / 255 * peak + offset).astype(dtype) for side in image_pair((40, 140, 3)))
    options = {"data_range": peak} if offset else {}
    expected = oracle.score(x, y, data_range=peak, **oracle.PROTOCOLS[protocol](2))
    assert_agrees(x, y, expected, protocol=protocol, scale=2 if protocol == "sr" else None, **options)


def test_memory_layouts_give_the_same_numbers():
    x, y = image_pair((40, 150, 3))
    expected = [srgauge.measure(x, y, color=color) for color in ("stored", "y")]
    layouts = [
        np.asfortranarray,
        lambda a: a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        lambda a: np.dstack([a, a])[:, :, :3],
        lambda a: a.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    ]
    for layout in layouts:
        assert [srgauge.measure(layout(x), y, color=color) for color in ("stored", "y")] == expected


levels = st.one_of(st.sampled_from([0, 1, 254, 255]), st.integers(0, 255))


@settings(max_examples=400)
@given(
    st.tuples(levels, levels), st.tuples(st.integers(-30, 30), st.integers(-30, 30)), st.integers(1, 4), st.booleans()
)
def test_flat_and_periodic_images_where_float32_is_weakest(bases, steps, period, stripes):
    rows, columns = np.mgrid[:24, :24] // period
    pattern = (columns if stripes else rows + columns) % 2
    x, y = ((base + step * pattern).clip(0, 255).astype(np.uint8) for base, step in zip(bases, steps, strict=True))
    assert_agrees(x, y, oracle.score(x, y))


shapes = st.tuples(st.integers(11, 40), st.one_of(st.integers(11, 40), st.integers(120, 270)), st.sampled_from([1, 3]))
borders = st.sampled_from(["valid", "nearest", "mirror", "reflect"])


@given(shapes, st.integers(0, 99), st.integers(1, 200), borders, st.sampled_from([3, 5, 11]))
def test_symmetry_bounds_identity_and_odd_shapes(shape, seed, noise, border, size):
    x, y = image_pair(shape, seed, noise)
    options = {"border": border, "window_size": size}
    scores = srgauge.measure(x, y, **options)
    assert_agrees(x, y, oracle.score(x, y, **options), **options)
    assert srgauge.measure(y, x, **options) == scores
    local = srgauge.ssim_map(x, y, **options)
    assert -1 <= np.nanmin(local) <= scores.ssim + 1e-7 <= np.nanmax(local) + 2e-7 <= 1 + 2e-7
    for extra in ({}, {"components": True, "beta": 0.3}, {"color": "y"}):
        same = srgauge.measure(x, x.copy(), **options, **extra)
        assert (same.psnr, same.ssim, same.flags) == (np.inf, 1, ("identical",))


@given(shapes, st.integers(0, 99), borders)
def test_masks_leave_out_every_window_that_they_touch(shape, seed, border):
    x, y = image_pair(shape, seed)
    mask = np.random.default_rng(seed).random(shape[:2]) > 0.01
    expected = oracle.score(x, y, mask=mask, border=border, window_size=5)
    assert_agrees(x, y, expected, mask=mask, border=border, window_size=5)
    holed = np.where(mask[:, :, None], x / 255, np.nan)
    assert_agrees(holed, np.where(mask[:, :, None], y / 255, np.inf), expected, border=border, window_size=5)


def test_an_image_of_many_blocks_and_the_widest_window():
    x, y = image_pair((300, 4200))
    assert_agrees(x, y, oracle.score(x, y))
    x, y = x[:, :400], y[:, :400]
    options = {"sigma": 40, "window_size": 255, "border": "mirror"}
    assert_agrees(x, y, oracle.score(x, y, **options), **options)


def test_full_range_luma_costs_a_fixed_number_of_decibels():
    x, y = image_pair()
    assert srgauge.psnr(x, y, color="y") - srgauge.psnr(x, y, color="luma") == pytest.approx(1.3219, abs=1e-4)
