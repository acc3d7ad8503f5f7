"""Submit tasks and hear what becomes of them, without ever blocking on the cluster."""

import asyncio
import contextlib
import logging
import pickle
import queue
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from srgauge.core import shortage
from srgauge.core.errors import Interrupted
from srgauge.core.logs import Unrepeated
from srgauge.engine.dask import transport
from srgauge.engine.dask.transport import Reply

if TYPE_CHECKING:
    from distributed import Client, Future

log = logging.getLogger("srgauge.cluster")

_CENSUS_EVERY = 0.5
_OWN_PAUSE = 5
_WARN_UNSTAFFED = 3


class _Message(NamedTuple):
    """What a task returned or raised, with its ticket, or what a worker sent meanwhile, with none."""

    content: object
    ticket: object = None


class Channel:
    """One command's line to a cluster. It raises ``Interrupted`` rather than wait for ever.

    ``slots`` is how many tasks the workers can run at once just now.
    """

    def __init__(self, client: "Client", wait: float) -> None:
        self._client, self._wait = client, wait
        self._topic = f"srgauge-{uuid.uuid4().hex}"
        self._inbox: queue.SimpleQueue[_Message] = queue.SimpleQueue()
        self._futures: dict[object, Future[bytes | str]] = {}
        self._unrepeated = Unrepeated()
        self._heard = self._staffed = self._checked = time.monotonic()
        self._closed = False
        self.slots = 0
        with self._talking():
            client.subscribe_topic(self._topic, lambda event: self._inbox.put(_Message(event[1])))
            self._in_background(self._census)
        log.addFilter(self._unrepeated)

    def __len__(self) -> int:
        """The number of tasks in flight."""
        return len(self._futures)

    def submit(self, ticket: object, payload: bytes) -> None:
        with self._talking():
            key = f"srgauge-{uuid.uuid4().hex}"
            self._futures[ticket] = future = self._client.submit(transport.make_call(self._topic, payload), key=key)
            self._in_background(partial(self._watch, ticket, future))

    def receive(self, patience: float) -> Iterator[tuple[object, Reply | None]]:
        """Tickets with their replies. A reply is None if the task's worker died. Early outcomes have no ticket."""
        from distributed import KilledWorker

        with contextlib.suppress(queue.Empty):
            while True:
                message, ticket = self._inbox.get(timeout=patience)
                patience = 0
                if ticket is not None:
                    self._futures.pop(ticket).release()
                if isinstance(message, bytes):
                    yield ticket, pickle.loads(message)
                elif isinstance(message, KilledWorker):
                    yield ticket, None
                elif isinstance(message, BaseException):
                    raise self._failed(message)
                elif ticket is not None:
                    raise Interrupted(
                        f"{message}, and this command has {transport.build_id()}; install the same on every worker"
                    )
                elif message:
                    log.warning("%s", message)
        self._check_pulse()

    def close(self) -> None:
        self._closed = True
        log.removeFilter(self._unrepeated)
        with contextlib.suppress(Exception):  # the cluster may be gone
            for future in self._futures.values():
                future.release()
            self._client.unsubscribe_topic(self._topic)

    def _in_background(self, job: Callable[[], Awaitable[None]]) -> None:
        """The client's own event loop waits for the cluster, so that this thread never does."""
        assert self._client.loop
        self._client.loop.add_callback(job)

    def _check_pulse(self) -> None:
        now = time.monotonic()
        if now - self._checked > _OWN_PAUSE:  # this process was suspended or busy, so silence proves nothing
            self._heard = self._staffed = now
        self._checked = now
        if self._client.status != "running" or now - self._heard > self._wait + _CENSUS_EVERY:
            raise self._lost("it has stopped answering")
        if self._heard - self._staffed > self._wait:
            raise Interrupted(f"the cluster has had no workers for {self._wait:g} s; start some, or raise --wait")
        if self._heard - self._staffed > _WARN_UNSTAFFED:
            log.warning("the cluster has no workers; waiting up to %g s for some", self._wait)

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

    async def _watch(self, ticket: object, future: "Future[bytes | str]") -> None:
        try:
            self._inbox.put(_Message(await future, ticket=ticket))
        except (Exception, asyncio.CancelledError) as error:
            self._inbox.put(_Message(error, ticket=ticket))

    async def _census(self) -> None:
        while not self._closed:
            with contextlib.suppress(Exception):  # silence is judged by its length
                slots = sum((await self._client.nthreads()).values())
                self._heard = time.monotonic()
                if slots:
                    self._staffed = self._heard
                if slots != self.slots:
                    self.slots = slots
                    self._inbox.put(_Message(None))  # wake the driver, to fill them
            await asyncio.sleep(_CENSUS_EVERY)
