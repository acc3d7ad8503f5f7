"""The driver on millions of tiny pairs: its memory, and the processor time of it and its scheduler."""

import os

from inputs import made_once, png_pairs
from timing import PROGRAM, RUN, fresh, process, row, table

CLIP = 100_000
MEMORY = 600  # MiB
MICROSECONDS = 15


def tiny_pairs(count):
    """Pairs of 16 x 16 in clips. Each clip is a link to one folder, so every file is listed, examined and read."""

    def make(folder):
        for side in png_pairs(CLIP, (16, 16)):
            (folder / side.name).mkdir()
            for clip in range(count // CLIP):
                os.symlink(side, folder / side.name / f"clip{clip:03}")

    folder = made_once(f"clips-{count}", make)
    return folder / "hr", folder / "bicubic"


def measure(*counts):
    table(
        "Pairs of 16 x 16, no maps, on the embedded cluster, whose scheduler is in the driver's process",
        "Pairs",
        "Work",
        "Seconds",
        f"Peak of the driver (MiB; under {MEMORY})",
        f"Its processor time for a pair (µs; at most {MICROSECONDS})",
        "That of all processes (µs)",
    )
    for count in counts:
        command = PROGRAM, "score", *tiny_pairs(count), "--maps", "none", "-o", RUN
        fresh()
        for work in ("scoring", "repeating the finished run"):
            timed = process(*command)
            each = 1e6 * timed.processor / count
            memory = f"{timed.driver:.0f}" + (" **missed**" if timed.driver >= MEMORY else "")
            cost = f"{each:.1f}" + (" **missed**" if each > MICROSECONDS else "")
            row(f"{count:,}", work, timed.seconds, memory, cost, 1e6 * timed.all_processor / count)


def million():
    measure(1_000_000)


def ten_million():
    measure(1_000_000, 10_000_000)
