"""The file behind a lease: created by one command only, and renewed without ever touching a successor's."""

import contextlib
import errno
import io
import os
import stat
import time
import uuid
from typing import NamedTuple

from srgauge.storage import archives, disk, files
from srgauge.storage.failures import retried
from srgauge.storage.remote import store_at

_LONGEST = 4096
_SETTLING = 0.1


class Sighting(NamedTuple):
    """A lock file at one moment. ``pulse`` changes each time that it is renewed."""

    content: bytes
    pulse: str
    is_plain_file: bool = True


class LocalLock:
    """It stays open, so renewing reaches this file only, whatever has taken its name since.

    On a full disk it stays empty. Its inode then shows whose it is, and its time that it is renewed.
    """

    def __init__(self, url: str, record: bytes) -> None:
        self.url, self._record = url, record
        self._file: io.FileIO | None = None

    def look(self) -> Sighting | None:
        return _look_locally(self.url)

    def create(self) -> bool:
        self._file = _create_locally(self.url)
        self.renew()
        return self._file is not None

    def renew(self) -> None:
        if self._file is None:
            return
        with contextlib.suppress(OSError):
            self._file.seek(0)
            if self._file.write(self._record) != len(self._record):
                self._file.truncate(0)
            os.close(os.dup(self._file.fileno()))  # a network filesystem shows others a write once it is closed
        if os.utime in os.supports_fd:
            with contextlib.suppress(OSError):
                os.utime(self._file.fileno())

    def is_ours(self) -> bool:
        seen = self.look()
        if seen is None or self._file is None:
            return False
        if seen.content:
            return seen.content == self._record
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), os.stat(self.url))
        except OSError:
            return False

    def move_to(self, url: str) -> None:
        """Take the place of another lock, which is never absent meanwhile."""
        _rename(self.url, url)
        self.url = url

    def give_up(self) -> None:
        ours = self.is_ours()
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.close()
            self._file = None
        if ours:
            files.remove(self.url)


@retried("read")
def _look_locally(path: str) -> Sighting | None:
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return Sighting(content=b"", pulse="", is_plain_file=False)
        with open(path, "rb") as file:  # opening makes a network filesystem ask its server
            info = os.fstat(file.fileno())
            return Sighting(content=file.read(_LONGEST), pulse=f"{info.st_ino}:{info.st_mtime_ns}")
    except (FileNotFoundError, NotADirectoryError):
        return None


@retried("write")
def _create_locally(path: str) -> io.FileIO | None:
    disk.make_parent(path)
    try:
        return io.FileIO(path, "x")
    except (FileExistsError, FileNotFoundError):  # a command that ended may have just removed the empty folder
        return None


@retried("write")
def _rename(path: str, target: str) -> None:
    os.replace(path, target)


class RemoteLock:
    """It is written once. Renewals go to a file beside it, since few stores can make an overwrite conditional."""

    def __init__(self, url: str, record: bytes) -> None:
        self.url, self._record = url, record

    @property
    def _beat(self) -> str:
        return beside(self.url, "beat")

    def look(self) -> Sighting | None:
        content, pulse = files.each(files.read_if_there, [self.url, self._beat])
        return None if content is None else Sighting(content=content, pulse=repr(pulse))

    def create(self) -> bool:
        _put(self.url, self._record, exclusive=True)
        time.sleep(_SETTLING)  # where a server ignores the condition, the later of two writers wins
        return self.is_ours()

    def renew(self) -> None:
        _put(self._beat, uuid.uuid4().hex.encode())

    def is_ours(self) -> bool:
        return files.read_if_there(self.url) == self._record

    def move_to(self, url: str) -> None:
        """Take the place of another lock, which is never absent meanwhile."""
        _put(url, self._record)
        self.give_up()
        self.url = url

    def give_up(self) -> None:
        content = files.read_if_there(self.url)
        if content in (self._record, None):
            files.remove_files([self._beat, self.url] if content else [self._beat])


@retried("write")
def _put(url: str, data: bytes, *, exclusive: bool = False) -> None:
    try:
        (archives.holding(url) or store_at(url)).write(url, data, exclusive=exclusive)
    except FileExistsError:
        return
    except OSError as error:
        if error.errno == errno.ENOSYS:
            files.write(url, data)  # the server does not implement the condition
        elif not (exclusive and files.read_if_there(url) is not None):  # servers say in their own ways that it failed
            raise


Lock = LocalLock | RemoteLock


def lock_at(url: str, record: bytes) -> Lock:
    is_on_a_disk = files.is_local(url) and not archives.holding(url)
    return LocalLock(url, record) if is_on_a_disk else RemoteLock(url, record)


def beside(url: str, purpose: str) -> str:
    """The location of a file that serves a lock."""
    return files.join(files.parent(url), f"{files.basename(url)}.srgauge-{purpose}")
