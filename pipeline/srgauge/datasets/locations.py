"""Expand a file, folder, Zarr array or template into named files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np

from srgauge.core.errors import RequestError
from srgauge.core.identity import examples
from srgauge.datasets import templates
from srgauge.datasets.entries import Entry, Labels, Miss
from srgauge.datasets.inventory import Inventory, Listed
from srgauge.datasets.kinds import Kind, classify, stem
from srgauge.datasets.listing import Folder, ahead, entries_below
from srgauge.datasets.names import loose
from srgauge.datasets.patterns import Fields, Reading, is_scale
from srgauge.datasets.templates import Match, Template
from srgauge.images.sources import ImageFile, as_image, find_with_sidecars
from srgauge.storage import files


class _Names:
    """A set of names that takes eight bytes for each."""

    def __init__(self, names: Iterable[str]) -> None:
        self._hashes = np.fromiter(map(hash, names), np.int64)
        self._hashes.sort()

    def __contains__(self, name: str) -> bool:
        return bool(self._hashes[self._hashes.searchsorted(hash(name)) % len(self._hashes)] == hash(name))


class KnownNames:
    """The references' names, which settle how to read a path that fits a template in several ways."""

    def __init__(self, references: Inventory | None = None) -> None:
        self._references = references or Inventory()

    @cached_property
    def _exact(self) -> _Names:
        return _Names(entry.last_name for entry in self._references)

    @cached_property
    def _loose(self) -> _Names:
        return _Names(loose(entry.last_name) for entry in self._references)

    def among(self, readings: list[Reading]) -> list[Reading]:
        """The readings that name a reference, or all if there is nothing to tell them apart by."""
        if not self._references or "name" not in readings[0].fields:
            return readings
        exact = [one for one in readings if one.fields["name"] in self._exact]
        return exact or [one for one in readings if loose(one.fields["name"]) in self._loose]


def expand(
    location: str,
    role: str,
    skip: frozenset[str],
    *,
    known: KnownNames | None = None,
    with_group: bool = False,
    may_be_empty: bool = False,
) -> Listed:
    """List a location. ``role`` is its part in the request, for messages, and ``with_group`` is ``Inventory``'s."""
    entries = Inventory(with_group=with_group)
    if template := templates.parse(location):
        expansion = _Expansion(location, template, skip, known or KnownNames())
        listed = expansion.listed(entries)
        if not entries and files.find(listed.folder) is None:
            raise RequestError(f"the {role} folder {listed.folder} does not exist; check the path")
    elif (found := find_with_sidecars(location)) is None:
        raise RequestError(f"the {role} {location} does not exist; check the path")
    elif image := as_image(found):
        name, kind = classify(files.basename(location))
        if image.is_folder:
            kind = Kind.IMAGE
        entries.add([Entry(Labels(), name, image, Kind.UNKNOWN if kind is None else kind)])
        listed = Listed(location, form="file", folder=files.parent(location), entries=entries, near_misses={})
    else:
        entries.add(entries_below(location, Labels(), skip))
        listed = Listed(location, form="folder", folder=location, entries=entries, near_misses={})
    if entries or may_be_empty:
        return listed._replace(may_be_empty=may_be_empty)
    advice = "check the path and the extension"
    if first := next((miss for miss, nearly in listed.near_misses.items() if nearly), None):
        urls = [entry.file.url for entry in listed.near_misses[first].sample()]
        advice = f"the nearest are {examples(urls)}, but {first.value}"
    raise RequestError(f"no image matches the {role} {location}; {advice}")


