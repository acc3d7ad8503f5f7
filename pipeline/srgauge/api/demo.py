"""A small generated dataset: six scenes, reduced and then enlarged again by four classic methods."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from srgauge.core.errors import RequestError
from srgauge.core.layout import Array
from srgauge.images.encoders import encode
from srgauge.runs.folder import read_record
from srgauge.storage import files

_HEIGHT, _WIDTH = 240, 320
_SCALES = (2, 4)
_METHODS = {name: Image.Resampling[name.upper()] for name in ("nearest", "bilinear", "bicubic", "lanczos")}


def write_dataset(run: str) -> tuple[str, str]:
    """Put the images in ``images/`` within a run's folder. Return the reference and reconstruction locations."""
    folder = files.join(run, "images")
    if read_record(run) and files.find(folder) is None:
        raise RequestError(f"{run} is a run of other images; choose another folder")
    for name, scene in _scenes():
        reference = Image.fromarray(np.rint(scene.clip(0, 1) * 255).astype(np.uint8))
        images = {f"reference/{name}.png": reference}
        for scale in _SCALES:
            small = reference.resize((_WIDTH // scale, _HEIGHT // scale), Image.Resampling.BICUBIC)
            for method, rule in _METHODS.items():
                images[f"methods/{method}/x{scale}/{name}.png"] = small.resize(reference.size, rule)
        for path, image in images.items():
            if files.find(files.join(folder, path)) is None:
                files.write(files.join(folder, path), encode(np.asarray(image), ".png", compress_level=1))
    return files.join(folder, "reference"), files.join(folder, "methods/{method}/x{scale}/{name}.png")


def _scenes() -> Iterator[tuple[str, Array]]:
    random = np.random.default_rng(2004)
    y, x = np.mgrid[:_HEIGHT, :_WIDTH] / _HEIGHT

    def clouds(roughness: float) -> Array:
        """Noise whose power falls with frequency, as a photograph's does."""
        frequency = np.hypot(np.fft.fftfreq(_HEIGHT)[:, None], np.fft.rfftfreq(_WIDTH)) + 0.002
        field = np.fft.irfft2(np.fft.rfft2(random.normal(size=y.shape)) / frequency**roughness)
        spread: Array = (field - field.min()) / np.ptp(field)
        return spread

    def blend(share: Array, dark: Array | tuple[float, ...], light: Array | tuple[float, ...]) -> Array:
        weight = share.clip(0, 1)[:, :, None]
        mixed: Array = (1 - weight) * np.asarray(dark) + weight * np.asarray(light)
        return mixed

    sky = blend(y + clouds(1.6) / 2 - 0.3, (0.2, 0.42, 0.78), (1, 0.85, 0.66))
    hills = sky
    for level, colour in ((0.3, (0.42, 0.46, 0.62)), (0.48, (0.22, 0.42, 0.38)), (0.68, (0.3, 0.42, 0.14))):
        ground = np.asarray(colour) * (0.45 + clouds(1.5 - level)[:, :, None] * 1.1)
        hills = blend((y - level - clouds(1.6)[0] / 3) * _HEIGHT, hills, ground)
    yield "hills", hills

    city = sky
    for left in random.uniform(0, 1.25, 14):
        tower = (x > left) & (x < left + random.uniform(0.1, 0.2)) & (y > random.uniform(0.2, 0.7))
        lit = (np.sin(x * random.uniform(140, 260)) > 0.2) & (np.sin(y * random.uniform(110, 200)) > 0)
        city = blend(
            tower,
            city,
            blend(lit * clouds(0.8) * 1.3, random.uniform(0.08, 0.2) * np.array((1, 1.1, 1.5)), (1, 0.85, 0.45)),
        )
    yield "city", city

    seeds = random.uniform(0, 1.35, (90, 2))
    distances = np.hypot(y[:, :, None] - seeds[:, 0], x[:, :, None] - seeds[:, 1])
    nearest = np.partition(distances, 1)
    glass = random.uniform(0.15, 0.95, (90, 3))[distances.argmin(2)] * (0.7 + 0.4 * clouds(1.3)[:, :, None])
    yield "glass", blend((nearest[:, :, 1] - nearest[:, :, 0]) * 150 - 0.6, (0.08, 0.07, 0.07), glass)

    yield (
        "marble",
        blend(abs(np.sin(7 * x + 5 * y + 9 * clouds(2.2))) ** 0.45, (0.12, 0.25, 0.25), (0.93, 0.92, 0.88)),
    )
    yield (
        "rings",
        blend(0.5 + np.cos(230 * ((x - 0.45) ** 2 + (y - 0.5) ** 2)) / 2, (0.25, 0.1, 0.35), (1, 0.75, 0.4)),
    )
    yield (
        "wood",
        blend(
            np.sin(40 * y + 22 * clouds(2.8)) ** 2 * 0.7 + clouds(1) * 0.35,
            (0.3, 0.15, 0.06),
            (0.85, 0.62, 0.36),
        ),
    )
