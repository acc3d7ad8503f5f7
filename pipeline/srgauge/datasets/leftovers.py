"""Collect the files that were listed and that the pairs of one shard do not use."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from srgauge.core.errors import redact
from srgauge.datasets.entries import Entry, Labels, Listing
from srgauge.datasets.pairs import Pair
from srgauge.storage.text import as_table


class _Leftover(NamedTuple):
    """A file that may go unused.

    With a ``reason``, its folder is reported too if nothing there is scored, but none above ``root``. Without a
    ``root`` it is a broken link, and is reported itself. ``series`` stands for its folder if other files there are
    scored. ``zarr_group`` is the group that holds this array.
    """

    url: str
    reason: str | None = None
    root: str | None = None
    series: str | None = None
    zarr_group: str | None = None


SCHEMA = pa.schema(dict.fromkeys(_Leftover._fields, pa.string()))


class Leftovers:
    """Whether a file does go unused is known only once every selection has its pairs."""

    def __init__(self) -> None:
        self._urls: list[str] = []
        self._others: list[_Leftover] = []

    def add(self, entries: Iterable[Entry]) -> None:
        """Files to count and name."""
        self._urls += [entry.file.url for entry in entries]

    def add_listing(self, listing: Listing) -> None:
        """All the references or masks of a location."""
        self.add(entry for entry in listing.entries if not entry.zarr_group)
        self.add(entry for _, entry in listing.near_misses)
        self._others += [
            _Leftover(entry.file.url, zarr_group=entry.zarr_group.file.url)
            for entry in listing.entries
            if entry.zarr_group
        ]

    def add_links(self, entries: list[Entry], reason: str) -> None:
        """Broken links that stand where folders of reconstructions would."""
        self._others += [_Leftover(entry.file.url, reason=reason) for entry in entries]

    def add_outputs(self, entries: list[Entry], listing: Listing, reason: str, series: Labels | None = None) -> None:
        """Reconstructions whose folder is also reported, if nothing in it is scored.

        ``series`` says that they are all the files with those labels, so they are reported even if they share
        their folder with others.
        """
        whole = None if series is None else _series_location(listing, series)
        self._others += [_Leftover(one.file.url, reason=reason, root=listing.folder, series=whole) for one in entries]

    def table(self, pairs: list[Pair]) -> pa.Table:
        """A row for each, without secrets. Those that ``pairs`` use are left out, unless that could matter."""
        urls = set(self._urls).difference([pair.reference.url for pair in pairs])
        if urls:
            urls.difference_update(file.url for pair in pairs for file in (pair.reconstruction, pair.mask) if file)
        rows = [*map(_Leftover, urls), *self._others]
        columns = {name: [(text := getattr(row, name)) and redact(text) for row in rows] for name in SCHEMA.names}
        return as_table(columns, SCHEMA)


def _series_location(listing: Listing, labels: Labels) -> str:
    """The template with its fields filled in, for a series that has no folder of its own."""
    location = listing.location
    for field, value in labels._asdict().items():
        if value is not None:
            location = location.replace(f"{{{field}}}", str(value))
    return location
