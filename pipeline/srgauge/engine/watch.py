"""On a worker: run a task in another thread, and watch it from the one that was given it.

Nothing can end a thread that hangs. So the watcher leaves it behind and answers, which frees the worker's slot.
"""

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from types import GeneratorType
from typing import NamedTuple

from srgauge.core import activity, shortage
from srgauge.core.errors import Interrupted, SrgaugeError, redact
from srgauge.core.quantities import format_duration
from srgauge.engine import deputy
from srgauge.engine.batches import Batch, Finished
from srgauge.engine.pacing import Allowance, Timing
from srgauge.engine.stalls import Stalled, describe
from srgauge.engine.vitals import ThreadClock, Vitals
from srgauge.engine.work import Context, Item, Outcome, Plan
from srgauge.runs import maps
from srgauge.storage import files

_STEPS_A_STALL = 10
_LONG = 3  # work is named whenever it has lasted as long as this many stalls


class Reply(NamedTuple):
    """The outcomes of a task that were not sent ahead, the time that it took, and whatever stopped it."""

    outcomes: Sequence[object]
    timing: Timing = Timing()
    failure: Exception | None = None


class Terms(NamedTuple):
    """What the driver asks of one task. Without an ``allowance`` it runs to its end, and replies only then."""

    stall_seconds: float
    allowance: Allowance | None = None


class Watch:
    """``send`` takes outcomes ahead of the reply, and ``remark`` a line about work that is taking long."""

    def __init__(
        self, terms: Terms, *, worker: str, send: Callable[[Reply], None], remark: Callable[[str], None]
    ) -> None:
        self._terms, self._worker, self._send, self._remark = terms, worker, send, remark
        self._step = terms.stall_seconds / _STEPS_A_STALL
        self._outcomes: deque[Outcome] = deque()
        self._running: Iterator[Outcome] | None = None
        self._count = 0
        self._clock = ThreadClock()
        self._done = threading.Event()
        self._start = self._shared = time.perf_counter()
        self._first = self._first_idle = 0.0
        self._failure: Exception | None = None
        self._batch: Batch | None = None

    def run(self, task: Callable[..., Iterator[Outcome]], arguments: Sequence[object]) -> Reply:
        self._batch = next((argument for argument in arguments if isinstance(argument, Batch)), None)
        deputy.start(partial(self._work, task, arguments))
        count = 0
        while self._pause():
            if count == self._count:
                self._examine(arguments)
            count = self._count
        timing = Timing(seconds=time.perf_counter() - self._start, first=self._first, first_idle=self._first_idle)
        return Reply(self._take(), timing=timing, failure=self._failure)

    def _work(self, task: Callable[..., Iterator[Outcome]], arguments: Sequence[object]) -> None:
        allowance, before = self._terms.allowance, time.thread_time()
        try:
            with self._clock.running():
                self._running = outcomes = task(*arguments)
                for outcome in outcomes:
                    seconds = time.perf_counter() - self._start
                    if not self._count:
                        self._first, self._first_idle = seconds, seconds - (time.thread_time() - before)
                    self._outcomes.append(outcome)
                    self._count += 1
                    if self._done.is_set() or (allowance and seconds > allowance.stop_after and not outcome.goes_on):
                        break
                if isinstance(outcomes, GeneratorType):
                    outcomes.close()
        except SrgaugeError as error:
            self._failure = error
        except BaseException as error:  # a user's metric may call sys.exit
            message = shortage.explain(error)
            trace = redact(f"a worker failed:\n{traceback.format_exc()}")
            self._failure = Interrupted(message) if message else RuntimeError(trace)
        finally:
            self._running = None
            self._done.set()

    def _take(self) -> Sequence[Outcome | Finished]:
        outcomes = [self._outcomes.popleft() for _ in range(len(self._outcomes))]
        return self._batch.condensed(outcomes) if self._batch else outcomes

    def _pause(self) -> bool:
        """Wait for a step, sending outcomes as they fall due. Whether the task is still running."""
        allowance, end = self._terms.allowance, time.perf_counter() + self._step
        while allowance and (due := self._shared + allowance.share_every) < end:
            if self._done.wait(due - time.perf_counter()):
                return False
            self._shared = time.perf_counter()
            if self._outcomes:
                self._send(Reply(self._take()))
        return not self._done.wait(end - time.perf_counter())

    def _examine(self, arguments: Sequence[object]) -> None:
        """Returns when the task has another outcome, has ended, or has been given up."""
        count, limit, items = self._count, self._terms.stall_seconds, _items_of(arguments)
        # Steps are counted, and not seconds, so that a process which was suspended does not wake to a stall.
        steps = quiet = 1
        with activity.listening() as heard:
            vitals = Vitals(self._clock, heard=heard, places=_places_of(items, arguments), seconds=limit)
            while self._pause() and count == self._count:
                steps, quiet = steps + 1, 0 if vitals.shows_life() else quiet + 1
                item = _item_in_hand(self._running) or (items[count] if count < len(items) else None)
                work = f"{describe(item) if item else 'a task'} on the worker at {self._worker}"
                if quiet >= _STEPS_A_STALL:
                    message = f"{work} stalled: it used no processor time and moved no bytes for {limit:g} s"
                    self._failure = Stalled(message, worker=self._worker, number=item.number if item else None)
                    self._done.set()
                    deputy.dismiss()
                elif steps % (_LONG * _STEPS_A_STALL) == 0:
                    lasted = format_duration(timedelta(seconds=round(steps * self._step)))
                    self._remark(f"{work} has taken {lasted} so far, and is still busy")


def _items_of(arguments: Sequence[object]) -> list[Item]:
    """A task is given a batch of items, or the plan of one, or is not about items at all."""
    batched = [item for argument in arguments if isinstance(argument, Batch) for item in argument.items]
    return batched + [argument.item for argument in arguments if isinstance(argument, Plan)]


def _places_of(items: Sequence[Item], arguments: Sequence[object]) -> set[str]:
    """What the items read and write. The other tasks of a worker move bytes too."""
    sources = [one for item in items for one in (item.pair.reference, item.pair.reconstruction, item.pair.mask) if one]
    products = [maps.map_folder(row.key) for item in items for row in item.rows if row.with_map]
    runs = [one.run for one in arguments if isinstance(one, Context)]
    return {source.url for source in sources} | {files.join(run, path) for run in runs for path in products}


def _item_in_hand(outcomes: Iterator[Outcome] | None) -> Item | None:
    """That of the task's loop. A batch holds outcomes back until their maps are stored, so their count may lag."""
    frame = outcomes.gi_frame if isinstance(outcomes, GeneratorType) else None
    item = frame.f_locals.get("item") if frame else None
    return item if isinstance(item, Item) else None
