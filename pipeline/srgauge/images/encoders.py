"""Encode an image as close under a size budget as a codec can get."""

from functools import lru_cache
from typing import Any

from srgauge.core.errors import PairError
from srgauge.core.layout import Array
from srgauge.images.reader import Reader

NEAR = 0.9
"""A file that is within its budget and uses this share of it counts as having that size."""

_CODECS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "jpeg444": ("jpg", 65500, {"format": "JPEG", "subsampling": "4:4:4", "optimize": True}),
    "jpeg420": ("jpg", 65500, {"format": "JPEG", "subsampling": "4:2:0", "optimize": True}),
    "webp": ("webp", 16383, {"format": "WEBP", "method": 4}),
    "avif": ("avif", 16384, {"format": "AVIF", "speed": 6, "max_threads": 1}),
}


def encode(pixels: Array, extension: str, **settings: Any) -> bytes:
    """An 8-bit image as the bytes of a file."""
    import imageio.v3 as iio

    return bytes(iio.imwrite("<bytes>", pixels, extension=extension, plugin="pillow", **settings))


def extension(codec: str) -> str:
    return _CODECS[codec][0]


class Encoder:
    """Encodes one reference. Budgets share the trials that have been made for a codec."""

    def __init__(self, reference: Reader) -> None:
        self._reference = reference
        self._trial = lru_cache(maxsize=64)(self._encode)

    def under(self, codec: str, bpp: float) -> bytes:
        """The file of highest quality within the budget or, if none is, the one of lowest quality."""
        layout, url = self._reference.layout, self._reference.file.url
        if layout.dtype != "uint8" or layout.channels not in (1, 3):
            raise PairError(f"{url} is not 8-bit grey or RGB, which these codecs need; convert it first")
        if max(layout.height, layout.width) > _CODECS[codec][1]:
            raise PairError(f"{url} is longer than the {_CODECS[codec][1]} pixels that {codec} holds; crop it")
        budget, low, high = bpp * layout.height * layout.width / 8, 0, 100
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if len(self._trial(codec, middle)) <= budget else (low, middle - 1)
        return self._trial(codec, low)

    def _encode(self, codec: str, quality: int) -> bytes:
        suffix, _, settings = _CODECS[codec]
        return encode(self._pixels(), f".{suffix}", quality=quality, **settings)

    def _pixels(self) -> Array:
        layout = self._reference.layout
        pixels = self._reference.read(layout.bounds)
        if layout.alpha and pixels[:, :, -1].min() < layout.opaque:
            raise PairError(f"{self._reference.file.url} is partly transparent, which JPEG cannot hold; flatten it")
        return pixels[:, :, 0] if layout.channels == 1 else pixels[:, :, :3]
