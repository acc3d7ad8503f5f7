"""On a worker: whether a task that gives no outcome is still using the processor or moving bytes."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from typing import ClassVar

import psutil

# Shares of one core. Waiting in a loop takes less than the first, and Dask's own chores less than the second.
_OWN_SHARE = 0.01
_HELPERS_SHARE = 0.2


class ThreadClock:
    """The processor time of a task, for other threads to read. It stays at 0 on systems that do not tell."""

    _running: ClassVar[set["ThreadClock"]] = set()
    _spent: ClassVar[float] = 0.0
    _lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self) -> None:
        self._id: int | None = None
        self._start = 0.0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds the task, in its thread."""
        with self._lock:
            if hasattr(time, "pthread_getcpuclockid"):
                self._id = time.pthread_getcpuclockid(threading.get_ident())
                self._start = time.clock_gettime(self._id)
            self._running.add(self)
        try:
            yield
        finally:
            with self._lock:
                ThreadClock._spent += self._seconds()
                self._running.remove(self)
                self._id = None

    def _seconds(self) -> float:
        return 0.0 if self._id is None else time.clock_gettime(self._id) - self._start

    def own(self) -> float:
        with self._lock:
            return self._seconds()

    @classmethod
    def helpers(cls) -> float:
        """The time of threads and child processes that run no task, so may work for any. It is slow to read."""
        children = processor_seconds(psutil.Process().children(recursive=True))
        with cls._lock:
            return time.process_time() - cls._spent - sum(clock._seconds() for clock in cls._running) + children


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
        self._own = clock.own()
        self._helpers: float | None = None

    def shows_life(self) -> bool:
        """Whether enough has happened since this last said so to count as progress over ``seconds``."""
        own, urls = self._clock.own(), {self._heard.popleft() for _ in range(len(self._heard))}
        if own - self._own > _OWN_SHARE * self._seconds or any(map(self._is_own, urls)) or self._is_helped():
            self._own, self._helpers = own, None
            return True
        return False

    def _is_helped(self) -> bool:
        now = ThreadClock.helpers()
        if self._helpers is None:
            self._helpers = now
        return now - self._helpers > _HELPERS_SHARE * self._seconds

    def _is_own(self, url: str) -> bool:
        """A chunk lies within its array, and an image within its archive."""
        within = url
        while within and within not in self._places:
            within = within.rpartition("/")[0]
        return bool(within) or not self._places or any(url in place for place in self._places)
