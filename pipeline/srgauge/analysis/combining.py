"""Several runs as one table, for a summary."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.metric import Description
from srgauge.runs.columns import SERIES, distinct, partition, present, with_column
from srgauge.runs.schema import COLUMNS, conform
from srgauge.runs.stored import StoredRun, table_of

_USED = (
    *SERIES,
    *("group", "name", "budget", "status", "pixels", "flags", "reference_hash"),
    *("reference_codec", "reconstruction_codec", "reconstruction_subsampling"),
)


def combine(runs: Sequence[StoredRun], metrics: Sequence[Description]) -> pa.Table:
    """Run names tell apart unlabelled datasets that differ, and methods that occur twice."""
    schema = pa.schema({name: COLUMNS[name] for name in _USED} | {metric.name: pa.float64() for metric in metrics})
    parts = [conform(table_of(run).read([*_USED, *(metric.name for metric in run.metrics)]), schema) for run in runs]
    if len(parts) == 1:
        return parts[0]
    names = [run.name for run in runs]
    names = [f"{name} {index + 1}" if names.count(name) > 1 else name for index, name in enumerate(names)]
    hashes = [set(distinct(part.filter(~present(part, "dataset")), "reference_hash")) for part in parts]
    homes = [next((name for name, other in zip(names, hashes, strict=True) if own & other), None) for own in hashes]
    if len(set(filter(None, homes))) > 1:
        for index, (part, home, name) in enumerate(zip(parts, homes, names, strict=True)):
            datasets = [dataset or home or name for dataset in part["dataset"].to_pylist()]
            parts[index] = with_column(part, "dataset", pa.array(datasets, pa.string()))
    series = [[tuple(labels.values()) for labels, _ in partition(part, SERIES)] for part in parts]
    counts = Counter(one for own in series for one in own)
    for index, (part, own) in enumerate(zip(parts, series, strict=True)):
        twice, methods = {one[-1] for one in own if counts[one] > 1}, distinct(part, "method")
        renamed = pa.array([f"{method} ({names[index]})" if method in twice else method for method in methods])
        parts[index] = with_column(part, "method", renamed.take(pc.index_in(part["method"], pa.array(methods))))
    return pa.concat_tables(parts).combine_chunks()
