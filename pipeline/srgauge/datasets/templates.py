"""Locations with fields, such as ``results/{method}/x{scale}/{name}_*.png``. No field or ``*`` spans folders."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from srgauge.core.errors import RequestError, redact
from srgauge.core.options import refuse_unknown
from srgauge.datasets.entries import Miss
from srgauge.datasets.kinds import classify, stem
from srgauge.datasets.listing import Folder, ahead, is_broken_link
from srgauge.datasets.names import loose
from srgauge.datasets.patterns import FIELDS, Pattern, Reading
from srgauge.images.sources import is_zarr_image
from srgauge.storage import files
from srgauge.storage.files import File

_FIELD = re.compile(r"\{(\w*)\}")


class Match(NamedTuple):
    """A file or folder with every way to read its path. ``miss`` is set if it only nearly fits."""

    file: File
    readings: list[Reading]
    miss: Miss | None = None


class Template(NamedTuple):
    """The fixed folder where a template starts, and the patterns of the names below it."""

    root: str
    segments: list[str]

    @property
    def fields(self) -> set[str]:
        return {field for segment in self.segments for field in _FIELD.findall(segment)}

    @property
    def open_ended(self) -> bool:
        """Whether it leaves the extension open."""
        return self.segments[-1].endswith(("}", "*"))

    @property
    def is_wildcard(self) -> bool:
        """Whether it only selects files, as ``sr/*.png`` does in a shell, and leaves them their own names."""
        last = self.segments[-1]
        return "*" in last and not _FIELD.search(last) and not self.fields & {"name", "group"}


def parse(location: str) -> Template | None:
    """The template that a location is, or None if it is literal. A name that exists as written is literal."""
    found = set(_FIELD.findall(location))
    if found - set(FIELDS) and files.find(location):
        return None
    refuse_unknown(sorted(found), FIELDS, "template field")
    root, segments = location, []
    while _FIELD.search(root) or ("*" in redact(root) and files.find(root) is None):
        above = files.parent(root)
        if above == root or (above.endswith("://") and "::" not in above):
            raise RequestError(f"{location} has a field or * before its first folder; start it with a fixed folder")
        segments.append(files.basename(root))
        root = above
    return Template(root, segments[::-1]) if segments else None


def matches(template: Template, skip: frozenset[str]) -> Iterator[Match]:
    """Each file or folder that fits, or nearly does."""
    *folders, last = template.segments
    levels = [_Level(segment) for segment in folders] + [_LastLevel(last, template)]

    def descend(above: Match, opened: Folder, depth: int) -> Iterator[Match]:
        for page in opened.visible():
            selected = levels[depth].select(page, above, skip)
            if depth == len(folders):
                yield from selected
                continue
            for match, inside in ahead(_open, selected, within=template.root):
                yield from descend(match, inside, depth + 1) if inside else [match]

    return descend(Match(File(template.root), [Reading({})]), Folder(template.root), 0)


def _open(match: Match) -> tuple[Match, Folder | None]:
    return match, None if match.miss is Miss.LINK else Folder(match.file.url)


class _Level:
    """Selects folders by one segment of a template: as it is written or, failing that, in any case."""

    def __init__(self, segment: str) -> None:
        self._segment = segment
        self._exact = Pattern(segment)
        self._any_case = Pattern(segment, any_case=True)
        self._any_scale = Pattern(segment, any_case=True, any_scale=True)

    def select(self, found: dict[str, File], above: Match, skip: frozenset[str]) -> Iterator[Match]:
        if self._segment in found and not _FIELD.search(self._segment) and "*" in self._segment:
            found = {self._segment: found[self._segment]}
        fitted, others = [], []
        for name, file in found.items():
            if file.url in skip or (text := self._text(name, file)) is None:
                continue
            if readings := self._exact.read(text, above.readings):
                fitted.append(name)
                yield Match(file, readings, self._miss(name, file) or above.miss)
            else:
                others.append((name, text, file))

        taken = set(map(loose, fitted)) if others else set()
        for name, text, file in others:
            if readings := self._any_case.read(text, above.readings):
                miss = Miss.CASE if loose(name) in taken else above.miss
                yield Match(file, readings, self._miss(name, file) or miss)
            elif "{scale}" in self._segment and (readings := self._any_scale.read(text, above.readings)):
                yield Match(file, readings, self._miss(name, file) or Miss.SCALE)
            elif readings := self._with_other_extension(name, above.readings):
                yield Match(file, readings, above.miss or Miss.EXTENSION)

    def _text(self, name: str, file: File) -> str | None:
        """What the segment has to fit, or None if this is not the sort of thing that it selects."""
        return name if file.is_folder or self._miss(name, file) else None

    def _miss(self, name: str, file: File) -> Miss | None:
        """A broken link without an image's extension may stand for a folder on a disk that is not mounted."""
        if is_broken_link(file) and classify(name)[1] is not None and stem(name) == name:
            return Miss.LINK
        return None

    def _with_other_extension(self, name: str, above: list[Reading]) -> list[Reading]:
        return []


class _LastLevel(_Level):
    """Selects files as well as folders."""

    def __init__(self, segment: str, template: Template) -> None:
        super().__init__(segment.removesuffix(".*"))
        self._open_ended, self._named = template.open_ended, "name" in template.fields
        self._field_is_extension = bool(re.search(r"\.\{\w+\}$", segment))
        self._stem = Pattern(stem(segment), any_case=True, any_scale=True) if stem(segment) != segment else None

    def _text(self, name: str, file: File) -> str | None:
        if not self._open_ended:
            return name
        short, kind = classify(name)
        if file.is_folder:
            return short if short != name and (self._named or is_zarr_image(file)) else name
        if kind is None:
            return None
        return name if self._field_is_extension else short

    def _miss(self, name: str, file: File) -> Miss | None:
        return None if self._named else super()._miss(name, file)

    def _with_other_extension(self, name: str, above: list[Reading]) -> list[Reading]:
        return self._stem.read(stem(name), above) if self._stem and stem(name) != name else []
