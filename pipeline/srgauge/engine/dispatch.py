"""Feed items to a cluster in batches and tiles, with a bounded number in flight, and survive dead workers."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from srgauge.core.errors import Interrupted, PairError, StorageError, redact
from srgauge.core.geometry import Region
from srgauge.engine import tasks
from srgauge.engine.dask import transport
from srgauge.engine.dask.channel import Channel
from srgauge.engine.finishing import after_survey, finish, require_unchanged, tiles_of
from srgauge.engine.work import Context, Item, Outcome, Plan, Result, TileTotals
from srgauge.storage import files

_BATCH_SECONDS = 0.35
_MOST_ITEMS = 2000
_MOST_SHARING = 16  # how far a batch may run on so that a reference is decoded once
_TRIES_ALONE = 2  # one death could still be a pre-empted worker


@dataclass(eq=False)
class _Task:
    """Whole items, or one tile of one. ``try_alone`` counts from 1 once it runs with no other task in flight."""

    items: list[Item]
    tile: Region | None = None
    try_alone: int = 0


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
        self._seconds_per_weight: float | None = None

    def __iter__(self) -> Iterator[list[Result]]:
        # Tiles of a failed pair may still be writing, so wait for every task and not just every pair.
        while self._open or len(self._channel):
            self._fill()
            finished: list[Result] = []
            try:
                for task, reply in self._channel.receive(0.2):
                    assert task is None or isinstance(task, _Task)
                    if task is self._running_alone:
                        self._running_alone = None
                    if reply is None:
                        assert task
                        finished += self._after_death(task)
                        continue
                    for outcome in reply.outcomes:
                        finished += self._accept(outcome, task)
                    if reply.failure:
                        raise reply.failure
                    if task and task.tile is None:
                        self._learn(reply.seconds / sum(item.weight for item in task.items))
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

    def _learn(self, rate: float) -> None:
        # Trust a faster batch at once: the first ones also pay for imports and compiling.
        self._seconds_per_weight = min(rate, (rate + (self._seconds_per_weight or rate)) / 2)

    def _fill(self) -> None:
        channel = self._channel
        while len(channel) < 2 * channel.slots and self._running_alone is None:
            if self._urgent:
                task = self._urgent.popleft()
            elif self._fresh:
                task = _Task(self._next_batch())
            elif self._suspects and not len(channel):
                task = self._suspects.popleft()
            else:
                return
            number = task.items[0].number
            if number not in self._open:
                continue
            if task.try_alone:
                self._running_alone = task
            if task.tile is None:
                payload = transport.pack(tasks.score_batch, self._context, task.items)
            else:
                payload = transport.pack(tasks.score_tile, self._context, self._splits[number].plan, task.tile)
            channel.submit(task, payload)

    def _next_batch(self) -> list[Item]:
        """About a third of a second of work, and less near the end so that workers finish together."""
        fair_share = self._weight_left / (3 * self._channel.slots)
        rate = self._seconds_per_weight or 1.0  # until a batch has been timed, each is as small as can be
        room = min(_BATCH_SECONDS / rate, max(fair_share, 0.03 / rate))
        batch: list[Item] = []
        weight = overrun = 0
        while self._fresh and len(batch) < _MOST_ITEMS:
            if batch and weight >= room:
                overrun += 1
                shares = self._fresh[0].pair.reference == batch[-1].pair.reference
                if not shares or overrun >= _MOST_SHARING or weight >= 3 * fair_share:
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

    def _after_death(self, task: _Task) -> list[Result]:
        """Dask blames every task that a dead worker had. Narrow that to one pair before believing it."""
        items = [item for item in task.items if item.number in self._open]
        if len(task.items) > 1:
            self._urgent += (_Task([item]) for item in items)
        elif items and task.try_alone < _TRIES_ALONE:
            self._suspects.append(_Task(items, task.tile, try_alone=task.try_alone + 1))
        elif items:
            pair = items[0].pair
            assert pair.reconstruction
            message = (
                f"scoring {pair.reconstruction.url} against {pair.reference.url} crashed its worker each time, "
                "even alone; check the files, or give workers more memory"
            )
            return self._close(items[0].number, items[0].failed(redact(message)))
        return []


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
