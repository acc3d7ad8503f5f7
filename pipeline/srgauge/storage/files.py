"""Files on a local disk or at any fsspec URL, behind one small set of operations.

A location is a string: an absolute path, or a URL. Either may lead into an archive. Names are always literal, never
globs. Failures that may pass are retried, and every failure ends as a ``StorageError``.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, TypeVar

from srgauge.core.urls import redact_url
from srgauge.storage import archives, background, disk
from srgauge.storage.failures import failure, retried, with_retries
from srgauge.storage.paths import absolute as absolute
from srgauge.storage.paths import basename as basename
from srgauge.storage.paths import below as below
from srgauge.storage.paths import is_local as is_local
from srgauge.storage.paths import join as join
from srgauge.storage.paths import parent as parent
from srgauge.storage.remote import store_at
from srgauge.storage.store import DELETED_TOGETHER, MANY, Span, Store
from srgauge.storage.store import PAGE as PAGE
from srgauge.storage.versions import File as File
from srgauge.storage.versions import local_file

UNEXAMINED = "?"

_ON_A_DISK_AT_ONCE = 16
_FOLDERS_AT_ONCE = 4  # each takes many requests at once itself
_IN_MEMORY = 16 << 20
_INVALID_NAME = 123  # Windows' answer for a name that no file can have, such as one with a *

T = TypeVar("T")


def _store_of(url: str) -> Store | None:
    """None for a local disk."""
    return archives.holding(url) or (None if is_local(url) else store_at(url))


def _store_within(folder: str) -> Store | None:
    return archives.at(folder) or (None if is_local(folder) else store_at(folder))


@retried("use")
def at_once(url: str) -> int:
    """How many requests one task may have in flight there."""
    return _ON_A_DISK_AT_ONCE if is_local(url) else (archives.holding(url) or store_at(url)).at_once


@retried("use")
def has_folders(url: str) -> bool:
    """Whether folders are real there, and stay when they are emptied. An object store has only names."""
    return is_local(url) or store_at(url).has_folders


@retried("find")
def find(url: str) -> File | None:
    """The file or folder at ``url``, or None. An archive is a folder here, though its own folder lists a file."""
    store = _store_of(url)
    found = store.find(url) if store else _find_on_disk(url)
    if found and archives.is_named_like_one(url) and not isinstance(store, archives.ArchiveStore):
        return found._replace(is_folder=True)
    return found


@retried("find")
def find_file(url: str) -> File | None:
    """Only a file, which takes an object store one request instead of two."""
    store = _store_of(url)
    found = store.find_file(url) if store else _find_on_disk(url)
    return None if found is None or found.is_folder else found


def _find_on_disk(path: str) -> File | None:
    try:
        return local_file(path)
    except OSError as error:
        impossible = getattr(error, "winerror", None) == _INVALID_NAME
        if impossible or isinstance(error, FileNotFoundError | NotADirectoryError):
            return None
        raise


@retried("list")
def children(folder: str) -> dict[str, File]:
    """What a folder holds, by name. A folder that does not exist holds nothing."""
    if store := _store_within(folder):
        return dict(store.children(folder))
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        prefix = os.path.join(folder, "")
        return {name: examine(prefix + name) for name in os.listdir(folder)}
    return {}


def pages(folder: str) -> Iterator[dict[str, File]]:
    """As ``children``, but about ``PAGE`` at a time and at least once. A store gives them in order of name.

    In that order, S3 counts a folder's name as ending with a slash.

    Plain files on a local disk come in any order, and have only their ``url``, with ``UNEXAMINED`` as their state.
    Asking the disk about each takes far longer than listing it, so ``examine`` can do that later and elsewhere.
    """
    if store := with_retries("list", folder, lambda: _store_within(folder)):
        yield from store.pages(folder)
        return
    prefix = os.path.join(folder, "")
    try:
        with os.scandir(folder) as listing:
            while True:
                page = {
                    entry.name: File(prefix + entry.name, 0, UNEXAMINED)
                    if entry.is_file(follow_symlinks=False)
                    else examine(prefix + entry.name)
                    for entry in islice(listing, PAGE)
                }
                yield page
                if len(page) < PAGE:
                    return
    except (FileNotFoundError, NotADirectoryError):
        yield {}
    except OSError as error:
        raise failure("list", folder, error) from None


def examine(path: str) -> File:
    """A file that was listed on a disk. Its state is empty if it cannot be reached."""
    try:
        return local_file(path)
    except OSError:  # a broken link is still listed, so that its pair gets a row
        return File(path)


def find_many(urls: Iterable[str]) -> dict[str, File]:
    """Those of these locations that exist. On an object store, one listing may answer for many files."""
    on_disk, alone, folders = [], [], dict[str, list[str]]()
    for url in urls:
        if is_local(url) and not archives.is_in_the_path(url):
            on_disk.append(url)
        elif "?" not in url and join(folder := parent(url), basename(url)) == url:  # as a listing would spell it
            folders.setdefault(folder, []).append(url)
        else:
            alone.append(url)
    crowded = [folder for folder, inside in folders.items() if len(inside) >= MANY]
    alone += (url for inside in folders.values() if len(inside) < MANY for url in inside)
    listed = each(lambda folder: _find_in(folder, folders[folder]), crowded, most=_FOLDERS_AT_ONCE)
    found = chain(map(find, on_disk), *listed, each(_find_likely_file, alone))
    return {file.url: file for file in found if file}


@retried("find")
def _find_in(folder: str, urls: list[str]) -> list[File | None]:
    store = _store_within(folder)
    return list(store.find_in(folder, set(map(basename, urls))) if store else map(find, urls))


def _find_likely_file(url: str) -> File | None:
    return (None if archives.is_named_like_one(url) else find_file(url)) or find(url)


@retried("list")
def descendants(folder: str) -> list[File]:
    """Every file below a folder, in order."""
    if store := _store_within(folder):
        return sorted(store.descendants(folder))
    walk = os.walk(folder, followlinks=True)
    return sorted(local_file(os.path.join(root, name)) for root, _, names in walk for name in names)


def _read(url: str) -> bytes:
    if store := _store_of(url):
        return store.read(url)
    disk.require_plain(url, os.stat(url))
    with open(url, "rb", buffering=0) as file:
        return file.readall()


@retried("read")
def read(url: str) -> bytes:
    return _read(url)


@retried("read")
def read_if_there(url: str) -> bytes | None:
    try:
        return _read(url)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


@retried("read")
def snapshot(url: str) -> IO[bytes]:
    """A file of any size, open for reading, that stays as it is even if it is replaced. The caller closes it."""
    if (store := _store_of(url)) is None:
        disk.require_plain(url, os.stat(url))
        return open(url, "rb")
    with contextlib.ExitStack() as stack:
        copy = stack.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY))
        store.download(url, copy)
        copy.seek(0)
        stack.pop_all()
    return copy


@retried("read")
def read_ranges(url: str, ranges: Sequence[Span]) -> list[bytes]:
    """The bytes from each start to each stop."""
    store = _store_of(url)
    return store.read_spans(url, ranges) if store else disk.read_spans(url, ranges)


@retried("write")
def write(url: str, data: bytes | memoryview, *, scratch: str | None = None, durable: bool = False) -> None:
    """Write a whole file in one step: a reader sees the old one or the new one.

    The data waits in the folder ``scratch``, or else beside the file. On a local disk, ``durable`` survives a
    power cut, follows a symbolic link, and keeps the old file's permissions and owner.
    """
    if store := _store_of(url):
        store.write(url, data)
    else:
        replace = disk.replace_durably if durable else disk.replace
        replace(url, data, scratch)


@retried("write")
def write_from(url: str, source: IO[bytes], *, scratch: str | None = None) -> None:
    """As a durable ``write``, for a file of any size. All of ``source`` is copied."""
    if store := _store_of(url):
        store.upload(url, source, source.seek(0, os.SEEK_END))
        return
    source.seek(0)
    with disk.replacing_durably(url, scratch) as file:
        shutil.copyfileobj(source, file, 1 << 20)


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
        raise failure("write", url, error) from None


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


def each(operation: Callable[[str], T], urls: Sequence[str], *, most: int = background.AT_ONCE) -> Iterator[T]:
    """As ``map``, but several at a time, since each is mostly a wait. A few on a disk do not repay their threads."""
    count = min(most, at_once(urls[0])) if urls else 1
    if count == 1 or len(urls) < (2 * count if is_local(urls[0]) else 2):
        return map(operation, urls)
    return background.each(operation, urls, at_once=count)


def for_each(operation: Callable[[str], object], urls: Sequence[str], at_once: int = background.AT_ONCE) -> None:
    for _ in each(operation, urls, most=at_once):
        pass


@retried("remove")
def remove(url: str) -> None:
    """Remove a file, or a folder and all that it holds, if it is there. Links are not followed."""
    with contextlib.suppress(FileNotFoundError):
        if store := _store_of(url):
            store.remove(url)
        elif os.path.isdir(url) and not os.path.islink(url):
            shutil.rmtree(url)
        else:
            os.unlink(url)


def remove_files(urls: Sequence[str]) -> None:
    """Remove those of these files that are there. They are all in one store, which may take many in a request."""
    if not urls or is_local(urls[0]):
        for_each(remove, urls)
        return

    def delete(start: int) -> None:
        batch = urls[start : start + DELETED_TOGETHER]
        with_retries("remove", batch[0], lambda: store_at(batch[0]).delete(batch))

    list(background.each(delete, range(0, len(urls), DELETED_TOGETHER), at_once=_FOLDERS_AT_ONCE))


def remove_if_empty(folder: str) -> None:
    """Remove a folder if it holds nothing. The store decides that in the same step, so no content is ever lost."""
    with contextlib.suppress(Exception):  # each store has its own way to say that it is not empty
        if is_local(folder):
            os.rmdir(folder)
        else:
            store_at(folder).remove_if_empty(folder)
