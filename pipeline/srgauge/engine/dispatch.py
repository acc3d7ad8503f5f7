"""Feed items to a cluster in batches and tiles, with a bounded number in flight, and survive deaths and stalls."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from srgauge.core.errors import Interrupted, PairError, StorageError
from srgauge.core.geometry import Region
from srgauge.engine import tasks
from srgauge.engine.dask import transport
from srgauge.engine.dask.channel import Channel
from srgauge.engine.finishing import after_survey, finish, require_unchanged, tiles_of
from srgauge.engine.pacing import Pace
from srgauge.engine.stalls import Stalled, Stalls, describe
from srgauge.engine.watch import Reply
from srgauge.engine.work import Context, Item, Outcome, Plan, Result, TileTotals
from srgauge.storage import files

_MOST_SHARING = 16  # how far a batch may run on so that a reference is decoded once
_MOST_PARTS = 64  # into which a batch is cut, to find the pair that stopped it
_TRIES_ALONE = 2  # one death could still be a pre-empted worker


@dataclass(eq=False)
class _Task:
    """Whole items, or one tile of one.

    ``try_alone`` counts from 1 once it runs with no other task in flight. ``avoid`` is a worker on which it stalled.
    """

    items: list[Item]
    tile: Region | None = None
    try_alone: int = 0
    avoid: str | None = None


@dataclass
class _Split:
    """A pair whose tiles are being scored."""

    plan: Plan
    tiles: list[Region]
    done: dict[Region, TileTotals] = field(default_factory=dict)


class Dispatcher:
    """Iterating yields the results of finished pairs, several times a second even if there are none."""

    def __init__(self, channel: Channel, context: Context, items: Sequence[Item]) -> None:
        self._channel, self._context = channel, context
        self._fresh = deque(items)
        self._open = {item.number: item for item in items}
        self._weight_left = sum(item.weight for item in items)
        self._urgent: deque[_Task] = deque()
        self._suspects: deque[_Task] = deque()
        self._running_alone: _Task | None = None
        self._splits: dict[int, _Split] = {}
        self._pairs_in_flight = 0
        self._pace, self._stalls = Pace(), Stalls()

    def __iter__(self) -> Iterator[list[Result]]:
        # Tiles of a failed pair may still be writing, so wait for every task and not just every pair.
        while self._open or len(self._channel):
            self._fill()
            finished: list[Result] = []
            try:
                for task, reply in self._channel.receive(0.2):
                    assert task is None or isinstance(task, _Task)
                    for outcome in reply.outcomes if reply else ():
                        finished += self._accept(outcome, task)
                    if task:
                        finished += self._conclude(task, reply)
                if self._fresh or self._urgent:
                    self._stalls.require_hope(self._channel.slots)
            except Exception:
                yield finished
                raise
            self._fill()
            yield finished

    @property
    def remaining(self) -> float:
        """The pairs still to score, less the share of tiles that are done."""
        scoring = [split for split in self._splits.values() if not split.plan.is_survey]
        return len(self._open) - sum(len(split.done) / len(split.tiles) for split in scoring)

    def _fill(self) -> None:
        channel, pace = self._channel, self._pace
        channel.backlog = pace.seconds_for(weight=self._weight_left, tiles=len(self._urgent))
        slots = channel.slots
        while pace.has_room(slots=slots, tasks=len(channel), pairs=self._pairs_in_flight) and not self._running_alone:
            if self._urgent:
                task = self._urgent.popleft()
            elif self._fresh:
                task = _Task(self._next_batch(slots))
            elif self._suspects and not len(channel):
                task = self._suspects.popleft()
            else:
                return
            task.items = self._undone(task)
            if task.items:
                self._submit(task, slots)

    def _submit(self, task: _Task, slots: int) -> None:
        if task.try_alone:
            self._running_alone = task
        self._pairs_in_flight += len(task.items)
        if task.tile is None:
            payload = transport.pack(tasks.score_batch, self._context, task.items)
            self._channel.submit(task, payload, allowance=self._pace.allowance(slots), avoid=task.avoid)
        else:
            plan = self._splits[task.items[0].number].plan
            self._channel.submit(
                task, transport.pack(tasks.score_tile, self._context, plan, task.tile), avoid=task.avoid
            )

    def _undone(self, task: _Task) -> list[Item]:
        """The items of a task for which it is still needed."""
        items = [item for item in task.items if item.number in self._open]
        if task.tile is None:
            return [item for item in items if item.number not in self._splits]
        return [item for item in items if task.tile not in self._splits[item.number].done]

    def _next_batch(self, slots: int) -> list[Item]:
        size = self._pace.batch_size(slots=slots, weight_left=self._weight_left)
        batch: list[Item] = []
        weight = overrun = 0
        while self._fresh and len(batch) < size.most_items:
            if batch and weight >= size.weight:
                overrun += 1
                shares = self._fresh[0].pair.reference == batch[-1].pair.reference
                if not shares or overrun >= _MOST_SHARING or weight >= size.most_weight:
                    break
            batch.append(self._fresh.popleft())
            weight += batch[-1].weight
        self._weight_left -= weight
        return batch

    def _accept(self, outcome: Outcome, task: _Task | None) -> list[Result]:
        """The rows of a pair, if this outcome completes it. An outcome may arrive twice."""
        number, answer = outcome.number, outcome.answer
        if number not in self._open:
            return []
        if outcome.inaccessible:
            _refuse_if_only_workers_lack_access(outcome.inaccessible)
        if isinstance(answer, Plan):
            return [] if number in self._splits else self._split(answer)
        if isinstance(answer, TileTotals):
            return [] if task is None or task.tile is None else self._add_tile(self._splits[number], task.tile, answer)
        return self._close(number, answer)

    def _split(self, plan: Plan) -> list[Result]:
        tiles = tiles_of(plan)
        if not tiles:
            return self._close(plan.item.number, finish(self._context, plan, []))
        self._splits[plan.item.number] = _Split(plan, tiles)
        self._urgent += (_Task([plan.item], tile) for tile in tiles)
        return []

    def _add_tile(self, split: _Split, tile: Region, totals: TileTotals) -> list[Result]:
        split.done[tile] = totals
        if len(split.done) < len(split.tiles):
            return []
        item, tiles = split.plan.item, [split.done[tile] for tile in split.tiles]
        if split.plan.is_survey:
            return self._split(after_survey(split.plan, tiles))
        try:
            require_unchanged(item.pair, listed_here=True)
        except (PairError, StorageError) as error:
            return self._close(item.number, item.failed(str(error)))
        return self._close(item.number, finish(self._context, split.plan, tiles))

    def _close(self, number: int, results: list[Result]) -> list[Result]:
        del self._open[number]
        self._splits.pop(number, None)
        return results

    def _conclude(self, task: _Task, reply: Reply | None) -> list[Result]:
        """Call once a task's outcomes are accepted. A batch that takes too long leaves the rest of its items."""
        self._pairs_in_flight -= len(task.items)
        if task is self._running_alone:
            self._running_alone = None
        if reply is None:
            return self._after_death(task)
        if isinstance(reply.failure, Stalled):
            return self._after_stall(task, reply.failure)
        if reply.failure:
            raise reply.failure
        self._stalls.scored()
        if task.tile is not None:
            self._pace.learn_tile(reply.timing)
            return []
        scored = [item.weight for item in task.items if item.number not in self._open]
        self._pace.learn_batch(reply.timing, pairs=len(scored), weight=sum(scored))
        if len(scored) < len(task.items):
            left = self._undone(task)
            self._fresh.extendleft(reversed(left))
            self._weight_left += sum(item.weight for item in left)
        return []

    def _after_death(self, task: _Task) -> list[Result]:
        """Every task that a dead or frozen worker had is blamed. Narrow that to one pair before believing it."""
        items = self._undone(task)
        if len(task.items) > 1:
            self._urgent += _in_parts(items)
        elif items and task.try_alone < _TRIES_ALONE:
            self._suspects.append(_Task(items, task.tile, try_alone=task.try_alone + 1))
        elif items:
            message = (
                f"{describe(items[0])} crashed its worker or froze it each time, even alone; "
                "check the files, or give workers more memory"
            )
            return self._close(items[0].number, items[0].failed(message))
        return []

    def _after_stall(self, task: _Task, stall: Stalled) -> list[Result]:
        items = self._undone(task)
        if not items:
            return []
        stuck = next((item for item in items if item.number == stall.number), items[0])
        if error := self._stalls.judge(stall, stuck, alone=len(task.items) == 1):
            return self._close(stuck.number, stuck.failed(error))
        self._urgent.appendleft(_Task([stuck], task.tile, avoid=stall.worker))
        self._urgent += _in_parts([item for item in items if item is not stuck])
        return []


def _in_parts(items: list[Item]) -> list[_Task]:
    length = len(items) // _MOST_PARTS + 1
    return [_Task(items[start : start + length]) for start in range(0, len(items), length)]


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
