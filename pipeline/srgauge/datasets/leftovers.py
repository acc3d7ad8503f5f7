"""Account for the files that were listed and that no pair uses."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from srgauge.core.errors import redact
from srgauge.core.identity import examples
from srgauge.datasets import paths
from srgauge.datasets.entries import Entry, Labels, Listing
from srgauge.datasets.pairs import Pair, Unscored
from srgauge.storage import files

log = logging.getLogger("srgauge")

_EXAMPLES = 10


class _Outputs(NamedTuple):
    urls: list[str]
    listing: Listing
    reason: str
    series: Labels | None


class Leftovers:
    """Collects files that may go unused. Whether they do is known only once every selection has its pairs."""

    def __init__(self) -> None:
        self._urls: list[str] = []
        self._outputs: list[_Outputs] = []
        self._groups: dict[str, str] = {}  # for each array in a Zarr group, that group
        self._links: dict[str, str] = {}

    def add(self, entries: Iterable[Entry]) -> None:
        """Files to count and name."""
        self._urls += [entry.file.url for entry in entries]

    def add_listing(self, listing: Listing) -> None:
        """All the references or masks of a location."""
        self.add(entry for entry in listing.entries if not entry.zarr_group)
        self.add(entry for _, entry in listing.near_misses)
        self._groups |= {entry.file.url: entry.zarr_group.file.url for entry in listing.entries if entry.zarr_group}

    def add_links(self, entries: list[Entry], reason: str) -> None:
        """Broken links that stand where folders of reconstructions would."""
        self._links |= {redact(entry.file.url): reason for entry in entries}

    def add_outputs(self, entries: list[Entry], listing: Listing, reason: str, series: Labels | None = None) -> None:
        """Reconstructions whose folder is also reported, if nothing in it is scored.

        ``series`` says that they are all the files with those labels, so they are reported even if they share
        their folder with others.
        """
        if entries:
            self.add(entries)
            self._outputs.append(_Outputs([entry.file.url for entry in entries], listing, reason, series))

    def report(self, pairs: list[Pair]) -> Unscored:
        """What none of ``pairs`` uses. It is logged too, with the reason for each folder."""
        used = {pair.reference.url for pair in pairs}
        if self._groups or not used.issuperset(self._urls):
            used.update(file.url for pair in pairs for file in (pair.reconstruction, pair.mask) if file)
        opened = {group for array, group in self._groups.items() if array in used}
        in_groups = {array if group in opened else group for array, group in self._groups.items()}
        unused = sorted(in_groups.union(self._urls) - used)
        if not unused:
            return Unscored()
        first = tuple(map(redact, unused[:_EXAMPLES]))
        more = f" and {len(unused) - len(first):,} more" if len(unused) > len(first) else ""
        log.warning("files in no pair, which are not scored: %s%s", ", ".join(first), more)

        folders = self._folders(used) | self._links
        for reason in dict.fromkeys(folders.values()):
            names = [folder for folder in folders if folders[folder] == reason]
            log.warning("nothing is scored in %s: %s", examples(names, _EXAMPLES), reason)
        return Unscored(files=len(unused), examples=first, folders=tuple(sorted(folders)))

    def _folders(self, used: set[str]) -> dict[str, str]:
        """The highest folders that hold reconstructions and nothing that is used, each with its reason."""
        if not self._outputs:
            return {}
        in_use = {above for folder in set(map(files.parent, used)) for above in paths.lineage(folder)}
        found: dict[str, str] = {}
        for outputs in self._outputs:
            for folder in sorted({files.parent(url) for url in outputs.urls if url not in used}):
                if folder not in in_use:
                    found.setdefault(redact(_highest(folder, outputs.listing.folder, in_use)), outputs.reason)
                elif outputs.series is not None and used.isdisjoint(outputs.urls):
                    found.setdefault(redact(_series_location(outputs.listing, outputs.series)), outputs.reason)
        return found


def _highest(folder: str, root: str, in_use: set[str]) -> str:
    for above in paths.lineage(folder):
        if above in in_use:
            break
        folder = above
        if above == root:
            break
    return folder


def _series_location(listing: Listing, labels: Labels) -> str:
    """The template with its fields filled in, for a series that has no folder of its own."""
    location = listing.location
    for field, value in labels._asdict().items():
        if value is not None:
            location = location.replace(f"{{{field}}}", str(value))
    return location
