"""What the driver asks of the process that supervises a silent worker. Dask passes that nanny as ``dask_worker``."""

import asyncio
from typing import TYPE_CHECKING

import psutil

from srgauge.engine.vitals import processor_seconds

if TYPE_CHECKING:
    from distributed import Nanny

_SAMPLE_SECONDS = 1.0
_BUSY_SHARE = 0.05


async def is_busy(dask_worker: "Nanny") -> bool:
    """Native code that keeps Python's lock silences a worker, even while it computes."""
    worker = [psutil.Process(dask_worker.pid)]
    before = processor_seconds(worker)
    await asyncio.sleep(_SAMPLE_SECONDS)
    return processor_seconds(worker) - before > _BUSY_SHARE * _SAMPLE_SECONDS


def kill(dask_worker: "Nanny") -> None:
    """The nanny then starts another."""
    if dask_worker.pid:
        psutil.Process(dask_worker.pid).kill()
