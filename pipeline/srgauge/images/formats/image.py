"""What every reader takes and returns, and the limit on what may be decoded at once."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

from srgauge.core.errors import PairError
from srgauge.core.geometry import Window
from srgauge.core.layout import Array, Layout
from srgauge.storage import files
from srgauge.storage.files import File

MAX_WHOLE_PIXELS = 500_000_000
MAX_WHOLE_BYTES = 2 << 30
_READ_AT_ONCE = 8 << 20
_HEAD = 1 << 16


class Image(NamedTuple):
    """An image whose header has been read.

    ``read`` gives a window as ``(y, x, channel)``. ``grain`` is the shape of the pieces that the file
    stores separately. Where it is None, ``read`` decodes everything and takes only the whole window.
    """

    layout: Layout
    codec: str
    read: Callable[[Window], Array]
    grain: tuple[int, int] | None = None
    lossy: bool = False
    subsampling: str | None = None
    orientation: int = 1


class Blob:
    """The bytes of one file. A small file is fetched once, and a large one by range."""

    def __init__(self, file: File) -> None:
        self.url = file.url
        self._all = files.read(file.url) if file.size <= _READ_AT_ONCE else None
        self.size = file.size if self._all is None else len(self._all)
        self.head = files.read_ranges(file.url, [(0, _HEAD)])[0] if self._all is None else self._all

    def all(self) -> bytes:
        if self._all is None:
            if self.size > 2 * MAX_WHOLE_BYTES:
                raise too_large(f"is {self.size:,} bytes long")
            self._all = files.read(self.url)
        return self._all

    def ranges(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        if any(stop > self.size for _, stop in ranges):
            raise cut_short()
        if self._all is not None:
            return [self._all[start:stop] for start, stop in ranges]
        return files.read_ranges(self.url, ranges)

    def open(self) -> Any:
        """A binary file, for a library that reads headers itself."""
        return io.BufferedReader(_Cursor(self), _HEAD) if self._all is None else io.BytesIO(self._all)


class _Cursor(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self._blob, self._position = blob, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self._position = offset + (0, self._position, self._blob.size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        start, stop = self._position, min(self._position + len(buffer), self._blob.size)
        if stop <= start:
            return 0
        data = self._blob.ranges([(start, stop)])[0]
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)


def cut_short() -> PairError:
    return PairError("is cut short; copy or save it again")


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
    height, width = shape or layout.bounds.shape
    if height * width > MAX_WHOLE_PIXELS or height * width * layout.pixel_bytes > MAX_WHOLE_BYTES:
        raise too_large(f"claims {width} x {height} pixels")
    return layout.validated()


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
