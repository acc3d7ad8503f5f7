"""Any store that fsspec knows. Its requests show no progress and may never end, so each is given a time."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO, TypeVar

from srgauge.storage import background, disk, failures
from srgauge.storage.failures import Stalled, upload_seconds, with_retries, within
from srgauge.storage.fsspec_types import Filesystem, Info
from srgauge.storage.paths import join
from srgauge.storage.store import Span, Store
from srgauge.storage.versions import File, remote_file

_CONNECTIONS = 4
_LISTING_PATIENCE = 40  # times that of other requests, since fsspec gives a listing only once it is whole
_LEAST_PIECE = 128 << 10
_PART = 16 << 20
# On these, rmdir refuses a folder that holds anything. Elsewhere it may remove a whole tree, or a bucket.
_CAREFUL_RMDIR = {"file", "ftp", "memory", "sftp", "smb"}

T = TypeVar("T")


class FsspecStore(Store):
    """A store that is not asynchronous has one connection, so each request borrows an instance of its own."""

    def __init__(self, url: str, **options: object) -> None:
        self._url, self._options = url, options
        self._idle = [system := self._connect()]
        self._is_object_store = system.async_impl
        self._protocols = {system.protocol} if isinstance(system.protocol, str) else set(system.protocol)
        self._slow: set[str] = set()
        if not system.async_impl:
            self.at_once, self.has_folders = _CONNECTIONS, True

    def _connect(self) -> Filesystem:
        from fsspec.core import url_to_fs

        options = {**self._options, "skip_instance_cache": True}
        system: Filesystem = within(failures.SILENCE, self._url, lambda: url_to_fs(self._url, **options)[0])
        return system

    def _now(self, url: str, request: Callable[[Filesystem, str], T]) -> T:
        if self._is_object_store:
            return request(self._idle[0], self._idle[0]._strip_protocol(url.partition("::")[0]))
        try:
            system = self._idle.pop()
        except IndexError:
            system = self._connect()
        try:
            result = request(system, system._strip_protocol(url.partition("::")[0]))
        except (FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError):
            self._idle.append(system)
            raise
        except Exception:
            self._idle.clear()  # SFTP and FTP never mend a connection, and the others have most likely dropped too
            raise
        self._idle.append(system)
        return result

    def _ask(self, url: str, request: Callable[[Filesystem, str], T], *, seconds: float | None = None) -> T:
        return within(seconds or failures.SILENCE, url, lambda: self._now(url, request))

    def _info(self, system: Filesystem, path: str) -> Info:
        system.invalidate_cache()
        return system.info(path)

    def _fetch(self, system: Filesystem, path: str, span: Span | None) -> bytes:
        return bytes(system.cat_file(path, start=span[0], end=span[1]) if span else system.cat_file(path))

    def find(self, url: str) -> File | None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return remote_file(url, self._ask(url, self._info))
        return None

    def _listed(self, folder: str, *, deep: bool) -> list[tuple[str, Info]]:
        def request(system: Filesystem, path: str) -> list[tuple[str, Info]]:
            system.invalidate_cache()
            try:
                listed = system.find(path, detail=True).values() if deep else system.ls(path, detail=True)
            except (FileNotFoundError, NotADirectoryError):
                return []
            start = len(path.strip("/"))
            named = [(info["name"].strip("/")[start:].lstrip("/"), info) for info in listed]
            return sorted((entry for entry in named if entry[0]), key=lambda entry: entry[0])

        if with_retries("list", folder, lambda: self.find(folder)) is None:  # a dead server shows sooner in this
            return []
        seconds = _LISTING_PATIENCE * failures.SILENCE
        return with_retries("list", folder, lambda: self._ask(folder, request, seconds=seconds))

    def children(self, folder: str) -> Iterator[tuple[str, File]]:
        for name, info in self._listed(folder, deep=False):
            yield name, self._followed(join(folder, name), info)

    def descendants(self, folder: str) -> Iterator[File]:
        listed = (self._followed(join(folder, name), info) for name, info in self._listed(folder, deep=True))
        return (file for file in listed if not file.is_folder)  # some list an emptied folder among the files

    def _followed(self, url: str, info: Info) -> File:
        """SFTP lists a link's own size and time, which stay as they are when its target changes."""
        if info["type"] != "link":
            return remote_file(url, info)
        return with_retries("find", url, lambda: self.find(url)) or File(url)

    def read(self, url: str, span: Span | None = None) -> bytes:
        """In one request. If that takes too long, the next attempt tells slow from stalled by asking for pieces."""
        if url in self._slow:
            return super().read(url, span)
        try:
            return self._ask(url, partial(self._fetch, span=span))
        except Stalled:
            self._slow.add(url)
            raise
        except Exception:  # each store has its own way to refuse a span that starts beyond the end
            if span and (found := self.find_file(url)) and found.size <= span[0]:
                return b""
            raise

    def stream(self, url: str, span: Span | None = None) -> Iterator[bytes]:
        if (before := self.find_file(url)) is None:
            raise FileNotFoundError(url)
        start, stop = span or (0, before.size)
        stop, length = min(stop, before.size), _LEAST_PIECE
        while start < stop:
            began, piece = time.monotonic(), (start, min(start + length, stop))
            yield self._ask(url, partial(self._fetch, span=piece))
            start = piece[1]
            is_quick = time.monotonic() - began < failures.SILENCE / 10
            length = min(2 * length, _PART) if is_quick else max(length // 2, _LEAST_PIECE)
        after = self.find_file(url)
        if after is None or (before.versioned and after.state != before.state):
            raise OSError("it changed while it was being read")

    def write(self, url: str, data: bytes | memoryview, *, exclusive: bool = False) -> None:
        def request(system: Filesystem, path: str) -> None:
            if exclusive:
                self._make_parent(system, path)
                system.pipe_file(path, bytes(data), mode="create")
            else:
                self._replace(system, path, lambda target: system.pipe_file(target, bytes(data)))

        self._ask(url, request, seconds=upload_seconds(len(data), exclusive=exclusive))

    def upload(self, url: str, source: IO[bytes], size: int) -> None:
        source.seek(0)
        if size <= _PART:
            self.write(url, source.read())
            return

        def send(system: Filesystem, target: str) -> None:
            # Closing a file makes it an object, so one that fails half way must not be closed.
            file = system.open(target, "wb", block_size=_PART)
            try:
                while part := source.read(_PART):
                    file.write(part)
            except BaseException:
                with contextlib.suppress(Exception):
                    file.discard()  # type: ignore[attr-defined]  # fsspec's files have both
                    file.closed = True  # type: ignore[misc]
                raise
            file.close()

        def request(system: Filesystem, path: str) -> None:
            self._replace(system, path, lambda target: send(system, target))

        self._ask(url, request, seconds=upload_seconds(size))

    def _replace(self, system: Filesystem, path: str, write: Callable[[str], None]) -> None:
        if self._is_object_store or self._protocols & {"memory", "hf"}:  # a file appears whole or not at all
            write(path)
            return
        self._make_parent(system, path)
        write(waiting := f"{path.rpartition('/')[0]}/{disk.partial_name()}")
        system.mv(waiting, path)

    def _make_parent(self, system: Filesystem, path: str) -> None:
        if not self._is_object_store:
            system.makedirs(path.rpartition("/")[0], exist_ok=True)

    def delete(self, urls: Sequence[str]) -> None:
        def one(url: str) -> None:
            with contextlib.suppress(FileNotFoundError):
                self._ask(url, lambda system, path: system.rm_file(path))  # rm would treat the path as a glob

        list(background.each(one, urls, at_once=self.at_once))

    def remove(self, url: str) -> None:
        if (found := self.find(url)) is None:
            return
        if not found.is_folder:
            self.delete([url])
            return
        self.delete([join(url, name) for name, info in self._listed(url, deep=True) if info["type"] != "directory"])

        def remove_folders(system: Filesystem, path: str) -> None:
            for name in sorted(system.find(path, detail=True, withdirs=True), reverse=True):
                system.rmdir(name)

        if not self._is_object_store:
            self._ask(url, remove_folders, seconds=_LISTING_PATIENCE * failures.SILENCE)

    def remove_if_empty(self, folder: str) -> None:
        if self._protocols & _CAREFUL_RMDIR:
            self._ask(folder, lambda system, path: system.rmdir(path))
