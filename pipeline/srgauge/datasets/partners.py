"""Find each reference's partners among reconstructions or masks: first by fields, then by name."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import NamedTuple

from srgauge.core.errors import RequestError
from srgauge.datasets.entries import Entry, Labels, Listing, surest, with_zarr_groups_whole
from srgauge.datasets.kinds import Kind
from srgauge.datasets.names import Rule, apply_rule, loose, match_by_rule, match_exactly


class Partners(NamedTuple):
    """Each reference that should be covered, with a partner or None, and the files left over.

    A reference comes once for each of its variants.
    """

    found: list[tuple[Entry, Entry | None]]
    spare: list[Entry]
    rule: Rule | None


def respelled(series: dict[Labels, list[Entry]], known: Collection[Labels]) -> dict[Labels, list[Entry]]:
    """With datasets and methods spelled as in ``known``, where they differ only in case and nothing else competes."""
    datasets, methods = _Spellings(one.dataset for one in known), _Spellings(one.method for one in known)
    wanted = {
        labels: labels._replace(dataset=datasets.of(labels.dataset), method=methods.of(labels.method))
        for labels in series
    }
    claims = Counter(wanted.values())
    return {wanted[labels] if claims[wanted[labels]] == 1 else labels: entries for labels, entries in series.items()}


class _Spellings:
    def __init__(self, values: Iterable[str | None]) -> None:
        self._alike: dict[str, set[str]] = defaultdict(set)
        for value in filter(None, values):
            self._alike[loose(value)].add(value)

    def of(self, value: str | None) -> str | None:
        alike = self._alike.get(loose(value), set()) if value else set()
        return next(iter(alike)) if len(alike) == 1 else value


def is_grouped(entries: list[Entry]) -> bool:
    return any(entry.labels.group or "/" in entry.name for entry in surest(entries))


def by_name_alone(references: Listing, others: Listing) -> bool:
    """Whether both give their names by ``{name}``, so that no rule may relate them."""
    return references.form == others.form == "template"


def find_partners(references: list[Entry], others: list[Entry], *, exact: bool, where: str) -> Partners:
    """Pair by name. Unless ``exact``, a rule may relate the names. ``where`` is the others' folder, for messages."""
    references, others = _open_zarr_groups(references, others), _open_zarr_groups(others, references)
    with_group = is_grouped(references) and is_grouped(others)
    ours, theirs = _Side(references, with_group, variants=False), _Side(others, with_group, variants=True)
    rule, matched = _match(ours, theirs, exact=exact, where=where)

    found: list[tuple[Entry, Entry | None]] = []
    expected = min((entry.kind for entry in references), default=Kind.IMAGE)
    for key, reference in ours.first.items():
        if (partner := matched.get(key)) is not None:
            found.append((reference, theirs.first[partner]))
            if partner in theirs.more:
                found += [(reference, variant) for variant in theirs.more[partner].values()]
        elif reference.kind is expected:
            found.append((reference, None))
    if len(matched) == len(others):
        return Partners(found, spare=[], rule=rule)
    used = {other.file.url for _, other in found if other}
    return Partners(found, spare=[entry for entry in others if entry.file.url not in used], rule=rule)


def opens_zarr_groups(entries: Iterable[Entry], opposite: Iterable[Entry]) -> bool:
    """Zarr groups are folders of arrays if the other side has such a folder too. Otherwise each is one file."""
    inside = {_folder(entry) for entry in entries if entry.zarr_group}
    return not inside or not inside.isdisjoint(map(_folder, opposite))


def _open_zarr_groups(entries: list[Entry], opposite: list[Entry]) -> list[Entry]:
    return entries if opens_zarr_groups(entries, opposite) else with_zarr_groups_whole(entries)


def _folder(entry: Entry) -> str:
    return loose(entry.name.rpartition("/")[0] or entry.labels.group or "")


class _Side:
    """Files by the key that pairs them. Of those that share a key, only the surest kind is kept."""

    def __init__(self, entries: list[Entry], with_group: bool, *, variants: bool) -> None:
        self.first: dict[str, Entry] = {}
        self.more: dict[str, dict[str, Entry]] = {}  # the further variants of a key
        for entry in sorted(entries, key=attrgetter("kind")):
            key = f"{entry.labels.group}/{entry.name}" if with_group and entry.labels.group else entry.name
            twin = self.first.setdefault(key, entry)
            if twin is entry or twin.kind is not entry.kind:
                continue
            if variants and twin.variant != entry.variant:
                twin = self.more.setdefault(key, {}).setdefault(entry.variant, entry)
            if twin is not entry and entry.kind is Kind.IMAGE:
                raise RequestError(
                    f"{twin.file.url} and {entry.file.url} both have the name {key!r}, so the pairing is ambiguous; "
                    "choose between them with a template, such as 'FOLDER/{name}.png', whose fields both sides "
                    "share, or tell them apart with a field such as {method}"
                )

    def as_sure_as(self, kind: Kind) -> dict[str, Entry]:
        return {key: entry for key, entry in self.first.items() if entry.kind <= kind}


def _match(ours: _Side, theirs: _Side, *, exact: bool, where: str) -> tuple[Rule | None, dict[str, str]]:
    """Images settle how names relate, so that a stray file of another kind cannot change their pairs."""
    images = ours.as_sure_as(Kind.IMAGE), theirs.as_sure_as(Kind.IMAGE)
    rule, matched = None, match_exactly(*images)
    if not matched and not exact and all(images):
        rule, matched = match_by_rule(*images, where)
    if len(images[0]) == len(ours.first) and len(images[1]) == len(theirs.first):
        return rule, matched

    taken = set(matched.values())
    left = ours.first.keys() - matched.keys(), theirs.first.keys() - taken
    rest = apply_rule(rule, *left) if rule else match_exactly(*left)
    if images[0]:  # among images, a file of an unknown kind on both sides is more likely a note than a pair
        rest = {
            key: other
            for key, other in rest.items()
            if min(ours.first[key].kind, theirs.first[other].kind) is not Kind.UNKNOWN
        }
    possible = ours.as_sure_as(Kind.POSSIBLE), theirs.as_sure_as(Kind.POSSIBLE)
    if not (matched or rest or exact) and all(possible):
        with contextlib.suppress(RequestError):  # they could not be read anyway, and are named as not scored
            return match_by_rule(*possible, where)
    return rule, matched | rest
