"""The rows of several runs as if they were of one, for a summary."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from srgauge.analysis.keyed import KeyedSums, hashes
from srgauge.analysis.order import Given, Order
from srgauge.analysis.slices import Slicer
from srgauge.analysis.tallies import Owners
from srgauge.core.metric import Description
from srgauge.runs.columns import SERIES, Row, present, with_column
from srgauge.runs.progress import Results
from srgauge.runs.schema import conform, table_schema

USED = (
    *SERIES,
    *("group", "name", "budget", "status", "pixels", "flags", "reference_hash"),
    *("reference_codec", "reconstruction_codec", "reconstruction_subsampling"),
)


def combine(
    runs: Sequence[Results], metrics: Sequence[Description], order: Order, slicer: Slicer | None
) -> Iterator[pa.Table]:
    """The rows that are shown. Run names tell apart unlabelled datasets that differ, and repeated methods."""
    fields = list(map(table_schema(metrics).field, [*USED, *(metric.name for metric in metrics)]))
    schema = pa.schema([*fields, slicer.field] if slicer else fields)
    names = [one.run.name for one in runs]
    names = [f"{name} {index + 1}" if names.count(name) > 1 else name for index, name in enumerate(names)]
    homes = _homes(runs, names) if len(runs) > 1 else [None]
    repeated = _repeated_methods(runs, homes) if len(runs) > 1 else [set()]
    for number, (one, name, home, twice) in enumerate(zip(runs, names, homes, repeated, strict=True)):
        own, given = [metric for metric in one.metrics if metric.name in schema.names], Given(one.run)
        scores, sliced_by = [metric.name for metric in own], slicer.columns(one.run, own) if slicer else []
        for stored in one.rows.select(list(dict.fromkeys([*USED, *scores, *given.columns, *sliced_by]))):
            table = _relabelled(stored, "dataset", {None: home}) if home else stored
            if twice:
                table = _relabelled(table, "method", {method: f"{method} ({name})" for method in twice})
            order.see(table, given, run=number, stored=stored)
            table = order.shown(table)
            for piece in slicer.sliced(table, scores) if slicer else [table]:
                yield conform(piece, schema)


def _relabelled(table: pa.Table, column: str, new: Mapping[str | None, str]) -> pa.Table:
    encoded = table[column].combine_chunks().dictionary_encode(null_encoding="encode")
    labels = pa.array([new.get(label, label) for label in encoded.dictionary.to_pylist()], pa.string())
    return with_column(table, column, labels.take(encoded.indices))


def _homes(runs: Sequence[Results], names: Sequence[str]) -> list[str | None]:
    """The dataset of each run's unlabelled rows: the name of the first run with which they share a reference.

    They stay unlabelled if that would be the same for all.
    """
    references = KeyedSums(len(runs))
    for index, one in enumerate(runs):
        for piece in one.rows.select(["dataset", "reference_hash"]):
            keys = hashes(
                piece.filter(~present(piece, "dataset") & present(piece, "reference_hash")), ["reference_hash"]
            )
            marks = [np.full(len(keys), other == index) for other in range(len(runs))]
            references.add(np.zeros(len(keys), np.int64), keys, marks)
    shared = np.zeros((len(runs), len(runs)))
    for sums in references:
        counts = np.array(sums.values)
        shared += counts @ counts.T
    homes = [names[int(np.argmax(own > 0))] if own.any() else None for own in shared]
    are_several = len(set(filter(None, homes))) > 1
    return [(home or name) if are_several else None for home, name in zip(homes, names, strict=True)]


def _repeated_methods(runs: Sequence[Results], homes: Sequence[str | None]) -> list[set[str]]:
    """For each run, the methods of which another run has the same series."""
    series = [
        {(labels["protocol"], labels["dataset"] or home, labels["scale"], labels["method"]) for labels in _series(one)}
        for one, home in zip(runs, homes, strict=True)
    ]
    counts = Counter(one for own in series for one in own)
    return [{one[-1] for one in own if counts[one] > 1} for own in series]


def _series(results: Results) -> list[Row]:
    series = Owners(SERIES)
    for piece in results.rows.select(SERIES):
        series.of(piece)
    return series.labels
