"""Files on a local disk or at any fsspec URL, behind one small set of operations.

A location is a string: an absolute path, or a URL. Names are always literal, never globs. Nothing is
cached. Failures that may pass are retried, and every failure ends as a ``StorageError``.
"""

import contextlib
import errno
import io
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from itertools import islice
from typing import IO, Concatenate, ParamSpec, TypeVar

from srgauge.core.errors import StorageError
from srgauge.core.urls import hide_secrets_of, redact_url
from srgauge.storage import disk
from srgauge.storage.paths import absolute as absolute
from srgauge.storage.paths import basename as basename
from srgauge.storage.paths import below as below
from srgauge.storage.paths import is_local as is_local
from srgauge.storage.paths import join as join
from srgauge.storage.paths import parent as parent
from srgauge.storage.stores import Filesystem
from srgauge.storage.versions import File as File
from srgauge.storage.versions import local_file, remote_file

PAGE = 10_000
UNEXAMINED = "?"

_AT_ONCE = 16
_PAUSES = (0.2, 1.0, 3.0)
_PASSING = {errno.EIO, errno.EAGAIN, errno.ESTALE, errno.ETIMEDOUT, errno.EINTR, errno.EBUSY}
_FULL = {errno.ENOSPC, errno.EDQUOT}
_NO_ROOM = {*_FULL, errno.EFBIG}
_INVALID_NAME = 123  # Windows' answer for a name that no file can have, such as one with a *
# On these, rmdir refuses a folder that holds anything. Elsewhere it may remove a whole tree, or a bucket.
_CAREFUL_RMDIR = {"file", "ftp", "memory", "sftp", "smb"}

P = ParamSpec("P")
T = TypeVar("T")


def filesystem(url: str) -> tuple[Filesystem, str]:
    """The fsspec filesystem of a URL, with this process's own credentials, and the path within it."""
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(url)
    except (ImportError, ValueError) as error:
        hint = "; install srgauge with its s3 extra" if url.startswith("s3") else ""
        reason = hide_secrets_of(url, text=str(error))
        raise StorageError(f"cannot use {redact_url(url)}: {reason}{hint}", url, inaccessible=True) from None
    system.invalidate_cache()
    return system, path


