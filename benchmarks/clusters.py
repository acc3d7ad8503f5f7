"""A simulation of a large cluster. The driver and the scheduler are real, and the workers sleep instead of scoring."""

import contextlib
import time

from distributed import Client

import sleeping
import srgauge
from inputs import png_pairs
from interfaces import LOOPBACK, server
from timing import fresh, row, table

PROCESSES, THREADS = 8, 64
PAIRS = 300_000
GOAL = 0.9


@contextlib.contextmanager
def sleeping_cluster():
    """A client, and the scheduler's process."""
    with contextlib.ExitStack() as stack:
        port, scheduler = stack.enter_context(server("dask", "scheduler", *LOOPBACK, "--port", "{port}"))
        address = f"tcp://127.0.0.1:{port}"
        options = f"--nthreads={THREADS}", "--no-nanny", "--memory-limit=0", "--preload", sleeping.__file__
        for _ in range(PROCESSES):
            stack.enter_context(server("dask", "worker", address, *LOOPBACK, *options))
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(PROCESSES)
        yield client, scheduler


def simulation():
    """Busy is the share of the threads' time, from the first task's start to the last one's end, that pairs take."""
    threads, folders = PROCESSES * THREADS, png_pairs(PAIRS)
    with sleeping_cluster() as (client, scheduler):
        options = {"client": client, "protocol": "sr", "scale": 4, "maps": "none"}
        srgauge.evaluate(*png_pairs(2 * PROCESSES), fresh(), **options)  # each worker scores its one pair
        client.run(lambda dask_worker: dask_worker.spans.clear())
        output = fresh()
        before = time.process_time(), sum(scheduler.cpu_times()[:2])
        assert srgauge.evaluate(*folders, output, **options).complete
        driver, scheduling = time.process_time() - before[0], sum(scheduler.cpu_times()[:2]) - before[1]
        spans = [span for one in client.run(lambda dask_worker: dask_worker.spans).values() for span in one]
    seconds = max(end for _, end in spans) - min(start for start, _ in spans)
    busy = PAIRS * sleeping.SECONDS_A_PAIR / (threads * seconds)
    table(
        f"A simulation: {threads} worker threads that sleep {1e3 * sleeping.SECONDS_A_PAIR:g} ms for each 2K pair",
        "Pairs",
        "Tasks",
        "Scoring (s)",
        "Driver (µs a pair)",
        "Scheduler (ms a task)",
        "Busy",
        "Target",
    )
    goal = f"at least {GOAL:.0%}{'' if busy >= GOAL else ' **missed**'}"
    row(
        f"{PAIRS:,}",
        f"{len(spans):,}",
        seconds,
        1e6 * driver / PAIRS,
        1e3 * scheduling / len(spans),
        f"{busy:.1%}",
        goal,
    )
