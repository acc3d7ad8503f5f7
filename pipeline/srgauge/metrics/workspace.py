"""What a measure may keep on a worker, while the next pair has the same reference."""

from collections.abc import Hashable

_MOST_ROOM = 768 << 20  # enough for AlexNet and one VGG16 on a 2K reference
_TASK_BYTES = 1 << 30  # what a task with a network takes, apart from what it keeps
_USABLE = 0.7  # Dask pauses a worker at 80% of its limit

_room = _MOST_ROOM


def limit_memory(bytes_a_task: float) -> None:
    """Say how much memory each task of this process may take in all."""
    global _room
    _room = min(int(_USABLE * bytes_a_task) - _TASK_BYTES, _MOST_ROOM)


class Workspace:
    """It lasts as long as one reference. A measure that is given one is on a worker, and keeps to one thread.

    ``kept`` holds what measures derived from the reference. ``shared`` says that the next pair can use it.
    """

    def __init__(self) -> None:
        self.kept: dict[Hashable, object] = {}
        self.shared = False
        self._room = _room

    def reserve(self, size: int) -> bool:
        """Whether ``size`` more bytes are worth keeping and fit. If so, they count as kept."""
        if not self.shared or size > self._room:
            return False
        self._room -= size
        return True
