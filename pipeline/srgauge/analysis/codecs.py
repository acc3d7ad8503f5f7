"""Compare codecs at equal file size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srgauge.analysis.averages import finite_mean
from srgauge.analysis.matching import score_columns
from srgauge.runs.columns import codes, equals, flag_masks, numbers, partition, present
from srgauge.runs.stored import StoredRun, table_of


class Standing(NamedTuple):
    """One codec at one budget. ``near`` counts its files that came near the budget, out of ``images``.

    ``means`` has each metric's, over the ``compared`` images: those on which every ranked codec came near. A
    codec with no image compared has no scores, and its ``bpp`` is what it reached on all of them.
    """

    protocol: str
    dataset: str | None
    budget: float
    codec: str
    images: int
    near: int
    compared: int
    bpp: float | None
    means: dict[str, float | None]


def standings(run: StoredRun) -> Iterator[list[Standing]]:
    """The codecs at each protocol, dataset and budget. There are none for a run that has no budgets."""
    scores = table_of(run)
    if not any(present(piece, "budget").any() for piece in scores.select(["budget"])):
        return
    table = scores.read([*score_columns(run, with_channels=False), "budget", "flags", "reconstruction_bpp"])
    table = table.filter(present(table, "budget"))
    near = equals(table, "status", "ok") & ~flag_masks(table).get("off_budget", np.False_)
    images, bpp = codes(table, ("scale", "group", "name")), numbers(table, "reconstruction_bpp")
    values = {metric.name: numbers(table, metric.name) for metric in run.metrics}
    for labels, members in partition(table, ("protocol", "dataset", "budget")):
        codecs = {
            one["method"].rpartition("@")[0]: members[rows] for one, rows in partition(table.take(members), ("method",))
        }
        reached = {codec: set(images[rows[near[rows]]].tolist()) for codec, rows in codecs.items()}
        common, ranked = set(images[members].tolist()), set()
        for codec in sorted(reached, key=lambda codec: -len(reached[codec])):
            if common & reached[codec]:
                common &= reached[codec]
                ranked.add(codec)
        group = []
        for codec, rows in codecs.items():
            used = rows[np.isin(images[rows], list(common))] if codec in ranked else rows[:0]
            standing = Standing(
                **labels,
                codec=codec,
                images=len(rows),
                near=len(reached[codec]),
                compared=len(used),
                bpp=finite_mean(bpp[used if len(used) else rows]),
                means={name: finite_mean(column[used]) for name, column in values.items()},
            )
            group.append(standing)
        yield group
