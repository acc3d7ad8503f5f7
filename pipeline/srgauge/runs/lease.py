"""One command at a time on a run.

The holder is whoever created a small file, and it keeps renewing that file. On the same machine, a newcomer asks
whether the holder's process lives, so it can take over at once after a kill. From elsewhere it watches whether the
file is still renewed. No clocks are compared.

To take over, a newcomer first creates a second lock, under the same rules. So of several that find the holder dead,
one replaces it, and the others then find a new holder.
"""

import contextlib
import json
import os
import socket
import threading
import time
import uuid
from functools import cache
from typing import NamedTuple

import psutil

from srgauge.core.errors import Interrupted, RequestError, StorageError
from srgauge.runs.lockfiles import Lock, Sighting, beside, lock_at
from srgauge.storage import files

_RENEWAL = 1.0
_EXPIRY = 8.0
_ATTEMPTS = 20


class Busy(RequestError):
    """Another command holds the lease, so a later attempt may succeed."""


class _Holder(NamedTuple):
    machine: str
    pid: int
    started: float
    token: str


@cache
def this_machine() -> str:
    """Names one set of process ids. Containers can share a host name without sharing those."""
    namespace = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return f"{socket.gethostname()} {namespace}"


def _holder(seen: Sighting) -> _Holder | None:
    try:
        record = json.loads(seen.content)
        return _Holder(
            machine=str(record["machine"]),
            pid=int(record["pid"]),
            started=float(record["started"]),
            token=str(record["token"]),
        )
    except (ValueError, KeyError, TypeError):
        return None


def _is_a_lock(seen: Sighting) -> bool:
    """A full disk leaves a lock empty, and a power cut may leave it empty or filled with zeros."""
    return seen.is_plain_file and (_holder(seen) is not None or not any(seen.content))


def _lives(holder: _Holder | None) -> bool | None:
    """None if this machine cannot tell."""
    if holder is None or holder.machine != this_machine():
        return None
    try:
        process = psutil.Process(holder.pid)
        return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - holder.started) < 2
    except psutil.Error:
        return None if psutil.pid_exists(holder.pid) else False  # other users' processes may be hidden


def _create(lock: Lock) -> bool:
    try:
        return lock.create()
    except KeyboardInterrupt:
        lock.give_up()
        raise


class Lease:
    """Held from ``acquire`` to ``release``. ``token`` names this command."""

    def __init__(self, url: str) -> None:
        self.url, self.token = url, uuid.uuid4().hex
        us = _Holder(machine=this_machine(), pid=os.getpid(), started=psutil.Process().create_time(), token=self.token)
        self._record = json.dumps(us._asdict()).encode()
        self._lock = lock_at(url, self._record)
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self) -> bool:
        """Take the lease, or raise ``Busy``. Return whether a command that died had left it behind."""
        self._lock, abandoned = self._take(self.url)
        try:
            self._renewer.start()
        except BaseException:
            if not abandoned:  # or the next command would not learn that
                self._lock.give_up()
            raise
        return abandoned

    def verify(self) -> None:
        """Call before any step that another command must not overlap."""
        if not self._lock.is_ours():
            raise Interrupted(f"another command has taken over {files.parent(self.url)}; let that one finish")

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with contextlib.suppress(StorageError):
            self._clear_failed_takeover()
        with contextlib.suppress(StorageError):
            self._lock.give_up()

    def _take(self, url: str) -> tuple[Lock, bool]:
        """The lock at ``url``, and whether it replaced a dead command's."""
        lock = lock_at(url, self._record)
        for _ in range(_ATTEMPTS):
            seen = lock.look()
            if seen is None:
                if _create(lock):
                    return lock, False
            elif seen.content == self._record:  # a store may show our own write late
                return lock, False
            elif not _is_a_lock(seen):
                raise RequestError(f"{url} is in the place of srgauge's lock, but srgauge did not write it; move it")
            elif self._is_abandoned(lock, seen) and (successor := self._take_over(lock, seen)):
                return successor, True
        raise self._busy(None)

    def _is_abandoned(self, lock: Lock, seen: Sighting) -> bool:
        """False if it was released meanwhile. Raises ``Busy`` if it is held."""
        holder = _holder(seen)
        lives = _lives(holder)
        if lives:
            raise self._busy(holder)
        deadline = time.monotonic() + _EXPIRY
        while lives is None and time.monotonic() < deadline:
            time.sleep(_RENEWAL / 4)
            now = lock.look()
            if now is None:
                return False
            if now != seen:
                raise self._busy(_holder(now))
        return True

    def _take_over(self, lock: Lock, seen: Sighting) -> Lock | None:
        try:
            successor, _ = self._take(beside(lock.url, "takeover"))
        except Busy:  # that rival may yet fail, so look again
            time.sleep(_RENEWAL / 10)
            return None
        if lock.look() == seen and successor.is_ours():
            successor.move_to(lock.url)
            return successor
        successor.give_up()
        return None

    def _clear_failed_takeover(self) -> None:
        """A command that is killed just after losing a takeover leaves its second lock."""
        second = lock_at(beside(self.url, "takeover"), self._record)
        seen = second.look()
        if seen and _lives(_holder(seen)) is False and self._lock.is_ours():
            files.remove(second.url)

    def _busy(self, holder: _Holder | None) -> Busy:
        who = f" (process {holder.pid} on {holder.machine.partition(' ')[0]})" if holder else ""
        return Busy(
            f"{files.parent(self.url)} is in use by another srgauge command in progress{who}; wait for it, or stop it"
        )

    def _renew(self) -> None:
        while not self._released.wait(_RENEWAL):
            with contextlib.suppress(StorageError):  # the main thread meets the same fault, and reports it
                if not self._lock.is_ours():
                    return
                self._lock.renew()
