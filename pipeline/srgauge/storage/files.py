"""Files on a local disk or at any fsspec URL, behind one small set of operations.

A location is a string: an absolute path, or a URL. Names are always literal, never globs. Nothing is
cached. Failures that may pass are retried, and every failure ends as a ``StorageError``.
"""

import contextlib
import errno
import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from srgauge.core.errors import RequestError, StorageError, redact
from srgauge.core.options import PathLike

_AT_ONCE = 16
_PAUSES = (0.2, 1.0, 3.0)
_PASSING = {errno.EIO, errno.EAGAIN, errno.ESTALE, errno.ETIMEDOUT, errno.EINTR, errno.EBUSY}
_FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
# What a store may say about the version of an object, most telling first.
_VERSION_KEYS = ("ETag", "etag", "generation", "md5Hash", "CRC", "mtime", "LastModified", "modify", "created")

P = ParamSpec("P")
T = TypeVar("T")


class File(NamedTuple):
    """A file or folder as it was listed. ``state`` changes whenever its contents may have.

    ``modified`` is when it was last written, in microseconds since 1970, if its store says.
    """

    url: str
    size: int = 0
    state: str = ""
    is_folder: bool = False
    modified: int | None = None


def is_local(url: str) -> bool:
    return "://" not in url


def absolute(location: PathLike, base: str = "") -> str:
    """A location as an absolute path or a URL. A relative one starts at the folder ``base``."""
    text = os.fspath(location).removeprefix("file://")
    if not text:
        raise RequestError("a location is empty; give a path or a URL")
    if not is_local(text):
        if text.startswith(("s3://", "gs://", "gcs://")) and redact(text) != text:
            raise RequestError(f"{text} holds credentials; put them in the environment or a profile instead")
        return text.rstrip("/")
    text = os.path.expanduser(text)
    if is_local(base) or os.path.isabs(text):
        return os.path.abspath(os.path.join(base, text))
    for part in text.split("/"):
        base = parent(base) if part == ".." else base if part in (".", "") else join(base, part)
    return base


def _split_chain(url: str) -> tuple[str, str]:
    """In ``zip://a/b::s3://c/d.zip`` the path that grows and shrinks is the first one."""
    if is_local(url):
        return url, ""
    path, link, container = url.partition("::")
    return path, link + container


def join(folder: str, name: str) -> str:
    path, container = _split_chain(folder)
    return f"{path}{'' if path.endswith('/') else '/'}{name}{container}"


def parent(url: str) -> str:
    if is_local(url):
        return os.path.dirname(url)
    path, container = _split_chain(url)
    scheme, _, rest = path.partition("://")
    return f"{scheme}://{rest.rpartition('/')[0]}{container}"


def basename(url: str) -> str:
    return _split_chain(redact(url))[0].rpartition("/")[2]


def filesystem(url: str) -> tuple[Any, str]:
    """The fsspec filesystem of a URL, with this process's own credentials, and the path within it."""
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(url)
    except (ImportError, ValueError) as error:
        hint = "; install srgauge with its s3 extra" if url.startswith("s3") else ""
        raise StorageError(f"cannot use {url}: {error}{hint}", url, barred=True) from None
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
                    number = getattr(error, "errno", None)
                    barred = isinstance(error, FileNotFoundError | PermissionError)
                    barred = barred or "credentials" in type(error).__name__.lower()
                    passing = number in _PASSING if is_local(url) else not barred and number not in _FULL
                    if not passing or (pause := next(pauses, None)) is None:
                        raise StorageError(f"cannot {verb} {url}: {_reason(error)}", url, barred) from None
                time.sleep(pause)

        return attempt

    return decorate


