"""A zip or tar as a folder. ``results.zip/a.png`` is a member, on a disk or at any URL.

Each process indexes an archive once, and again if it has been replaced.
"""

import contextlib
import posixpath
import re
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from srgauge.storage import disk, paths
from srgauge.storage.failures import Lasting, failure, retried, with_retries
from srgauge.storage.members import Archive, Damaged, Member
from srgauge.storage.remote import store_at
from srgauge.storage.store import Span, Store
from srgauge.storage.versions import File, local_file

_EXTENSION = r"\.(?:zip|tar(?:\.(?:gz|bz2|xz|zst))?|tgz|tbz2?|txz|tzst)"
_IN_A_PATH = re.compile(rf"{_EXTENSION}(?=[/\\?#]|$)", re.IGNORECASE)
_AT_THE_END = re.compile(rf"(?<=.){_EXTENSION}$", re.IGNORECASE)
_CLUTTER = re.compile(r"__MACOSX/|\.(?!z(array|attrs|group)$)")  # hidden files, except those of a Zarr array
_CHAINED = ("zip://", "tar://")
_TRUSTED_SECONDS = 5
_MOST_LINKS = 16
_MOST_OPEN = 64


def without_extension(name: str) -> str:
    """An archive's name less ``.zip``, ``.tar.gz`` or the like."""
    return _AT_THE_END.sub("", name)


def holding(url: str) -> "ArchiveStore | None":
    """The archive that this location is within."""
    if url.startswith(_CHAINED) and "::" in url:
        scheme, container = url[:3], paths.without_caches(url.partition("::")[2])
        return _store(paths.absolute(container), f"{scheme}://::{container}")
    if not is_in_the_path(url):
        return None
    stores = (_store(above, above) for above in _named_like_archives(paths.folder_of(url)))
    return next((store for store in stores if store.is_there()), None)


def at(url: str) -> "ArchiveStore | None":
    """Likewise, or the archive that it is."""
    if store := holding(url):
        return store
    return _store(url, url) if is_named_like_one(url) and _store(url, url).is_there(anew=True) else None


def is_in_the_path(url: str) -> bool:
    """Whether any name along it is like an archive's."""
    return _IN_A_PATH.search(url) is not None


def is_named_like_one(url: str) -> bool:
    return is_in_the_path(url) and _AT_THE_END.search(paths.basename(url)) is not None


@lru_cache(maxsize=1024)
def _named_like_archives(folder: str) -> tuple[str, ...]:
    above = paths.folder_of(folder)
    if above == folder or ("://" in folder and paths.parent(folder).endswith("://")):  # a host or a bucket
        return ()
    return (*_named_like_archives(above), *([folder] if is_named_like_one(folder) else []))


@lru_cache(maxsize=_MOST_OPEN)
def _made(url: str, root: str) -> "ArchiveStore":
    return ArchiveStore(url, root)


_making = threading.Lock()


def _store(url: str, root: str) -> "ArchiveStore":
    with _making:
        return _made(url, root)


