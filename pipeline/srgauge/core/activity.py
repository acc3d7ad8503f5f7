"""Tell a slow transfer from one that has stalled.

Storage calls ``moved(url)`` whenever it has read, written or listed something, from any thread. A long transfer calls
it for each piece, at least every few seconds. The URL is that of the file as the caller named it: an image, a chunk
within it, the archive that holds it, or a file in the run. While nobody listens, which is nearly always, a call does
nothing.

A task that has used no processor time for a while listens, and is not stalled while its own URLs are heard.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Iterator

_EXCUSE_SECONDS = 0.1
_listeners: dict[int, deque[str]] = {}


def moved(url: str) -> None:
    """Bytes of ``url`` have just arrived or left."""
    if _listeners:
        for heard in _listeners.copy().values():
            heard.append(url)


@contextlib.contextmanager
def listening() -> Iterator[deque[str]]:
    """The URLs that move from now on, in any thread of this process. The listener takes them out."""
    heard: deque[str] = deque()
    _listeners[id(heard)] = heard
    try:
        yield heard
    finally:
        del _listeners[id(heard)]


@contextlib.contextmanager
def excused() -> Iterator[None]:
    """Meanwhile no task of this process is stalled. It is for a library's transfer, whose progress cannot be seen."""
    done = threading.Event()

    def excuse() -> None:
        while not done.wait(_EXCUSE_SECONDS):
            moved("")  # which is part of every URL

    threading.Thread(target=excuse, name="srgauge-excuse", daemon=True).start()
    try:
        yield
    finally:
        done.set()
