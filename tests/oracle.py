"""The textbook formulas in float64 with SciPy. Nothing here is shared with srgauge."""

import numpy as np
from scipy import ndimage

PROTOCOLS = {
    "standard": lambda scale: {},
    "sr": lambda scale: {"color": "y", "crop": scale},
    "sr-rounded": lambda scale: {"color": "y-rounded", "crop": scale},
    "div2k": lambda scale: {"crop": scale + 6},
    "matlab": lambda scale: {"border": "nearest"},
    "skimage": lambda scale: {"window": "uniform", "window_size": 7, "covariance": "sample"},
    "torchmetrics": lambda scale: {"border": "mirror"},
    "pyiqa": lambda scale: {"color": "luma-rounded", "psnr_color": "stored", "clamp": True},
    "pyiqa-y": lambda scale: {"color": "y-rounded", "psnr_color": "y", "clamp": True, "epsilon": 1e-8},
}


def convert(image, color, peak):
    """Planes as (y, x, plane), and their range."""
    image = np.atleast_3d(image).astype(np.float64)
    if color == "stored" or (image.shape[2] == 1 and color not in ("y", "ycbcr")):
        return image, peak
    r, g, b = np.moveaxis(np.broadcast_to(image, (*image.shape[:2], 3)) * 255 / peak, 2, 0)
    y = r * (65.481 * (1 / 255)) + g * (128.553 * (1 / 255)) + b * (24.966 * (1 / 255)) + 16
    luma = (299 * r + 587 * g + 114 * b) / 1000
    cb = 128 + (-37.797 * r - 74.203 * g + 112 * b) / 255
    cr = 128 + (112 * r - 93.786 * g - 18.214 * b) / 255
    planes = {
        "y": [y],
        "y-rounded": [np.floor(y + 0.5)],
        "luma": [luma],
        "luma-rounded": [np.rint(luma)],
        "ycbcr": [y, cb, cr],
    }
    return np.dstack(planes[color]), 255


def score(
    reference, reconstruction, *, data_range=255, color="stored", psnr_color=None, crop=0, border="valid",
    window="gaussian", window_size=11, sigma=1.5, covariance="population", k1=0.01, k2=0.03, c1=None, c2=None, c3=None,
    alpha=1, beta=1, gamma=1, clamp=False, mask=None, epsilon=0,
):  # fmt: skip
    """A dict of psnr, ssim, the map, and the maps of the three components."""
    height, width = reference.shape[:2]
    inner = np.s_[crop : height - crop, crop : width - crop]
    kept = (np.ones((height, width), bool) if mask is None else mask != 0)[inner]

    if psnr_color == "y":  # grey is then RGB to SSIM too
        reference, reconstruction = (np.atleast_3d(side) * np.ones(3) for side in (reference, reconstruction))
    x, peak = convert(reference, psnr_color or color, data_range)
    y, _ = convert(reconstruction, psnr_color or color, data_range)
    mse = np.mean((x - y)[inner][kept] ** 2)
    result = {"psnr": 10 * np.log10(peak**2 / (mse + epsilon * peak**2)) if mse else np.inf}

    (x, peak), (y, _) = convert(reference, color, data_range), convert(reconstruction, color, data_range)
    x, y = (np.where(kept[:, :, None], side[inner], 0) for side in (x, y))
    radius = window_size // 2
    taps = (
        np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * sigma**2))
        if window == "gaussian"
        else np.ones(window_size)
    )
    mode = "nearest" if border == "valid" else border

    def mean(values):
        for axis in (0, 1):
            values = ndimage.correlate1d(values, taps / taps.sum(), axis, mode=mode)
        return values

    offset = x[kept].mean()  # variances do not depend on it, and lose less without it
    mx, my, x, y = mean(x), mean(y), x - offset, y - offset
    unbias = window_size**2 / (window_size**2 - 1) if covariance == "sample" else 1
    vx, vy = (unbias * np.maximum(mean(side * side) - mean(side) ** 2, 0) for side in (x, y))
    cov = unbias * (mean(x * y) - mean(x) * mean(y))
    c1, c2 = c1 or (k1 * peak) ** 2, c2 or (k2 * peak) ** 2
    c3 = c3 or c2 / 2
    terms = {
        "luminance": (2 * mx * my + c1) / (mx**2 + my**2 + c1),
        "contrast": (2 * np.sqrt(vx * vy) + c2) / (vx + vy + c2),
        "structure": (cov + c3) / (np.sqrt(vx * vy) + c3),
    }
    if clamp:
        terms["structure"] = np.maximum(terms["structure"], 0)
    terms["map"] = np.prod(
        [
            (t if e == int(e) else np.maximum(t, 0)) ** e
            for t, e in zip(terms.values(), (alpha, beta, gamma), strict=True)
        ],
        0,
    )

    whole = ndimage.minimum_filter(kept, window_size, mode="constant" if border == "valid" else border)
    for name, values in terms.items():
        result[name] = np.full((height, width), np.nan)
        result[name][inner] = np.where(whole, values.mean(2), np.nan)
    return result | {"ssim": np.nanmean(result["map"]) if whole.any() else None}


