"""A thread that does the jobs of one other thread, and that does not keep the process from ending.

It is the same one each time, until it hangs, because the memory allocator and the kernel keep buffers for each thread.
"""

import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue

_Job = Callable[[], None]
_own = threading.local()


class _Deputy:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job | None] = SimpleQueue()
        threading.Thread(target=_serve, args=(self.jobs,), name="srgauge-task", daemon=True).start()
        weakref.finalize(self, self.jobs.put, None)


def _serve(jobs: SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        job()
        del job  # it holds its task's data


def start(job: _Job) -> None:
    if not hasattr(_own, "deputy"):
        _own.deputy = _Deputy()
    _own.deputy.jobs.put(job)


def dismiss() -> None:
    """The caller's deputy ends if its job ever does, and the next job gets a new one."""
    del _own.deputy
