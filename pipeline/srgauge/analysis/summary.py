"""Means of methods by dataset and scale, with the counts and notes that say how far to trust them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.analysis.columns import (
    SERIES,
    codes,
    equals,
    finite_mean,
    flag_masks,
    numbers,
    partition,
    pooled_psnr,
)
from srgauge.analysis.run import Run
from srgauge.core.errors import RequestError
from srgauge.core.layout import Array
from srgauge.datasets.pairs import examples, label

PSNR_DIGITS, SSIM_DIGITS = 2, 4
"""The digits that papers print. Methods that are equal to these digits share first place."""

_USED = (
    *SERIES,
    *("group", "name", "budget", "status", "psnr", "ssim", "pixels", "flags", "reference_hash"),
    *("reference_codec", "reconstruction_codec", "reconstruction_subsampling"),
)


@dataclass
class Cell:
    """One method on one dataset at one scale, under one protocol.

    ``psnr`` is the mean of the finite values; ``pooled_psnr`` is of the pooled error and includes identical
    pairs. ``partial`` says that another method covers images that this one does not, or that it missed a
    size budget; it is then not ranked. ``worst`` holds the names and scores of the lowest SSIM.
    """

    protocol: str
    dataset: str | None
    scale: int | None
    method: str
    budget: float | None
    pairs: int
    scored: int
    missing: int
    failed: int
    identical: int
    flagged: int
    psnr: float | None
    ssim: float | None
    pooled_psnr: float | None
    psnr_std: float | None
    ssim_std: float | None
    psnr_min: float | None
    ssim_min: float | None
    partial: bool = False
    best_psnr: bool = False
    best_ssim: bool = False
    flags: dict[str, int] = field(default_factory=dict)
    worst: list[dict[str, Any]] = field(default_factory=list)

    @property
    def column(self) -> str:
        """What this cell is compared within."""
        return label(self.dataset, None, self.scale, (self.budget and f"{self.budget:g} bpp") or None)


@dataclass
class Summary:
    """``protocols`` describes each protocol by its label. ``notes`` are cautions about validity."""

    cells: list[Cell]
    protocols: dict[str, str]
    average: str
    notes: list[str]

    def format(self, style: str = "text") -> str:
        """As text, markdown, latex, csv or json."""
        from srgauge.render.summary import render

        return render(self, style)

    def __str__(self) -> str:
        return self.format()


def summarize(runs: Sequence[Run], *, average: str = "image", worst: int = 3) -> Summary:
    """Summarise one run or several. Protocols are never mixed in a mean."""
    if average not in ("image", "group"):
        raise RequestError(f"--average takes image or group, not {average!r}")
    table = _combine(runs)
    values = {name: numbers(table, name) for name in ("psnr", "ssim", "pixels")}
    status = {name: equals(table, "status", name) for name in ("ok", "missing", "error")}
    flags, images = flag_masks(table), codes(table, ("group", "name", "reference_hash"))
    groups = codes(table, ("group",)) if average == "group" else None

    cells: list[Cell] = []
    rivals: dict[tuple[str, str], list[tuple[Cell, Array]]] = {}
    for labels, rows in partition(table, (*SERIES[:3], "budget", "method")):
        psnr, ssim, within = (
            values["psnr"][rows],
            values["ssim"][rows],
            None if groups is None else groups[rows],
        )
        marks = {name: mask[rows] for name, mask in sorted(flags.items()) if name != "identical"}
        lowest = rows[np.lexsort((psnr, ssim))[:worst]]
        cell = Cell(
            **labels,
            pairs=len(rows),
            scored=int(status["ok"][rows].sum()),
            missing=int(status["missing"][rows].sum()),
            failed=int(status["error"][rows].sum()),
            identical=int(np.isinf(psnr).sum()),
            flagged=int(np.any(list(marks.values()), axis=0).sum()),
            psnr=finite_mean(psnr, within),
            ssim=finite_mean(ssim, within),
            pooled_psnr=pooled_psnr(psnr, values["pixels"][rows]),
            psnr_std=_spread(psnr),
            ssim_std=_spread(ssim),
            psnr_min=_least(psnr),
            ssim_min=_least(ssim),
            flags={name: int(mask.sum()) for name, mask in marks.items() if mask.any()},
            worst=table.select(("group", "name", "psnr", "ssim"))
            .take(lowest[np.isfinite(values["psnr"][lowest])])
            .to_pylist(),
        )
        cells.append(cell)
        rivals.setdefault((cell.protocol, cell.column), []).append((cell, rows[status["ok"][rows]]))

    notes = [
        f"The latest update of {run.name} did not finish; these are its scores from before."
        for run in runs
        if not run.finished
    ]
    for members in rivals.values():
        _rank(members, images, values["psnr"])
        notes += _comparability(table, members)
    if "lossy_reference" in flags:
        codecs = ", ".join(table["reference_codec"].filter(flags["lossy_reference"]).unique().to_pylist())
        count = len(np.unique(images[flags["lossy_reference"]]))
        notes.append(
            f"Lossy references ({count:,}, {codecs}): scores reward copying their artefacts, and do not compare "
            "with scores against lossless originals."
        )
    protocols = {protocol.label: protocol.describe() for run in runs for protocol in run.settings.protocols}
    return Summary(cells, protocols, average, list(dict.fromkeys(notes)))


def _spread(values: Array) -> float | None:
    finite = values[np.isfinite(values)]
    return float(finite.std(ddof=1)) if len(finite) > 1 else None


def _least(values: Array) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmin(values))


def _rank(members: list[tuple[Cell, Array]], images: Array, psnr: Array) -> None:
    """Mark the best among the methods that cover every image that any of them covers."""
    covered = len(np.unique(np.concatenate([images[rows] for _, rows in members])))
    for cell, _ in members:
        cell.partial = cell.scored < covered or "off_budget" in cell.flags
    whole = [(cell, rows) for cell, rows in members if not cell.partial]
    # An identical pair drops out of a mean PSNR, so those means may be over different images too.
    finite = {np.sort(images[rows[np.isfinite(psnr[rows])]]).tobytes() for _, rows in whole}
    for metric, digits in (("psnr", PSNR_DIGITS), ("ssim", SSIM_DIGITS)):
        means = [(cell, round(getattr(cell, metric), digits)) for cell, _ in whole if getattr(cell, metric) is not None]
        if len(means) > 1 and (metric == "ssim" or len(finite) == 1 or b"" in finite):
            for cell, mean in means:
                setattr(cell, f"best_{metric}", mean == max(other for _, other in means))


def _comparability(table: Any, members: list[tuple[Cell, Array]]) -> Iterator[str]:
    first = members[0][0]
    where = f" on {first.column}" if first.column else ""
    if first.budget:
        if missed := [cell.method for cell, _ in members if "off_budget" in cell.flags]:
            yield f"Some files are not near their budget, so means over all images mislead: {examples(missed, 8)}."
    elif len(members) > 1:
        saved = {cell.method: _savings(table, rows) for cell, rows in members if len(rows)}
        if len(set(saved.values())) > 1:
            listed = examples([f"{method}: {how}" for method, how in saved.items()], 6)
            yield f"Methods were saved with different codecs or subsampling ({listed}), which their scores reflect too."
    if partial := [
        f"{cell.method} ({cell.scored:,})" for cell, _ in members if cell.partial and "off_budget" not in cell.flags
    ]:
        yield f"Methods cover different images{where}. Not ranked, with the pairs scored: {examples(partial, 8)}."


def _savings(table: Any, rows: Array) -> str:
    used = table.select(("reconstruction_codec", "reconstruction_subsampling")).take(rows)
    return " and ".join(" ".join(filter(None, labels.values())) for labels, _ in partition(used, used.column_names))


def _combine(runs: Sequence[Run]) -> Any:
    """One table. Run names tell apart unlabelled datasets that differ, and methods that occur twice."""
    parts = [run.scores.select(_USED) for run in runs]
    if len(parts) == 1:
        return parts[0]
    names = [run.name for run in runs]
    names = [f"{name} {index + 1}" if names.count(name) > 1 else name for index, name in enumerate(names)]
    hashes = [set(part["reference_hash"].filter(part["dataset"].is_null()).drop_null().to_pylist()) for part in parts]
    homes = [next((name for name, other in zip(names, hashes, strict=True) if own & other), None) for own in hashes]
    if len(set(filter(None, homes))) > 1:
        parts = [
            _with(part, "dataset", pc.fill_null(part["dataset"], home or name))
            for part, home, name in zip(parts, homes, names, strict=True)
        ]
    series = [[tuple(labels.values()) for labels, _ in partition(part, SERIES)] for part in parts]
    counts = Counter(one for own in series for one in own)
    for index, (part, own) in enumerate(zip(parts, series, strict=True)):
        twice = pa.array({one[-1] for one in own if counts[one] > 1}, pa.string())
        renamed = pc.binary_join_element_wise(part["method"], f"({names[index]})", " ")
        parts[index] = _with(part, "method", pc.if_else(pc.is_in(part["method"], twice), renamed, part["method"]))
    return pa.concat_tables(parts)


def _with(table: Any, column: str, values: Any) -> Any:
    return table.set_column(table.column_names.index(column), column, values)
