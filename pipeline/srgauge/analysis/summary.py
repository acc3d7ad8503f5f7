"""Means of methods by dataset and scale, with the counts and notes that say how far to trust them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from srgauge.analysis.averages import Average, PooledPsnr
from srgauge.analysis.cells import COUNTS, Cell, Statistics, column_of
from srgauge.analysis.combining import USED, combine
from srgauge.analysis.coverage import Coverage
from srgauge.analysis.keyed import KeyedSums, hashes
from srgauge.analysis.tallies import Lowest, Owners, Tally
from srgauge.core.errors import RequestError
from srgauge.core.identity import examples
from srgauge.core.layout import Array
from srgauge.core.metric import PSNR, SSIM, Description
from srgauge.runs.columns import Row, distinct, equals, flag_masks, numbers, present
from srgauge.runs.progress import Results, published, so_far
from srgauge.runs.stored import StoredRun

_SAVING = ("reconstruction_codec", "reconstruction_subsampling")


@dataclass(kw_only=True)
class Means:
    """The data behind ``srgauge.Summary``, which describes its attributes."""

    cells: list[Cell]
    metrics: tuple[Description, ...]
    protocols: dict[str, str]
    average: str
    notes: list[str]
    unscored: int
    finished: bool
    waiting: int


def summarize(runs: Sequence[StoredRun], *, average: str = "image", worst: int = 3, in_progress: bool = True) -> Means:
    """Summarise one run or several, a piece at a time. Protocols are never mixed in a mean.

    Without ``in_progress``, a run whose update has not finished gives its table from before.
    """
    if average not in ("image", "group"):
        raise RequestError(f"--average takes image or group, not {average!r}")
    results = [so_far(run, USED) if in_progress else published(run) for run in runs]
    metrics = tuple({metric.name: metric for one in results for metric in one.metrics}.values())
    totals = _Totals(metrics, by_group=average == "group", worst=worst)
    for table in combine(results, metrics):
        totals.add(table)

    versions = {(metric.name, metric.version) for one in results for metric in one.metrics}
    mixed = [metric for metric in metrics if sum(name == metric.name for name, _ in versions) > 1]
    notes = [note for one in results for note in _about_run(one)]
    notes += [f"The runs have different versions of {metric.title}, so it is not ranked." for metric in mixed]
    cells, savings = totals.cells(), totals.savings()
    for contest, rivals in totals.contests(cells).items():
        totals.rank(contest, rivals, [metric for metric in metrics if metric not in mixed])
        notes += _comparability(rivals, savings)
    return Means(
        cells=list(cells.values()),
        metrics=metrics,
        protocols={protocol.label: protocol.describe() for one in results for protocol in one.settings.protocols},
        average=average,
        notes=list(dict.fromkeys([*notes, *totals.cautions()])),
        unscored=sum(one.run.unscored.files for one in results),
        finished=all(one.run.finished for one in results),
        waiting=sum(one.progress.waiting for one in results if one.progress),
    )


class _Totals:
    """What the rows seen so far add up to, for each cell. A *contest* is the cells that are ranked together."""

    def __init__(self, metrics: Sequence[Description], *, by_group: bool, worst: int) -> None:
        self._metrics, self._by_group = metrics, by_group
        self._cells = Owners(("protocol", "dataset", "scale", "budget", "method"))
        self._contests: dict[tuple[str, str], int] = {}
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
        values = {name: numbers(table, name) for name in self._averages}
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
        self._savings.of(table.select(list(_SAVING)).append_column("cell", pa.array(cells)).filter(scored))

        images = hashes(table, ("group", "name", "reference_hash"))
        self._coverage.add(
            images[scored],
            cells=cells[scored],
            contests=self._contests_of(cells[scored]),
            values={name: one[scored] for name, one in values.items()},
        )
        if (lossy := flags.get("lossy_reference")) is not None:
            self._lossy.add(np.zeros(lossy.sum(), np.int64), images[lossy])
            self._lossy_codecs.update(distinct(table.select(["reference_codec"]).filter(lossy), "reference_codec"))

    def _contests_of(self, cells: Array) -> Array:
        for labels in self._cells.labels[len(self._contest_of) :]:
            contest = labels["protocol"], column_of(labels["dataset"], labels["scale"], labels["budget"])
            self._contest_of.append(self._contests.setdefault(contest, len(self._contests)))
        contests: Array = np.array(self._contest_of, np.int64)[cells]
        return contests

    def cells(self) -> dict[int, Cell]:
        """By number, in order of their labels."""
        return {number: self._cell(number, labels) for number, labels in self._cells}

    def _cell(self, number: int, labels: Row) -> Cell:
        counts: Row = {name: int(tally[number]) for name, tally in self._counts.items()}
        return Cell(
            **labels,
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

    def contests(self, cells: dict[int, Cell]) -> dict[int, dict[int, Cell]]:
        contests: dict[int, dict[int, Cell]] = defaultdict(dict)
        for number, cell in cells.items():
            contests[self._contest_of[number]][number] = cell
        return contests

    def rank(self, contest: int, rivals: dict[int, Cell], metrics: Sequence[Description]) -> None:
        """Mark the best among the methods that cover every image that any of them covers."""
        covered = self._coverage.covered(contest, list(rivals))
        for cell in rivals.values():
            cell.partial = cell.scored < covered or "off_budget" in cell.flags
        for metric in metrics:
            each = {number: cell.statistics[metric.name] for number, cell in rivals.items() if not cell.partial}
            means = {
                number: metric.sign * float(metric.text(one.mean))
                for number, one in each.items()
                if one.mean is not None
            }
            if len(means) > 1 and self._coverage.means_compare(metric.name, list(means)):
                best = max(means.values())
                for number, mean in means.items():
                    each[number].best = mean == best

    def savings(self) -> dict[int, str]:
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


def _about_run(results: Results) -> Iterator[str]:
    run, progress = results.run, results.progress
    if progress:
        why = run.cause or "it is in progress, or was interrupted"
        yield (
            f"The latest update of {run.name} has not finished ({why}); these are its scores so far, "
            f"with {progress.finished:,} pairs finished and {progress.waiting:,} waiting."
        )
    elif not run.finished:
        yield f"The latest update of {run.name} did not finish; these are its scores from before."
    yield from run.unscored.notes()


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
