"""Means of methods by dataset and scale, with the counts and notes that say how far to trust them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from srgauge.analysis.averages import finite_mean, pooled_psnr
from srgauge.analysis.by_metric import ByMetric
from srgauge.analysis.combining import combine
from srgauge.core.errors import RequestError
from srgauge.core.identity import examples, label
from srgauge.core.layout import Array
from srgauge.core.metric import PSNR, SSIM, Description
from srgauge.runs.columns import Row, codes, distinct, equals, flag_masks, numbers, partition
from srgauge.runs.stored import StoredRun, settings_of

_LABELS = ("protocol", "dataset", "scale", "method", "budget")
_COUNTS = ("pairs", "scored", "missing", "failed", "identical", "flagged")


@dataclass
class Statistics:
    """One metric within a ``Cell``. A value that does not exist is None.

    Attributes:
        metric: Its ``Description``.
        mean: Of the finite values.
        std: Their standard deviation.
        worst: The worst value of any image.
        best: Whether this mean is the best of those that compare with it, to the digits that papers print.

    Example:
        >>> cells = srgauge.open_run("demo-run").summary().cells
        >>> [cell.method for cell in cells if cell.scale == 2 and cell.statistics["psnr"].best]
        ['lanczos']
    """

    metric: Description
    mean: float | None
    std: float | None
    worst: float | None
    best: bool = False


@dataclass(kw_only=True)
class Cell(ByMetric):
    """One ``method`` on one ``dataset`` at one ``scale`` or size ``budget``, under one ``protocol``.

    Attributes:
        pairs: How many it has, of which ``scored``, ``missing``, ``failed``, ``identical`` and ``flagged`` count some.
        statistics: Each metric's ``Statistics``, by name; also as attributes such as ``psnr`` and ``psnr_std``.
        pooled_psnr: Of the squared error of all pixels together, identical pairs included.
        partial: Another method covers images that this one does not, or it missed its budget. It is not ranked.
        flags: How many pairs have each flag.
        worst: The names and scores of the pairs with the lowest SSIM.

    Example:
        >>> cell = srgauge.open_run("demo-run").summary().cells[0]
        >>> cell.method, cell.scale, cell.scored, cell.psnr > 20
        ('bicubic', 2, 6, True)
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
    statistics: dict[str, Statistics]
    pooled_psnr: float | None
    partial: bool = False
    flags: dict[str, int] = field(default_factory=dict)
    worst: list[Row] = field(default_factory=list)

    @property
    def column(self) -> str:
        """What this cell is compared within."""
        return label(self.dataset, None, self.scale, f"{self.budget:g} bpp" if self.budget else None)

    def record(self) -> dict[str, object]:
        """Its fields, flat, as CSV and JSON have them.

        Example:
            >>> srgauge.open_run("demo-run").summary().cells[0].record()["scored"]
            6
        """
        each = self.statistics.items()
        return {
            **{name: getattr(self, name) for name in (*_LABELS, *_COUNTS)},
            **{name: one.mean for name, one in each},
            "pooled_psnr": self.pooled_psnr,
            **{f"{name}_std": one.std for name, one in each},
            **{f"{name}_{'min' if one.metric.higher_is_better else 'max'}": one.worst for name, one in each},
            "partial": self.partial,
            **{f"best_{name}": one.best for name, one in each},
            "flags": self.flags,
            "worst": self.worst,
        }


@dataclass(kw_only=True)
class Means:
    """The data behind ``srgauge.Summary``, which describes its attributes."""

    cells: list[Cell]
    metrics: tuple[Description, ...]
    protocols: dict[str, str]
    average: str
    notes: list[str]
    unscored: int


def summarize(runs: Sequence[StoredRun], *, average: str = "image", worst: int = 3) -> Means:
    """Summarise one run or several. Protocols are never mixed in a mean."""
    if average not in ("image", "group"):
        raise RequestError(f"--average takes image or group, not {average!r}")
    metrics = tuple({metric.name: metric for run in runs for metric in run.metrics}.values())
    columns = _Columns(combine(runs, metrics), metrics, by_group=average == "group")
    cells: list[Cell] = []
    rivals: dict[tuple[str, str], list[tuple[Cell, Array]]] = {}
    for labels, rows in partition(columns.table, ("protocol", "dataset", "scale", "budget", "method")):
        cells.append(cell := columns.cell(labels, rows, worst))
        rivals.setdefault((cell.protocol, cell.column), []).append((cell, rows[columns.status["ok"][rows]]))

    versions = {(metric.name, metric.version) for run in runs for metric in run.metrics}
    mixed = [metric for metric in metrics if sum(name == metric.name for name, _ in versions) > 1]
    notes = [note for run in runs for note in _about_run(run)]
    notes += [f"The runs have different versions of {metric.title}, so it is not ranked." for metric in mixed]
    for members in rivals.values():
        columns.rank(members, [metric for metric in metrics if metric not in mixed])
        notes += _comparability(columns.table, members)
    return Means(
        cells=cells,
        metrics=metrics,
        protocols={protocol.label: protocol.describe() for run in runs for protocol in settings_of(run).protocols},
        average=average,
        notes=list(dict.fromkeys([*notes, *columns.cautions()])),
        unscored=sum(run.unscored.files for run in runs),
    )


