"""The bicubic baseline's pixels, against ``imresize`` written out in exact fractions."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srgauge.core.geometry import Region
from srgauge.core.layout import InMemory, Layout
from srgauge.images.bicubic import bicubic

HALF = Fraction(1, 2)


def keys(x):
    x, a = abs(x), -HALF
    return (a + 2) * x**3 - (a + 3) * x**2 + 1 if x <= 1 else a * (x**3 - 5 * x**2 + 8 * x - 4) if x <= 2 else 0


@cache
def matrix(length, factor):
    """Whole weights, and what to divide them by."""
    narrow, mirrored = min(factor, 1), [*range(length), *reversed(range(length))]
    weights = np.zeros((int(length * factor), length), object)
    for row in range(len(weights)):
        centre, radius = (row + HALF) / factor - HALF, 2 / Fraction(narrow)
        for place in range(math.floor(centre - radius), math.ceil(centre + radius) + 1):
            weights[row, mirrored[place % (2 * length)]] += narrow * keys(narrow * (centre - place))
    divisor = math.lcm(*(Fraction(one).denominator for one in weights.flat))
    return np.array((weights * divisor).tolist(), np.int64), divisor


def imresize(pixels, factor, peak):
    for axis in (0, 1):
        weights, divisor = matrix(pixels.shape[axis], factor)
        wide = pixels.astype(np.float64 if pixels.dtype.kind == "f" else np.int64)
        sums = np.moveaxis(np.tensordot(weights, wide, (1, axis)), 0, axis)
        if pixels.dtype.kind == "f":
            pixels = (sums / divisor).astype(pixels.dtype)
        else:
            limits, rounded = np.iinfo(pixels.dtype), np.sign(sums) * ((2 * abs(sums) + divisor) // (2 * divisor))
            pixels = rounded.clip(limits.min, peak or limits.max).astype(pixels.dtype)
    return pixels


def expected(pixels, scale, peak=None):
    trimmed = pixels[: len(pixels) // scale * scale, : pixels.shape[1] // scale * scale]
    return imresize(imresize(trimmed, Fraction(1, scale), peak), Fraction(scale), peak)


def made(pixels, scale, region=None, peak=None, nodata=None):
    layout = Layout(*pixels.shape, pixels.dtype, peak=peak)
    whole = Region(0, 0, layout.height // scale * scale, layout.width // scale * scale)
    return bicubic(InMemory(layout, layout.bounds, pixels, nodata), scale, region or whole)


def harsh(shape, dtype, seed=0, peak=None):
    """Noise with patches of both extremes, which make the filter overshoot."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    low, high = (0, 1) if dtype.kind == "f" else (np.iinfo(dtype).min, peak or np.iinfo(dtype).max)
    patches = random.integers(3, size=(shape[0] // 9 + 1, shape[1] // 9 + 1, 1)).repeat(9, 0).repeat(9, 1)
    return np.choose(patches[: shape[0], : shape[1]], [low, high, random.uniform(low, high, shape)]).astype(dtype)


@settings(max_examples=120)
@given(
    st.data(),
    st.sampled_from([1, 2, 3, 4, 5, 6, 8]),
    st.sampled_from([1, 2, 3, 4, 5, 13]),
    st.sampled_from([("u1", None), ("u2", None), (">u2", 4095), ("i2", None)]),
)
def test_any_region_of_integers_is_exact(data, scale, channels, depth):
    height, width = (data.draw(st.integers(scale, 70)) for _ in range(2))
    pixels = harsh((height, width, channels), depth[0], height, depth[1])
    if data.draw(st.booleans()):
        pixels = np.ascontiguousarray(pixels.transpose(2, 0, 1)).transpose(1, 2, 0)
    if data.draw(st.booleans()):
        pixels = pixels[::-1]
    whole = expected(pixels, scale, depth[1])
    top, left = (data.draw(st.integers(0, length - 1)) for length in whole.shape[:2])
    bottom, right = data.draw(st.integers(top + 1, len(whole))), data.draw(st.integers(left + 1, whole.shape[1]))
    np.testing.assert_array_equal(made(pixels, scale, peak=depth[1]), whole, strict=True)
    part = made(pixels, scale, Region(top, left, bottom, right), depth[1])
    np.testing.assert_array_equal(part, whole[top:bottom, left:right])


def test_rows_longer_than_the_kernel_takes_at_once():
    pixels = harsh((9, 120, 23), "u1")
    np.testing.assert_array_equal(made(pixels, 3), expected(pixels, 3))


@pytest.mark.parametrize(("dtype", "tolerance"), [("f2", 2e-3), ("f4", 3e-7), ("f8", 1e-13)])
def test_floats_are_neither_rounded_nor_clipped(dtype, tolerance):
    pixels = harsh((40, 50, 3), dtype)
    found = made(pixels, 3)
    assert (found.dtype, found.max() > 1.02, found.min() < -0.02) == (pixels.dtype, True, True)
    np.testing.assert_allclose(found, expected(pixels, 3), atol=tolerance, rtol=0)


@pytest.mark.parametrize("scale", [3, 5, 7, 12])
def test_opaque_stays_exactly_opaque(scale):
    assert (made(np.ones((40, 40, 1)), scale) == 1).all()


def test_one_bit_and_64_bits():
    pixels = harsh((30, 30, 1), "u1") > 127
    np.testing.assert_array_equal(made(pixels, 2), expected(pixels.astype("u1"), 2, 1).astype(bool), strict=True)
    edge = np.zeros((16, 16, 1), np.int64)
    edge[:, 8:] = np.iinfo(np.int64).max
    assert made(edge, 2)[:, 10:].min() > 0.9 * 2**63  # overshoot does not wrap round


@pytest.mark.parametrize("hole", [np.nan, -9999])
def test_holes_are_not_smeared_and_regions_agree(hole):
    pixels = (0.5 + 0.01 * harsh((120, 120, 2), "f4")).astype("f4")
    whole = made(pixels, 2)
    pixels[30:75, 20:90] = pixels[100, 100] = hole
    found, known = made(pixels, 2, nodata=-9999), pixels[:, :, 0] > 0
    assert abs(found[known] - 0.505).max() < 0.01
    np.testing.assert_array_equal(found[:20], whole[:20])
    for region in Region(0, 0, 120, 120).split((25, 35)):
        part = found[region.top : region.bottom, region.left : region.right]
        np.testing.assert_array_equal(made(pixels, 2, region, nodata=-9999), part)