class _Expansion:
    """Turns what a template matched into entries."""

    def __init__(self, location: str, template: Template, skip: frozenset[str], known: KnownNames) -> None:
        self._location, self._template, self._skip, self._known = location, template, skip, known
        self._named, self._wildcard = "name" in template.fields, template.is_wildcard
        self._open_ended = template.open_ended
        self._selected: set[Labels] = set()
        self._has_names = False

    def listed(self, entries: Inventory) -> Listed:
        """The location, with what fits added to ``entries``."""
        near_misses: dict[Miss, Inventory] = defaultdict(Inventory)
        matches = templates.matches(self._template, self._skip)
        for miss, alike in groupby(matches, lambda match: match.miss):
            if miss is None:
                entries.add(self._noted(self._entries(alike)))
            else:
                near_misses[miss].add(self._entries(filter(self._may_be_mistake, alike)))
        return Listed(
            self._location,
            form="template" if self._named or not self._has_names else "folder",
            folder=self._template.root,
            entries=entries,
            near_misses=dict(near_misses),
            selected=frozenset(self._selected),
        )

    def _noted(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            self._selected.add(entry.labels.without_group())
            self._has_names = self._has_names or bool(entry.name)
            yield entry

    def _may_be_mistake(self, match: Match) -> bool:
        series = (_labels(one.fields).without_group() for one in match.readings)
        return match.miss is not Miss.EXTENSION or self._selected.isdisjoint(series)

    def _entries(self, matches: Iterable[Match]) -> Iterator[Entry]:
        for are_folders, alike in groupby(matches, lambda match: match.file.is_folder):
            if not are_folders:
                yield from (self._file(match, ImageFile.of(match.file)) for match in alike)
                continue
            for match, image in ahead(lambda match: (match, as_image(match.file)), alike, within=self._location):
                yield from [self._entry(match, image, Kind.IMAGE)] if image else self._folder(match)

    def _file(self, match: Match, file: ImageFile) -> Entry:
        if match.miss is Miss.LINK:
            return Entry(_labels(match.readings[0].fields), "", file)
        # An extension that the template spells out is wanted, whatever it is.
        by_name = self._open_ended or match.miss is Miss.EXTENSION
        kind = classify(files.basename(file.url))[1] if by_name else Kind.IMAGE
        return self._entry(match, file, kind or Kind.IMAGE)

    def _folder(self, match: Match) -> Iterator[Entry]:
        file = match.file
        if not self._named:
            if match.miss is not Miss.EXTENSION:
                yield from entries_below(file.url, _labels(self._reading(match).fields), self._skip)
        elif Folder(file.url).is_zarr_group:
            yield self._entry(match, ImageFile.of(file), Kind.POSSIBLE if self._open_ended else Kind.IMAGE)

    def _entry(self, match: Match, file: ImageFile, kind: Kind) -> Entry:
        fields, stars = self._reading(match, lenient=kind is not Kind.IMAGE)
        if self._wildcard:
            return Entry(_labels(fields), stem(files.basename(file.url)), file, kind)
        # A * that stood for itself is part of the fixed text.
        variant = "_".join(filter(None, (star.strip("_-. *") for star in stars))) if stars else ""
        return Entry(_labels(fields), fields.get("name", ""), file, kind, variant)

    def _reading(self, match: Match, *, lenient: bool = False) -> Reading:
        """The way to read a path. If there are several, refuse, unless the file is unlikely to be scored."""
        if len(match.readings) == 1:
            return match.readings[0]
        likely = self._known.among(match.readings)
        if len(likely) > 1 and not (lenient or match.miss):
            ways = (", ".join(f"{field}={value}" for field, value in one.fields.items()) for one in likely[:3])
            raise RequestError(
                f"{match.file.url} fits {self._location} in more than one way: as {' or as '.join(ways)}. "
                "Write more of the name out in the template, or list the pairs in a --manifest"
            )
        return (likely or match.readings)[0]  # with no known name it matches no reference, however it is read


def _labels(fields: Fields) -> Labels:
    return _shared_labels(fields.get("dataset"), fields.get("method"), fields.get("scale"), fields.get("group"))


@lru_cache(maxsize=1024)
def _shared_labels(dataset: str | None, method: str | None, scale: str | None, group: str | None) -> Labels:
    """The files of a folder have the same labels, so those are made once."""
    return Labels(dataset=dataset, method=method, scale=int(scale) if scale and is_scale(scale) else None, group=group)
