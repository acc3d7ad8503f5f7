"""Locations with fields, such as ``results/{method}/x{scale}/{name}.png``. A field never spans folders."""

import re
from collections.abc import Iterator

from srgauge.core.errors import RequestError
from srgauge.core.options import refuse_unknown
from srgauge.datasets.listing import visible
from srgauge.storage import files
from srgauge.storage.files import File

FIELDS = ("name", "method", "dataset", "scale", "group")
_FIELD = re.compile(r"\{(\w*)\}")

Fields = dict[str, str]


def fields_of(location: str) -> set[str]:
    """The fields of a template, or none if the location is literal."""
    found = set(_FIELD.findall(location))
    if found - set(FIELDS) and files.find(location):  # braces in a real name
        return set()
    refuse_unknown(sorted(found), FIELDS, "template field")
    return found


def root_of(template: str) -> tuple[str, list[str]]:
    """The folder where a template starts, and the patterns of the names below it."""
    segments = []
    while any(field in FIELDS for field in _FIELD.findall(template)):
        above = files.parent(template)
        if above == template or (above.endswith("://") and "::" not in above):
            raise RequestError(f"{template} has a field before its first folder; start it with a fixed folder")
        segments.append(files.basename(template))
        template = above
    return template, segments[::-1]


def matches(template: str, skip: frozenset[str]) -> Iterator[tuple[File, list[Fields]]]:
    """Each file or folder that fits, with every way to read the fields from its path."""
    root, segments = root_of(template)
    patterns = [_FIELD.split(segment) for segment in segments]

    def descend(folder: str, depth: int, known: list[Fields]) -> Iterator[tuple[File, list[Fields]]]:
        last = depth == len(patterns) - 1
        for name, file in visible(folder).items():
            if file.url in skip or not (last or file.is_folder):
                continue
            readings = [fields for so_far in known for fields in _read(patterns[depth], name, so_far, last)]
            if readings and last:
                yield file, readings
            elif readings:
                yield from descend(file.url, depth + 1, readings)

    return descend(root, 0, [{}])


def _read(pattern: list[str], text: str, known: Fields, is_file: bool) -> Iterator[Fields]:
    """``pattern`` alternates fixed text and field names, and starts and ends with text."""
    literal = pattern[0]
    if len(pattern) == 1:
        head, dot, extension = literal.rpartition(".")
        if text == literal or (
            is_file and dot and text.startswith(head) and text[len(head) :].lower() == f".{extension}".lower()
        ):
            yield known
        return
    if not text.startswith(literal):
        return
    field, text, rest = pattern[1], text[len(literal) :], pattern[2:]
    lengths = [len(text) - len(rest[0])] if len(rest) == 1 else range(1, len(text) + 1)
    for length in lengths:
        value = text[:length]
        if length < 1 or known.get(field, value) != value or (field == "scale" and not _is_scale(value)):
            continue
        if not (value[-1].isdigit() and text[length : length + 1].isdigit() and not rest[0]):  # one run of digits
            yield from _read(rest, text[length:], known | {field: value}, is_file)


def _is_scale(value: str) -> bool:
    return value.isascii() and value.isdigit() and 0 < int(value) <= 1024
