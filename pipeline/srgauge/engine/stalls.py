"""What counts as a stall, and what the driver makes of a task that stalled."""

import logging
import math
import os

from srgauge.core.errors import Interrupted, RequestError, redact
from srgauge.engine.work import Item

log = logging.getLogger("srgauge.cluster")

_VARIABLE = "SRGAUGE_STALL_SECONDS"
_DEFAULT_SECONDS = 20.0
_FEWEST_IN_A_ROW = 5


def stall_seconds() -> float:
    """How long a task or a worker may show no sign of life."""
    text = os.environ.get(_VARIABLE)
    try:
        seconds = float(text or _DEFAULT_SECONDS)
    except ValueError:
        seconds = math.nan
    if not 1 <= seconds <= 1e7:
        raise RequestError(f"{_VARIABLE} is {text!r}; give a number of seconds from 1 to 10000000")
    return seconds


def describe(item: Item) -> str:
    assert item.pair.reconstruction
    return redact(f"scoring {item.pair.reconstruction.url} against {item.pair.reference.url}")


class Stalled(Interrupted):
    """A task was given up. ``number`` is the item that it seemed to be held by, if it had any."""

    def __init__(self, message: str, worker: str = "", number: int | None = None) -> None:
        super().__init__(message)
        self.worker, self.number = worker, number


class Stalls:
    """A pair fails when it stalls a second time, in a task of its own. The first may have been its worker's fault."""

    def __init__(self) -> None:
        self._warned: set[int] = set()
        self._in_a_row: set[str] = set()

    def judge(self, stall: Stalled, item: Item, *, alone: bool) -> str | None:
        """The pair's error, or None if it is to be tried again."""
        if not (alone and item.number in self._warned):
            self._warned.add(item.number)
            log.warning("%s; trying it again", stall)
            return None
        self._in_a_row.add(item.pair.reference.url)
        log.warning("%s; giving that pair up", stall)
        return f"{stall}; check its storage and metrics, or raise {_VARIABLE}, and run again"

    def scored(self) -> None:
        self._in_a_row.clear()

    def require_hope(self, slots: int) -> None:
        """Where a whole mount hangs, failing its pairs one by one would take days."""
        if len(self._in_a_row) >= max(_FEWEST_IN_A_ROW, 2 * slots):
            raise Interrupted(
                f"the pairs of {len(self._in_a_row)} references in a row have stalled; "
                f"check their storage and metrics, or raise {_VARIABLE}"
            )
