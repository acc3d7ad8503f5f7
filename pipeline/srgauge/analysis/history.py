"""Keep what checks found: as files for a CI system, and as a Parquet history."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from srgauge.analysis.verdict import Verdict
from srgauge.core.errors import RequestError
from srgauge.runs import tables
from srgauge.runs.lease import Lease
from srgauge.storage import files

_SCHEMA = pa.schema(
    [
        ("time", pa.timestamp("ms", "UTC")),
        *((name, pa.string()) for name in ("run", "baseline", "status", "protocol", "dataset", "method")),
        *((name, pa.int64()) for name in ("scale", "pairs")),
        *((name, pa.float64()) for name in ("psnr", "ssim", "psnr_change", "ssim_change")),
    ]
)
_PATIENCE = 30


def save(verdict: Verdict, outputs: Mapping[str, Any]) -> None:
    """Write a verdict wherever checked ``VerdictOptions`` say."""
    for style in ("json", "junit", "markdown"):
        if outputs[style]:
            files.write(files.absolute(outputs[style]), f"{verdict.format(style)}\n".encode())
    if outputs["history"]:
        append(verdict, files.absolute(outputs["history"]))


def read_history(url: str) -> Any:
    """A history, which is empty if there is no file yet."""
    if files.find(url) is None:
        return _SCHEMA.empty_table()
    table = tables.read_parquet(url)
    if table.column_names != _SCHEMA.names:
        raise RequestError(f"{url} is not a history of checks; choose another file")
    return table.cast(_SCHEMA)


def append(verdict: Verdict, url: str) -> None:
    """Add a row for each series, or one without scores if there are none. Checks that end together take turns."""
    shared = {
        "time": datetime.now(UTC),
        "run": verdict.run,
        "baseline": verdict.baseline,
        "status": verdict.status,
    }
    rows = [
        shared | vars(one) | {"psnr_change": one.psnr_change.mean, "ssim_change": one.ssim_change.mean}
        for one in verdict.series
    ]
    deadline = time.monotonic() + _PATIENCE
    lease = Lease(f"{url}.lock")
    while True:
        try:
            lease.acquire()
            break
        except RequestError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
    try:
        table = pa.concat_tables([read_history(url), pa.Table.from_pylist(rows or [shared], _SCHEMA)])
        files.write(url, tables.to_parquet(table), durable=True)
    finally:
        lease.release()
