"""One command at a time on a run.

The holder keeps rewriting a small file. On the same machine, a newcomer asks whether the holder's process
lives, so it can take over at once after a kill. From elsewhere it watches whether the file still changes.
No clocks are compared, and the store needs neither locks nor conditional writes.
"""

import contextlib
import json
import os
import socket
import threading
import time
import uuid
from typing import Any

import psutil

from srgauge.core.errors import Interrupted, RequestError, StorageError
from srgauge.storage import files

_RENEWAL = 1.0
_EXPIRY = 8.0


def _machine() -> str:
    """Names one set of process ids. Containers can share a host name without sharing those."""
    namespace = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return f"{socket.gethostname()} {namespace}"


def _lives(holder: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(holder["pid"])
        return bool(process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - holder["started"]) < 2)
    except psutil.NoSuchProcess:
        return False


class Lease:
    """Held from ``acquire`` to ``release``. ``token`` names this command."""

    def __init__(self, url: str) -> None:
        self.url, self.token = url, uuid.uuid4().hex
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self) -> bool:
        """Take the lease or refuse. Return whether a command that died had left it behind."""
        holder = self._holder()
        if holder and self._active(holder):
            raise self._busy(holder)
        self._write()
        time.sleep(0.005 if files.is_local(self.url) else 0.1)  # of two that start together, the later one wins
        winner = self._holder()
        if winner and winner["token"] != self.token:
            raise self._busy(winner)
        self._renewer.start()
        return holder is not None

    def verify(self) -> None:
        """Call before any step that another command must not overlap."""
        if not self._ours():
            raise Interrupted(f"another command has taken over {files.parent(self.url)}; let that one finish")

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with contextlib.suppress(StorageError):
            if self._ours():
                files.remove(self.url)

    def _ours(self) -> bool:
        return (self._holder() or {}).get("token") == self.token

    def _holder(self) -> dict[str, Any] | None:
        try:
            holder: dict[str, Any] = json.loads(files.read(self.url))
        except StorageError:
            if files.find(self.url) is None:
                return None
            raise
        except ValueError:  # a power cut can leave it empty
            return {}
        return holder

    def _active(self, holder: dict[str, Any]) -> bool:
        if holder["machine"] == _machine():
            return _lives(holder)
        deadline = time.monotonic() + _EXPIRY
        while time.monotonic() < deadline:
            time.sleep(_RENEWAL / 2)
            if (now := self._holder()) != holder:
                return now is not None
        return False

    def _busy(self, holder: dict[str, Any]) -> RequestError:
        return RequestError(
            f"{files.parent(self.url)} is in use by another srgauge command in progress (process {holder['pid']} "
            f"on {holder['machine'].split()[0]}); wait for it, or stop it"
        )

    def _write(self) -> None:
        process = {"machine": _machine(), "pid": os.getpid(), "started": psutil.Process().create_time()}
        files.write(self.url, json.dumps(process | {"token": self.token, "beat": uuid.uuid4().hex}).encode())

    def _renew(self) -> None:
        while not self._released.wait(_RENEWAL):
            with contextlib.suppress(StorageError):  # the main thread meets the same fault, and reports it
                if not self._ours():
                    return
                self._write()
