"""Carry a task to a Dask worker and its outcomes back.

A task travels as bytes, beside a few lines of source that check the worker. So the scheduler needs no srgauge,
a worker can say that it has the wrong one before unpickling anything of ours, and no location appears in Dask's
logs. A function would travel as bytecode, which crashes any other version of Python.
"""

import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

import srgauge
from srgauge.engine.watch import Terms, Watch
from srgauge.metrics import workspace

if TYPE_CHECKING:
    from distributed import Worker

_ENTRY = """
from distributed import get_worker

try:
    from srgauge.engine.dask import transport
except ImportError as error:
    found = f"no usable srgauge ({error})"
else:
    found = f"srgauge {transport.build_id()}"
if found == f"srgauge {expected}":
    answer = transport.perform(topic, payload, terms)
else:
    answer = f"the worker at {get_worker().address} has {found}"
"""


@cache
def _source_digest() -> str:
    sources = sorted(Path(srgauge.__file__).parent.rglob("*.py"))
    return xxhash.xxh32_hexdigest(b"".join(path.read_bytes() for path in sources))


def build_id() -> str:
    """Two installs from different commits can share a version number, so this covers the source too.

    A user's function travels as bytecode, so it also covers Python's version.
    """
    return f"{srgauge.__version__} (build {_source_digest()}) on Python {sys.version_info[0]}.{sys.version_info[1]}"


def make_call(topic: str, payload: bytes, terms: Terms) -> Callable[[], bytes | str]:
    """The function to submit. It returns a pickled ``Reply``, or as text the worker and the srgauge that it has."""
    names = {"source": _ENTRY, "expected": build_id(), "topic": topic, "payload": payload, "terms": pickle.dumps(terms)}
    return partial(eval, "exec(source, globals()) or answer", names)


def pack(task: Callable[..., Iterator[object]], *arguments: object) -> bytes:
    return pickle.dumps((task, arguments), pickle.HIGHEST_PROTOCOL)


class _Forwarder(logging.Handler):
    """Sends the driver our log messages."""

    def __init__(self, worker: "Worker", topic: str) -> None:
        super().__init__()
        self._worker, self._topic = worker, topic

    def emit(self, record: logging.LogRecord) -> None:
        self._worker.log_event(self._topic, record.getMessage())


@cache
def _keep_large_buffers() -> None:
    """Freeing one large block teaches glibc to keep blocks of that size.

    Otherwise it returns each image's buffers to the system, and faulting them in again takes a tenth of a pair's time.
    """
    bytes(31 << 20)


def perform(topic: str, payload: bytes, terms: bytes) -> bytes:
    """Run a packed task on this worker.

    Meanwhile the topic carries pickled replies, log messages as text, and remarks on long work as dictionaries.
    """
    from dask.system import CPU_COUNT
    from distributed import get_worker
    from distributed.system import MEMORY_LIMIT

    _keep_large_buffers()
    worker = get_worker()
    limit = worker.memory_manager.memory_limit
    workspace.limit_memory(limit / worker.state.nthreads if limit else MEMORY_LIMIT / CPU_COUNT)
    watch = Watch(
        pickle.loads(terms),
        worker=worker.address,
        send=lambda reply: worker.log_event(topic, pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)),
        remark=lambda text: worker.log_event(topic, {"remark": text}),
    )
    forwarder, log = _Forwarder(worker, topic), logging.getLogger("srgauge.compiler")
    log.addHandler(forwarder)
    log.propagate = False
    try:
        reply = watch.run(*pickle.loads(payload))
    finally:
        log.removeHandler(forwarder)
        log.propagate = not log.handlers
    return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)
