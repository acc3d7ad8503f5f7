"""What tells a pair from the others in a run, and how people read that."""

from collections.abc import Sequence
from typing import NamedTuple

BICUBIC = "bicubic"
"""The method that ``--bicubic`` adds. Its rows have it as their codec too, which tells them from any file's."""


class Identity(NamedTuple):
    """A pair's labels. No two pairs of a run have the same."""

    dataset: str | None
    method: str
    scale: int | None
    group: str | None
    name: str

    @property
    def label(self) -> str:
        """As people read it."""
        return label(self.dataset, self.method, self.scale, self.group, self.name)


def label(dataset: str | None, method: str | None, scale: int | None, *rest: str | None) -> str:
    """An identity, or its start, as people read it."""
    return " ".join(filter(None, (dataset, method, f"x{scale}" if scale else None, *rest)))


def examples(names: Sequence[str], most: int = 3) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
