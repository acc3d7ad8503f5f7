"""Take locations apart without assuming which character separates their folders."""

from collections.abc import Iterator

from srgauge.storage import files


def lineage(location: str) -> Iterator[str]:
    """A location, and then each folder above it."""
    yield location
    while (above := files.parent(location)) != location:
        yield (location := above)


def parts(location: str) -> list[str]:
    """The names along a location. The first stands for its root, and is empty for ``/``."""
    *below, root = lineage(location)
    if root.endswith(("/", "\\")):
        root = root[:-1]
    return [root, *map(files.basename, reversed(below))]


def shared_depth(locations: list[list[str]]) -> int:
    """How many parts all of these have in common at their start."""
    first, last = min(locations), max(locations)
    return next((depth for depth, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
