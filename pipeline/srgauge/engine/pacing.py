"""How long a task should be, and how many to keep in flight, from what the finished ones took."""

import math
from collections import deque
from typing import NamedTuple

SECONDS_A_SLOT = 5.0
"""By default an adaptive cluster asks for one thread for this much work."""

_GUESSED_RATE = 5e-9  # seconds for a unit of weight; a task that proves this wrong stops early
_SHORTEST = 0.5
_LONGEST = 10.0
_TASKS_A_SECOND = 64  # from all workers together, which leaves the driver and the scheduler mostly free for rows
_AMORTISED = 20  # a task should last this many times as long as it waits for its first bytes
_LONGEST_FOR_LATENCY = 2.0
_SHORTEST_AT_THE_END = 0.03
_TASKS_A_SECOND_AT_THE_END = 400
_SHARE_EVERY = 0.6
_MOST_ITEMS = 5000
_MOST_IN_FLIGHT = 100_000


class Allowance(NamedTuple):
    """For a batch, in seconds: how often it sends the outcomes that it has, and when it leaves the rest undone."""

    share_every: float
    stop_after: float


class Timing(NamedTuple):
    """What a task took in all, until its first outcome, and of the latter without using the processor."""

    seconds: float = 0.0
    first: float = 0.0
    first_idle: float = 0.0


class BatchSize(NamedTuple):
    """A batch ends at ``weight``. It may run on to ``most_weight`` so that a reference is decoded once."""

    weight: float
    most_weight: float
    most_items: int


class Pace:
    """``slots`` is always the number of tasks that the workers can run at once."""

    def __init__(self) -> None:
        self._rate: float | None = None
        self._latencies: deque[float] = deque(maxlen=8)
        self._batches = 0
        self._tile_seconds = _SHORTEST
        self._weight_a_pair = 1.0

    def learn_batch(self, timing: Timing, *, pairs: int, weight: int) -> None:
        """``pairs`` and ``weight`` are those that the batch scored."""
        if not weight:
            return
        self._weight_a_pair, latency = weight / pairs, 0.0
        if pairs > 1:
            later = (timing.seconds - timing.first) / (pairs - 1)
            latency = max(0.0, min(timing.first_idle, timing.first - later))
            self._latencies.append(latency)
        rate = max(timing.seconds - latency, 1e-6) / weight
        # Trust a faster batch at once: the first ones also pay for imports and compiling.
        self._rate = min(rate, (rate + (self._rate or rate)) / 2)

    def learn_tile(self, timing: Timing) -> None:
        self._tile_seconds = (self._tile_seconds + timing.seconds) / 2

    def seconds_for(self, *, weight: int, tiles: int) -> float:
        """The time that one thread would take. However slow a pair or a tile is, it counts as work for one thread."""
        rate = min(self._rate or _GUESSED_RATE, SECONDS_A_SLOT / self._weight_a_pair)
        return weight * rate + tiles * min(self._tile_seconds, SECONDS_A_SLOT)

    def has_room(self, *, slots: int, tasks: int, pairs: int) -> bool:
        """Whether to add to the tasks and pairs in flight. Each slot has one task to run and one to follow it."""
        return tasks < 2 * slots and pairs < _MOST_IN_FLIGHT

    def batch_size(self, *, slots: int, weight_left: int) -> BatchSize:
        """That of the next batch.

        The first ones differ, or all workers would ask for more at the same moments. The last ones shrink, so that
        workers finish together.
        """
        fair_share = weight_left / (3 * slots)
        shortest = max(_SHORTEST_AT_THE_END, self._for_latency / 4, slots / _TASKS_A_SECOND_AT_THE_END)
        least = shortest / self._rate if self._rate else 0
        self._batches += 1
        stagger = 1.0 if self._rate else min(1.0, 0.25 + 0.75 * self._batches / slots)
        weight = min(stagger * self._seconds(slots) / (self._rate or _GUESSED_RATE), max(fair_share, least))
        most_items = math.ceil(stagger * min(_MOST_ITEMS, _MOST_IN_FLIGHT / (2 * slots)))
        takers = slots - self._batches + 1 if self._batches <= slots else slots  # at first, the slots that have none
        return BatchSize(weight=weight, most_weight=weight_left / takers, most_items=most_items)

    def allowance(self, slots: int) -> Allowance:
        share_every = max(_SHARE_EVERY, 1.2 * min(slots / _TASKS_A_SECOND, _LONGEST))
        return Allowance(share_every=share_every, stop_after=3 * self._seconds(slots))

    @property
    def _for_latency(self) -> float:
        return min(_AMORTISED * min(self._latencies, default=0.0), _LONGEST_FOR_LATENCY)

    def _seconds(self, slots: int) -> float:
        return max(_SHORTEST, self._for_latency, min(slots / _TASKS_A_SECOND, _LONGEST))
