"""Add rows up into the cells of a summary, and rank those."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa

from srgauge.analysis.averages import Average, PooledPsnr
from srgauge.analysis.cells import COUNTS, Cell, Statistics
from srgauge.analysis.coverage import Coverage
from srgauge.analysis.keyed import KeyedSums, hashes
from srgauge.analysis.slices import SLICE, Slicer
from srgauge.analysis.tallies import Lowest, Owners, Tally
from srgauge.core.identity import BICUBIC, examples
from srgauge.core.layout import Array
from srgauge.core.metric import PSNR, SSIM, Description
from srgauge.runs.columns import Row, distinct, equals, flag_masks, numbers, present

_SAVING = ("reconstruction_codec", "reconstruction_subsampling")
CONTEST = ("protocol", "dataset", "scale", "budget")
_PLACES = 2  # the best and the second best


def _identity(cell: Cell) -> tuple[object, ...]:
    """That of its contest, then its method."""
    return *(getattr(cell, column) for column in CONTEST), *cell.by.values(), cell.method


class CellTotals:
    """What the rows seen so far add up to, for each cell. A *contest* is the cells that are ranked together."""

    def __init__(self, metrics: Sequence[Description], slicer: Slicer | None, *, by_group: bool, worst: int) -> None:
        self._metrics, self._slicer, self._by_group = metrics, slicer, by_group
        self._cells = Owners((*CONTEST, *([SLICE] if slicer else []), "method"))
        self._contests: dict[tuple[object, ...], int] = {}
        self._contest_of: list[int] = []
        self._counts = {name: Tally() for name in (*COUNTS, "waiting")}
        self._flags: dict[str, Tally] = defaultdict(Tally)
        self._averages, self._pooled = {metric.name: Average() for metric in metrics}, PooledPsnr()
        self._lacking = dict.fromkeys(self._averages, 0)
        self._worst = Lowest(worst, ties=(PSNR.name, "group", "name"))
        self._coverage = Coverage(list(self._averages))
        self._savings = Owners(("cell", *_SAVING))
        self._lossy, self._lossy_codecs = KeyedSums(), set[str]()

    def add(self, table: pa.Table) -> None:
        cells, scored = self._cells.of(table), equals(table, "status", "ok")
        values = {name: numbers(table, name) for name in (PSNR.name, SSIM.name, *self._averages)}
        flags = {name: mask for name, mask in flag_masks(table).items() if name != "identical"}
        counted = {
            "pairs": np.ones(len(table), bool),
            "scored": scored,
            "missing": equals(table, "status", "missing"),
            "failed": equals(table, "status", "error"),
            "identical": np.isinf(values[PSNR.name]),
            "flagged": np.any([np.zeros(len(table), bool), *flags.values()], axis=0),
            "waiting": ~present(table, "status"),
        }
        for name, mask in counted.items():
            self._counts[name].add(cells[mask])
        for name, mask in flags.items():
            self._flags[name].add(cells[mask])

        groups = hashes(table, ["group"]) if self._by_group else None
        for name, average in self._averages.items():
            average.add(cells, values[name], groups)
            self._lacking[name] += int((np.isnan(values[name]) & scored).sum())
        self._pooled.add(cells, values[PSNR.name], numbers(table, "pixels"))
        ssim = np.where(np.isnan(values[SSIM.name]), np.inf, values[SSIM.name])
        self._worst.add(table.select(["group", "name", *values]), np.flatnonzero(scored), order=ssim, owners=cells)
        saved = scored & ~equals(table, "reconstruction_codec", BICUBIC)
        self._savings.of(table.select(list(_SAVING)).append_column("cell", pa.array(cells)).filter(saved))

        images = hashes(table, ("group", "name", "reference_hash"))
        self._coverage.add(
            images[scored],
            cells=cells[scored],
            contests=self._contests_of(cells[scored]),
            values={name: values[name][scored] for name in self._averages},
        )
        if (lossy := flags.get("lossy_reference")) is not None:
            self._lossy.add(np.zeros(lossy.sum(), np.int64), images[lossy])
            self._lossy_codecs.update(distinct(table.select(["reference_codec"]).filter(lossy), "reference_codec"))

    def _contests_of(self, cells: Array) -> Array:
        for labels in self._cells.labels[len(self._contest_of) :]:
            contest = tuple(labels.values())[:-1]
            self._contest_of.append(self._contests.setdefault(contest, len(self._contests)))
        contests: Array = np.array(self._contest_of, np.int64)[cells]
        return contests

    def cells(self) -> list[Cell]:
        return [self._cell(number, labels) for number, labels in enumerate(self._cells.labels)]

    def _cell(self, number: int, labels: Row) -> Cell:
        counts: Row = {name: int(tally[number]) for name, tally in self._counts.items()}
        return Cell(
            **{column: value for column, value in labels.items() if column != SLICE},
            by=self._slicer.of(labels) if self._slicer else {},
            **counts,
            statistics={metric.name: self._statistics(metric, number) for metric in self._metrics},
            pooled_psnr=self._pooled[number],
            flags={name: int(count) for name in sorted(self._flags) if (count := self._flags[name][number])},
            worst=[row for row in self._worst.rows(number) if row[PSNR.name] not in (None, np.inf)],
        )

    def _statistics(self, metric: Description, cell: int) -> Statistics:
        average = self._averages[metric.name]
        return Statistics(
            metric,
            mean=average.mean(cell, by_group=self._by_group),
            std=average.std(cell),
            worst=average.extreme(cell, highest=not metric.higher_is_better),
        )

    def rank(self, cells: Sequence[Cell], metrics: Sequence[Description]) -> list[str]:
        """Mark the best of each contest, and say what makes it unfair. ``cells`` are sorted, and some quoted."""
        numbers = {tuple(labels.values()): number for number, labels in enumerate(self._cells.labels)}
        notes, savings = list[str](), self._saved()
        for _, contest in groupby(cells, lambda cell: _identity(cell)[:-1]):
            rivals = list(contest)
            own = {numbers[_identity(cell)]: cell for cell in rivals if not cell.quoted}
            if own:
                self._mark_partial(own, against_quoted=len(own) < len(rivals))
                notes += _comparability(own, savings)
            for metric in metrics:
                ranked = [cell for cell in rivals if not cell.partial and cell.statistics[metric.name].mean is not None]
                scored = [numbers[_identity(cell)] for cell in ranked if not cell.quoted]
                if len(ranked) > 1 and self._coverage.means_compare(metric.name, scored):
                    _mark_best([cell.statistics[metric.name] for cell in ranked])
        return notes

    def _mark_partial(self, rivals: dict[int, Cell], *, against_quoted: bool) -> None:
        """A method must cover every image that another covers. A quoted mean is taken to cover all."""
        covered = self._coverage.covered(self._contest_of[next(iter(rivals))], list(rivals))
        for cell in rivals.values():
            cell.partial = cell.scored < max(covered, cell.pairs if against_quoted else 0) or "off_budget" in cell.flags

    def _saved(self) -> dict[int, str]:
        """How the reconstructions of each cell that has a score were saved."""
        ways: dict[int, list[str]] = defaultdict(list)
        for _, labels in self._savings:
            ways[labels["cell"]].append(" ".join(filter(None, (labels[name] for name in _SAVING))))
        return {cell: " and ".join(own) for cell, own in ways.items()}

    def cautions(self) -> Iterator[str]:
        for metric in self._metrics:
            if count := self._lacking[metric.name]:
                yield f"{count:,} scored rows have no {metric.title}, and its means leave them out."
        if count := int(self._lossy.counts()[0]):
            yield (
                f"Lossy references ({count:,}, {', '.join(sorted(self._lossy_codecs))}): scores reward copying their "
                "artefacts, and do not compare with scores against lossless originals."
            )


def _mark_best(statistics: Sequence[Statistics]) -> None:
    """Means that are equal to the digits that papers print share a place."""
    means = [one.metric.sign * float(one.metric.text(one.mean)) for one in statistics]
    best, *second = sorted(set(means), reverse=True)[:_PLACES]
    for one, mean in zip(statistics, means, strict=True):
        one.best, one.second = mean == best, mean in second


def _comparability(rivals: dict[int, Cell], savings: dict[int, str]) -> Iterator[str]:
    cells = list(rivals.values())
    where = f" on {cells[0].column}" if cells[0].column else ""
    if cells[0].budget:
        if missed := [cell.method for cell in cells if "off_budget" in cell.flags]:
            yield f"Some files are not near their budget, so means over all images mislead: {examples(missed, 8)}."
    else:
        saved = {cell.method: savings[number] for number, cell in rivals.items() if number in savings}
        if len(set(saved.values())) > 1:
            listed = examples([f"{method}: {how}" for method, how in saved.items()], 6)
            yield f"Methods were saved with different codecs or subsampling ({listed}), which their scores reflect too."
    if partial := [
        f"{cell.method} ({cell.scored:,})" for cell in cells if cell.partial and "off_budget" not in cell.flags
    ]:
        yield f"Methods cover different images{where}. Not ranked, with the pairs scored: {examples(partial, 8)}."
