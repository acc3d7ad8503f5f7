"""Tell the user how far scoring has come: a bar on a terminal, and otherwise a line in the log now and then."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from datetime import timedelta

from tqdm import tqdm

from srgauge.core.quantities import format_duration

log = logging.getLogger("srgauge")

_BAR = "{l_bar}{bar}| {n:.0f}/{total} [{elapsed}<{remaining}, {rate_fmt}]"
_LOG_EVERY = 30.0


class Progress:
    def __init__(self, pairs: int) -> None:
        self._pairs, self._failed = pairs, 0
        self._bar = tqdm(total=pairs, unit="pair", bar_format=_BAR, disable=None, leave=False)
        self._start = self._logged = time.monotonic()
        if self._bar.disable:
            log.info("scoring %s %s", f"{pairs:,}", "pair" if pairs == 1 else "pairs")

    def update(self, *, remaining: float, newly_failed: int) -> None:
        """``remaining`` counts a tiled pair by its share of tiles."""
        done, now = self._pairs - remaining, time.monotonic()
        self._failed += newly_failed
        if not self._bar.disable:
            self._bar.update(done - self._bar.n)
        elif now - self._logged >= _LOG_EVERY:
            self._logged, seconds = now, now - self._start
            left = f"about {_duration(remaining * seconds / done)} left" if done else "time left unknown"
            rate = f"{done / seconds:,.0f}" if done >= 10 * seconds else f"{done / seconds:.2g}"
            counts = f"{int(done):,} of {self._pairs:,} pairs ({done / self._pairs:.0%}), {self._failed:,} failed"
            log.info("%s, after %s; %s a second, %s", counts, _duration(seconds), rate, left, extra={"repeats": True})

    def close(self) -> None:
        self._bar.close()


@contextlib.contextmanager
def busy(work: str) -> Iterator[None]:
    """For a step that has no count. On millions of pairs, or a store that hangs, it may last minutes."""
    ended, start = threading.Event(), time.monotonic()

    def tell() -> None:
        while not ended.wait(_LOG_EVERY):
            log.info("still %s, after %s", work, _duration(time.monotonic() - start), extra={"repeats": True})

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _duration(seconds: float) -> str:
    return format_duration(timedelta(seconds=round(seconds)))
