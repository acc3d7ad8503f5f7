"""Submit tasks and hear what becomes of them, without ever blocking on the cluster."""

import contextlib
import logging
import math
import pickle
import queue
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from srgauge.core import shortage
from srgauge.core.errors import Interrupted
from srgauge.core.identity import examples
from srgauge.core.logs import Unrepeated
from srgauge.core.quantities import format_duration
from srgauge.engine.dask import transport
from srgauge.engine.dask.census import Census
from srgauge.engine.dask.cluster import DEFAULT_WAIT, is_embedded
from srgauge.engine.dask.flights import Flight, Flights, WorkerLost
from srgauge.engine.dask.roster import Roster
from srgauge.engine.pacing import Allowance
from srgauge.engine.stalls import stall_seconds
from srgauge.engine.watch import Reply, Terms

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("srgauge.cluster")

_OWN_PAUSE = 5
_WARN_UNSTAFFED = 3
_WAIT_FOR_A_QUEUE = 3600
_REMARK_EVERY = 30
_CLOSE_SECONDS = 2
# A scheduler keeps a topic's last thousand events for ever, and has no public way to drop them.
_FORGET = "[one._broker.truncate(topic) for one in __import__('distributed').Scheduler._instances]"


class _Message(NamedTuple):
    """What a task returned or raised, with its ticket, or what a worker sent meanwhile, with none."""

    content: object
    ticket: object = None


class Channel:
    """One command's line to a cluster. It raises ``Interrupted`` rather than wait for ever.

    ``wait`` is the user's choice, if there is one. Set ``backlog`` to the seconds that one thread would need for
    the work that is not yet submitted, so that an adaptive cluster can grow.
    """

    def __init__(self, client: "Client", wait: float | None) -> None:
        self._client, self._wait, self._stall_seconds = client, wait, stall_seconds()
        self._topic = f"srgauge-{uuid.uuid4().hex}"
        self._inbox: queue.SimpleQueue[_Message] = queue.SimpleQueue()
        self._in_flight = 0
        self._unrepeated = Unrepeated()
        self._checked, self._remarked = time.monotonic(), -math.inf
        self._has_rows_in_events = False
        self.backlog = 0.0
        roster = Roster(self._stall_seconds)
        self._flights = Flights(
            client, deliver=lambda ticket, answer: self._inbox.put(_Message(answer, ticket)), choose=roster.choose
        )
        self._census = Census(client, roster, self._flights, wake=lambda: self._inbox.put(_Message(None)))
        with self._talking():
            client.subscribe_topic(self._topic, lambda event: self._inbox.put(_Message(event[1])))
            self._in_background(lambda: self._flights.start(self._census.run()))
        log.addFilter(self._unrepeated)

    def __len__(self) -> int:
        """The number of tasks in flight."""
        return self._in_flight

    @property
    def slots(self) -> int:
        """How many tasks the workers can run at once just now."""
        return self._census.slots

    def submit(
        self, ticket: object, payload: bytes, *, allowance: Allowance | None = None, avoid: str | None = None
    ) -> None:
        """``payload`` is from ``transport.pack``. ``avoid`` is a worker that should not get it, if another can."""
        call = transport.make_call(self._topic, payload, Terms(self._stall_seconds, allowance))
        with self._talking():
            self._flights.launch(Flight(ticket, call, avoid))
        self._in_flight += 1

    def receive(self, patience: float) -> Iterator[tuple[object, Reply | None]]:
        """Tickets with their replies. A reply is None if the task's worker died or froze.

        A task with an allowance may send outcomes ahead. They have no ticket, and come before its reply.
        """
        from distributed import KilledWorker

        self._census.backlog = self.backlog
        with contextlib.suppress(queue.Empty):
            while True:
                message, ticket = self._inbox.get(timeout=patience)
                patience = 0
                if ticket is not None:
                    self._in_flight -= 1
                if isinstance(message, bytes):
                    self._has_rows_in_events = self._has_rows_in_events or ticket is None
                    yield ticket, pickle.loads(message)
                elif isinstance(message, KilledWorker | WorkerLost):
                    yield ticket, None
                elif isinstance(message, BaseException):
                    raise self._failed(message)
                elif ticket is not None:
                    raise Interrupted(
                        f"{message}, and this command has {transport.build_id()}; install the same on every worker"
                    )
                elif isinstance(message, dict):
                    self._remark(message["remark"])
                elif message:
                    log.warning("%s", message)
        self._check_pulse()

    def close(self) -> None:
        log.removeFilter(self._unrepeated)
        with contextlib.suppress(Exception):  # the cluster may be gone
            self._in_background(self._flights.close)
            self._client.unsubscribe_topic(self._topic)
            if self._has_rows_in_events and not is_embedded(self._client):
                self._client.sync(
                    self._client.run_on_scheduler,
                    eval,
                    _FORGET,
                    {"topic": self._topic},
                    callback_timeout=_CLOSE_SECONDS,
                )

    def _in_background(self, job: Callable[[], object]) -> None:
        """The client's own event loop waits for the cluster, so that this thread never does."""
        assert self._client.loop
        self._client.loop.add_callback(job)

    def _remark(self, text: str) -> None:
        """Where all work is long, every worker has something to say."""
        if time.monotonic() - self._remarked >= _REMARK_EVERY:
            self._remarked = time.monotonic()
            log.warning("%s", text)

    def _check_pulse(self) -> None:
        census, now, wait = self._census, time.monotonic(), self._wait or DEFAULT_WAIT
        if now - self._checked > _OWN_PAUSE:  # this process was suspended or busy, so silence proves nothing
            census.heard = census.staffed = now
        self._checked = now
        if self._client.status != "running" or now - census.heard > wait + census.interval:
            raise self._lost("it has stopped answering")
        if census.is_expecting:
            wait = self._wait or _WAIT_FOR_A_QUEUE
        unstaffed = census.heard - census.staffed
        if unstaffed > min(wait, _WARN_UNSTAFFED):
            workers = (
                f"no workers but those that are frozen or paused ({examples(census.lost)})"
                if census.lost
                else "no workers"
            )
            duration = format_duration(timedelta(seconds=wait))
            if unstaffed > wait:
                raise Interrupted(f"the cluster has had {workers} for {duration}; start some, or raise --wait")
            coming = "those that it has asked for" if census.is_expecting else "some"
            log.warning("the cluster has %s; waiting up to %s for %s", workers, duration, coming)

    def _failed(self, error: BaseException) -> Interrupted:
        if message := shortage.explain(error):
            return Interrupted(message)
        return self._lost(f"{type(error).__name__}: {error}")

    def _lost(self, reason: str) -> Interrupted:
        return Interrupted(f"lost the scheduler ({reason.splitlines()[0]}); check that it is running")

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._client.status == "running":
                raise
            raise self._lost(f"the client is {self._client.status}") from error
