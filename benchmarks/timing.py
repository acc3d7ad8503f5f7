"""Time calls and whole processes, and print the figures as Markdown."""

import contextlib
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import psutil

import srgauge
from inputs import DATA

PROGRAM = str(Path(sys.executable).with_name("srgauge"))
RUN = DATA / "run"


class Timed(NamedTuple):
    """Seconds, output, and peak resident megabytes: of the first process, of its largest child, and of all.

    ``processor`` is the seconds that the first process used itself, and ``all_processor`` those of all.
    """

    seconds: float
    output: str
    driver: float
    worker: float
    total: float
    processor: float
    all_processor: float


def call(function, repeats=7):
    """The median seconds of a call, after one that is not counted."""
    function()
    return statistics.median(once(function) for _ in range(repeats))


def once(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def process(*command, codes=(0,), environment=None):
    """One whole process. Memory is sampled ten times a second."""
    peaks, used = [0, 0, 0], Counter()
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        started = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=environment)
        child = psutil.Process(started.pid)
        family, waiter = [], ThreadPoolExecutor(1).submit(lambda: (started.wait(), time.perf_counter()))
        while not wait([waiter], 0.1).done:
            with contextlib.suppress(psutil.Error):
                seconds = time.perf_counter() - start
                if seconds < 4 or seconds % 5 < 0.2:  # finding them is slow
                    family = child.children(recursive=True)
                used |= Counter({one.pid: sum(one.cpu_times()[:2]) for one in (child, *family)})
                own, others = child.memory_info().rss, [one.memory_info().rss for one in family]
                peaks = list(map(max, peaks, (own, max(others, default=0), own + sum(others))))
        code, stop = waiter.result()
        output.seek(0)
        text = output.read()
    if code not in codes:
        raise RuntimeError(f"{command} exited {code}:\n{text}")
    return Timed(stop - start, text, *(peak / 2**20 for peak in peaks), used[child.pid], used.total())


def fresh():
    shutil.rmtree(RUN, ignore_errors=True)
    return RUN


def score(*arguments, **options):
    """``srgauge score`` into an empty folder. Its output is its mean scores."""
    timed = process(PROGRAM, "score", *arguments, "-o", fresh(), **options)
    cell = srgauge.open_run(RUN).summary().cells[0]
    return timed._replace(output=json.dumps([cell.psnr, cell.ssim]))


def peer(*arguments):
    fresh()
    return process(sys.executable, Path(__file__).with_name("peers.py"), *arguments)


def side_by_side(rounds, **contenders):
    """Each contender's median round. They take turns, so that drift in the machine hits all alike."""
    results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name].append(contender())
    return {name: sorted(times)[len(times) // 2] for name, times in results.items()}


def require_agreement(ours, theirs):
    """Contenders must give the same PSNR and SSIM. The tolerance allows for peers that work in float32."""
    ours, theirs = (
        json.loads(one.output.splitlines()[-1]) if isinstance(one, Timed) else one for one in (ours, theirs)
    )
    if abs(ours[0] - theirs[0]) > 1e-4 or abs(ours[1] - theirs[1]) > 2e-6:
        raise RuntimeError(f"the contenders disagree: {ours} and {theirs}")


def table(title, *header):
    print(f"\n### {title}\n")
    row(*header)
    row(*["---"] * len(header))


def row(*cells):
    print(
        "|",
        " | ".join(
            f"{cell:.3g}"
            if isinstance(cell, float) and cell < 100
            else f"{cell:,.0f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        ),
        "|",
        flush=True,
    )


def target(work, value, against, goal, *, at_least=True):
    """A row that sets srgauge's figure beside another. ``at_least`` is for speed-ups, and otherwise it is a share."""
    ratio = against / value if at_least else value / against
    met = "" if goal is None else "" if (ratio >= goal if at_least else ratio <= goal) else " **missed**"
    row(
        work,
        value,
        against,
        f"{ratio:.2f}",
        "" if goal is None else f"{'at least' if at_least else 'at most'} {goal}{met}",
    )


def targets(title, unit="s"):
    table(title, "Work", f"srgauge ({unit})", f"Against ({unit})", "Ratio", "Target")
