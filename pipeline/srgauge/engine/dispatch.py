"""Feed items to a cluster in batches and tiles, with a bounded number in flight, and survive dead workers."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from srgauge.core.errors import Interrupted, StorageError, redact
from srgauge.core.geometry import Window
from srgauge.engine import courier, tasks
from srgauge.engine.channel import Channel
from srgauge.engine.scoring import finish, tiles_of
from srgauge.engine.work import Context, Item, Outcome, Plan, Share
from srgauge.runs.results import Result
from srgauge.storage import files

_BATCH_SECONDS = 0.35
_MOST_ITEMS = 2000
_MOST_SHARING = 16  # how far a batch may run on so that a reference is decoded once
_DEATHS_ALONE = 2  # one could still be a pre-empted worker


@dataclass(eq=False)
class _Task:
    """Whole items, or one tile of one. ``deaths`` counts the workers that died with only this to run."""

    items: list[Item]
    tile: Window | None = None
    alone: bool = False
    deaths: int = 0


@dataclass
class _Split:
    """A pair whose tiles are being scored."""

    plan: Plan
    tiles: list[Window]
    shares: dict[Window, Share] = field(default_factory=dict)


class Dispatcher:
    """Iterating yields lists of finished pairs' rows, several times a second even if they are empty."""

    def __init__(self, channel: Channel, context: Context, items: Sequence[Item]) -> None:
        self._channel, self._context = channel, context
        self._fresh = deque(items)
        self._open = {item.number: item for item in items}
        self._weight_left = sum(item.weight for item in items)
        self._urgent: deque[_Task] = deque()
        self._suspects: deque[_Task] = deque()
        self._splits: dict[int, _Split] = {}
        self._seconds_per_weight = 1.0  # until a batch has been timed, each is as small as can be
        self._timed = self._isolating = False

    def __iter__(self) -> Iterator[list[list[Result]]]:
        # Tiles of a failed pair may still be writing, so wait for every task and not just every pair.
        while self._open or len(self._channel):
            self._fill()
            finished: list[list[Result]] = []
            try:
                for task, reply in self._channel.receive(0.2):
                    self._isolating &= task is None
                    if reply is None:
                        finished += self._after_death(task)
                        continue
                    finished += filter(None, (self._accept(outcome, task) for outcome in reply.outcomes))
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
        return len(self._open) - sum(len(split.shares) / len(split.tiles) for split in self._splits.values())

    def _learn(self, rate: float) -> None:
        # Trust a faster batch at once: the first ones also pay for imports and compiling.
        self._seconds_per_weight = min(rate, (rate + self._seconds_per_weight) / 2) if self._timed else rate
        self._timed = True

    def _fill(self) -> None:
        channel = self._channel
        while len(channel) < 2 * channel.slots and not self._isolating:
            if self._urgent:
                task = self._urgent.popleft()
            elif self._fresh:
                task = _Task(self._next_batch())
            elif self._suspects and not len(channel):
                task = self._suspects.popleft()
            else:
                return
            if task.items[0].number in self._open:
                self._isolating = task.alone
                if task.tile is None:
                    payload = courier.pack(tasks.score_batch, self._context, task.items)
                else:
                    payload = courier.pack(
                        tasks.score_tile, self._context, self._splits[task.items[0].number].plan, task.tile
                    )
                channel.submit(task, payload)

    def _next_batch(self) -> list[Item]:
        """About a third of a second of work, and less near the end so that workers finish together."""
        fair_share = self._weight_left / (3 * self._channel.slots)
        room = min(_BATCH_SECONDS / self._seconds_per_weight, max(fair_share, 0.03 / self._seconds_per_weight))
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

    def _accept(self, outcome: Outcome, task: _Task | None) -> list[Result] | None:
        """The rows of a pair, if this outcome completes it. An outcome may arrive twice."""
        number, answer, barred = outcome
        if number not in self._open:
            return None
        if barred:
            _refuse_if_only_workers_are_barred(barred)
        if isinstance(answer, Plan):
            if number not in self._splits:
                self._splits[number] = split = _Split(answer, tiles_of(answer))
                self._urgent += (_Task([answer.item], tile) for tile in split.tiles)
            return None
        if isinstance(answer, Share):
            if task is None or task.tile is None:
                return None
            split = self._splits[number]
            split.shares[task.tile] = answer
            if len(split.shares) < len(split.tiles):
                return None
            answer = finish(split.plan, [split.shares[tile] for tile in split.tiles])
        return self._close(number, answer)

    def _close(self, number: int, results: list[Result]) -> list[Result]:
        del self._open[number]
        self._splits.pop(number, None)
        return results

    def _after_death(self, task: _Task) -> list[list[Result]]:
        """Dask blames every task that a dead worker had. Narrow that to one pair before believing it."""
        items = [item for item in task.items if item.number in self._open]
        if len(task.items) > 1:
            self._urgent += (_Task([item]) for item in items)
        elif items and task.deaths + task.alone < _DEATHS_ALONE:
            self._suspects.append(_Task(items, task.tile, True, task.deaths + task.alone))
        elif items:
            pair = items[0].pair
            assert pair.reconstruction
            message = (
                f"scoring {pair.reconstruction.url} against {pair.reference.url} crashed its worker each time, "
                "even alone; check the files, or give workers more memory"
            )
            return [self._close(items[0].number, items[0].failed(redact(message)))]
        return []


def _refuse_if_only_workers_are_barred(url: str) -> None:
    """A file that has gone is one pair's error. One that only the driver can read would fail every pair."""
    with contextlib.suppress(StorageError):
        if found := files.find(url):
            if not found.is_folder:
                files.read_ranges(url, [(0, 1)])
            raise Interrupted(
                f"a worker cannot see {url}, though this machine can; put the inputs on storage that all "
                "workers share at the same path, and give workers their own credentials"
            )
