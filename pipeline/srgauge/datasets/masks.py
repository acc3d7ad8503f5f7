"""Give pairs their masks."""

from collections import defaultdict
from collections.abc import Mapping

from srgauge.core.errors import RequestError
from srgauge.datasets.entries import Entry, Labels, Listing, by_labels
from srgauge.datasets.pairs import Pair, Problem
from srgauge.datasets.partners import find_partners, respelled
from srgauge.images.sources import ImageFile


def with_masks(pairs: list[Pair], masks: Listing, reference_names: Mapping[str, str]) -> list[Pair]:
    """Give each pair that has no mask of its own the one with its reference's name, or the only one.

    ``reference_names`` has those names by location. A reference that it lacks goes by its pair's name.
    """
    if masks.form == "file":
        only = masks.entries[0].file
        return [pair._replace(mask=pair.mask or only) for pair in pairs]
    series: dict[Labels, list[Pair]] = defaultdict(list)
    for pair in pairs:
        series[Labels(dataset=pair.dataset, method=pair.method, scale=pair.scale)].append(pair)
    offered = respelled(by_labels(masks.entries), series)

    result = []
    for labels, members in series.items():
        keys = [(pair.group, reference_names.get(pair.reference.url, pair.name)) for pair in members]
        references = {
            (group, name): Entry(Labels(group=None if "/" in name else group), name, ImageFile(pair.reference.url))
            for (group, name), pair in zip(keys, members, strict=True)
        }
        candidates = [entry for theirs, entries in offered.items() if theirs.agrees(labels) for entry in entries]
        chosen = _choose(list(references.values()), candidates, masks)
        result += [_masked(pair, chosen.get(references[key]), masks) for key, pair in zip(keys, members, strict=True)]
    return result


def _choose(references: list[Entry], candidates: list[Entry], masks: Listing) -> dict[Entry, ImageFile]:
    chosen: dict[Entry, ImageFile] = {}
    for reference, mask in find_partners(references, candidates, exact=False, where=masks.folder).found:
        if mask and (twin := chosen.setdefault(reference, mask.file)) is not mask.file:
            raise RequestError(
                f"{twin.url} and {mask.file.url} are both masks of {reference.file.url}; "
                f"write out more of the * in {masks.location}"
            )
    return chosen


def _masked(pair: Pair, mask: ImageFile | None, masks: Listing) -> Pair:
    if pair.mask:
        return pair
    if mask or pair.problem:
        return pair._replace(mask=mask)
    return pair._replace(problem=Problem("error", f"{pair.reference.url} has no mask in {masks.location}; add one"))