def _reason(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "it does not exist"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _local_file(path: str) -> File:
    info = os.stat(path)
    # Unlike mtime, ctime cannot be set back. The inode tells apart files that were swapped by rename.
    state = f"{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}:{info.st_ino}"
    return File(path, info.st_size, state, stat.S_ISDIR(info.st_mode), info.st_mtime_ns // 1000)


def _remote_file(url: str, info: dict[str, Any]) -> File:
    # A store that tells nothing of versions gets a state that never recurs, so its pairs are always rescored.
    version = next((info[key] for key in _VERSION_KEYS if info.get(key)), None) or uuid.uuid4().hex
    return File(url, info.get("size") or 0, f"{info.get('size')}:{version}", info["type"] == "directory")


@retried("find")
def find(url: str) -> File | None:
    """The file or folder at ``url``, or None."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if is_local(url):
            return _local_file(url)
        system, path = filesystem(url)
        return _remote_file(url, system.info(path))
    return None


@retried("list")
def children(folder: str) -> dict[str, File]:
    """What a folder holds, by name. A folder that does not exist holds nothing."""
    found = {}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if is_local(folder):
            prefix = os.path.join(folder, "")
            for name in os.listdir(folder):
                try:
                    found[name] = _local_file(prefix + name)
                except OSError:  # a broken link is still listed, so that its pair gets a row
                    found[name] = File(prefix + name)
        else:
            system, path = filesystem(folder)
            for info in system.ls(path, detail=True):
                if info["name"].strip("/") != path.strip("/"):
                    name = info["name"].rstrip("/").rpartition("/")[2]
                    found[name] = _remote_file(join(folder, name), info)
    return found


@retried("list")
def descendants(folder: str) -> list[File]:
    """Every file below a folder, in order."""
    if is_local(folder):
        walk = os.walk(folder, followlinks=True)
        return sorted(_local_file(os.path.join(root, name)) for root, _, names in walk for name in names)
    system, path = filesystem(folder)
    listed = system.find(path, detail=True).items()
    return sorted(_remote_file(join(folder, name[len(path) :].lstrip("/")), info) for name, info in listed)


@retried("read")
def read(url: str) -> bytes:
    if is_local(url):
        with open(url, "rb", buffering=0) as file:
            return file.readall()
    system, path = filesystem(url)
    return bytes(system.cat_file(path))


@retried("read")
def read_ranges(url: str, ranges: list[tuple[int, int]]) -> list[bytes]:
    """The bytes from each start to each stop."""
    if is_local(url):
        with open(url, "rb") as file:
            return [file.read(stop - file.seek(start)) for start, stop in ranges]
    system, path = filesystem(url)
    starts, stops = map(list, zip(*ranges, strict=True))
    pieces = system.cat_ranges([path] * len(ranges), starts, stops, on_error="return")
    for piece in pieces:
        if isinstance(piece, Exception):
            raise piece
    return list(pieces)


@retried("write")
def write(url: str, data: bytes | memoryview, *, scratch: str | None = None, durable: bool = False) -> None:
    """Write a whole file in one step: a reader sees the old one or the new one.

    The data waits in the folder ``scratch``, or else beside the file. ``durable`` survives a power cut.
    """
    if is_local(url):
        partial = os.path.join(scratch or os.path.dirname(url), f"_{uuid.uuid4().hex}.partial")
        try:
            if not os.path.isdir(os.path.dirname(url)):
                os.makedirs(os.path.dirname(url), exist_ok=True)
            with open(partial, "wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(partial, url)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(partial)
            raise
        return
    system, path = filesystem(url)
    if system.async_impl or "memory" in system.protocol:  # an object appears whole or not at all
        system.pipe_file(path, bytes(data))
    else:
        partial = f"{path.rpartition('/')[0]}/_{uuid.uuid4().hex}.partial"
        system.makedirs(path.rpartition("/")[0], exist_ok=True)
        system.pipe_file(partial, bytes(data))
        system.mv(partial, path)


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
            names = system.find(path)  # rm would treat the path as a glob
            for_each(system.rm_file, names, at_once=_AT_ONCE if system.async_impl else 1)
            if not system.async_impl:
                for name in sorted(system.find(path, withdirs=True), reverse=True):
                    system.rmdir(name)
        elif os.path.isdir(url) and not os.path.islink(url):
            shutil.rmtree(url)
        else:
            os.unlink(url)
