"""Carry a task to a Dask worker and its outcomes back.

A task travels as bytes, beside a few lines of source that check the worker. So the scheduler needs no srgauge,
a worker can say that it has the wrong one before unpickling anything of ours, and no location appears in Dask's
logs. A function would travel as bytecode, which crashes any other version of Python.
"""

import logging
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import xxhash

import srgauge
from srgauge.core import shortage
from srgauge.core.errors import Interrupted, SrgaugeError, redact
from srgauge.engine.work import Outcome

if TYPE_CHECKING:
    from distributed import Worker

_FORWARD_EVERY = 0.6
_ENTRY = """
from distributed import get_worker

try:
    from srgauge.engine.dask import transport
except ImportError as error:
    found = f"no usable srgauge ({error})"
else:
    found = f"srgauge {transport.build_id()}"
if found == f"srgauge {expected}":
    answer = transport.perform(topic, payload)
else:
    answer = f"the worker at {get_worker().address} has {found}"
"""


class Reply(NamedTuple):
    """Outcomes of a task, the time that it has taken, and whatever stopped it."""

    outcomes: list[Outcome]
    seconds: float = 0.0
    failure: Exception | None = None


@cache
def _source_digest() -> str:
    sources = sorted(Path(srgauge.__file__).parent.rglob("*.py"))
    return xxhash.xxh32_hexdigest(b"".join(path.read_bytes() for path in sources))


def build_id() -> str:
    """Two installs from different commits can share a version number, so this covers the source too.

    A user's function travels as bytecode, so it also covers Python's version.
    """
    return f"{srgauge.__version__} (build {_source_digest()}) on Python {sys.version_info[0]}.{sys.version_info[1]}"


def make_call(topic: str, payload: bytes) -> Callable[[], bytes | str]:
    """The function to submit. It returns a pickled ``Reply``, or as text the worker and the srgauge that it has."""
    names = {"source": _ENTRY, "expected": build_id(), "topic": topic, "payload": payload}
    return partial(eval, "exec(source, globals()) or answer", names)


def pack(task: Callable[..., Iterator[Outcome]], *arguments: object) -> bytes:
    return pickle.dumps((task, arguments), pickle.HIGHEST_PROTOCOL)


class _Forwarder(logging.Handler):
    """Sends the driver our log messages and, while a batch is slow, the outcomes that it has so far."""

    def __init__(self, worker: "Worker", topic: str) -> None:
        super().__init__()
        self._worker, self._topic = worker, topic
        self.outcomes: list[Outcome] = []
        self.done = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        self._worker.log_event(self._topic, record.getMessage())

    def tick(self) -> None:
        sent = 0
        while not self.done.wait(_FORWARD_EVERY):
            if fresh := self.outcomes[sent:]:
                self._worker.log_event(self._topic, pickle.dumps(Reply(fresh)))
                sent += len(fresh)


@cache
def _keep_large_buffers() -> None:
    """Freeing one large block teaches glibc to keep blocks of that size.

    Otherwise it returns each image's buffers to the system, and faulting them in again takes a tenth of a pair's time.
    """
    bytes(31 << 20)


def perform(topic: str, payload: bytes) -> bytes:
    """Run a packed task on this worker."""
    from distributed import get_worker

    _keep_large_buffers()
    task, arguments = pickle.loads(payload)
    forwarder, log = _Forwarder(get_worker(), topic), logging.getLogger("srgauge.compiler")
    threading.Thread(target=forwarder.tick, daemon=True).start()
    log.addHandler(forwarder)
    log.propagate = False
    start = time.perf_counter()
    failure: Exception | None = None
    try:
        for outcome in task(*arguments):
            forwarder.outcomes.append(outcome)
    except SrgaugeError as error:
        failure = error
    except Exception as error:
        if message := shortage.explain(error):
            failure = Interrupted(message)
        else:
            failure = RuntimeError(redact(f"a worker failed:\n{traceback.format_exc()}"))
    finally:
        forwarder.done.set()
        log.removeHandler(forwarder)
        log.propagate = not log.handlers
    reply = Reply(forwarder.outcomes, seconds=time.perf_counter() - start, failure=failure)
    return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)
