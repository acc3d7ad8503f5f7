"""On a worker: write maps and encoded files into the run. Writes to a store go on while the next pair is scored."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from functools import cached_property, lru_cache, partial

from srgauge.core.errors import Interrupted, StorageError
from srgauge.storage import background, files

_MOST_BYTES = 64 << 20


class ProductWriter:
    """Writes for one task. A failure here is no fault of a pair, so it stops the command.

    ``begun`` counts the writes so far, and so marks a moment that ``has_written`` can be asked about.
    """

    def __init__(self, *, run: str, scratch: str) -> None:
        self._run, self._scratch = run, scratch
        self._flying: deque[tuple[Future[None], int]] = deque()
        self._bytes = self.begun = 0
        self._asking = threading.Lock()

    def write(self, url: str, data: bytes | memoryview) -> None:
        """The file is there when this returns."""
        self.has_written(self.begun, wait=True)  # writes are counted in order
        self._write(url, data)
        self.begun += 1

    def write_behind(self, url: str, data: bytes | memoryview) -> None:
        """The caller leaves ``data`` as it is."""
        if files.is_local(url):
            self.write(url, data)
            return
        while self._flying and not self._has_room(len(data)):
            self._await_oldest()
        self._flying.append((background.start(partial(self._write, url, data)), len(data)))
        self._bytes += len(data)
        self.begun += 1

    def has_written(self, count: int, *, wait: bool) -> bool:
        """Whether the first ``count`` writes are done. With ``wait``, they will be."""
        while self._flying and self.begun - len(self._flying) < count:
            if not (wait or self._flying[0][0].done()):
                return False
            self._await_oldest()
        return True

    def _has_room(self, size: int) -> bool:
        return self._bytes + size <= _MOST_BYTES and len(self._flying) < self._at_once and not background.is_crowded()

    @cached_property
    def _at_once(self) -> int:
        return files.at_once(self._run)

    def _await_oldest(self) -> None:
        future, size = self._flying.popleft()
        self._bytes -= size
        future.result()

    def _write(self, url: str, data: bytes | memoryview) -> None:
        second = int(time.monotonic())
        with self._asking:
            fault = _why_closed(self._run, self._scratch, second)
        if fault:
            raise Interrupted(fault)
        try:
            files.write(url, data, scratch=self._scratch)
        except StorageError as error:
            raise Interrupted(str(error)) from None


@lru_cache(maxsize=4)
def _why_closed(run: str, scratch: str, second: int) -> str | None:
    """None if this command still owns the run. It is asked once a second."""
    try:
        if files.find_file(files.join(scratch, "open")):
            return None
    except StorageError as error:
        return f"a worker {error}"
    return (
        f"a worker cannot see the run at {run}; put it on storage that all workers "
        "share at the same path, or use --maps none"
    )