class _Contents:
    """An archive's members by path. ``top`` is the folder that holds all of them, if there is just one."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        tops = {name[: name.find("/") + 1] for name in archive.members if not _CLUTTER.match(name)}
        self.top = tops.pop() if len(tops) == 1 else ""

    @cached_property
    def folders(self) -> dict[str, set[str]]:
        """What each holds. Workers seldom ask."""
        folders: dict[str, set[str]] = {"": set()}
        for path in self.archive.members:
            while path:
                path, _, name = path.rpartition("/")
                is_known = path in folders
                folders.setdefault(path, set()).add(name)
                if is_known:
                    break
        return folders

    def member(self, path: str) -> Member | None:
        """With links followed."""
        member = self.archive.members.get(path)
        for _ in range(_MOST_LINKS):
            if member is None or member.link is None:
                return member
            member = self.archive.members.get(posixpath.normpath(member.link))
        return None

    def has(self, path: str) -> bool:
        return path in self.archive.members or path in self.folders


class _Opened(NamedTuple):
    file: File
    contents: _Contents | Lasting


class ArchiveStore(Store):
    """``root`` is the location that stands for the archive's top: its ``url``, or one such as ``zip://::url``."""

    def __init__(self, url: str, root: str) -> None:
        self._url, self._root, self._is_local = url, root, paths.is_local(url)
        self._seen: tuple[File | None, float] | None = None
        self._opened: _Opened | None = None
        self._looking, self._indexing = threading.Lock(), threading.Lock()
        self.at_once = 1 if self._is_local else store_at(url).at_once

    def is_there(self, *, anew: bool = False) -> bool:
        """Whether it is a file, and not just a folder with such a name."""
        return self._file(anew=anew) is not None

    def _file(self, *, anew: bool) -> File | None:
        """A store is not asked for each member that is read. A read notices by itself if the member has moved."""
        if self._is_local:
            with contextlib.suppress(OSError):
                return None if (found := local_file(self._url)).is_folder else found
            return None
        asked = time.monotonic()
        with self._looking:
            if self._seen is None or self._seen[1] < asked - (0 if anew else _TRUSTED_SECONDS):
                began = time.monotonic()
                self._seen = retried("find")(store_at(self._url).find_file)(self._url), began
            return self._seen[0]

    def _contents(self, *, anew: bool) -> _Contents:
        if (file := self._file(anew=anew)) is None:
            raise FileNotFoundError(self._url)
        with self._indexing:
            if self._opened is None or self._opened.file.state != file.state:
                self._opened = None  # let the old index go first
                try:
                    self._opened = _Opened(file, _Contents(self._open(file)))
                except Lasting as refusal:
                    self._opened = _Opened(file, refusal)
            contents = self._opened.contents
        if isinstance(contents, Lasting):
            raise failure("read", self._url, contents)
        return contents

    def _open(self, file: File) -> Archive:
        read = partial(_read_span, self._url)
        is_chained = self._root != self._url
        if self._root.startswith("zip") if is_chained else paths.basename(self._url).lower().endswith(".zip"):
            from srgauge.storage.zips import Zip

            return Zip(self._url, read, file.size)
        from srgauge.storage.tars import Tar

        if not file.versioned:
            raise Lasting("its server does not say when it changes, so download it first")
        return Tar(self._url, read, file.size, version=file.state, is_remote=not self._is_local)

    def _path(self, contents: _Contents, url: str) -> str:
        """A lone top folder may be left out of a path, and is left out of the archive's own listing."""
        if self._root != self._url:
            return url[len("zip://") :].partition("::")[0].strip("/")
        path = "" if url == self._url else paths.below(self._url, url)
        shortened = (contents.top + path).removesuffix("/")
        return shortened if not contents.top or contents.has(shortened) else path

    def _described(self, contents: _Contents, path: str, url: str) -> File | None:
        if member := contents.member(path):
            return File(url, size=member.size, state=contents.archive.state(member), modified=member.modified * 10**6)
        return File(url, state="folder", is_folder=True) if path in contents.folders else None

    def find(self, url: str) -> File | None:
        try:
            contents = self._contents(anew=True)
        except FileNotFoundError:
            return None
        return self._described(contents, self._path(contents, url), url)

    def find_in(self, folder: str, names: Collection[str]) -> Iterator[File]:
        contents = with_retries("find", folder, lambda: self._contents(anew=True))
        urls = (paths.join(folder, name) for name in names)
        return filter(None, (self._described(contents, self._path(contents, url), url) for url in urls))

    def children(self, folder: str) -> Iterator[tuple[str, File]]:
        contents = with_retries("list", folder, lambda: self._contents(anew=True))
        return self._children(contents, self._path(contents, folder), folder)

    def _children(self, contents: _Contents, path: str, folder: str) -> Iterator[tuple[str, File]]:
        for name in sorted(contents.folders.get(path, set()) - {".."}):
            url = paths.join(folder, name)
            yield name, self._described(contents, f"{path}/{name}" if path else name, url) or File(url)

    def descendants(self, folder: str) -> Iterator[File]:
        contents = with_retries("list", folder, lambda: self._contents(anew=True))
        waiting = [(self._path(contents, folder), folder)]
        while waiting:
            path, folder = waiting.pop()
            for name, file in self._children(contents, path, folder):
                if file.is_folder:
                    waiting.append((posixpath.join(path, name), file.url))
                else:
                    yield file

    def read(self, url: str, span: Span | None = None) -> bytes:
        contents = self._contents(anew=False)
        if contents.archive.is_copied and not self._is_local:
            contents = self._contents(anew=True)
        try:
            return b"".join(self._stream(contents, url, span))
        except (Damaged, FileNotFoundError):
            if (latest := self._contents(anew=True)) is contents:
                raise
        return b"".join(self._stream(latest, url, span))

    def read_spans(self, url: str, spans: Sequence[Span]) -> list[bytes]:
        with_retries("read", url, lambda: self._contents(anew=True))  # a part of a member has no checksum
        return super().read_spans(url, spans)

    def stream(self, url: str, span: Span | None = None) -> Iterator[bytes]:
        return self._stream(self._contents(anew=True), url, span)

    def _stream(self, contents: _Contents, url: str, span: Span | None) -> Iterator[bytes]:
        if (member := contents.member(self._path(contents, url))) is None:
            raise FileNotFoundError(url)
        return contents.archive.stream(member, span)


@retried("read")
def _read_span(url: str, start: int, stop: int) -> bytes:
    if stop <= start:
        return b""
    return disk.read_spans(url, [(start, stop)])[0] if paths.is_local(url) else store_at(url).read(url, (start, stop))
