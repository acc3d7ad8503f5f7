"""What a store says about a file: its size, its version and when it was written."""

import contextlib
import os
import stat
import uuid
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from srgauge.storage.fsspec_types import Info

# Each store has its own words. The most telling come first.
_VERSION_KEYS = ("ETag", "etag", "generation", "md5Hash", "CRC", "blob_id")
_TIME_KEYS = ("LastModified", "updated", "last_modified", "mtime", "modify", "created")
_NO_VERSION = "?"
_EPOCH = datetime.fromtimestamp(0, UTC)


class File(NamedTuple):
    """A file or folder as it was listed. ``state`` changes whenever its contents may have.

    If its store reports no version, ``state`` starts with "?" and never recurs, so its pairs are always rescored.
    ``modified`` is when it was last written, in microseconds since 1970, if its store says.
    """

    url: str
    size: int = 0
    state: str = ""
    is_folder: bool = False
    modified: int | None = None

    @property
    def versioned(self) -> bool:
        """Whether comparing ``state`` with a later one can show that the file is unchanged."""
        return not self.state.startswith(_NO_VERSION)


def local_file(path: str) -> File:
    info = os.stat(path)
    # Unlike mtime, ctime cannot be set back. The inode tells apart files that were swapped by rename.
    state = f"{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}:{info.st_ino}"
    is_folder = stat.S_ISDIR(info.st_mode)
    return File(url=path, size=info.st_size, state=state, is_folder=is_folder, modified=info.st_mtime_ns // 1000)


def object_file(url: str, size: int, etag: str | None, seconds: int | None) -> File:
    """From what HTTP says of a file: its ETag, and when it was written, in whole seconds since 1970."""
    modified = None if seconds is None else seconds * 10**6
    return File(url, size, _state(size, etag or modified), False, modified)


def _state(size: int | None, version: object) -> str:
    return f"{size}:{version}" if version else f"{_NO_VERSION}{uuid.uuid4().hex}"


def remote_file(url: str, info: Info) -> File:
    """From an entry of fsspec's ``info`` or ``ls``."""
    modified = _modified(info)
    version = next(filter(None, map(info.get, _VERSION_KEYS)), modified)
    return File(
        url=url,
        size=info.get("size") or 0,
        state=_state(info.get("size"), version),
        is_folder=info["type"] == "directory",
        modified=modified,
    )


def _modified(info: Info) -> int | None:
    for key in _TIME_KEYS:
        if (value := info.get(key)) and (moment := _moment(value)):
            if key == "LastModified":  # S3 may list milliseconds, but gives whole seconds for one object
                moment = moment.replace(microsecond=0)
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    return None


def _moment(value: object) -> datetime | None:
    with contextlib.suppress(ValueError, OverflowError, OSError):
        if isinstance(value, datetime):
            return value
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        if isinstance(value, str):
            is_ftp = value[:14].isdigit()  # as in 20240131235959
            return datetime.fromisoformat(f"{value[:8]}T{value[8:]}" if is_ftp else value)
    return None
