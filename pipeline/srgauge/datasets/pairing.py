"""Pair references with reconstructions by key, never by order."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import xxhash

from srgauge.core.errors import RequestError, redact
from srgauge.datasets.listing import stem
from srgauge.datasets.locations import Entry, Labels, Listing, expand
from srgauge.datasets.names import match_by_rule, match_exactly
from srgauge.datasets.pairs import Pair, Source, examples, label
from srgauge.images.encoders import extension
from srgauge.storage import files
from srgauge.storage.files import File

log = logging.getLogger("srgauge")


def list_pairs(sources: Sequence[Source], run: str, encoded: str) -> list[Pair]:
    """Every pair of a request, with those that share a reference next to each other.

    ``run`` is never searched for inputs. ``encoded`` is the folder for the files of ``Source.budgets``.
    """
    pairs: dict[tuple[object, ...], Pair] = {}
    for source in sources:
        for pair in _pairs_of(source, run, encoded):
            if (twin := pairs.setdefault(pair[:5], pair)) is not pair:
                urls = [(one.reconstruction or one.reference).url for one in (twin, pair)]
                raise RequestError(
                    f"{urls[0]} and {urls[1]} would both be the row '{label(*pair[:5])}'; "
                    "give them different methods, datasets or names"
                )
    return sorted(pairs.values(), key=lambda pair: pair.reference.url)


def _pairs_of(source: Source, run: str, encoded: str) -> list[Pair]:
    skip = frozenset(filter(None, (run, source.reference, source.mask, *source.reconstructions)))
    if source.manifest:
        from srgauge.datasets.manifest import read_manifest

        pairs = read_manifest(source)
    else:
        assert source.reference
        references = expand(source.reference, "reference", skip)
        pairs = list(_encodings(source, references, encoded) if source.budgets else _matches(source, references, skip))
    return _with_masks(pairs, expand(source.mask, "mask", skip)) if source.mask else pairs


class _Partners(NamedTuple):
    """For each reference that a set of images should cover, its partner or None. And the images left over."""

    found: list[tuple[Entry, Entry | None]]
    spare: list[Entry]
    rule: object


def _by_key(entries: Iterable[Entry], with_group: bool) -> dict[str, Entry]:
    keyed: dict[str, Entry] = {}
    for entry in entries:
        key = f"{entry.labels.group}/{entry.name}" if with_group and entry.labels.group else entry.name
        if (twin := keyed.setdefault(key, entry)) is not entry:
            raise RequestError(
                f"{twin.file.url} and {entry.file.url} both have the name {key!r}, so the pairing is ambiguous; "
                "choose between them with a template, such as 'FOLDER/{name}.png', whose fields both sides share"
            )
    return keyed


def _grouped(entries: list[Entry]) -> bool:
    return any(entry.labels.group or "/" in entry.name for entry in entries)


def _partners(references: list[Entry], others: list[Entry], exact: bool, where: str) -> _Partners:
    with_group = _grouped(references) and _grouped(others)
    ours, theirs = _by_key(references, with_group), _by_key(others, with_group)
    rule, matched = None, match_exactly(ours, theirs)
    if not matched and not exact:
        rule, matched = match_by_rule(ours, theirs, where)
    used = set(matched.values())
    found = [(entry, theirs[matched[key]] if key in matched else None) for key, entry in ours.items()]
    return _Partners(found, [entry for key, entry in theirs.items() if key not in used], rule)


def _pair(source: Source, reference: Entry, labels: Labels, method: str, reconstruction: File | None) -> Pair:
    own = reference.labels
    dataset, scale = labels.dataset or own.dataset, labels.scale or own.scale
    for option, given, found in (("dataset", source.dataset, dataset), ("scale", source.scale, scale)):
        if given and found and given != found:
            raise RequestError(
                f"--{option} is {given}, but a template's {{{option}}} found {found}; drop one of the two"
            )
    group = labels.group or own.group or reference.name.rpartition("/")[0] or None
    identity = dataset or source.dataset, labels.method or own.method or method, scale or source.scale, group
    return Pair(*identity, reference.name, reference.file, reconstruction)


def _matches(source: Source, references: Listing, skip: frozenset[str]) -> Iterator[Pair]:
    known = {entry.name.rpartition("/")[2] for entry in references.entries}
    listings = [expand(location, "reconstruction", skip, known) for location in source.reconstructions]
    if references.kind != "file" and not source.methods:
        listings = _gather_files(listings)
    by_labels = defaultdict(list)
    for entry in references.entries:
        by_labels[entry.labels._replace(group=None)].append(entry)
    seen, rules = set(), set()

    for listing, method in zip(listings, source.methods or _method_names(listings), strict=True):
        if references.kind == listing.kind == "file":
            yield _pair(source, references.entries[0], Labels(), method, listing.entries[0].file)
            continue
        spare, matched = [], 0
        for labels, entries in _series(listing, references).items():
            shared = [key for key in by_labels if key.agrees(labels)]
            seen.update(shared)
            expected = [entry for key in shared for entry in by_labels[key]]
            if not expected:
                spare += entries
                continue
            exact = references.kind == listing.kind == "template"
            partners = _partners(expected, entries, exact, listing.folder)
            spare += partners.spare
            if partners.rule and partners.rule not in rules:
                rules.add(partners.rule)
                log.info("pairing %s", partners.rule)
            for reference, other in partners.found:
                pair = _pair(source, reference, labels, method, other.file if other else None)
                matched += other is not None
                yield pair if other else pair._replace(problem=_missing(pair, listing))
        if not matched:
            raise RequestError(
                f"no names match between {_sample(references)} and {_sample(listing)}; "
                "show how they pair with templates, such as 'hr/{name}_HR.png' 'sr/{name}_SR.png', or a --manifest"
            )
        if spare:
            names = examples([redact(entry.file.url) for entry in spare], 10)
            log.warning("%s reconstructions match no reference and are not scored: %s", f"{len(spare):,}", names)
    if unseen := [label(*key[:3]) for key in by_labels if seen and key not in seen]:
        log.warning(
            "no method has reconstructions for these references, so they are not scored: %s",
            examples(unseen, 10),
        )


def _gather_files(listings: list[Listing]) -> list[Listing]:
    """Files of one folder, as a shell's wildcard gives them, are the outputs of one method."""
    folders: dict[str, list[Entry]] = defaultdict(list)
    for listing in listings:
        if listing.kind == "file":
            folders[listing.folder] += listing.entries
    gathered = [Listing(folder, "folder", folder, entries) for folder, entries in folders.items()]
    return [listing for listing in listings if listing.kind != "file"] + gathered


