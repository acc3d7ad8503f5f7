"""Compare codecs at equal file size."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Unpack

import numpy as np

from srgauge.analysis.columns import codes, equals, finite_mean, flag_masks, numbers, partition
from srgauge.analysis.run import Run, carry_out
from srgauge.core.errors import printable
from srgauge.core.options import CodecOptions, PathLike, checked
from srgauge.images.encoders import NEAR
from srgauge.render.grids import Grid, number


def compare_codecs(
    reference: PathLike,
    output: PathLike,
    *,
    client: Any = None,
    processes: bool = False,
    **options: Unpack[CodecOptions],
) -> Run:
    """Encode each reference with each codec as close under each budget as it can get, and score the results.

    The run is an ordinary one, with methods such as ``webp@0.5`` and the files in ``encoded/``.
    """
    from srgauge.engine.request import request_for

    return carry_out(request_for(reference, None, output, checked(CodecOptions, options), client, processes))


class Standing(NamedTuple):
    """One codec at one budget. ``near`` counts its files that came near the budget, out of ``images``.

    The means are over the ``compared`` images: those on which every ranked codec came near. A codec with
    no image compared has no scores, and its ``bpp`` is what it reached on all of them.
    """

    protocol: str
    dataset: str | None
    budget: float
    codec: str
    images: int
    near: int
    compared: int
    bpp: float | None
    psnr: float | None
    ssim: float | None


def standings(run: Run) -> Iterator[list[Standing]]:
    """The codecs at each protocol, dataset and budget. There are none for a run that has no budgets."""
    table = run.scores.filter(run.scores["budget"].is_valid())
    near = equals(table, "status", "ok") & ~flag_masks(table).get("off_budget", np.False_)
    images = codes(table, ("scale", "group", "name"))
    bpp, psnr, ssim = (numbers(table, name) for name in ("reconstruction_bpp", "psnr", "ssim"))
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
            means = (
                finite_mean(bpp[used if len(used) else rows]),
                finite_mean(psnr[used]),
                finite_mean(ssim[used]),
            )
            group.append(Standing(*labels.values(), codec, len(rows), len(reached[codec]), len(used), *means))  # type: ignore[call-arg]
        yield group


def grid(run: Run, protocol: str) -> Grid:
    rows = []
    for group in standings(run):
        ranked = [one for one in group if one.compared]
        for one in group if group[0].protocol == protocol else ():
            wins = [
                metric.upper()
                for metric in ("psnr", "ssim")
                if len(ranked) > 1 and getattr(one, metric) is not None
                if getattr(one, metric) >= max(getattr(other, metric) or 0 for other in ranked)
            ]
            remark = f"best {' and '.join(wins)}" if wins else "" if one.compared else "cannot come near; not compared"
            budget = f"{one.dataset or ''} {one.budget:g}".strip()
            scores = number(one.bpp, 3), number(one.psnr, 4), number(one.ssim, 5)
            rows.append([budget, one.codec, *scores, f"{one.near} of {one.images}", str(one.compared), remark])
    return Grid(["Budget", "Codec", "Reached", "PSNR", "SSIM", "Near", "Compared", ""], rows, 2, trailing_text=True)


LEGEND = (
    f"Budgets and sizes reached are in bits per pixel. A file is near its budget if it uses {NEAR:.0%} to 100% of it. "
    "Means are over the images on which every compared codec came near, which may differ between budgets."
)


def describe(run: Run) -> str:
    """Which codec keeps more at each size."""
    blocks = [f"Protocol {one.describe()}\n\n{grid(run, one.label).text()}" for one in run.settings.protocols]
    return "\n\n".join([*blocks, "\n".join(map(printable, [LEGEND, *run.summary().notes]))])
