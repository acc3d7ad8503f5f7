"""Ctrl-C and SIGTERM stop a command at any moment, whatever a library makes of the ``KeyboardInterrupt``."""

import signal
import time
from collections.abc import Callable
from types import FrameType

_GRACE = 10.0
_ECHO = 1.0  # a wrapper such as timeout signals the process and then its group
_SOON = 0.01


class Interruption:
    """The first signal raises ``KeyboardInterrupt``, so that finished pairs are stored on the way out.

    ``give_up`` is called if that takes too long, or on a later signal.
    """

    def __init__(self, give_up: Callable[[], object]) -> None:
        self._give_up = give_up
        self._since: float | None = None
        self._lost = False

    @property
    def happened(self) -> bool:
        return self._since is not None

    def listen(self) -> None:
        _handle(self._on_signal)

    def ignore(self) -> None:
        """Call once the process is on its way out."""
        _handle(signal.SIG_IGN)

    def raise_again(self) -> None:
        """Call when Python has discarded the exception, as it does within a finalizer."""
        self._lost = True
        _set_alarm(_SOON)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._since is None or self._lost:
            self._since, self._lost = time.monotonic(), False
            _set_alarm(_GRACE)
            raise KeyboardInterrupt
        if time.monotonic() - self._since > _ECHO:
            self._give_up()


def _handle(handler: Callable[[int, FrameType | None], None] | signal.Handlers) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGALRM"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), handler)


def _set_alarm(seconds: float) -> None:
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)