def _sample(listing: Listing) -> str:
    return f"{listing.location} ({examples([files.basename(entry.file.url) for entry in listing.entries])})"


def _missing(pair: Pair, listing: Listing) -> tuple[str, str]:
    series = label(None, pair.method, pair.scale)
    return (
        "missing",
        f"{pair.reference.url} has no reconstruction by {series} in {listing.location}; make it and run again",
    )


def _series(listing: Listing, references: Listing) -> dict[Labels, list[Entry]]:
    """Reconstructions by dataset, method and scale. Each such set should cover its references."""
    entries = listing.entries
    if listing.location != references.location:  # a template such as {method}/{name}.png fits the references too
        taken = {entry.file.url for entry in references.entries}
        entries = [entry for entry in entries if entry.file.url not in taken] or entries
    joins_on_group = _grouped(references.entries)
    series = defaultdict(list)
    for entry in entries:
        labels = entry.labels
        series[labels._replace(group=None) if joins_on_group and labels.group else labels].append(entry)
    return series


def _method_names(listings: list[Listing]) -> list[str]:
    """Each location's folder name, or as much more of its path as tells the locations apart."""
    folders = [redact(listing.folder) for listing in listings]
    names = []
    for listing, folder in zip(listings, folders, strict=True):
        if folders.count(folder) > 1:
            below = stem(redact(listing.location)[len(folder) :].replace("{name}", "").replace("{scale}", ""))
            names.append(below.strip("/_-. ") or files.basename(folder))
            continue
        parts, depth = folder.split("/"), 1
        while any(other != folder and other.split("/")[-depth:] == parts[-depth:] for other in folders):
            depth += 1
        names.append("/".join(parts[-depth:]) if depth > 1 else files.basename(folder) or "root")
    return names


def _encodings(source: Source, references: Listing, folder: str) -> Iterator[Pair]:
    for reference in references.entries:
        for codec, bpp in source.budgets:
            name = xxhash.xxh3_128_hexdigest(
                repr((redact(reference.file.url), reference.file.state, codec, bpp)).encode()
            )
            file = File(files.join(folder, f"{name}.{extension(codec)}"))
            yield _pair(source, reference, Labels(), f"{codec}@{bpp:g}", file)._replace(budget=(codec, bpp))


def _with_masks(pairs: list[Pair], masks: Listing) -> list[Pair]:
    """Give each pair that has no mask of its own the one with its reference's name, or the only one."""
    if masks.kind == "file":
        return [pair._replace(mask=pair.mask or masks.entries[0].file) for pair in pairs]
    series: dict[Labels, list[Pair]] = defaultdict(list)
    for pair in pairs:
        series[Labels(*pair[:3])].append(pair)
    result = []
    for labels, members in series.items():
        entries = {(pair.group, pair.name): _as_entry(pair) for pair in members}
        offered = [entry for entry in masks.entries if entry.labels.agrees(labels)]
        chosen = dict(_partners(list(entries.values()), offered, False, masks.folder).found)
        for pair in members:
            if pair.mask is None and (mask := chosen[entries[pair.group, pair.name]]):
                pair = pair._replace(mask=mask.file)
            elif pair.mask is None and pair.problem is None:
                pair = pair._replace(
                    problem=("error", f"{pair.reference.url} has no mask in {masks.location}; add one")
                )
            result.append(pair)
    return result


def _as_entry(pair: Pair) -> Entry:
    return Entry(Labels(group=None if "/" in pair.name else pair.group), pair.name, pair.reference)