def retried(verb: str) -> Callable[[Callable[Concatenate[str, P], T]], Callable[Concatenate[str, P], T]]:
    """Wrap an operation whose first argument is a location."""

    def decorate(operation: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
        @wraps(operation)
        def attempt(url: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
            pauses = iter(_PAUSES)
            while True:
                try:
                    return operation(url, *args, **kwargs)
                except (StorageError, MemoryError):
                    raise
                except Exception as error:  # each storage library has exceptions of its own
                    if not _may_pass(url, error) or (pause := next(pauses, None)) is None:
                        raise _failure(verb, url, error, inaccessible=_is_inaccessible(error)) from None
                time.sleep(pause)

        return attempt

    return decorate


def _is_inaccessible(error: Exception) -> bool:
    return isinstance(error, FileNotFoundError | PermissionError) or "credentials" in type(error).__name__.lower()


def _may_pass(url: str, error: Exception) -> bool:
    """A disk's failures last, apart from a few. A network's pass, apart from a few."""
    number = getattr(error, "errno", None)
    if is_local(url):
        return number in _PASSING
    return not _is_inaccessible(error) and number not in _NO_ROOM


def _failure(verb: str, url: str, error: Exception, *, inaccessible: bool = False) -> StorageError:
    if isinstance(error, FileNotFoundError):
        reason = "it does not exist"
    else:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    full = getattr(error, "errno", None) in _FULL
    message = f"cannot {verb} {redact_url(url)}: {hide_secrets_of(url, text=reason)}"
    return StorageError(message, url, inaccessible=inaccessible, full=full)


@retried("find")
def find(url: str) -> File | None:
    """The file or folder at ``url``, or None."""
    try:
        if is_local(url):
            return local_file(url)
        system, path = filesystem(url)
        return remote_file(url, system.info(path))
    except OSError as error:
        impossible = getattr(error, "winerror", None) == _INVALID_NAME
        if impossible or isinstance(error, FileNotFoundError | NotADirectoryError):
            return None
        raise


@retried("list")
def children(folder: str) -> dict[str, File]:
    """What a folder holds, by name. A folder that does not exist holds nothing."""
    found = {}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if is_local(folder):
            prefix = os.path.join(folder, "")
            found = {name: _examine(prefix + name) for name in os.listdir(folder)}
        else:
            system, path = filesystem(folder)
            for info in system.ls(path, detail=True):
                if info["name"].strip("/") != path.strip("/"):
                    name = info["name"].rstrip("/").rpartition("/")[2]
                    found[name] = remote_file(join(folder, name), info)
    return found


def pages(folder: str) -> Iterator[dict[str, File]]:
    """As ``children``, but about ``PAGE`` at a time and at least once. A store gives them in order of name.

    Plain files on a local disk come in any order, and have only their ``url``, with ``UNEXAMINED`` as their state.
    Asking the disk about each takes far longer than listing it, so ``find`` can do that later and elsewhere.
    """
    if not is_local(folder):
        yield children(folder)
        return
    prefix = os.path.join(folder, "")
    try:
        with os.scandir(folder) as listing:
            while True:
                page = {
                    entry.name: File(prefix + entry.name, 0, UNEXAMINED)
                    if entry.is_file(follow_symlinks=False)
                    else _examine(prefix + entry.name)
                    for entry in islice(listing, PAGE)
                }
                yield page
                if len(page) < PAGE:
                    return
    except (FileNotFoundError, NotADirectoryError):
        yield {}
    except OSError as error:
        raise _failure("list", folder, error, inaccessible=_is_inaccessible(error)) from None


def _examine(path: str) -> File:
    try:
        return local_file(path)
    except OSError:  # a broken link is still listed, so that its pair gets a row
        return File(path)


def find_many(urls: Iterable[str]) -> dict[str, File]:
    """Those of these locations that exist. On an object store, one listing answers for many files."""
    found, listed = {}, cache(children)
    for url in urls:
        file = find(url) if is_local(url) or url.startswith("http") else listed(parent(url)).get(basename(url))
        if file:
            found[url] = file
    return found


@retried("list")
def descendants(folder: str) -> list[File]:
    """Every file below a folder, in order."""
    if is_local(folder):
        walk = os.walk(folder, followlinks=True)
        return sorted(local_file(os.path.join(root, name)) for root, _, names in walk for name in names)
    system, path = filesystem(folder)
    # Some object stores list an emptied folder as if it were a file.
    listed = [(name, info) for name, info in system.find(path, detail=True).items() if info["type"] != "directory"]
    return sorted(remote_file(join(folder, name[len(path) :].lstrip("/")), info) for name, info in listed)


@retried("read")
def read(url: str) -> bytes:
    if is_local(url):
        with open(url, "rb", buffering=0) as file:
            return file.readall()
    system, path = filesystem(url)
    return bytes(system.cat_file(path))


@retried("read")
def snapshot(url: str) -> IO[bytes]:
    """A file of any size, open for reading, that stays as it is even if it is replaced. The caller closes it."""
    if is_local(url):
        return open(url, "rb")
    return io.BytesIO(read(url))


@retried("read")
def read_ranges(url: str, ranges: list[tuple[int, int]]) -> list[bytes]:
    """The bytes from each start to each stop."""
    if is_local(url):
        with open(url, "rb") as file:
            return [file.read(stop - file.seek(start)) for start, stop in ranges]
    system, path = filesystem(url)
    starts, stops = [start for start, _ in ranges], [stop for _, stop in ranges]
    pieces = []
    for piece in system.cat_ranges([path] * len(ranges), starts, stops, on_error="return"):
        if isinstance(piece, Exception):
            raise piece
        pieces.append(piece)
    return pieces


@retried("write")
def write(url: str, data: bytes | memoryview, *, scratch: str | None = None, durable: bool = False) -> None:
    """Write a whole file in one step: a reader sees the old one or the new one.

    The data waits in the folder ``scratch``, or else beside the file. On a local disk, ``durable`` survives a
    power cut, follows a symbolic link, and keeps the old file's permissions and owner.
    """
    if is_local(url):
        replace = disk.replace_durably if durable else disk.replace
        replace(url, data, scratch)
        return
    system, path = filesystem(url)
    if system.async_impl or "memory" in system.protocol:  # an object appears whole or not at all
        system.pipe_file(path, bytes(data))
    else:
        partial = f"{path.rpartition('/')[0]}/{disk.partial_name()}"
        system.makedirs(path.rpartition("/")[0], exist_ok=True)
        system.pipe_file(partial, bytes(data))
        system.mv(partial, path)


@retried("write")
def write_from(url: str, source: IO[bytes], *, scratch: str | None = None) -> None:
    """As a durable ``write``, for a file of any size. All of ``source`` is copied."""
    source.seek(0)
    if is_local(url):
        with disk.replacing_durably(url, scratch) as file:
            shutil.copyfileobj(source, file, 1 << 20)
    else:
        write(url, source.read())


def write_through(url: str, data: bytes | memoryview) -> None:
    """Write an output that the user named, in place, so that links, pipes, devices and permissions stay."""
    if not is_local(url):
        write(url, data)
        return
    try:  # never retried, since a pipe would get its first bytes twice
        disk.write_in_place(url, data)
    except OSError as error:
        if isinstance(error, BrokenPipeError) and disk.standard_output_at(url):
            raise  # as print would
        raise _failure("write", url, error, inaccessible=isinstance(error, PermissionError)) from None


def is_stream(url: str) -> bool:
    """Whether this is a local pipe, device or socket, or this process's standard output or error."""
    return is_local(url) and disk.is_stream(url)


def resolved(url: str) -> str:
    """Where a location leads, with every symbolic link followed."""
    return os.path.realpath(url) if is_local(url) else url


@retried("flush")
def flush(folder: str) -> None:
    """Wait until what this machine has written there would survive a power cut. A store does that unasked."""
    if is_local(folder) and os.path.isdir(folder):
        disk.sync_filesystem(folder)


def same_file(a: str, b: str) -> bool:
    """Whether two locations are one file or folder, or would be once it is written."""
    if not (is_local(a) and is_local(b)):
        return redact_url(a) == redact_url(b)
    try:
        return os.path.samefile(a, b)
    except OSError:
        return os.path.realpath(a) == os.path.realpath(b)


def for_each(operation: Callable[[str], object], urls: list[str], at_once: int = _AT_ONCE) -> None:
    """Several at a time, since each is mostly a wait for the store."""
    if len(urls) < 2 * at_once:
        for url in urls:
            operation(url)
    else:
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(operation, urls))


@retried("remove")
def remove(url: str) -> None:
    """Remove a file, or a folder and all that it holds, if it is there. Links are not followed."""
    with contextlib.suppress(FileNotFoundError):
        if not is_local(url):
            system, path = filesystem(url)
            names = list(system.find(path, detail=True))  # rm would treat the path as a glob
            for_each(system.rm_file, names, at_once=_AT_ONCE if system.async_impl else 1)
            if not system.async_impl:
                for name in sorted(system.find(path, detail=True, withdirs=True), reverse=True):
                    system.rmdir(name)
        elif os.path.isdir(url) and not os.path.islink(url):
            shutil.rmtree(url)
        else:
            os.unlink(url)


def remove_if_empty(folder: str) -> None:
    """Remove a folder if it holds nothing. The store decides that in the same step, so no content is ever lost."""
    with contextlib.suppress(Exception):  # each store has its own way to say that it is not empty
        if is_local(folder):
            os.rmdir(folder)
            return
        system, path = filesystem(folder)
        protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
        if _CAREFUL_RMDIR.intersection(protocols):
            system.rmdir(path)
