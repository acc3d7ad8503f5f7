"""Read the fields of a template from the name of one file or folder."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from srgauge.core.errors import RequestError
from srgauge.datasets.names import loose

FIELDS = ("name", "method", "dataset", "scale", "group")
_SLOT = re.compile(rf"\{{({'|'.join(FIELDS)})\}}|\*+")
_NUMBER = re.compile(r"[0-9]+([.,_p][0-9]+)?")
_MOST_WAYS = 20_000

Fields = dict[str, str]
# How far a name has been read, and the fields so far. What each * stood for is left out, so that ways which differ
# only in that are followed once. Otherwise their number would grow exponentially.
_State = tuple[int, tuple[tuple[str, str], ...]]


class Reading(NamedTuple):
    """One way to read a path: its fields, and what each ``*`` in its last name stood for."""

    fields: Fields
    stars: tuple[str, ...] = ()


class Pattern:
    """One name of a template: fixed texts, with a field or a ``*`` between each two.

    ``any_case`` disregards case and Unicode form. ``any_scale`` lets ``{scale}`` be any number, such as 2.5.
    """

    def __init__(self, text: str, *, any_case: bool = False, any_scale: bool = False) -> None:
        self.text, self._any_case, self._any_scale = text, any_case, any_scale
        pieces = _SLOT.split(unicodedata.normalize("NFC", text) if any_case else text)
        self._texts: list[str] = [_lower(piece) if any_case else piece for piece in pieces[::2]]
        self._slots: list[str | None] = pieces[1::2]  # None for a *

    def read(self, name: str, above: Sequence[Reading]) -> list[Reading]:
        """Every way to read ``name`` that agrees with one of the ways to read the folders ``above`` it."""
        compared = name
        if self._any_case:
            name = unicodedata.normalize("NFC", name)
            compared = _lower(name)
        first, last = self._texts[0], self._texts[-1]
        if not (compared.startswith(first) and compared.endswith(last)):
            return []
        if not self._slots:
            return [Reading(one.fields) for one in above] if compared == first else []
        if self._slots == ["name"] and "name" not in above[0].fields:  # by far the commonest, so it is kept quick
            value = name[len(first) : len(name) - len(last)]
            return [Reading({**one.fields, "name": value}) for one in above] if value else []

        states: dict[_State, tuple[str, ...]] = {(len(first), tuple(one.fields.items())): () for one in above}
        for index in range(len(self._slots)):
            states = self._advance(states, index, name, compared)
        return [Reading(dict(fields), stars) for (_, fields), stars in states.items()]

    def _advance(
        self, states: dict[_State, tuple[str, ...]], index: int, name: str, compared: str
    ) -> dict[_State, tuple[str, ...]]:
        """Read one field or ``*``, and the fixed text after it."""
        field, following = self._slots[index], self._texts[index + 1]
        stops = list(self._stops(index, compared))
        reached: dict[_State, tuple[str, ...]] = {}
        for (start, fields), stars in states.items():
            earlier = dict(fields).get(field) if field else None
            for stop in stops:
                if stop < start:
                    continue
                value, after = name[start:stop], stop + len(following)
                if field is None:
                    reached.setdefault((after, fields), (*stars, value))
                elif self._accepts(field, value, earlier):
                    reached.setdefault((after, fields if earlier else (*fields, (field, value))), stars)
            if len(reached) > _MOST_WAYS:
                raise RequestError(f"{name} can be read as {self.text} in too many ways; put text between its fields")
        return reached

    def _stops(self, index: int, name: str) -> Iterator[int]:
        """Where a field or ``*`` may end. Without fixed text after it, that is never inside a number."""
        following = self._texts[index + 1]
        if index == len(self._slots) - 1:
            yield len(name) - len(following)
            return
        number = r"\d+([.,]\d+)?" if "scale" in self._slots[index : index + 2] else r"\d+"
        numbers = () if following else re.finditer(number, name)
        inside = {at for found in numbers for at in range(found.start() + 1, found.end())}
        yield from (at for at in range(len(name) + 1) if at not in inside and name.startswith(following, at))

    def _accepts(self, field: str, value: str, earlier: str | None) -> bool:
        if earlier is not None:
            return loose(value) == loose(earlier) if self._any_case else value == earlier
        if field == "scale":
            return bool(_NUMBER.fullmatch(value)) if self._any_scale else is_scale(value)
        return bool(value)


def _lower(text: str) -> str:
    """In lower case, with each character in its place."""
    if text.isascii():
        return text.lower()
    return "".join(character.lower()[0] for character in text)


def is_scale(value: str) -> bool:
    return value.isascii() and value.isdigit() and 0 < int(value) <= 1024
