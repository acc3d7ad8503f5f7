"""The tasks that are on the cluster: submit them, fetch their answers, and take them from a worker that is lost.

All of this happens on the client's event loop. Tasks are submitted and fetched several at a time, because most of
what Dask spends on either is spent once a request.
"""

import asyncio
import operator
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine, Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from distributed import Client, Future

_MOST_AT_ONCE = 16  # Dask warns of a request above 10 MB
_SLOW_FETCH = 1.0
_LOST_ANSWER_PAUSE = 0.1


class Flight(NamedTuple):
    """``avoid`` is a worker that should not get it, if another can."""

    ticket: object
    call: Callable[[], bytes | str]
    avoid: str | None = None


class WorkerLost(Exception):
    """The answer of a task that may have been running when its worker fell silent, or the scheduler dropped it."""


class Flights:
    """``deliver`` is given each ticket once, with what its task returned or raised.

    ``choose`` gives the workers to prefer, if any, for a task with a worker to avoid or none.
    """

    def __init__(
        self,
        client: "Client",
        *,
        deliver: Callable[[object, object], None],
        choose: Callable[[str | None], list[str] | None],
    ) -> None:
        self._client, self._deliver, self._choose = client, deliver, choose
        self._waiting: deque[Flight] = deque()
        self._flying: dict[str, tuple[Flight, Future[bytes | str]]] = {}
        self._finished: list[str] = []
        self._is_collecting = False
        self._jobs: set[asyncio.Task[None]] = set()

    def launch(self, flight: Flight) -> None:
        """Any thread may call this."""
        assert self._client.loop
        self._waiting.append(flight)
        self._client.loop.add_callback(self._submit)

    def take_back(self, keys: Iterable[str], *, may_have_run: bool) -> None:
        """Keys of other clients' tasks are passed over."""
        for key in self._flying.keys() & keys:
            if may_have_run:
                self._land(key, WorkerLost())
            else:
                flight, future = self._flying.pop(key)
                future.release()
                self.launch(flight)

    def fetch_again(self) -> None:
        """A request for one answer on a lost worker never ends, and may have asked for others too."""
        if keys := [key for key, (_, future) in self._flying.items() if future.status == "finished"]:
            self.start(self._fetch(keys))

    def close(self) -> None:
        self._waiting.clear()
        for job in self._jobs:
            job.cancel()
        while self._flying:
            self._flying.popitem()[1][1].release()

    def start(self, job: Coroutine[None, None, None]) -> "asyncio.Task[None]":
        """Run a job until it ends, or this is closed."""
        started = asyncio.ensure_future(job)
        self._jobs.add(started)
        started.add_done_callback(self._jobs.discard)
        return started

    def _submit(self) -> None:
        """Runs once for each launch, and so leaves none waiting."""
        groups: dict[tuple[str, ...], list[Flight]] = defaultdict(list)
        for _ in range(min(len(self._waiting), _MOST_AT_ONCE)):
            flight = self._waiting.popleft()
            groups[tuple(self._choose(flight.avoid) or ())].append(flight)
        for workers, flights in groups.items():
            keys = [f"srgauge-{uuid.uuid4().hex}" for _ in flights]
            try:
                futures = self._client.map(
                    operator.call,
                    [flight.call for flight in flights],
                    key=keys,
                    pure=False,
                    fifo_timeout="0 ms",  # or later tasks overtake earlier ones
                    workers=list(workers) or None,
                    allow_other_workers=bool(workers),
                )
            except Exception as error:
                for flight in flights:
                    self._deliver(flight.ticket, error)
                continue
            for key, flight, future in zip(keys, flights, futures, strict=True):
                self._flying[key] = flight, future
                self.start(self._follow(key, future))

    async def _follow(self, key: str, future: "Future[bytes | str]") -> None:
        if error := await future.exception():
            self._land(key, error)
        elif future.cancelled():
            status = self._client.status
            self._land(key, WorkerLost() if status == "running" else RuntimeError(f"the client is {status}"))
        else:
            self._finished.append(key)
            if not self._is_collecting:
                self._is_collecting = True
                self.start(self._collect())

    async def _collect(self) -> None:
        """Dask's own gathering lets a few answers on frozen workers hold up all the others."""
        while self._finished:
            keys, self._finished = self._finished, []
            await asyncio.wait([self.start(self._fetch(keys))], timeout=_SLOW_FETCH)
        self._is_collecting = False

    async def _fetch(self, keys: list[str]) -> None:
        keys = [key for key in keys if key in self._flying]
        assert self._client.scheduler
        try:
            response = await self._client.scheduler.gather(keys=keys)
        except Exception as error:
            response = {"data": dict.fromkeys(keys, error)}
        for key, answer in response.get("data", {}).items():
            self._land(key, answer)
        if "data" not in response:  # a worker has gone with its answer, and the scheduler runs that task again
            await asyncio.sleep(_LOST_ANSWER_PAUSE)
            for key in self._flying.keys() & keys:
                self.start(self._follow(key, self._flying[key][1]))

    def _land(self, key: str, answer: object) -> None:
        if key in self._flying:
            flight, future = self._flying.pop(key)
            future.release()
            self._deliver(flight.ticket, answer)
