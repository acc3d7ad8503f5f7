"""Folders in an S3 bucket, which has only keys. It lists them in order, a thousand a request, from any key on."""

import bisect
import re
from abc import abstractmethod
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import islice
from os.path import commonprefix
from typing import NamedTuple

from srgauge.core.errors import StorageError
from srgauge.storage import background
from srgauge.storage.failures import retried, with_retries
from srgauge.storage.store import DELETED_TOGETHER, MANY, Store
from srgauge.storage.versions import File, object_file

KEYS_A_REQUEST = 1000

_LAST = "\U0010ffff"
_FIRST_GUESSES = 4
_MOST_GUESSES = 16
_OVERLAP = 0.85
_NAMES_A_SHARE = 2 * KEYS_A_REQUEST
_DELETIONS_AT_ONCE = 8


class Key(NamedTuple):
    """An object. ``name`` is its key below the listed folder, and ``modified`` is in whole seconds."""

    name: str
    size: int
    etag: str | None
    modified: int

    def file_in(self, folder: str) -> File:
        return object_file(f"{folder}/{self.name}", self.size, self.etag, self.modified)


class Bucket(Store):
    @abstractmethod
    def find_file(self, url: str) -> File | None: ...

    @abstractmethod
    def keys(self, folder: str, after: str) -> list[Key]:
        """The next ``KEYS_A_REQUEST`` objects at any depth below a folder, or fewer if there are no more."""

    def find(self, url: str) -> File | None:
        below = background.start(partial(self.keys, url, ""))
        try:
            if found := self.find_file(url):
                return found
        except PermissionError:  # a policy may allow what is below a name, and not the name
            if below.exception() or not below.result():
                raise
        try:
            # An empty bucket is still there.
            return _folder(url) if below.result() or url.count("/") == 2 else None
        except FileNotFoundError:
            return None

    def children(self, folder: str) -> Iterator[tuple[str, File]]:
        inside = None
        for key in self._walk(folder, skips_folders=True):
            name, slash, _ = key.name.partition("/")
            if not slash:
                if name:
                    yield name, key.file_in(folder)
            elif name and name != inside:
                inside = name
                yield name, _folder(f"{folder}/{name}")

    def descendants(self, folder: str) -> Iterator[File]:
        for key in self._walk(folder, skips_folders=False):
            if key.name.rpartition("/")[2]:  # consoles mark a folder with an empty object
                yield key.file_in(folder)

    def find_in(self, folder: str, names: Collection[str]) -> Iterator[File]:
        """By listing where they lie close together, and otherwise one by one."""
        wanted, found = sorted(names), dict[str, File]()
        shares = (wanted[start : start + _NAMES_A_SHARE] for start in range(0, len(wanted), _NAMES_A_SHARE))
        for listed in background.each(partial(self._listed_of, folder), shares, at_once=_MOST_GUESSES):
            found |= listed
        yield from found.values()
        urls = [f"{folder}/{name}" for name in wanted if name not in found]  # some may be folders, or absent
        yield from filter(None, background.each(self._find_likely_file, urls, at_once=self.at_once))

    def _listed_of(self, folder: str, wanted: list[str]) -> dict[str, File]:
        """Lists for as long as each request answers for enough of these names."""
        found, names, place = dict[str, File](), set(wanted), 0
        while place < len(wanted):
            try:
                page = self._page(folder, wanted[place][:-1])
            except StorageError as error:
                if error.inaccessible:  # files may be readable where their folder is not
                    break
                raise
            found |= {key.name: key.file_in(folder) for key in page if key.name in names}
            reached = len(wanted) if len(page) < KEYS_A_REQUEST else bisect.bisect_right(wanted, page[-1].name)
            if reached - place < MANY:
                break
            place = reached
        return found

    def _find_likely_file(self, url: str) -> File | None:
        return retried("find")(self.find_file)(url) or retried("find")(self.find)(url)

    def remove(self, url: str) -> None:
        itself = background.start(partial(self.find_file, url))  # some servers refuse to delete a folder's own name
        below = (file.url for file in self.descendants(url))
        batches = iter(lambda: list(islice(below, DELETED_TOGETHER)), [])
        list(background.each(self.delete, batches, at_once=_DELETIONS_AT_ONCE))
        if itself.result():
            self.delete([url])

    def _page(self, folder: str, after: str) -> list[Key]:
        def request() -> list[Key]:
            try:
                return self.keys(folder, after)
            except FileNotFoundError:
                return []

        return with_retries("list", folder, request)

    def _walk(self, folder: str, *, skips_folders: bool) -> Iterator[Key]:
        """Every key, or enough to show each sub-folder.

        A request needs the last key of the one before, so later ones are begun from guesses. The answer to a guess
        is used only if it holds that last key, so a wrong guess can lose nothing.
        """
        flying: deque[Future[list[Key]]] = deque()
        page, repeated, guesses = self._page(folder, ""), 0, _FIRST_GUESSES
        while len(page) == KEYS_A_REQUEST:
            last = page[-1].name
            if skips_folders and "/" in last:
                flying.clear()
                starts = [f"{last.partition('/')[0]}/{_LAST}"]
            else:
                starts = [] if flying else [last, *_guesses(page[0].name, last, guesses)]
            flying += (background.start(partial(self._page, folder, start)) for start in starts)
            yield from page[repeated:]
            page, repeated = flying.popleft().result(), 0
            if starts:
                continue
            if repeated := next((place + 1 for place, key in enumerate(page) if key.name == last), 0):
                guesses = min(guesses + 1, _MOST_GUESSES)
            else:
                flying.clear()
                page, guesses = self._page(folder, last), max(guesses // 2, 1)
        yield from page[repeated:]


def _guesses(first: str, last: str, count: int) -> list[str]:
    """Where pages after this one may start, if its names count up in decimal or hexadecimal digits."""
    place = len(commonprefix([first, last]))
    for digits, base, style in (("[0-9]+", 10, "d"), ("[0-9a-f]+", 16, "x")):
        run = next((run for run in re.finditer(digits, last) if run.start() <= place < run.end()), None)
        if not run or (base == 10 and re.match("[0-9a-f]{8}", last[run.end() :])):
            continue
        start, width = run.start(), min(len(run[0]), 40)
        if earlier := re.match(digits, first[start:]):
            low, high = (int(text[:width].ljust(width, "0"), base) for text in (earlier[0], run[0]))
            values = [high + int(_OVERLAP * step * (high - low)) for step in range(1, count + 1)]
            return [f"{last[:start]}{value:0{width}{style}}" for value in values if high < value < base**width]
    return []


def _folder(url: str) -> File:
    return File(url, state="folder", is_folder=True)
