"""On a worker: whether a task that gives no outcome is still using the processor or moving bytes."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from typing import ClassVar, NamedTuple

import psutil

# Shares of one core. Waiting in a loop takes less than the first, and Dask's own chores less than the second.
_OWN_SHARE = 0.01
_HELPERS_SHARE = 0.2


class ThreadClock:
    """The processor time of a task's thread, for other threads to read. It stays at 0 on systems that do not tell."""

    _running: ClassVar[set["ThreadClock"]] = set()
    _spent: ClassVar[float] = 0.0
    _lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self) -> None:
        self._id: int | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds all that the thread does."""
        with self._lock:
            if hasattr(time, "pthread_getcpuclockid"):
                self._id = time.pthread_getcpuclockid(threading.get_ident())
            self._running.add(self)
        try:
            yield
        finally:
            with self._lock:
                ThreadClock._spent += self._seconds()
                self._running.remove(self)
                self._id = None

    def _seconds(self) -> float:
        return 0.0 if self._id is None else time.clock_gettime(self._id)

    def read(self) -> "_Usage":
        children = processor_seconds(psutil.Process().children(recursive=True))
        with self._lock:
            of_tasks = self._spent + sum(clock._seconds() for clock in self._running)
            return _Usage(own=self._seconds(), helpers=time.process_time() - of_tasks + children)


class _Usage(NamedTuple):
    """``helpers`` is the time of threads and child processes that run no task, and so may be working for this one."""

    own: float
    helpers: float


def processor_seconds(processes: Collection[psutil.Process]) -> float:
    seconds = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])  # with its children that have ended
    return seconds


class Vitals:
    """Looks for signs of life from now on. ``heard`` is from ``activity.listening``.

    ``places`` are the task's own files and folders. If there are none, all bytes that move may be its.
    """

    def __init__(self, clock: ThreadClock, *, heard: deque[str], places: Collection[str], seconds: float) -> None:
        self._clock, self._heard, self._places, self._seconds = clock, heard, places, seconds
        self._before = clock.read()

    def shows_life(self) -> bool:
        """Whether enough has happened since this last said so to count as progress over ``seconds``."""
        now, urls = self._clock.read(), {self._heard.popleft() for _ in range(len(self._heard))}
        is_alive = (
            now.own - self._before.own > _OWN_SHARE * self._seconds
            or now.helpers - self._before.helpers > _HELPERS_SHARE * self._seconds
            or any(map(self._is_own, urls))
        )
        if is_alive:
            self._before = now
        return is_alive

    def _is_own(self, url: str) -> bool:
        """A chunk lies within its array, and an image within its archive."""
        within = url
        while within and within not in self._places:
            within = within.rpartition("/")[0]
        return bool(within) or not self._places or any(url in place for place in self._places)
