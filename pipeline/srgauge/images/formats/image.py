"""What every reader takes and returns, and the limit on what may be decoded at once."""

import io
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import BinaryIO, NamedTuple

import xxhash

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout
from srgauge.images.fetching import is_fetched_whole
from srgauge.storage import disk, files
from srgauge.storage.copies import Cursor
from srgauge.storage.failures import failure
from srgauge.storage.files import File

MAX_WHOLE_PIXELS = 500_000_000
MAX_WHOLE_BYTES = 2 << 30
_HEAD = 1 << 16


class Calibration(NamedTuple):
    """How a file says its samples relate to physical values: a scale and an offset for each band, or a curve."""

    scales: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()
    curve: str = ""

    @classmethod
    def linear(cls, scales: Sequence[float], offsets: Sequence[float]) -> "Calibration | None":
        """None if it changes nothing. Writers print different numbers of digits, so seven are kept."""
        scales, offsets = ([float(f"{value:.7g}") for value in values] for values in (scales, offsets))
        if set(scales) == {1} and set(offsets) == {0}:
            return None
        bands = 1 if len(set(zip(scales, offsets, strict=True))) == 1 else len(scales)
        return cls(scales=tuple(scales[:bands]), offsets=tuple(offsets[:bands]))

    @property
    def fractional(self) -> bool:
        return not self.curve and all(0 < scale < 1 for scale in self.scales)

    def __str__(self) -> str:
        scales, offsets = (", ".join(f"{value:.7g}" for value in values) for values in (self.scales, self.offsets))
        return self.curve or f"scale {scales} and offset {offsets}"


class Directions(NamedTuple):
    """Whether coordinates grow (1) or fall (-1) down the rows and along the columns. 0 is unknown."""

    y: int = 0
    x: int = 0

    @classmethod
    def of_steps(cls, down: float, across: float) -> "Directions":
        return cls(y=int(down > 0) - int(down < 0), x=int(across > 0) - int(across < 0))

    def opposed(self, other: "Directions") -> str | None:
        """The name of an axis that runs the other way in ``other``."""
        if self.y * other.y < 0:
            return "y"
        return "x" if self.x * other.x < 0 else None


class Image(NamedTuple):
    """An image whose header has been read.

    ``read`` gives a region as ``(y, x, channel)``. ``piece_shape`` is the shape of the pieces that the file
    stores separately. Where it is None, ``read`` decodes everything and takes only the whole region.

    ``convert`` turns what ``read`` gave into the values that ``layout`` describes, as a palette does. ``valid``
    takes a region and what ``read`` gave for it, and is false where the file declares that it has no data.
    """

    layout: Layout
    codec: str
    read: Callable[[Region], Array]
    piece_shape: tuple[int, int] | None = None
    lossy: bool = False
    subsampling: str | None = None
    orientation: int = 1
    convert: Callable[[Array], Array] | None = None
    valid: Callable[[Region, Array], Array | None] | None = None
    calibration: Calibration | None = None
    directions: Callable[[], Directions] | None = None


class Blob:
    """The bytes of one file. A small file is fetched once, and a large one by range."""

    def __init__(self, file: File, data: bytes | None = None) -> None:
        """``data`` is the whole file, if that has been fetched."""
        self.url, self._file = file.url, file
        if not file.size and files.is_stream(file.url):
            raise failure("read", file.url, disk.not_plain())
        self.piecewise = not is_fetched_whole(file)
        self._all = files.read(file.url) if data is None and not self.piecewise else data
        self.size = file.size if self._all is None else len(self._all)
        self.head = self._header_part(0, _HEAD) if self._all is None else self._all

    def all(self) -> bytes:
        if self._all is None:
            if self.size > 2 * MAX_WHOLE_BYTES:
                raise too_large(f"is {self.size:,} bytes long")
            self._all = files.read(self.url)
        return self._all

    @property
    def digest(self) -> bytes | None:
        return None if self._all is None else xxhash.xxh3_128_digest(self._all)

    def ranges(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        if any(stop > self.size for _, stop in ranges):
            raise cut_short()
        if self._all is not None:
            return [self._all[start:stop] for start, stop in ranges]
        return files.read_ranges(self.url, ranges) if ranges else []

    def open(self) -> BinaryIO:
        """A binary file, for a library that reads headers itself."""
        if self._all is None:
            return io.BufferedReader(Cursor(self._header_part, self.size), _HEAD)
        return io.BytesIO(self._all)

    def _header_part(self, start: int, stop: int) -> bytes:
        """Each tile opens its pair again, which on a store would take several round trips."""
        if stop - start <= 2 * _HEAD and self._file.state and not files.is_local(self.url):
            return _kept_part(self._file, start, stop)
        return files.read_ranges(self.url, [(start, stop)])[0]


@lru_cache(maxsize=256)
def _kept_part(file: File, start: int, stop: int) -> bytes:
    return files.read_ranges(file.url, [(start, stop)])[0]


def cut_short() -> PairError:
    return PairError("is cut short; copy or save it again")


def damaged(finding: str) -> PairError:
    return PairError(f"is damaged ({finding}); copy or save it again")


def unsupported(finding: str, remedy: str) -> PairError:
    """For a sound file of a kind that is not read."""
    return PairError(f"{finding}, which is not supported; {remedy}")


def animated(frames: int) -> PairError:
    return PairError(f"is a stack or animation of {frames} images; save each image on its own")


def too_large(finding: str) -> PairError:
    return PairError(
        f"{finding}, and can only be decoded in one piece, which is limited to {MAX_WHOLE_PIXELS:,} pixels and "
        f"{MAX_WHOLE_BYTES >> 30} GiB; convert it to tiled TIFF or Zarr in small chunks, for example with "
        "`vips copy IN OUT.tif[tile,bigtiff]`"
    )


def require_holdable(layout: Layout, shape: tuple[int, int] | None = None) -> Layout:
    """Refuse an image, or a piece of one, that is too large to decode at once."""
    height, width = shape or (layout.height, layout.width)
    if height * width > MAX_WHOLE_PIXELS or height * width * layout.pixel_bytes > MAX_WHOLE_BYTES:
        raise too_large(f"claims {width} x {height} pixels")
    return layout.validated()


def if_several(piece_shape: tuple[int, int], layout: Layout) -> tuple[int, int] | None:
    """The shape of an image's pieces, or None if one of them holds it all."""
    rows, columns = piece_shape
    return None if rows >= layout.height and columns >= layout.width else piece_shape


def with_channels(pixels: Array) -> Array:
    return pixels[:, :, None] if pixels.ndim == 2 else pixels


def subsampling_name(across: int, down: int) -> str:
    """Chroma subsampling in J:a:b notation, from how many pixels share a chroma sample."""
    names = {
        (1, 1): "4:4:4",
        (2, 1): "4:2:2",
        (2, 2): "4:2:0",
        (1, 2): "4:4:0",
        (4, 1): "4:1:1",
        (4, 2): "4:1:0",
    }
    return names.get((across, down), f"{across}x{down}")
