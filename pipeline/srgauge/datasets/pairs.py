"""What the user asked to compare, and the pairs that it comes to."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from srgauge.core.quantities import DataRange
from srgauge.storage.files import File


@dataclass(frozen=True)
class Source:
    """One reference location with its reconstructions, or one manifest. Locations are absolute.

    ``methods`` labels the reconstructions, in order. ``budgets`` replaces them with encodings of the
    reference, each a codec and its bits per pixel.
    """

    reference: str | None = None
    reconstructions: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    manifest: str | None = None
    mask: str | None = None
    dataset: str | None = None
    scale: int | None = None
    budgets: tuple[tuple[str, float], ...] = ()


class Pair(NamedTuple):
    """A reference and a reconstruction. The first five fields identify it in a run.

    ``problem`` is the status and error of a pair that cannot be scored, such as a missing one.
    ``extras`` holds a manifest's own columns, and ``data_range`` the range that it gives this pair.
    """

    dataset: str | None
    method: str
    scale: int | None
    group: str | None
    name: str
    reference: File
    reconstruction: File | None
    mask: File | None = None
    problem: tuple[str, str] | None = None
    budget: tuple[str, float] | None = None
    extras: dict[str, Any] | None = None
    data_range: DataRange | None = None


def label(dataset: str | None, method: str | None, scale: int | None, *rest: str | None) -> str:
    """An identity, or its start, as people read it."""
    return " ".join(filter(None, (dataset, method, scale and f"x{scale}", *rest)))  # type: ignore[arg-type]


def examples(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
