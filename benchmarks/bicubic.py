"""The bicubic baseline, beside MATLAB's ``imresize`` written in NumPy."""

import numpy as np

from inputs import TWO_K, photo_pair
from srgauge.core.geometry import Region
from srgauge.core.layout import InMemory, Layout
from srgauge.images.bicubic import bicubic as baseline
from timing import call, side_by_side, target, targets


def _keys(x):
    x = np.abs(x)
    return np.where(x <= 1, (1.5 * x - 2.5) * x * x + 1, np.where(x < 2, ((2.5 - 0.5 * x) * x - 4) * x + 2, 0))


def _along_height(pixels, length):
    """One gather and one product for each tap, in float32, which is exact at these scales and the quicker."""
    stretch = max(len(pixels) // length, 1)
    centres = (np.arange(length) + 0.5) * len(pixels) / length - 0.5
    places = np.floor(centres).astype(int) + np.arange(1 - 2 * stretch, 1 + 2 * stretch)[:, None]
    weights = (_keys((places - centres) / stretch) / stretch).astype(np.float32)
    places = np.minimum(places % (2 * len(pixels)), (-1 - places) % (2 * len(pixels)))
    rows, result = pixels.reshape(len(pixels), -1), np.empty((length, pixels[0].size), np.uint8)
    for top in range(0, length, 16):  # bands that stay in the cache
        band = slice(top, top + 16)
        total = np.float32(0.5)
        for place, weight in zip(places[:, band], weights[:, band], strict=True):
            total += rows[place] * weight[:, None]
        result[band] = total.clip(0, 255, out=total)
    return result.reshape(length, *pixels.shape[1:])


def _transposed(pixels):
    """Pixels move as single elements, which is several times quicker than sample by sample."""
    whole = np.ascontiguousarray(pixels).view(f"V{pixels.shape[2]}")
    return np.ascontiguousarray(whole.swapaxes(0, 1)).view(np.uint8)


def imresize(pixels, height, width):
    return _transposed(_along_height(_transposed(_along_height(pixels, height)), width))


def bicubic():
    pixels = photo_pair(TWO_K)[0]
    layout = Layout(*pixels.shape, pixels.dtype)
    reference = InMemory(layout, layout.bounds, pixels)
    targets("Shrinking and enlarging one 2040 x 1356 RGB image, on one thread", "ms")
    for scale in (2, 3, 4):

        def ours(scale=scale):
            return baseline(reference, scale, Region(0, 0, *TWO_K))

        def theirs(scale=scale):
            return imresize(imresize(pixels, TWO_K[0] // scale, TWO_K[1] // scale), *TWO_K)

        if not np.array_equal(ours(), theirs()):
            raise RuntimeError(f"the contenders disagree at x{scale}")
        ms = side_by_side(5, ours=lambda: 1e3 * call(ours, 3), theirs=lambda: 1e3 * call(theirs, 3))
        target(f"`--bicubic` at x{scale}, against `imresize` in NumPy", ms["ours"], ms["theirs"], 2)
