"""Retry what may pass, give up on what stalls, and turn every other failure of a store into a ``StorageError``."""

import errno
import os
import time
from collections.abc import Callable
from concurrent.futures import wait
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from srgauge.core import activity
from srgauge.core.errors import StorageError
from srgauge.core.urls import hide_secrets_of, redact_url
from srgauge.storage import background
from srgauge.storage.paths import is_local


def _silence() -> float:
    """Less than a worker allows a whole task, so that a stall ends here, where its file is known."""
    try:
        return min(max(15.0, 0.75 * float(os.environ["SRGAUGE_STALL_SECONDS"])), 86400.0)
    except (KeyError, ValueError):  # a command that scores refuses a bad value
        return 15.0


SILENCE = _silence()
"""The seconds without a byte after which a request has stalled. It is then made once more."""

_EXCLUSIVE_PATIENCE = 4
_SLOWEST_UPLOAD = 50_000  # bytes a second
_PAUSES = (0.2, 1.0, 3.0)
_PASSING = {errno.EIO, errno.EAGAIN, errno.ESTALE, errno.ETIMEDOUT, errno.EINTR, errno.EBUSY}
_FULL = {errno.ENOSPC, errno.EDQUOT}
_NO_ROOM = {*_FULL, errno.EFBIG}

P = ParamSpec("P")
T = TypeVar("T")


class Lasting(Exception):
    """A failure that would only happen again."""


class Stalled(Exception):
    def __str__(self) -> str:
        return "the server has stopped answering"


def retried(verb: str) -> Callable[[Callable[Concatenate[str, P], T]], Callable[Concatenate[str, P], T]]:
    """Wrap an operation whose first argument is a location."""

    def decorate(operation: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
        @wraps(operation)
        def attempt(url: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
            pauses, has_stalled = iter(_PAUSES), False
            while True:
                try:
                    result = operation(url, *args, **kwargs)
                    activity.moved(url)
                    return result
                except (StorageError, MemoryError):
                    raise
                except Exception as error:  # each storage library has exceptions of its own
                    is_stall = isinstance(error, Stalled)
                    if not _may_pass(url, error) or (is_stall and has_stalled) or (pause := next(pauses, None)) is None:
                        raise failure(verb, url, error) from None
                    has_stalled = has_stalled or is_stall
                activity.moved(url)  # this wait ends by itself, with a better message than a worker's watch can give
                time.sleep(pause)

        return attempt

    return decorate


def with_retries(verb: str, url: str, operation: Callable[[], T]) -> T:
    """For one request of several, so that a failure does not repeat the others."""
    return retried(verb)(lambda url: operation())(url)


def _is_inaccessible(error: Exception) -> bool:
    return isinstance(error, FileNotFoundError | PermissionError) or "credentials" in type(error).__name__.lower()


def _may_pass(url: str, error: Exception) -> bool:
    """A disk's failures last, apart from a few. A network's pass, apart from a few."""
    number = getattr(error, "errno", None)
    if is_local(url):
        return number in _PASSING
    return not (isinstance(error, Lasting) or _is_inaccessible(error) or number in _NO_ROOM)


def failure(verb: str, url: str, error: Exception) -> StorageError:
    if isinstance(error, FileNotFoundError):
        reason = "it does not exist"
    else:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    message = f"cannot {verb} {redact_url(url)}: {hide_secrets_of(url, text=reason)}"
    return StorageError(message, url, inaccessible=_is_inaccessible(error), full=getattr(error, "errno", None) in _FULL)


def upload_seconds(size: int, *, exclusive: bool = False) -> float:
    """How long sending this many bytes may take. No library tells how far one request has got.

    A server may queue conditional writes. One that was given up could land later, as a lock that nobody holds.
    """
    return (_EXCLUSIVE_PATIENCE if exclusive else 1) * SILENCE + size / _SLOWEST_UPLOAD


def within(seconds: float, url: str, request: Callable[[], T]) -> T:
    """For a request that shows no progress, and may never end. One that takes too long is left to its thread."""
    future, deadline = background.start(request), time.monotonic() + seconds
    while not wait([future], timeout=min(seconds, 2)).done:
        if time.monotonic() >= deadline:
            raise Stalled
        activity.moved(url)
    return future.result()
