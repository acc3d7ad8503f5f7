"""Keep asking the scheduler about its workers, and act on those that freeze or pause. It runs on the client's loop."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from srgauge.core.identity import examples
from srgauge.engine.dask import nannies
from srgauge.engine.dask.cluster import is_embedded
from srgauge.engine.dask.demand import Demand
from srgauge.engine.dask.flights import Flights
from srgauge.engine.dask.roster import Fault, Roster
from srgauge.engine.pacing import SECONDS_A_SLOT

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("srgauge.cluster")

_EVERY = 0.5
_WORKERS_A_SECOND = 100  # describing them takes the scheduler's time
_NANNY_SECONDS = 3
_AGAIN = {"repeats": True}


class Census:
    """Other threads may read its attributes, and set ``backlog``. ``wake`` is called when ``slots`` has changed.

    ``heard`` is when the scheduler last answered, and ``staffed`` when it last had a worker that could work.
    """

    def __init__(self, client: "Client", roster: Roster, flights: Flights, *, wake: Callable[[], None]) -> None:
        self._client, self._roster, self._flights, self._wake = client, roster, flights, wake
        self._demand = Demand(client)
        self.heard = self.staffed = time.monotonic()
        self.interval = _EVERY
        self.slots = 0
        self.lost: list[str] = []
        self.is_expecting = False
        self.backlog = 0.0

    async def run(self) -> None:
        try:
            while True:
                with contextlib.suppress(Exception):  # silence is judged by its length
                    await self._count()
                await asyncio.sleep(self.interval)
        finally:
            self._demand.close()

    async def _count(self) -> None:
        assert self._client.scheduler
        roster = self._roster
        workers = (await self._client.scheduler.identity(n_workers=-1))["workers"]
        now = time.monotonic()
        # After a longer gap it was the scheduler or this process that stood still.
        changes = roster.update(workers, seconds=min(now - self.heard, 2 * self.interval))
        self.heard, self.interval = now, max(_EVERY, len(workers) / _WORKERS_A_SECOND)
        self._publish()
        if changes.left:
            log.info("%s left the cluster", _named(changes.left), extra=_AGAIN)
        if changes.back:
            log.info("%s came back", _named(changes.back), extra=_AGAIN)
        if changes.overdue:
            self._flights.start(self._judge(changes.overdue))
        if not is_embedded(self._client):
            self._demand.show(self.backlog + SECONDS_A_SLOT * roster.lost_slots)
            cluster = self._client.cluster
            self.is_expecting = not workers and bool(getattr(cluster, "requested", None))
        await self._take_back(list(roster.lost), may_have_run=False)  # the scheduler still thinks well of them

    def _publish(self) -> None:
        slots, self.lost = self._roster.slots, list(self._roster.lost)
        if slots:
            self.staffed = self.heard
        if slots != self.slots:
            self.slots = slots
            self._wake()

    async def _judge(self, overdue: dict[str, Fault]) -> None:
        seconds = f"{self._roster.limit:g} s"
        silent = [address for address, fault in overdue.items() if fault == "silent"]
        answers = await asyncio.gather(*(self._ask_nanny(address, nannies.is_busy) for address in silent))
        if busy := [address for address, answer in zip(silent, answers, strict=True) if answer]:
            log.warning("%s said nothing for %s, but used the processor", _named(busy), seconds, extra=_AGAIN)
        for fault, words in (("silent", "stopped answering"), ("paused", "paused, as Dask does when memory is short,")):
            lost = [one for one in overdue if overdue[one] == fault and one not in busy]
            if lost := [one for one in lost if self._roster.lose(one, overdue[one])]:
                log.warning("%s %s %s ago; the work goes to others", _named(lost), words, seconds, extra=_AGAIN)
                self._publish()
                await self._take_back(lost, may_have_run=fault == "silent")
                self._flights.fetch_again()
                if is_embedded(self._client):  # nobody else's work is on it, and nobody else would replace it
                    await asyncio.gather(*(self._ask_nanny(address, nannies.kill) for address in lost))

    async def _ask_nanny(self, address: str, question: Callable[..., object]) -> bool:
        with contextlib.suppress(Exception):  # the worker has none, or it is out of reach too
            asked = self._client.run(question, workers=[address], nanny=True)
            return bool((await asyncio.wait_for(asked, _NANNY_SECONDS))[address])
        return False

    async def _take_back(self, workers: list[str], *, may_have_run: bool) -> None:
        if not workers:
            return
        with contextlib.suppress(Exception):  # one has just left, and the next count finds the others' tasks
            for keys in (await self._client.processing(workers)).values():
                self._flights.take_back(keys, may_have_run=may_have_run)
            for keys in (await self._client.has_what(workers)).values():
                self._flights.take_back(keys, may_have_run=False)


def _named(workers: Collection[str]) -> str:
    return f"the worker{'s' if len(workers) > 1 else ''} at {examples(list(workers))}"
