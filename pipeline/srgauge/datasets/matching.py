"""Make the pairs of one set of references with each location of reconstructions."""

import logging
from collections import defaultdict

from srgauge.core.errors import RequestError
from srgauge.core.identity import examples, label
from srgauge.datasets.entries import Entry, Labels, Listing, Miss, by_labels, images, surest, with_zarr_groups_whole
from srgauge.datasets.kinds import stem
from srgauge.datasets.leftovers import Leftovers
from srgauge.datasets.names import Rule, loose, star_pattern
from srgauge.datasets.pairs import Pair, Problem, Selection
from srgauge.datasets.partners import by_name_alone, find_partners, is_grouped, respelled
from srgauge.datasets.versions import version_methods, versions_of, without_reference
from srgauge.images.sources import ImageFile
from srgauge.storage import files

log = logging.getLogger("srgauge")

_SAMPLE = 200
_NO_REFERENCE = "no reference has those names, so add the references, or leave these out with a template"
_NO_DATASET = "no references have those fields, so add the references, or write the field out in the template"


def make_pair(
    selection: Selection,
    reference: Entry,
    labels: Labels,
    method: str,
    reconstruction: ImageFile | None,
    variant: str = "",
) -> Pair:
    """``labels`` are the reconstruction's, and ``method`` serves where neither side has one."""
    own = reference.labels
    dataset, scale = own.dataset or labels.dataset, own.scale or labels.scale
    if selection.dataset and dataset and loose(selection.dataset) != loose(dataset):
        raise _conflict("dataset", selection.dataset, dataset)
    if selection.scale and scale and selection.scale != scale:
        raise _conflict("scale", selection.scale, scale)
    name = reference.name
    if variant:
        name = f"{name}_{variant}" if name else variant
    return Pair(
        dataset=dataset or selection.dataset,
        method=own.method or labels.method or method,
        scale=scale or selection.scale,
        group=own.group or labels.group or reference.name.rpartition("/")[0] or None,
        name=name,
        reference=reference.file,
        reconstruction=reconstruction,
    )


def _conflict(option: str, given: object, found: object) -> RequestError:
    return RequestError(f"--{option} is {given}, but a template's {{{option}}} found {found}; drop one of the two")


