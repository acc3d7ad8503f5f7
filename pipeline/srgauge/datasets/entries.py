"""The records that a listed location comes to."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from srgauge.datasets.kinds import Kind
from srgauge.images.sources import ImageFile

Form = Literal["file", "folder", "template"]


class Labels(NamedTuple):
    """The fields of a template other than the name. None means that the location does not say."""

    dataset: str | None = None
    method: str | None = None
    scale: int | None = None
    group: str | None = None

    def agrees(self, other: "Labels") -> bool:
        return all(a is None or b is None or a == b for a, b in zip(self, other, strict=True))

    def without_group(self) -> "Labels":
        return self if self.group is None else self._replace(group=None)


class Entry(NamedTuple):
    """A file that may hold pixels. ``name`` has ``/`` between its folders on every system.

    ``variant`` is what a template's ``*`` stood for in the file's name. ``zarr_group`` is the group that holds
    this array, if that is not one image.
    """

    labels: Labels
    name: str
    file: ImageFile
    kind: Kind = Kind.IMAGE
    variant: str = ""
    zarr_group: "Entry | None" = None

    @property
    def last_name(self) -> str:
        """Its name without the folders."""
        return self.name.rpartition("/")[2]


class Miss(Enum):
    """Why something that all but fits a template was not selected, and what to do about it."""

    SCALE = "{scale} takes a whole number from 1 to 1024, so give these as a location of their own"
    EXTENSION = "the extension is not the template's, so end the template with .* to take any"
    CASE = "the name differs only in case from one that fits the template, so rename or remove one"
    LINK = "the link leads nowhere, so restore what it points to or remove it"


class NearMiss(NamedTuple):
    miss: Miss
    entry: Entry


class Listing(NamedTuple):
    """The files at one location.

    ``form`` is "file", "template" if ``{name}`` gave the names, or "folder" if paths did. ``folder`` is the
    fixed folder that holds them all. ``may_be_empty`` says that it is no error if nothing there pairs.
    """

    location: str
    form: Form
    folder: str
    entries: list[Entry]
    near_misses: tuple[NearMiss, ...] = ()
    may_be_empty: bool = False


def by_labels(entries: Iterable[Entry], *, with_group: bool = False) -> dict[Labels, list[Entry]]:
    series: dict[Labels, list[Entry]] = defaultdict(list)
    for labels, alike in groupby(entries, attrgetter("labels")):
        series[labels if with_group else labels.without_group()] += alike
    return series


def images(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.kind is Kind.IMAGE]


def surest(entries: list[Entry]) -> list[Entry]:
    """The images or, where there are none, the files that are most likely meant."""
    best = min((entry.kind for entry in entries), default=Kind.IMAGE)
    return [entry for entry in entries if entry.kind is best]


def with_zarr_groups_whole(entries: list[Entry]) -> list[Entry]:
    """With each Zarr group that is not one image in place of its arrays."""
    if not any(entry.zarr_group for entry in entries):
        return entries
    return list(dict.fromkeys(entry.zarr_group or entry for entry in entries))
