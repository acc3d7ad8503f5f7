"""Show an adaptive cluster the work that the driver has not yet submitted.

Dask sizes a cluster by the tasks that wait on its scheduler. Real ones would hold their pairs in memory, so the
rest of the work is stood in for by empty tasks that no worker may run.
"""

import math
import uuid
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client, Future

_SECONDS_EACH = 0.5  # what Dask assumes of a kind of task that has never run
_MOST = 10_000  # by default Dask then asks for 1,000 threads
_MOST_AT_ONCE = 1000
_SLACK = 1.1  # the estimate of the work wavers
_NOWHERE = "srgauge-backlog"


class Demand:
    def __init__(self, client: "Client") -> None:
        self._client = client
        self._futures: list[Future[int]] = []

    def show(self, seconds: float) -> None:
        """``seconds`` is how long one thread would take. Even with none, the cluster is asked for one worker."""
        wanted = min(max(1, math.ceil(seconds / _SECONDS_EACH)), _MOST)
        if wanted > _SLACK * len(self._futures):
            keys = [f"{_NOWHERE}-{uuid.uuid4().hex}" for _ in range(min(wanted - len(self._futures), _MOST_AT_ONCE))]
            self._futures += self._client.map(abs, range(len(keys)), key=keys, pure=False, workers=[_NOWHERE])
        self._keep(wanted)

    def close(self) -> None:
        self._keep(0)

    def _keep(self, count: int) -> None:
        while len(self._futures) > count:
            self._futures.pop().release()
