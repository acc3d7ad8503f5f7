"""Feed pairs to a cluster in batches and tiles, with a bounded number in flight, and survive deaths and stalls."""

import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from srgauge.core.errors import Interrupted, StorageError
from srgauge.core.geometry import Region
from srgauge.engine import tasks
from srgauge.engine.backlog import Backlog
from srgauge.engine.batches import Batch, Finished, rows_of
from srgauge.engine.dask import transport
from srgauge.engine.dask.channel import Channel
from srgauge.engine.pacing import Pace
from srgauge.engine.saved_tiles import SavedTiles
from srgauge.engine.splits import Splits, Step
from srgauge.engine.stalls import Stalled, Stalls, describe
from srgauge.engine.watch import Reply
from srgauge.engine.work import NUMBER, Context, Outcome, Plan, Result, TileTotals
from srgauge.storage import files

_MOST_PARTS = 64  # into which a batch is cut, to find the pair that stopped it
_TRIES_ALONE = 2  # one death could still be a pre-empted worker


@dataclass(eq=False)
class _Task:
    """Whole pairs, or one tile of one.

    ``try_alone`` counts from 1 once it runs with no other task in flight. ``avoid`` is a worker on which it stalled.
    """

    batch: Batch
    tile: Region | None = None
    try_alone: int = 0
    avoid: str | None = None


