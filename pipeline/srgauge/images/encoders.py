"""A reference, encoded as close under a size budget as a codec can get, as an image source."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import xxhash

from srgauge.core.errors import PairError, redact
from srgauge.core.layout import Array
from srgauge.images.reader import Header, Reader
from srgauge.images.sources import ImageSource, Opener
from srgauge.storage import files
from srgauge.storage.files import File

NEAR = 0.9
"""A file that is within its budget and uses this share of it counts as having that size."""

_SEARCH_WEIGHT = 50  # the search for a quality, against decoding the reference once


class _Codec(NamedTuple):
    """``settings`` are Pillow's."""

    extension: str
    longest_side: int
    settings: dict[str, object]


_JPEG = {"format": "JPEG", "optimize": True}
_CODECS = {
    "jpeg444": _Codec(".jpg", longest_side=65500, settings=_JPEG | {"subsampling": "4:4:4"}),
    "jpeg420": _Codec(".jpg", longest_side=65500, settings=_JPEG | {"subsampling": "4:2:0"}),
    "webp": _Codec(".webp", longest_side=16383, settings={"format": "WEBP", "method": 4}),
    "avif": _Codec(".avif", longest_side=16384, settings={"format": "AVIF", "speed": 6, "max_threads": 1}),
}


def encode(pixels: Array, extension: str, **settings: object) -> bytes:
    """An 8-bit image as the bytes of a file."""
    import imageio.v3 as iio

    return bytes(iio.imwrite("<bytes>", pixels, extension=extension, plugin="pillow", **settings))  # type: ignore[call-overload]


# The files that have been tried for each open reference, by codec and quality. Budgets share them.
_trials: "WeakKeyDictionary[Reader, dict[tuple[str, int], bytes]]" = WeakKeyDictionary()


class Encoding(NamedTuple):
    """The file of highest quality within ``budget`` bits per pixel or, if none is, the one of lowest quality.

    It is kept at ``url``, in the run, under a name that stands for the reference's state, the codec and the budget.
    """

    url: str
    codec: str
    budget: float
    weight: int = 0

    @classmethod
    def of(cls, reference: ImageSource, codec: str, budget: float, folder: str) -> "Encoding":
        parts = redact(reference.url), reference.state, codec, repr(budget)
        name = xxhash.xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogatepass"))
        url = files.join(folder, f"{name[:3]}/{name}{_CODECS[codec].extension}")  # so that no folder grows vast
        return cls(url=url, codec=codec, budget=budget, weight=_SEARCH_WEIGHT * reference.weight)

    @property
    def state(self) -> str:
        return ""

    @property
    def versioned(self) -> bool:
        return True

    @property
    def modified(self) -> None:
        return None

    @property
    def derived(self) -> bool:
        return True

    def open(self, opener: Opener) -> Reader:
        reference = opener.reference()
        if files.find_file(self.url) is None:
            opener.store(self.url, self._search(reference))
        return opener.decode(File(self.url), grey=reference.layout.channels == 1)  # WebP has no grey of its own

    def flags(self, header: Header) -> tuple[str, ...]:
        return () if NEAR * self.budget <= header.bpp <= self.budget else ("off_budget",)

    def again(self) -> "Encoding":
        return self

    def _search(self, reference: Reader) -> bytes:
        layout, codec = reference.layout, _CODECS[self.codec]
        if max(layout.height, layout.width) > codec.longest_side:
            raise PairError(
                f"{reference.file.url} is longer than the {codec.longest_side} pixels that {self.codec} holds; crop it"
            )
        pixels, tried = _plain_pixels(reference), _trials.setdefault(reference, {})

        def trial(quality: int) -> bytes:
            if (self.codec, quality) not in tried:
                tried[self.codec, quality] = encode(pixels, codec.extension, quality=quality, **codec.settings)
            return tried[self.codec, quality]

        allowed, low, high = self.budget * layout.height * layout.width / 8, 0, 100
        while low < high:
            middle = (low + high + 1) // 2
            if len(trial(middle)) <= allowed:
                low = middle
            else:
                high = middle - 1
        return trial(low)


def _plain_pixels(reference: Reader) -> Array:
    layout, url = reference.layout, reference.file.url
    if layout.dtype != "uint8" or layout.channels not in (1, 3):
        raise PairError(f"{url} is not 8-bit grey or RGB, which these codecs need; convert it first")
    pixels = reference.read(layout.bounds)
    if layout.alpha and pixels[:, :, -1].min() < layout.opaque:
        raise PairError(f"{url} is partly transparent, which JPEG cannot hold; flatten it")
    return pixels[:, :, 0] if layout.channels == 1 else pixels[:, :, :3]
