"""Whether one method of a run is really better than another: their differences pair by pair, under a paired t test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from srgauge.analysis.averages import Moments, t_test
from srgauge.analysis.keyed import KeyedSums, hashes
from srgauge.analysis.order import Given, Order, chosen_metrics
from srgauge.analysis.summary import about_run
from srgauge.analysis.tallies import Owners, Tally
from srgauge.core.errors import RequestError
from srgauge.core.identity import examples, label
from srgauge.core.layout import Array
from srgauge.core.metric import Description
from srgauge.core.result_options import CompareOptions
from srgauge.runs.columns import SERIES, equals, find_rows, numbers, present
from srgauge.runs.merging import Side, in_step
from srgauge.runs.progress import published
from srgauge.runs.schema import IDENTITY
from srgauge.runs.scores import ScoreTable
from srgauge.runs.stored import StoredRun, table_of

_SET = ("protocol", "dataset", "scale")
_PAIR = tuple(column for column in IDENTITY if column != "method")
_MUST_AGREE = ("reference_hash", "mask_hash")


@dataclass(frozen=True, kw_only=True)
class Difference:
    """B less A in one ``metric``, on one ``dataset`` at one ``scale``, under one ``protocol``.

    Attributes:
        n: How many differences were tested. ``over`` says whether they are of ``images`` or of ``groups``.
        difference: Their mean, or None if there are none.
        low: The lower end of its 95% interval, or None if ``n`` is under 2.
        high: The upper end.
        p: The two-sided p-value of the paired t test. None if ``n`` is under 2, or if nothing differs.
        wins: On how many of the ``n`` B is better, by the metric's direction.
        losses: On how many it is worse.

    Example:
        >>> row = srgauge.compare("demo-run", "bicubic", "lanczos").rows[0]
        >>> row.scale, row.metric, row.n, row.wins, row.low > 0
        (2, 'psnr', 6, 6, True)
    """

    dataset: str | None
    scale: int | None
    protocol: str
    metric: str
    n: int
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    wins: int
    losses: int
    over: str


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """The data behind ``srgauge.Differences``, which describes its attributes."""

    a: str
    b: str
    rows: list[Difference]
    metrics: tuple[Description, ...]
    notes: list[str]


def contrast(run: StoredRun, a: str, b: str, options: CompareOptions) -> Contrast:
    """The two methods are read side by side, a piece at a time."""
    if a == b:
        raise RequestError(f"A and B are both {a!r}; give two different methods")
    order, metrics = Order({**options, "method": (a, b)}), chosen_metrics(run.metrics, options["metric"])
    table, given, counts = table_of(run), Given(run), dict.fromkeys((a, b), 0)
    for piece in table.select([*SERIES, *given.columns]):
        order.see(piece, given)
        for method in counts:
            counts[method] += int(equals(order.shown(piece), "method", method).sum())
    order.require_chosen(any_shown=any(counts.values()))

    schema = table.side([*_PAIR, *_MUST_AGREE, "status", *(metric.name for metric in metrics)]).schema
    sums = _Sums(metrics, over_groups=options["over"] == "group")
    for pieces in in_step([Side(_Method(table, order, *one), schema) for one in counts.items()], _PAIR):
        sums.add(*(piece.filter(equals(piece, "status", "ok")) for piece in pieces))
    if not (rows := sums.rows(order)):
        raise RequestError(f"{a} and {b} have no scored image in common; names, datasets and scales must match")
    return Contrast(a=a, b=b, rows=rows, metrics=metrics, notes=[*about_run(published(run)), *sums.notes(a, b)])


@dataclass(frozen=True)
class _Method:
    """The ``length`` rows of one method that are shown."""

    table: ScoreTable
    order: Order
    method: str
    length: int

    def __len__(self) -> int:
        return self.length

    def select(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for piece in map(self.order.shown, self.table.select(list(dict.fromkeys([*columns, *SERIES])))):
            yield piece.filter(equals(piece, "method", self.method)).select(list(columns))


class _Sample:
    """One metric's independent differences, for each owner."""

    def __init__(self, metric: Description, over: str) -> None:
        self._metric, self._over, self._moments, self._wins, self._losses = metric, over, Moments(), Tally(), Tally()

    def add(self, owners: Array, differences: Array) -> None:
        self._moments.add(owners, differences)
        self._wins.add(owners[self._metric.sign * differences > 0])
        self._losses.add(owners[self._metric.sign * differences < 0])

    def tested(self, owner: int, *, protocol: str, dataset: str | None, scale: int | None) -> Difference:
        count = int(self._moments.count[owner])
        mean = low = high = p = None
        if count:
            mean = self._moments.mean(owner)
        if mean is not None and count > 1:
            low, high, p = t_test(mean, math.sqrt(self._moments.squares[owner] / (count - 1) / count), count)
        return Difference(
            dataset=dataset,
            scale=scale,
            protocol=protocol,
            metric=self._metric.name,
            n=count,
            difference=mean,
            low=low,
            high=high,
            p=p,
            wins=int(self._wins[owner]),
            losses=int(self._losses[owner]),
            over=self._over,
        )


