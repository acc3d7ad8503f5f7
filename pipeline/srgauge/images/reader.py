"""Open an image file by its contents, and read it by window."""

import importlib
import logging
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from srgauge.core.errors import PairError, StorageError
from srgauge.core.geometry import Window
from srgauge.core.layout import Array, Held, Layout
from srgauge.images.formats.image import Blob, Image, require_holdable
from srgauge.storage.files import File

# Each reader is imported when its first file appears, so a job of PNG files never loads the others.
_SIGNATURE = re.compile(
    rb"(?P<png__png>\x89PNG\r\n\x1a\n)|(?P<photos__jpeg>\xff\xd8\xff)|(?P<photos__bmp>BM)"
    rb"|(?P<photos__webp>RIFF....WEBP)|(?P<photos__avif>....ftyp.{0,32}avi[fs])|(?P<photos__gif>GIF8[79]a)"
    rb"|(?P<tiff__tiff>II[*+]\0|MM\0[*+])|(?P<raw__npy>\x93NUMPY)|(?P<raw__pnm>P[1-6]\s)",
    re.DOTALL,
)

# These libraries log about ordinary files, such as interlaced ones. Real faults are raised.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Facts(NamedTuple):
    """What a file's header says, in a form that can pass between processes."""

    layout: Layout
    codec: str
    lossy: bool
    subsampling: str | None
    size: int
    grain: tuple[int, int] | None
    orientation: int

    @property
    def bpp(self) -> float:
        return 8 * self.size / (self.layout.height * self.layout.width)


class Reader:
    """One open image. It keeps the last window that it fetched, so nothing is decoded twice."""

    def __init__(
        self, file: File, channel_axis: int | None = None, *, upright: bool = False, grey: bool = False
    ) -> None:
        """``upright`` applies the EXIF orientation. ``grey`` says that all channels hold the same grey image."""
        self.file = file
        try:
            image, size = _open(file, channel_axis)
            image = _upright(image) if upright and image.orientation != 1 else image
            self._image = image = _grey(image) if grey and image.layout.channels == 3 else image
        except Exception as error:
            raise self._explain(error) from None
        self.layout = image.layout
        self.facts = Facts(
            image.layout, image.codec, image.lossy, image.subsampling, size, image.grain, image.orientation
        )
        self._held: Held | None = None

    def read(self, window: Window) -> Array:
        """A window as ``(y, x, channel)``, with alpha last if there is any."""
        held = self._held
        if held is None or (self._image.grain and window.clip(held.window) != window):
            self._held = held = None  # free the old pixels before fetching new ones
            layout = self.layout
            fetched = window if self._image.grain else layout.bounds
            try:
                pixels = self._image.read(fetched)
                if pixels.shape != (*fetched.shape, layout.channels + bool(layout.alpha)):
                    raise ValueError(f"its header does not describe its pixels, of shape {pixels.shape}")
            except Exception as error:
                raise self._explain(error) from None
            self._held = held = Held(layout, fetched, pixels)
        return held.read(window)

    def valid(self, window: Window) -> Array | None:
        """Boolean ``(y, x)``, false where the file declares that it has no data. None if it has data throughout."""
        return None

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, StorageError):
            return error
        if isinstance(error, PairError):
            return PairError(f"{self.file.url} {error}")
        if isinstance(error, MemoryError):
            return PairError(f"{self.file.url} does not fit in memory; use fewer --workers, or convert it to tiles")
        # Decoders raise all manner of exceptions on damaged input.
        return PairError(f"{self.file.url} is damaged or cut short ({error}); copy or save it again")


@cache
def _opener(name: str) -> Callable[[Blob | str, int | None], Image]:
    module, kind = name.split("__")
    readers = importlib.import_module(f"srgauge.images.formats.{module}")
    opener: Callable[[Blob | str, int | None], Image] = getattr(readers, f"open_{kind}")
    return opener


def _open(file: File, channel_axis: int | None) -> tuple[Image, int]:
    if file.is_folder:
        return _opener("zarrs__zarr")(file.url, channel_axis), file.size
    blob = Blob(file)
    if not blob.size:
        raise PairError("is empty; copy or save it again")
    signature = _SIGNATURE.match(blob.head)
    if not signature or not signature.lastgroup:
        raise PairError("is not a PNG, JPEG, WebP, AVIF, BMP, GIF, PNM, TIFF or NPY image; save it as one of those")
    return _opener(signature.lastgroup)(blob, channel_axis), blob.size


def _upright(image: Image) -> Image:
    """The image as its EXIF orientation says to show it."""
    stored, code = require_holdable(image.layout), image.orientation
    layout = stored._replace(height=stored.width, width=stored.height) if code > 4 else stored

    def read(window: Window) -> Array:
        pixels = image.read(stored.bounds)
        pixels = pixels.transpose(1, 0, 2) if code > 4 else pixels
        return pixels[:: -1 if code in (3, 4, 7, 8) else 1, :: -1 if code in (2, 3, 6, 7) else 1]

    return image._replace(layout=layout, read=read, grain=None, orientation=1)


def _grey(image: Image) -> Image:
    return image._replace(layout=image.layout._replace(channels=1), read=lambda window: image.read(window)[:, :, 1:2])