def _inside(reference, reconstruction, color, data_range, crop, mask):
    """Both sides' planes after the crop, their range, and the pixels that are kept."""
    height, width = reference.shape[:2]
    inner = np.s_[crop : height - crop, crop : width - crop]
    (x, peak), (y, _) = convert(reference, color, data_range), convert(reconstruction, color, data_range)
    x, y = np.broadcast_arrays(x[inner], y[inner])
    return x, y, peak, (np.ones((height, width), bool) if mask is None else mask != 0)[inner]


def ms_ssim(reference, reconstruction, *, data_range=255, color="stored", crop=0, mask=None):
    """None if a level has no window of kept pixels."""
    x, y, peak, kept = _inside(reference, reconstruction, color, data_range, crop, mask)

    def quarters(values):
        height, width = values.shape[:2]
        rows, columns = (np.minimum(np.arange(length + length % 2), length - 1) for length in (height, width))
        even = values[rows][:, columns]
        return np.stack([even[down::2, across::2] for down in (0, 1) for across in (0, 1)])

    product = np.ones(x.shape[2])
    for level, weight in enumerate((0.0448, 0.2856, 0.3001, 0.2363, 0.1333)):
        if not ndimage.minimum_filter(kept, 11, mode="constant").any():
            return None
        for plane in range(x.shape[2]):
            term = score(x[:, :, plane], y[:, :, plane], data_range=peak, mask=kept, alpha=int(level == 4))["ssim"]
            product[plane] *= max(term, 0) ** weight
        x, y, kept = quarters(x).mean(0), quarters(y).mean(0), quarters(kept).all(0)
    return product.mean()


def errors(reference, reconstruction, *, scale=1, data_range=255, color="stored", crop=0, mask=None):
    """A dict of mae and nmse, which take the colour, and sam and ergas, which do not."""
    x, y, peak, kept = _inside(reference, reconstruction, color, data_range, crop, mask)
    x, y = x[kept], y[kept]
    result = {"mae": np.abs(x - y).mean() * data_range / peak, "nmse": ((x - y) ** 2).sum() / (x**2).sum()}

    x, y, _, kept = _inside(reference, reconstruction, "stored", data_range, crop, mask)
    x, y = x[kept], y[kept]
    result["ergas"] = 100 / scale * np.sqrt(np.mean(((x - y) ** 2).mean(0) / x.mean(0) ** 2))
    u, v = (side[x.any(1) & y.any(1)] for side in (x, y))
    u, v = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in (u, v))
    angles = 2 * np.arctan2(np.linalg.norm(u - v, axis=1), np.linalg.norm(u + v, axis=1))
    return result | {"sam": np.degrees(angles.mean()) if np.atleast_3d(reference).shape[2] > 1 else None}
