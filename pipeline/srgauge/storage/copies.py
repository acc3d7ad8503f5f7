"""Bytes that can be read by span: as a file for libraries, and in a temporary file where their source cannot."""

import io
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from srgauge.core import activity
from srgauge.storage.failures import Lasting

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

ReadSpan = Callable[[int, int], bytes]
"""The bytes from a start to a stop, or as many of them as there are."""


class Cursor(io.RawIOBase):
    def __init__(self, read: ReadSpan, size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0, /) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("it is too short")
        self._position = position
        return position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        target = memoryview(buffer).cast("B")
        start, stop = self._position, min(self._position + len(target), self._size)
        if stop <= start:
            return 0
        data = self._read(start, stop)
        target[: len(data)] = data
        self._position += len(data)
        return len(data)


class Copy:
    """The file has no name, so it goes with the process however that ends."""

    def __init__(self, url: str, pieces: Iterable[bytes]) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)
        for piece in pieces:
            activity.moved(url)
            try:
                self._file.write(piece)
                self._file.flush()
            except OSError as error:
                raise Lasting(
                    f"it needs room in {tempfile.gettempdir()} ({error.strerror}), so set TMPDIR to a larger disk"
                ) from None
        self.size = self._file.tell()

    def read(self, start: int, stop: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(stop - start)
