"""The variants that a template's ``*`` stands for: a method that lacks one of the others' gets a row for it.

A ``*`` may also stand for something of each method's own, such as its name or its score. So one method is held to
another's variants only if the two have most of theirs in common.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from srgauge.core.identity import label
from srgauge.datasets.entries import Labels
from srgauge.datasets.names import loose
from srgauge.datasets.pairs import Located, Pair, Problem


class _Subject(NamedTuple):
    """What the variants are variants of."""

    reference: str
    group: str | None


class _Series:
    """The pairs of one method on one dataset at one scale."""

    def __init__(self) -> None:
        self.pairs: dict[_Subject, list[Pair]] = defaultdict(list)
        self.names: dict[_Subject, dict[str, str]] = defaultdict(dict)  # of the files there are, by loose spelling

    def add(self, pair: Pair) -> None:
        subject = _Subject(reference=pair.reference.url, group=pair.group)
        self.pairs[subject].append(pair)
        if pair.reconstruction:
            self.names[subject][loose(pair.name)] = pair.name

    def shares_variants_with(self, other: "_Series") -> bool:
        """On the references that both have files for, more than half of the fewer variants are the other's too."""
        both = [(self.names[one], other.names[one]) for one in self.names.keys() & other.names.keys()]
        shared = sum(len(ours.keys() & theirs.keys()) for ours, theirs in both)
        return 2 * shared > min(sum(len(ours) for ours, _ in both), sum(len(theirs) for _, theirs in both))

    def completed(self, rivals: list["_Series"], location: str) -> Iterator[Pair]:
        """Its pairs, and the missing ones. These replace the one row of a reference that has no file at all."""
        peers = [rival for rival in rivals if rival is not self and self.shares_variants_with(rival)]
        for subject, pairs in self.pairs.items():
            own = self.names.get(subject, {})
            lacking = {
                key: name for peer in peers for key, name in peer.names.get(subject, {}).items() if key not in own
            }
            if own or not lacking:
                yield from pairs
            yield from (_missing(pairs[0], name, location) for name in lacking.values())


def with_missing_variants(locations: list[Located]) -> list[Located]:
    """Methods are compared within a dataset and a scale, whichever location each came from."""
    by_location = [_series_of(located.pairs) for located in locations]
    rivals: dict[Labels, list[_Series]] = defaultdict(list)
    for found in by_location:
        for labels, series in found.items():
            rivals[labels._replace(method=None)].append(series)

    completed = []
    for located, found in zip(locations, by_location, strict=True):
        pairs: list[Pair] = []
        for labels, series in found.items():
            pairs += series.completed(rivals[labels._replace(method=None)], located.location)
        completed.append(located._replace(pairs=pairs))
    return completed


def _series_of(pairs: list[Pair]) -> dict[Labels, _Series]:
    series: dict[Labels, _Series] = defaultdict(_Series)
    for pair in pairs:
        series[Labels(dataset=pair.dataset, method=pair.method, scale=pair.scale)].add(pair)
    return series


def _missing(sibling: Pair, name: str, location: str) -> Pair:
    error = (
        f"{sibling.reference.url} has no reconstruction {name} by {label(None, sibling.method, sibling.scale)} in "
        f"{location}, though another method has that variant; make it and run again"
    )
    return sibling._replace(name=name, reconstruction=None, problem=Problem("missing", error))