class _Columns:
    """A table's columns, read once for all of its cells."""

    def __init__(self, table: pa.Table, metrics: Sequence[Description], *, by_group: bool) -> None:
        self.table, self._metrics = table, metrics
        self.status = {name: equals(table, "status", name) for name in ("ok", "missing", "error")}
        self._values = {name: numbers(table, name) for name in (*(metric.name for metric in metrics), "pixels")}
        self._flags, self._images = flag_masks(table), codes(table, ("group", "name", "reference_hash"))
        self._groups = codes(table, ("group",)) if by_group else None

    def cell(self, labels: Row, rows: Array, worst: int) -> Cell:
        psnr, ssim = self._values[PSNR.name][rows], self._values[SSIM.name][rows]
        marks = {name: mask[rows] for name, mask in sorted(self._flags.items()) if name != "identical"}
        lowest = np.lexsort((psnr, ssim))[:worst]
        shown = self.table.select(["group", "name", *(metric.name for metric in self._metrics)])
        return Cell(
            **labels,
            pairs=len(rows),
            scored=int(self.status["ok"][rows].sum()),
            missing=int(self.status["missing"][rows].sum()),
            failed=int(self.status["error"][rows].sum()),
            identical=int(np.isinf(psnr).sum()),
            flagged=int(np.any(list(marks.values()), axis=0).sum()),
            statistics={metric.name: self._statistics(metric, rows) for metric in self._metrics},
            pooled_psnr=pooled_psnr(psnr, self._values["pixels"][rows]),
            flags={name: int(mask.sum()) for name, mask in marks.items() if mask.any()},
            worst=shown.take(rows[lowest[np.isfinite(psnr[lowest])]]).to_pylist(),
        )

    def _statistics(self, metric: Description, rows: Array) -> Statistics:
        values = self._values[metric.name][rows]
        finite = values[np.isfinite(values)]
        return Statistics(
            metric,
            mean=finite_mean(values, None if self._groups is None else self._groups[rows]),
            std=float(finite.std(ddof=1)) if len(finite) > 1 else None,
            worst=None if np.isnan(values).all() else metric.sign * float(np.nanmin(metric.sign * values)),
        )

    def rank(self, members: list[tuple[Cell, Array]], metrics: Sequence[Description]) -> None:
        """Mark the best among the methods that cover every image that any of them covers."""
        covered = len(np.unique(np.concatenate([self._images[rows] for _, rows in members])))
        for cell, _ in members:
            cell.partial = cell.scored < covered or "off_budget" in cell.flags
        for metric in metrics:
            values = self._values[metric.name]
            rivals = [(cell.statistics[metric.name], rows) for cell, rows in members if not cell.partial]
            means = [(one, metric.sign * float(metric.text(one.mean))) for one, _ in rivals if one.mean is not None]
            # Infinite and absent values drop out of a mean, so the means may be over different images even so.
            used = {
                np.sort(self._images[rows[np.isfinite(values[rows])]]).tobytes()
                for one, rows in rivals
                if one.mean is not None
            }
            if len(means) > 1 and (len(used) == 1 or b"" in used):
                for one, mean in means:
                    one.best = mean == max(other for _, other in means)

    def cautions(self) -> Iterator[str]:
        for metric in self._metrics:
            if count := int((np.isnan(self._values[metric.name]) & self.status["ok"]).sum()):
                yield f"{count:,} scored rows have no {metric.title}, and its means leave them out."
        if (lossy := self._flags.get("lossy_reference")) is not None:
            codecs = ", ".join(distinct(self.table.filter(lossy), "reference_codec"))
            yield (
                f"Lossy references ({len(np.unique(self._images[lossy])):,}, {codecs}): scores reward copying their "
                "artefacts, and do not compare with scores against lossless originals."
            )


def _about_run(run: StoredRun) -> Iterator[str]:
    if not run.finished:
        yield f"The latest update of {run.name} did not finish; these are its scores from before."
    yield from run.unscored.notes()


def _comparability(table: pa.Table, members: list[tuple[Cell, Array]]) -> Iterator[str]:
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


def _savings(table: pa.Table, rows: Array) -> str:
    used = table.select(["reconstruction_codec", "reconstruction_subsampling"]).take(rows)
    return " and ".join(" ".join(filter(None, labels.values())) for labels, _ in partition(used, used.column_names))