class _Sums:
    """For each dataset, scale and protocol. Frames of one clip move together, so only groups count as independent."""

    def __init__(self, metrics: Sequence[Description], *, over_groups: bool) -> None:
        self._metrics, self._over_groups = metrics, over_groups
        self._sets, self._scored, self._shared, self._grouped = Owners(_SET), (Tally(), Tally()), Tally(), Tally()
        self._images = {metric: _Sample(metric, "images") for metric in metrics}
        self._groups = {metric: KeyedSums(2) for metric in metrics}
        self._not_finite = dict.fromkeys(metrics, 0)

    def add(self, a: pa.Table, b: pa.Table) -> None:
        """The scored rows of each method, for one range of images."""
        self._scored[0].add(self._sets.of(a))
        self._scored[1].add(owners := self._sets.of(b))
        partners = find_rows(b, a, (*_PAIR, *_MUST_AGREE))
        shared = partners >= 0
        a, b, owners = a.take(partners[shared]), b.filter(shared), owners[shared]
        self._shared.add(owners)
        groups = None
        if self._over_groups:
            self._grouped.add(owners[present(b, "group")])
            groups = hashes(b, ["group"])
        for metric in self._metrics:
            with np.errstate(invalid="ignore"):
                differences = numbers(b, metric.name) - numbers(a, metric.name)
            finite = np.isfinite(differences)
            self._not_finite[metric] += int((~finite).sum())
            self._images[metric].add(owners[finite], differences[finite])
            if groups is not None:
                self._groups[metric].add(owners[finite], groups[finite], [np.ones(finite.sum()), differences[finite]])

    def rows(self, order: Order) -> list[Difference]:
        groups = {metric: _Sample(metric, "groups") for metric in self._metrics}
        for metric, sample in groups.items():
            for owners, (counts, totals) in self._groups[metric]:
                sample.add(owners, totals / counts)
        sets = sorted(self._sets, key=lambda one: [order.key(column, one[1][column]) for column in _SET])
        return [
            (groups if self._grouped[owner] else self._images)[metric].tested(owner, **labels)
            for owner, labels in sets
            if self._shared[owner]
            for metric in self._metrics
        ]

    def notes(self, a: str, b: str) -> Iterator[str]:
        for method, other, scored in zip((a, b), (b, a), self._scored, strict=True):
            alone = dict.fromkeys(
                label(labels["dataset"], None, labels["scale"], f"({count:,})")
                for owner, labels in self._sets
                if (count := int(scored[owner] - self._shared[owner]))
            )
            if alone:
                yield (
                    f"Pairs of {method} are left out where {other} has no score against the same reference: "
                    f"{examples(list(alone), 8)}."
                )
        for metric, count in self._not_finite.items():
            if count:
                yield f"{metric.title} leaves out {count:,} of the pairs, where a side's is infinite or absent."
