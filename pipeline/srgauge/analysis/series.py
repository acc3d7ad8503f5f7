"""The means of a check and their changes, for each series and for each slice of one."""

from collections.abc import Sequence

import pyarrow as pa

from srgauge.analysis.averages import Average, PairedChange
from srgauge.analysis.keyed import hashes
from srgauge.analysis.matching import Matching
from srgauge.analysis.slices import SLICE, Slicer
from srgauge.analysis.tallies import Owners, Tally
from srgauge.analysis.verdict import Series
from srgauge.core.errors import RequestError
from srgauge.core.metric import Description
from srgauge.runs.columns import SERIES, equals, numbers, present
from srgauge.runs.stored import StoredRun, table_of


def _earlier(name: str) -> str:
    """The column of the baseline's values. No metric can have this name."""
    return f"(earlier) {name}"


class SeriesMeans:
    """It is shown every piece of the run, and is then asked for its means."""

    def __init__(self, run: StoredRun, slicer: Slicer | None, *, by_group: bool) -> None:
        has_groups = any(present(piece, "group").any() for piece in table_of(run).select(["group"]))
        if by_group and not has_groups:
            raise RequestError(f"--average group has no effect, since {run.name} has no groups; leave it out")
        self._run, self._slicer = run, slicer
        self._whole = _Sums(run.metrics, None, has_groups=has_groups, by_group=by_group)
        covered = slicer.covered(run.metrics)[0] if slicer else ()
        self._sliced = _Sums(covered, slicer, has_groups=has_groups, by_group=by_group)

    def add(self, table: pa.Table, matching: Matching | None) -> None:
        if matching:
            for metric in self._run.metrics:
                table = table.append_column(_earlier(metric.name), pa.array(matching.earlier(metric)))
        self._whole.add(table, has_baseline=matching is not None)
        if self._slicer:
            self._add_slices(self._slicer, table, matching)

    def _add_slices(self, slicer: Slicer, table: pa.Table, matching: Matching | None) -> None:
        scores, earlier = [metric.name for metric in self._sliced.metrics], []
        if matching:
            for metric in (one for one in self._sliced.metrics if one.has_channels and one in matching.metrics):
                column = f"{metric.name}_channels"
                table = table.append_column(_earlier(column), matching.partners(column)[column])
                earlier.append(_earlier(metric.name))
        for piece in slicer.sliced(table, scores, earlier):
            self._sliced.add(piece, has_baseline=matching is not None)

    def series(self) -> list[Series]:
        return self._whole.series()

    def slices(self) -> list[Series]:
        if self._slicer:
            self._slicer.require_effect()
        return self._sliced.series()


class _Sums:
    def __init__(
        self, metrics: Sequence[Description], slicer: Slicer | None, *, has_groups: bool, by_group: bool
    ) -> None:
        self.metrics, self._slicer, self._has_groups, self._by_group = metrics, slicer, has_groups, by_group
        self._series, self._scored, self._grouped = Owners((*SERIES, SLICE) if slicer else SERIES), Tally(), Tally()
        self._means = {metric.name: Average() for metric in metrics}
        self._changes = {metric.name: PairedChange(by_group=by_group) for metric in metrics}

    def add(self, table: pa.Table, *, has_baseline: bool) -> None:
        owners = self._series.of(table)
        groups = hashes(table, ["group"]) if self._has_groups and (has_baseline or self._by_group) else None
        self._scored.add(owners[equals(table, "status", "ok")])
        self._grouped.add(owners[present(table, "group")])
        for name, mean in self._means.items():
            values = numbers(table, name)
            mean.add(owners, values, groups if self._by_group else None)
            if has_baseline:
                self._changes[name].add(owners, now=values, then=numbers(table, _earlier(name)), groups=groups)

    def series(self) -> list[Series]:
        return [
            Series(
                **{column: labels[column] for column in SERIES},
                by=self._slicer.of(labels) if self._slicer else {},
                pairs=int(self._scored[owner]),
                means={name: one.mean(owner, by_group=self._by_group) for name, one in self._means.items()},
                changes={
                    name: one.of(owner, has_groups=bool(self._grouped[owner])) for name, one in self._changes.items()
                },
            )
            for owner, labels in self._series
        ]
