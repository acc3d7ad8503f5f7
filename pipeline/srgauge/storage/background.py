"""Threads that wait for stores. They are kept for reuse, and none keeps the process from ending.

There is no limit on their number, so one job may wait for others. Each caller bounds what it has in flight,
and begins nothing that can wait while the process ``is_crowded``.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from srgauge.core import shortage

AT_ONCE = 64

_IDLE_SECONDS = 20
# Each takes a socket, of which a process may have as few as 256, and 8 MiB of address space.
_CROWD = 8 if shortage.address_space() else 160

A = TypeVar("A")
T = TypeVar("T")
_Job = Callable[[], None]

_idle: list[SimpleQueue[_Job]] = []
_running: set[object] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(after_in_child=_running.clear)


def is_crowded() -> bool:
    return len(_running) >= _CROWD


def start(work: Callable[[], T]) -> Future[T]:
    """Begin ``work`` now. If no thread can be had, it is done before this returns."""
    future: Future[T] = Future()
    _running.add(future)
    job = partial(_settle, future, work)
    try:
        _idle.pop().put(job)
    except IndexError:
        inbox: SimpleQueue[_Job] = SimpleQueue()
        inbox.put(job)
        try:
            threading.Thread(target=_serve, args=(inbox,), name="srgauge-storage", daemon=True).start()
        except RuntimeError:
            job()
    return future


def _settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
    finally:
        _running.discard(future)


def _serve(inbox: SimpleQueue[_Job]) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS)()
        except Empty:
            try:
                _idle.remove(inbox)
                return
            except ValueError:  # a job is on its way
                continue
        _idle.append(inbox)


def each(work: Callable[[A], T], arguments: Iterable[A], *, at_once: int = AT_ONCE) -> Iterator[T]:
    """As ``map``, with several in flight. After a failure, those are awaited and no more are begun."""
    flying: deque[Future[T]] = deque()
    try:
        for argument in arguments:
            while flying and (len(flying) >= at_once or is_crowded()):
                yield flying.popleft().result()
            flying.append(start(partial(work, argument)))
        while flying:
            yield flying.popleft().result()
    except Exception:
        for future in flying:
            future.exception()
        raise
