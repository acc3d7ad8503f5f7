"""One reference against many files: tell its own versions from the outputs for a whole dataset."""

import contextlib
from collections import Counter

from srgauge.core.errors import RequestError, StorageError, redact
from srgauge.datasets.entries import Entry, Labels, Listing, surest, with_zarr_groups_whole
from srgauge.datasets.kinds import Kind, classify, stem
from srgauge.datasets.listing import Folder
from srgauge.datasets.names import Affixes, marked_like, match_by_rule, match_exactly, namesakes
from srgauge.datasets.pairs import Located, Pair
from srgauge.storage import files


def without_reference(listing: Listing, reference: Entry) -> Listing:
    """Without the reference itself, even if a link to its folder gives it another path."""
    name, folder = files.basename(reference.file.url), files.resolved(files.parent(reference.file.url))
    others = [
        entry
        for entry in listing.entries
        if files.basename(entry.file.url) != name or files.resolved(files.parent(entry.file.url)) != folder
    ]
    return listing._replace(entries=others)


def versions_of(reference: Entry, listing: Listing) -> list[Entry]:
    """The files to score against ``reference`` whatever their names, or none if they should pair by name."""
    entries = surest(with_zarr_groups_whole(listing.entries))
    if not any(entry.name for entry in entries):  # a template such as {method}.png
        return entries
    if any(entry.labels.method or entry.variant for entry in entries):
        return []
    if _has_namesake_among_other_outputs(reference, entries) or _belong_to_neighbours(reference, entries):
        return []
    return entries


def _lies_among(reference: Entry, entries: list[Entry]) -> bool:
    folders = {files.parent(entry.file.url) for entry in entries}
    return files.resolved(files.parent(reference.file.url)) in map(files.resolved, folders)


def _has_namesake_among_other_outputs(reference: Entry, entries: list[Entry]) -> bool:
    """Whether a file is named after the reference in the way that the rest are named after something else."""
    own = namesakes(reference.name, (entry.last_name for entry in entries))
    if not own:
        return False
    others = [entry for entry in entries if entry.last_name not in own]
    if not others:  # a lone namesake in each series is an ordinary pair
        return len({entry.labels for entry in entries}) == len(entries) and "/" not in entries[0].name
    forms = set(own.values())
    if _lies_among(reference, others) and len({entry.name for entry in others}) == len(others):
        forms.discard(Affixes())  # beside the references, another image's output would share that image's name
    return any(form.strip(entry.name) for form in forms for entry in others)


def _belong_to_neighbours(reference: Entry, entries: list[Entry]) -> bool:
    """Whether files are named after the images beside the reference. They are then no versions of it."""
    folder, names = files.parent(reference.file.url), {entry.last_name for entry in entries}
    among = _lies_among(reference, entries)
    if among and marked_like(reference.name, names):
        return True
    offered = {files.basename(entry.file.url) for entry in entries} if among else set()
    neighbours = set()
    with contextlib.suppress(StorageError):  # a web server need not list its folders
        beside = (classify(name) for page in Folder(folder).visible() for name in page.keys() - offered)
        neighbours = {name for name, kind in beside if kind is Kind.IMAGE} - {reference.name}
    if not neighbours:
        return False
    if match_exactly(neighbours, names):
        return True
    names -= namesakes(reference.name, names).keys()
    try:
        return bool(match_by_rule(sorted(neighbours), sorted(names), folder)[1])
    except RequestError:  # they match in several ways
        return True


def version_methods(versions: list[Entry], listing: Listing, given: str | None) -> list[str]:
    """The method of each: its ``{method}``, or else its file's name, after any label that was ``given``."""
    one_each = len({entry.labels for entry in versions}) == len(versions) and "*" not in listing.location
    if given and one_each and not versions[0].name:
        return [given for _ in versions]
    whole = [_file_name(entry, listing) for entry in versions]
    counts = Counter((entry.labels, stem(name)) for entry, name in zip(versions, whole, strict=True))
    names = [
        name if counts[entry.labels, stem(name)] > 1 else stem(name)
        for entry, name in zip(versions, whole, strict=True)
    ]
    return [f"{given}/{name}" for name in names] if given else names


def _file_name(entry: Entry, listing: Listing) -> str:
    """With the folders above it, unless fields already tell those apart."""
    if entry.labels == Labels():
        return files.below(redact(listing.folder), redact(entry.file.url))
    return files.basename(entry.file.url)


def told_apart(locations: list[Located]) -> list[Pair]:
    """The pairs of several locations. Where their files share names, each method starts with its location's."""
    counts = Counter(pair.identity for located in locations for pair in located.pairs)
    result = []
    for located in locations:
        name, pairs = located.method, located.pairs
        if len(locations) > 1 and any(counts[pair.identity] > 1 and pair.method != name for pair in pairs):
            result += [pair._replace(method=f"{name}/{pair.method}") for pair in pairs]
        else:
            result += pairs
    return result