class Dispatcher:
    """Iterating yields the rows of finished pairs, several times a second even if there are none."""

    def __init__(self, channel: Channel, context: Context, backlog: Backlog, saved: SavedTiles) -> None:
        self._channel, self._context, self._backlog = channel, context, backlog
        self._open: dict[int, Batch] = {}  # the pairs that have left the backlog, and have no rows yet
        self._finished: list[pa.Table] = []
        self._urgent: deque[_Task] = deque()
        self._suspects: deque[_Task] = deque()
        self._running_alone: _Task | None = None
        self._pairs_in_flight = 0
        self._splits, self._pace, self._stalls = Splits(context, saved), Pace(), Stalls()

    def __iter__(self) -> Iterator[list[pa.Table]]:
        # Tiles of a failed pair may still be writing, so wait for every task and not just every pair.
        while self._backlog or self._open or len(self._channel):
            self._fill()
            self._finished = []
            try:
                for task, reply in self._channel.receive(0.2):
                    assert task is None or isinstance(task, _Task)
                    for outcome in reply.outcomes if reply else ():
                        if isinstance(outcome, Finished):
                            self._accept_rows(outcome)
                        elif isinstance(outcome, Outcome):
                            self._accept(outcome, task)
                    if task:
                        self._conclude(task, reply)
                if self._backlog or self._urgent:
                    self._stalls.require_hope(self._channel.slots)
            except Exception:
                yield self._finished
                raise
            self._fill()
            yield self._finished

    @property
    def remaining(self) -> float:
        """The pairs still to score, less the share of tiles that are done."""
        return len(self._backlog) + len(self._open) - self._splits.done

    def _fill(self) -> None:
        channel, pace, backlog = self._channel, self._pace, self._backlog
        channel.backlog = pace.seconds_for(weight=backlog.weight, tiles=len(self._urgent))
        slots = channel.slots
        while pace.has_room(slots=slots, tasks=len(channel), pairs=self._pairs_in_flight) and not self._running_alone:
            if self._urgent:
                task = self._urgent.popleft()
            elif backlog:
                task = _Task(
                    Batch(self._context, backlog.take(pace.batch_size(slots=slots, weight_left=backlog.weight)))
                )
                self._open |= dict.fromkeys(task.batch.numbers, task.batch)
            elif self._suspects and not len(channel):
                task = self._suspects.popleft()
            else:
                return
            task.batch = self._undone(task)
            if task.batch:
                self._submit(task, slots)

    def _submit(self, task: _Task, slots: int) -> None:
        if task.try_alone:
            self._running_alone = task
        self._pairs_in_flight += len(task.batch)
        if task.tile is None:
            payload = transport.pack(tasks.score_rows, self._context, task.batch)
            self._channel.submit(task, payload, allowance=self._pace.allowance(slots), avoid=task.avoid)
        else:
            plan = self._splits.plan(task.batch.numbers[0])
            self._channel.submit(
                task, transport.pack(tasks.score_tile, self._context, plan, task.tile), avoid=task.avoid
            )

    def _undone(self, task: _Task) -> Batch:
        """The pairs of a task for which it is still needed."""
        numbers = self._open.keys() & task.batch.numbers
        if task.tile is None:
            return task.batch.only(numbers - self._splits.numbers)
        return task.batch.only([number for number in numbers if self._splits.lacks(number, task.tile)])

    def _accept_rows(self, finished: Finished) -> None:
        """They may arrive twice."""
        for url in finished.inaccessible:
            _refuse_if_only_workers_lack_access(url)
        rows = finished.rows.table
        numbers = set(rows[NUMBER].to_numpy().tolist())
        if not numbers <= self._open.keys():
            numbers &= self._open.keys()
            rows = rows_of(rows, numbers)
        for number in numbers & self._splits.numbers:
            self._splits.end(number)
        for number in numbers:
            del self._open[number]
        if numbers:
            self._finished.append(rows)

    def _accept(self, outcome: Outcome, task: _Task | None) -> None:
        number, answer = outcome.number, outcome.answer
        if number not in self._open:
            return
        if outcome.inaccessible:
            _refuse_if_only_workers_lack_access(outcome.inaccessible)
        if isinstance(answer, list):
            self._close(number, answer)
        elif isinstance(answer, Plan) and number not in self._splits.numbers:
            self._open[number] = self._open[number].only([number])
            self._follow(number, self._splits.begin(answer))
        elif isinstance(answer, TileTotals) and task and task.tile is not None:
            self._follow(number, self._splits.add(number, task.tile, answer))

    def _follow(self, number: int, step: Step) -> None:
        self._urgent += (_Task(self._open[number], tile) for tile in step.tiles)
        if step.results is not None:
            self._close(number, step.results)

    def _close(self, number: int, results: list[Result]) -> None:
        self._finished.append(self._open.pop(number).finished({number: results}))
        self._splits.end(number)

    def _conclude(self, task: _Task, reply: Reply | None) -> None:
        """Call once a task's outcomes are accepted. A batch that takes too long leaves the rest of its pairs."""
        self._pairs_in_flight -= len(task.batch)
        if task is self._running_alone:
            self._running_alone = None
        if reply is None:
            self._after_death(task)
        elif isinstance(reply.failure, Stalled):
            self._after_stall(task, reply.failure)
        elif reply.failure:
            raise reply.failure
        elif task.tile is not None:
            self._stalls.scored()
            self._pace.learn_tile(reply.timing)
        else:
            self._stalls.scored()
            self._after_batch(task, reply)

    def _after_batch(self, task: _Task, reply: Reply) -> None:
        still_open = task.batch.only(self._open.keys() & task.batch.numbers)
        pairs, weight = len(task.batch) - len(still_open), task.batch.weight - still_open.weight
        self._pace.learn_batch(reply.timing, pairs=pairs, weight=weight)
        if still_open and (left := self._undone(task)):
            self._backlog.give_back(left.rows)
            for number in left.numbers:
                del self._open[number]

    def _after_death(self, task: _Task) -> None:
        """Every task that a dead or frozen worker had is blamed. Narrow that to one pair before believing it."""
        left = self._undone(task)
        if len(task.batch) > 1:
            self._urgent += _in_parts(left)
        elif left and task.try_alone < _TRIES_ALONE:
            self._suspects.append(_Task(left, task.tile, try_alone=task.try_alone + 1))
        elif left:
            (item,) = left.items
            message = (
                f"{describe(item)} crashed its worker or froze it each time, even alone; "
                "check the files, or give workers more memory"
            )
            self._close(item.number, item.failed(message))

    def _after_stall(self, task: _Task, stall: Stalled) -> None:
        left = self._undone(task)
        if not left:
            return
        stuck = left.only([next((number for number in left.numbers if number == stall.number), left.numbers[0])])
        (item,) = stuck.items
        if error := self._stalls.judge(stall, item, alone=len(task.batch) == 1):
            self._close(item.number, item.failed(error))
            return
        self._urgent.appendleft(_Task(stuck, task.tile, avoid=stall.worker))
        self._urgent += _in_parts(left.only(set(left.numbers) - {item.number}))


def _in_parts(batch: Batch) -> list[_Task]:
    length = len(batch) // _MOST_PARTS + 1
    return [_Task(batch.only(batch.numbers[start : start + length])) for start in range(0, len(batch), length)]


def _refuse_if_only_workers_lack_access(url: str) -> None:
    """A file that has gone is one pair's error. One that only the driver can read would fail every pair."""
    with contextlib.suppress(StorageError):
        if found := files.find(url):
            if not found.is_folder:
                files.read_ranges(url, [(0, 1)])
            raise Interrupted(
                f"a worker cannot see {url}, though this machine can; put the inputs on storage that all "
                "workers share at the same path, and give workers their own credentials"
            )
