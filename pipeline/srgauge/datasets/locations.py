"""Expand a file, folder, Zarr array or template into named files."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from srgauge.core.errors import RequestError
from srgauge.core.identity import examples
from srgauge.datasets import templates
from srgauge.datasets.entries import Entry, Labels, Listing, Miss, NearMiss
from srgauge.datasets.kinds import Kind, classify, stem
from srgauge.datasets.listing import entries_below, is_zarr_group
from srgauge.datasets.names import loose
from srgauge.datasets.patterns import Fields, Reading, is_scale
from srgauge.datasets.templates import Match, Template
from srgauge.images.sources import ImageFile, as_image, find_with_sidecars
from srgauge.storage import files


class KnownNames:
    """The references' names, which settle how to read a path that fits a template in several ways."""

    def __init__(self, references: Iterable[Entry] = ()) -> None:
        self._exact = {entry.last_name for entry in references}

    @cached_property
    def _loose(self) -> set[str]:
        return set(map(loose, self._exact))

    def among(self, readings: list[Reading]) -> list[Reading]:
        """The readings that name a reference, or all if there is nothing to tell them apart by."""
        if not self._exact or "name" not in readings[0].fields:
            return readings
        exact = [one for one in readings if one.fields["name"] in self._exact]
        return exact or [one for one in readings if loose(one.fields["name"]) in self._loose]


def expand(
    location: str, role: str, skip: frozenset[str], *, known: KnownNames | None = None, may_be_empty: bool = False
) -> Listing:
    """List a location. ``role`` is its part in the request, for messages."""
    if template := templates.parse(location):
        listing = _from_template(location, template, skip, known or KnownNames())
        if not listing.entries and files.find(listing.folder) is None:
            raise RequestError(f"the {role} folder {listing.folder} does not exist; check the path")
    elif (found := find_with_sidecars(location)) is None:
        raise RequestError(f"the {role} {location} does not exist; check the path")
    elif image := as_image(found):
        name, kind = classify(files.basename(location))
        if image.is_folder:
            kind = Kind.IMAGE
        entry = Entry(Labels(), name, image, Kind.UNKNOWN if kind is None else kind)
        return Listing(location, form="file", folder=files.parent(location), entries=[entry])
    else:
        entries = list(entries_below(location, Labels(), skip))
        listing = Listing(location, form="folder", folder=location, entries=entries)
    if listing.entries or may_be_empty:
        return listing
    advice = "check the path and the extension"
    if listing.near_misses:
        first = listing.near_misses[0].miss
        urls = [entry.file.url for miss, entry in listing.near_misses if miss is first]
        advice = f"the nearest are {examples(urls)}, but {first.value}"
    raise RequestError(f"no image matches the {role} {location}; {advice}")


def _from_template(location: str, template: Template, skip: frozenset[str], known: KnownNames) -> Listing:
    expansion = _Expansion(location, template, skip, known)
    entries: list[Entry] = []
    nearly = []
    for match in templates.matches(template, skip):
        if match.miss:
            nearly.append(match)
        else:
            entries += expansion.entries(match)

    # Where some files of a method have the template's extension, the others are left out on purpose.
    selected = {entry.labels.without_group() for entry in entries} if nearly else set()
    near_misses = tuple(
        NearMiss(match.miss, entry)
        for match in nearly
        if match.miss
        if match.miss is not Miss.EXTENSION
        or not any(_labels(one.fields).without_group() in selected for one in match.readings)
        for entry in expansion.entries(match)
    )
    by_field = "name" in template.fields or not any(entry.name for entry in entries)
    return Listing(
        location,
        form="template" if by_field else "folder",
        folder=template.root,
        entries=entries,
        near_misses=near_misses,
    )


class _Expansion:
    """Turns what a template matched into entries."""

    def __init__(self, location: str, template: Template, skip: frozenset[str], known: KnownNames) -> None:
        self._location, self._skip, self._known = location, skip, known
        self._named, self._wildcard = "name" in template.fields, template.is_wildcard
        self._open_ended = template.open_ended

    def entries(self, match: Match) -> Iterator[Entry]:
        file = match.file
        if match.miss is Miss.LINK:
            yield Entry(_labels(match.readings[0].fields), "", ImageFile.of(file))
        elif image := as_image(file):
            # An extension that the template spells out is wanted, whatever it is.
            by_name = not image.is_folder and (self._open_ended or match.miss is Miss.EXTENSION)
            kind = classify(files.basename(file.url))[1] if by_name else Kind.IMAGE
            yield self._entry(match, image, kind or Kind.IMAGE)
        elif not self._named:
            if match.miss is not Miss.EXTENSION:
                yield from entries_below(file.url, _labels(self._reading(match).fields), self._skip)
        elif is_zarr_group(files.children(file.url)):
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
