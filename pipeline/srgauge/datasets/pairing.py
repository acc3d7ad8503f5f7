"""Pair the listed files of one selection. References pair with reconstructions by key, never by order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from srgauge.datasets.baselines import bicubic_alone, bicubic_beside
from srgauge.datasets.entries import Labels, Listing, surest
from srgauge.datasets.leftovers import Leftovers
from srgauge.datasets.listing import examined
from srgauge.datasets.manifest import ManifestRows, manifest_pairs
from srgauge.datasets.masks import with_masks
from srgauge.datasets.matching import Matcher, make_pair
from srgauge.datasets.methods import method_names
from srgauge.datasets.pairs import Located, Pair, Selection
from srgauge.datasets.strays import with_strays_marked
from srgauge.datasets.variants import with_missing_variants
from srgauge.datasets.versions import told_apart
from srgauge.images.encoders import Encoding


class Paired(NamedTuple):
    """Pairs, and the files that they leave out as rows for ``unscored``."""

    pairs: list[Pair]
    leftovers: pa.Table


def pair_files(
    selection: Selection, references: Listing, others: Sequence[Listing], masks: Listing | None, *, encoded: str
) -> Paired:
    """``others`` are the reconstructions. ``encoded`` is the folder for the files of ``Selection.budgets``."""
    leftovers, references = Leftovers(), _examined(references)
    leftovers.add_listing(references)
    if selection.budgets:
        pairs = list(_encodings(selection, references, encoded))
    elif selection.bicubic and not selection.reconstructions:
        pairs = bicubic_alone(references, selection)
    else:
        pairs = _reconstructions(selection, references, list(map(_examined, others)), leftovers)
        pairs += bicubic_beside(pairs, selection) if selection.bicubic else []
    if masks:
        leftovers.add_listing(masks)
        pairs = with_masks(pairs, _examined(masks), {entry.file.url: entry.name for entry in references.entries})
    return Paired(pairs, leftovers.table(pairs))


def pair_rows(selection: Selection, rows: ManifestRows, masks: Listing | None) -> Paired:
    """Likewise for rows of a manifest."""
    leftovers, pairs = Leftovers(), manifest_pairs(rows, selection)
    pairs += bicubic_beside(pairs, selection) if selection.bicubic else []
    if masks:
        leftovers.add_listing(masks)
        pairs = with_masks(pairs, _examined(masks), {})
    return Paired(pairs, leftovers.table(pairs))


def _examined(listing: Listing) -> Listing:
    return listing._replace(entries=list(map(examined, listing.entries)))


def _reconstructions(
    selection: Selection, references: Listing, listings: list[Listing], leftovers: Leftovers
) -> list[Pair]:
    matcher = Matcher(selection, with_strays_marked(references), leftovers)
    found = []
    for listing, method in zip(listings, selection.methods or method_names(listings), strict=True):
        pairs = matcher.pairs(listing, method)
        if not pairs and references.entries and not listing.may_be_empty:
            raise matcher.no_match(listing)
        found.append(Located(location=listing.location, method=method, pairs=pairs))
    if _has_variants(references, listings):
        found = with_missing_variants(found)
    if references.form == "file":
        return told_apart(found)
    return [pair for located in found for pair in located.pairs]


def _has_variants(references: Listing, listings: list[Listing]) -> bool:
    """Nameless files against one reference are its versions, such as qualities, which methods need not share."""
    starred = (entry for listing in listings if "*" in listing.location for entry in listing.entries if entry.variant)
    return any(entry.name or references.form != "file" for entry in starred)


def _encodings(selection: Selection, references: Listing, folder: str) -> Iterator[Pair]:
    for reference in surest(references.entries):
        for codec, bpp in selection.budgets:
            pair = make_pair(selection, reference, Labels(), f"{codec}@{bpp:g}", None)
            yield pair._replace(reconstruction=Encoding.of(pair.reference, codec, bpp, folder))
