"""A local filesystem: reading, and writing in one step, durably, or in place. Failures are plain ``OSError``."""

import contextlib
import ctypes
import errno
import os
import stat
import sys
import uuid
from collections.abc import Iterable, Iterator
from typing import BinaryIO

_STANDARD_OUTPUTS = (1, 2)
_INHERITED = ("/dev/stdin", "/dev/fd/", "/proc/self/fd/")
_CANNOT_SYNC = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EACCES, errno.EPERM, errno.EBADF, errno.EROFS}


def require_plain(path: str, info: os.stat_result) -> None:
    """Call before reading. Opening a named pipe would wait for a writer, and a device may have no end.

    A pipe that the shell has handed to this process is taken, since a manifest may come that way.
    """
    if not (stat.S_ISREG(info.st_mode) or stat.S_ISDIR(info.st_mode) or path.startswith(_INHERITED)):
        raise not_plain()


def not_plain() -> OSError:
    return OSError("it is a pipe, a device or a socket, so save what it gives as a file")


def read_spans(path: str, spans: Iterable[tuple[int, int]]) -> list[bytes]:
    require_plain(path, os.stat(path))
    with open(path, "rb") as file:
        return [file.read(stop - file.seek(start)) for start, stop in spans]


def partial_name() -> str:
    """A name for a file that is still being written."""
    return f"_{uuid.uuid4().hex}.partial"


def make_parent(path: str) -> None:
    if not os.path.isdir(os.path.dirname(path)):
        os.makedirs(os.path.dirname(path), exist_ok=True)


@contextlib.contextmanager
def _replacing(path: str, scratch: str | None) -> Iterator[BinaryIO]:
    """A new file, which takes the place of ``path`` if the block ends well and is removed if not."""
    partial = os.path.join(scratch or os.path.dirname(path), partial_name())
    try:
        make_parent(path)
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        raise


def replace(path: str, data: bytes | memoryview, scratch: str | None) -> None:
    """Put a new file at ``path`` in one step. It waits in the folder ``scratch``, or else beside its place."""
    with _replacing(path, scratch) as file:
        file.write(data)


def replace_durably(path: str, data: bytes | memoryview, scratch: str | None) -> None:
    """As ``replace``, but it survives a power cut, follows a link, and keeps the old file's owner and permissions."""
    if is_stream(path):
        write_in_place(path, data)
        return
    with replacing_durably(path, scratch) as file:
        file.write(data)


@contextlib.contextmanager
def replacing_durably(path: str, scratch: str | None) -> Iterator[BinaryIO]:
    """The new file of ``replace_durably``, for data that comes in pieces."""
    if os.path.islink(path):
        path, scratch = os.path.realpath(path), None  # the link may lead to another filesystem
    with _replacing(path, scratch) as file:
        _copy_access(source=path, target=file.name)  # before the data, which may be private
        yield file
        file.flush()
        os.fsync(file.fileno())
    sync_folder(os.path.dirname(path))


def _copy_access(*, source: str, target: str) -> None:
    """As far as this user and this filesystem allow."""
    try:
        old = os.stat(source)
    except FileNotFoundError:
        return
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):
            os.chown(target, uid=-1, gid=old.st_gid)
        with contextlib.suppress(OSError):
            os.chown(target, uid=old.st_uid, gid=-1)
    with contextlib.suppress(OSError):
        os.chmod(target, stat.S_IMODE(old.st_mode))


def sync_folder(folder: str) -> None:
    """Flush a folder's names to the disk, unless its filesystem has no way to."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


def sync_filesystem(folder: str) -> None:
    """Flush the whole filesystem that holds a folder, which is far quicker than flushing many small files."""
    if sys.platform != "linux":
        if hasattr(os, "sync"):
            os.sync()
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) and ctypes.get_errno() not in _CANNOT_SYNC:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)


def write_in_place(path: str, data: bytes | memoryview) -> None:
    """Write as a shell's ``>`` would, or, to a standard stream, after what has been printed."""
    descriptor = standard_output_at(path)
    if descriptor is None:
        make_parent(path)
        with open(path, "wb") as file:
            file.write(data)
        return
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    with open(descriptor, "wb", closefd=False) as file:  # opening the path again would empty a redirected stream
        file.write(data)


def standard_output_at(path: str) -> int | None:
    """The descriptor of this process's standard output or error, if the path leads to one."""
    for descriptor in _STANDARD_OUTPUTS:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def is_stream(path: str) -> bool:
    """Whether the path leads to a pipe, a device, a socket or a standard stream."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or standard_output_at(path) is not None
