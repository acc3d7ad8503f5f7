"""Which workers can be given work, judged from what the scheduler says of them now and then."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

_FEWEST_HEARTBEATS = 4
_CHOICES = 8  # the scheduler takes the least busy of these

Fault = Literal["silent", "paused"]


class _Metrics(TypedDict, total=False):
    task_counts: dict[str, int]


class Description(TypedDict):
    """A worker, as the scheduler's ``identity`` gives it."""

    host: str
    nthreads: int
    status: str
    last_seen: float
    metrics: _Metrics


class Changes(NamedTuple):
    """Workers that have left, that work again, and that have had a fault for too long and are not yet lost."""

    left: list[str]
    back: list[str]
    overdue: dict[str, Fault]


@dataclass
class _Worker:
    description: Description
    silent_for: float = 0.0
    paused_for: float = 0.0


class Roster:
    """``lost`` are the workers that get no work until they recover."""

    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self._workers: dict[str, _Worker] = {}
        self._random = random.Random()  # a program's seeded numbers are its own
        self.lost: dict[str, Fault] = {}

    @property
    def slots(self) -> int:
        return sum(one.description["nthreads"] for one in self._workers.values()) - self.lost_slots

    @property
    def lost_slots(self) -> int:
        return sum(self._workers[address].description["nthreads"] for address in self.lost)

    @property
    def limit(self) -> float:
        """The seconds for which a fault is borne. Workers report less often as their number grows."""
        from distributed.scheduler import heartbeat_interval

        return max(self._stall_seconds, _FEWEST_HEARTBEATS * heartbeat_interval(len(self._workers)))

    def update(self, descriptions: Mapping[str, Description], *, seconds: float) -> Changes:
        """``seconds`` have passed since the last time. No two machines' clocks are compared."""
        changes = Changes(left=sorted(self._workers.keys() - descriptions.keys()), back=[], overdue={})
        for address in changes.left:
            del self._workers[address]
            self.lost.pop(address, None)
        limit = self.limit
        for address, now in descriptions.items():
            if (worker := self._workers.get(address)) is None:
                self._workers[address] = _Worker(now)
                continue
            is_silent = now["last_seen"] == worker.description["last_seen"]
            # A task that fills its worker's memory pauses it, and may yet finish.
            is_paused = now["status"] == "paused" and not now["metrics"].get("task_counts", {}).get("executing")
            worker.description = now
            worker.silent_for = worker.silent_for + seconds if is_silent else 0.0
            worker.paused_for = worker.paused_for + seconds if is_paused else 0.0
            if address in self.lost:
                if not (is_silent or is_paused):
                    del self.lost[address]
                    changes.back.append(address)
            elif max(worker.silent_for, worker.paused_for) >= limit:
                changes.overdue[address] = "paused" if is_paused else "silent"
                worker.silent_for = worker.paused_for = 0.0
        return changes

    def lose(self, address: str, fault: Fault) -> bool:
        """Whether the worker is still there to be lost."""
        if address in self._workers:
            self.lost[address] = fault
        return address in self._workers

    def choose(self, avoid: str | None) -> list[str] | None:
        """Some sound workers, or None if any will do. What stalled one worker may stall all on its machine."""
        if avoid is None and not self.lost:
            return None
        others = [address for address in self._workers if address not in self.lost and address != avoid]
        if avoid in self._workers:
            host = self._workers[avoid].description["host"]
            others = [address for address in others if self._workers[address].description["host"] != host] or others
        return others if len(others) <= _CHOICES else self._random.sample(others, _CHOICES)
