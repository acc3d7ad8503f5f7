"""What each kind of store does. Methods take whole URLs, and raise as their library does; ``files`` retries them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import IO

from srgauge.core import activity
from srgauge.storage import background
from srgauge.storage.failures import Lasting, with_retries
from srgauge.storage.versions import File

PAGE = 10_000
DELETED_TOGETHER = 1000
MANY = 20
"""From this many files on, listing their folder may cost less than asking for each."""

Span = tuple[int, int]
"""The bytes from a start to a stop."""

_GAP = 128 << 10  # fetching this much more is quicker than another request
_LONGEST_MERGED = 8 << 20


class Store(ABC):
    at_once = 2 * background.AT_ONCE
    """How many requests one task may have in flight."""
    has_folders = False

    @abstractmethod
    def find(self, url: str) -> File | None: ...

    def find_file(self, url: str) -> File | None:
        found = self.find(url)
        return None if found is None or found.is_folder else found

    def find_in(self, folder: str, names: Collection[str]) -> Iterator[File]:
        """Those that a folder holds. It retries its own requests."""
        return (file for name, file in self.children(folder) if name in names)

    @abstractmethod
    def children(self, folder: str) -> Iterator[tuple[str, File]]:
        """What a folder holds, in order of name. It retries its own requests."""

    def pages(self, folder: str) -> Iterator[dict[str, File]]:
        entries = self.children(folder)
        yield dict(islice(entries, PAGE))
        while page := dict(islice(entries, PAGE)):
            yield page

    def descendants(self, folder: str) -> Iterator[File]:
        """Every file below a folder. It retries its own requests."""
        for _, file in self.children(folder):
            yield from self.descendants(file.url) if file.is_folder else [file]

    @abstractmethod
    def stream(self, url: str, span: Span | None = None) -> Iterator[bytes]:
        """A file, or as much of a span as it has, piece by piece."""

    def read(self, url: str, span: Span | None = None) -> bytes:
        return b"".join(noted(url, self.stream(url, span)))

    def download(self, url: str, target: IO[bytes]) -> None:
        target.seek(0)
        target.truncate()
        for piece in noted(url, self.stream(url)):
            target.write(piece)

    def read_spans(self, url: str, spans: Sequence[Span]) -> list[bytes]:
        """Spans that lie close together share a request. It retries its own requests."""
        runs: list[list[Span]] = []
        for span in sorted({span for span in spans if span[0] < span[1]}):
            if runs and 0 <= span[0] - runs[-1][-1][1] <= _GAP and span[1] - runs[-1][0][0] <= _LONGEST_MERGED:
                runs[-1].append(span)
            else:
                runs.append([span])

        def fetch(run: list[Span]) -> dict[Span, bytes]:
            first = run[0][0]
            data = with_retries("read", url, lambda: self.read(url, (first, run[-1][1])))
            return {(start, stop): data[start - first : stop - first] for start, stop in run}

        found: dict[Span, bytes] = {}
        for pieces in background.each(fetch, runs, at_once=min(self.at_once, background.AT_ONCE // 2)):
            found |= pieces
        return [found.get(span, b"") for span in spans]

    def write(self, url: str, data: bytes | memoryview, *, exclusive: bool = False) -> None:
        """In one step. ``exclusive`` raises ``FileExistsError`` if it is there, where the store can tell."""
        raise self._read_only()

    def upload(self, url: str, source: IO[bytes], size: int) -> None:
        """Likewise, from the start of ``source``, with only a part of it in memory."""
        raise self._read_only()

    def delete(self, urls: Sequence[str]) -> None:
        """Remove those of these files that are there."""
        raise self._read_only()

    def remove(self, url: str) -> None:
        """Remove a file, or a folder and all that it holds."""
        raise self._read_only()

    def remove_if_empty(self, folder: str) -> None:  # noqa: B027  # most stores have no empty folders
        pass

    def _read_only(self) -> Lasting:
        return Lasting("srgauge only reads from web servers and archives; choose a folder or an object store")


def noted(url: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        activity.moved(url)
        yield piece
