"""The history of checks: one Parquet file, with a row for each mean of each check and columns for any metric."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from srgauge.core.errors import RequestError
from srgauge.core.metric import PSNR, SSIM, Description
from srgauge.runs.lease import Busy, Lease
from srgauge.runs.metadata import metrics_from_json, metrics_to_json, record_of, with_record
from srgauge.runs.schema import conform
from srgauge.runs.upgrade import upgrade_history
from srgauge.storage import files
from srgauge.storage.parquet import read_parquet, to_parquet

COLUMNS: dict[str, pa.DataType] = {
    "time": pa.timestamp("ms", "UTC"),
    **dict.fromkeys(("run", "baseline", "status", "protocol", "dataset", "method"), pa.string()),
    **dict.fromkeys(("scale", "pairs"), pa.int64()),
}
_PATIENCE = 30


class History(NamedTuple):
    table: pa.Table
    metrics: tuple[Description, ...]


def _schema(metrics: Sequence[Description]) -> pa.Schema:
    scores = [metric.name + suffix for suffix in ("", "_change") for metric in metrics]
    return pa.schema(COLUMNS | dict.fromkeys(scores, pa.float64()) | {"cause": pa.string()})


def read_history(url: str) -> History:
    """A history, which is empty if there is no file yet."""
    if files.find(url) is None:
        return History(_schema((PSNR, SSIM)).empty_table(), (PSNR, SSIM))
    table = None if files.is_stream(url) else upgrade_history(read_parquet(url), url)
    record = None if table is None else record_of(table)
    if table is None or not (record and record.get("history")):
        raise RequestError(f"{url} is not a history of checks; choose another file")
    metrics = metrics_from_json(record["metrics"])
    return History(conform(table, _schema(metrics)), metrics)


def append(url: str, rows: Sequence[Mapping[str, object]], metrics: Sequence[Description]) -> None:
    """Add rows, and columns for metrics that are new. Checks that end together take turns."""
    lease, deadline = Lease(f"{files.resolved(url)}.lock"), time.monotonic() + _PATIENCE
    while True:
        try:
            lease.acquire()
            break
        except Busy:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
    try:
        earlier = read_history(url)
        described = list({metric.name: metric for metric in (*earlier.metrics, *metrics)}.values())
        schema = _schema(described)
        table = pa.concat_tables([conform(earlier.table, schema), pa.Table.from_pylist(list(map(dict, rows)), schema)])
        record = {"history": True, "metrics": metrics_to_json(described)}
        lease.verify()
        files.write(url, to_parquet(with_record(table, record)), durable=True)
    finally:
        lease.release()