class Matcher:
    """Pairs reconstructions with the references of one selection, and hands what is left to ``leftovers``."""

    def __init__(self, selection: Selection, references: Listing, leftovers: Leftovers) -> None:
        self._selection, self._references, self._leftovers = selection, references, leftovers
        self._by_labels = by_labels(references.entries)
        self._urls = {entry.file.url for entry in references.entries}
        self._joins_on_group = is_grouped(references.entries)
        self._rules: set[Rule] = set()

    def pairs(self, listing: Listing, method: str) -> list[Pair]:
        """The pairs of one location, with the missing ones. There are none if no name matches."""
        self._note_near_misses(listing)
        if self._references.form == "file":
            reference = self._references.entries[0]
            if listing.form == "file":
                return [make_pair(self._selection, reference, Labels(), method, listing.entries[0].file)]
            listing = without_reference(listing, reference)
            if versions := versions_of(reference, listing):
                return self._versions(reference, versions, listing, method)
        pairs = [
            pair
            for labels, entries in self._series(listing).items()
            for pair in self._pairs_of_series(labels, entries, listing, method)
        ]
        return pairs if any(pair.reconstruction for pair in pairs) else []

    def _versions(self, reference: Entry, versions: list[Entry], listing: Listing, method: str) -> list[Pair]:
        self._leftovers.add(with_zarr_groups_whole(listing.entries))
        methods = version_methods(versions, listing, method if self._selection.methods else None)
        return [
            make_pair(self._selection, reference, one.labels, name, one.file, one.variant if one.labels.method else "")
            for one, name in zip(versions, methods, strict=True)
        ]

    def _series(self, listing: Listing) -> dict[Labels, list[Entry]]:
        """Reconstructions by dataset, method and scale. Each such set should cover its references."""
        entries = listing.entries
        if listing.location != self._references.location:  # a template such as {method}/{name}.png fits them too
            apart = [entry for entry in entries if entry.file.url not in self._urls]
            entries = apart or entries
        return respelled(by_labels(entries, with_group=not self._joins_on_group), self._by_labels)

    def _expected(self, labels: Labels) -> list[Entry]:
        return [entry for theirs, entries in self._by_labels.items() if theirs.agrees(labels) for entry in entries]

    def _pairs_of_series(self, labels: Labels, entries: list[Entry], listing: Listing, method: str) -> list[Pair]:
        expected = self._expected(labels)
        if not expected:
            self._note_spare(with_zarr_groups_whole(entries), listing, _NO_DATASET, labels)
            return []
        exact = by_name_alone(self._references, listing)
        partners = find_partners(expected, entries, exact=exact, where=listing.folder)
        self._note_spare(partners.spare, listing, _NO_REFERENCE)
        if not images(partners.spare) and not any(other for _, other in partners.found):
            return []  # such as a folder of checkpoints beside the methods
        if partners.rule and partners.rule not in self._rules:
            self._rules.add(partners.rule)
            log.info("pairing %s", partners.rule)
        return [
            make_pair(self._selection, reference, labels, method, other.file, other.variant)
            if other
            else _missing(make_pair(self._selection, reference, labels, method, None), listing)
            for reference, other in partners.found
        ]

    def _note_spare(self, entries: list[Entry], listing: Listing, reason: str, series: Labels | None = None) -> None:
        self._leftovers.add(entries)
        if self._references.form != "file":  # one reference leaves the other images' outputs out on purpose
            self._leftovers.add_outputs(images(entries), listing, reason, series)

    def _note_near_misses(self, listing: Listing) -> None:
        series: dict[tuple[Miss, Labels], list[Entry]] = defaultdict(list)
        for miss, entry in listing.near_misses:
            if entry.file.url not in self._urls:
                series[miss, entry.labels.without_group()].append(entry)
        for (miss, labels), entries in series.items():
            self._leftovers.add(entries)
            if miss is Miss.LINK:
                self._leftovers.add_links(entries, miss.value)
            elif miss is Miss.CASE:
                self._leftovers.add_outputs(images(entries), listing, miss.value)
            elif miss is Miss.SCALE:
                self._leftovers.add_outputs(images(entries), listing, miss.value, labels)
            elif self._named_after_references(entries):
                self._leftovers.add_outputs(entries, listing, miss.value, labels)

    def _named_after_references(self, entries: list[Entry]) -> bool:
        """This tells a method that wrote another format from a folder of plots."""
        if not any(entry.name for entry in entries):
            return True
        ours, theirs = (_by_last_name(side) for side in (self._references.entries, entries))
        try:
            return any(other for _, other in find_partners(ours, theirs, exact=False, where="").found)
        except RequestError:  # they match in several ways
            return True

    def no_match(self, listing: Listing) -> RequestError:
        """The refusal of a location that has no pairs."""
        advice = "show how they pair with templates, such as 'hr/{name}_HR.png' 'sr/{name}_SR.png', or a --manifest"
        known = {entry.last_name for entry in self._references.entries}
        for entry in surest(listing.entries)[:_SAMPLE]:
            name = files.basename(entry.file.url)
            if pattern := star_pattern(stem(name), known):
                template = files.join(files.parent(entry.file.url), pattern + name[len(stem(name)) :])
                advice = f"write * for a part that means nothing, as in '{template}', or {advice}"
                break
        if self._references.form == "file":
            advice += f". If each file is a version of the reference, give '{files.join(listing.folder, '{method}')}'"
        return RequestError(f"no names match between {_sample(self._references)} and {_sample(listing)}; {advice}")


def _by_last_name(entries: list[Entry]) -> list[Entry]:
    """One entry for each name, without labels or folders."""
    named = {entry.last_name: entry for entry in entries}
    return [Entry(Labels(), name, entry.file, entry.kind) for name, entry in named.items()]


def _sample(listing: Listing) -> str:
    entries = surest(with_zarr_groups_whole(listing.entries))
    return f"{listing.location} ({examples([files.basename(entry.file.url) for entry in entries])})"


def _missing(pair: Pair, listing: Listing) -> Pair:
    series = label(None, pair.method, pair.scale)
    error = f"{pair.reference.url} has no reconstruction by {series} in {listing.location}; make it and run again"
    return pair._replace(problem=Problem("missing", error))
