"""Fetch remote files before they are needed, within a budget of memory."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from srgauge.storage import background, files
from srgauge.storage.files import File

MOST_BYTES = 64 << 20

Group = tuple[File, ...]
"""Files that are needed together."""


@dataclass
class _Fetch:
    data: Future[bytes]
    groups: int = 0


class ReadAhead:
    """A window that slides along groups of files. A file that is in several of them is fetched once.

    The window always holds the current group and the next, whatever their size.
    """

    def __init__(self, groups: Iterable[Group]) -> None:
        self._coming = deque(filter(None, groups))
        self._window: deque[Group] = deque()
        self._fetches: dict[File, _Fetch] = {}
        self._bytes = 0
        self._most_files: int | None = None

    def reach(self, group: Group) -> None:
        """Move on to this group, and let go of those before it."""
        if not group:
            return
        while self._window and self._window[0] != group:
            self._leave(self._window.popleft())
        while not self._window and self._coming and self._coming[0] != group:
            self._coming.popleft()
        while self._coming and (self._has_room(self._coming[0]) or len(self._window) < 2):
            self._window.append(self._coming.popleft())
            self._enter(self._window[-1])

    def take(self, file: File) -> bytes | None:
        """A file's bytes once they are here, or None if it is not in the window."""
        fetch = self._fetches.get(file)
        return fetch.data.result() if fetch else None

    def _has_room(self, group: Group) -> bool:
        if self._most_files is None:
            self._most_files = min(files.at_once(file.url) for file in group)
        more = sum([file.size for file in group if file not in self._fetches])
        return (
            len(self._fetches) < self._most_files and self._bytes + more <= MOST_BYTES and not background.is_crowded()
        )

    def _enter(self, group: Group) -> None:
        for file in group:
            if file not in self._fetches:
                self._fetches[file] = _Fetch(background.start(partial(files.read, file.url)))
                self._bytes += file.size
            self._fetches[file].groups += 1

    def _leave(self, group: Group) -> None:
        for file in group:
            self._fetches[file].groups -= 1
            if not self._fetches[file].groups:
                del self._fetches[file]
                self._bytes -= file.size
