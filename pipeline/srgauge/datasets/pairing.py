"""List the pairs of a request. References pair with reconstructions by key, never by order."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter

from srgauge.core.errors import RequestError, redact
from srgauge.core.identity import Identity
from srgauge.datasets.entries import Entry, Labels, Listing, surest
from srgauge.datasets.leftovers import Leftovers
from srgauge.datasets.locations import KnownNames, expand
from srgauge.datasets.masks import with_masks
from srgauge.datasets.matching import Matcher, make_pair
from srgauge.datasets.methods import method_names
from srgauge.datasets.pairs import Located, Pair, Pairing, Selection
from srgauge.datasets.strays import with_strays_marked
from srgauge.datasets.variants import with_missing_variants
from srgauge.datasets.versions import told_apart
from srgauge.images.encoders import Encoding


def list_pairs(
    selections: Sequence[Selection], *, run: str = "", encoded: str = "", may_be_empty: Collection[str] = ()
) -> Pairing:
    """Every pair of a request, with those that share a reference next to each other, and the files in none.

    ``run`` is never searched for inputs. ``encoded`` is the folder for the files of ``Selection.budgets``.
    A location in ``may_be_empty`` has to exist, but yields no pairs instead of an error if nothing in it matches.
    It may be given with or without its secrets.
    """
    lister = _Lister(run, encoded, frozenset(map(redact, may_be_empty)))
    pairs = [pair for selection in selections for pair in lister.pairs(selection)]
    _refuse_twins(pairs)
    pairs.sort(key=attrgetter("reference.url"))
    return Pairing(pairs=pairs, unscored=lister.leftovers.report(pairs))


def _refuse_twins(pairs: list[Pair]) -> None:
    # Making a record for each of very many pairs is slow, mostly for the garbage collector, so hashes go first.
    if len(set(map(hash, map(attrgetter(*Identity._fields), pairs)))) == len(pairs):
        return
    seen: dict[Identity, Pair] = {}
    for pair in pairs:
        if (twin := seen.setdefault(pair.identity, pair)) is not pair:
            urls = [(one.reconstruction or one.reference).url for one in (twin, pair)]
            raise RequestError(
                f"{urls[0]} and {urls[1]} would both be the row '{pair.identity.label}'; "
                "give them different methods, datasets or names"
            )


class _Lister:
    def __init__(self, run: str, encoded: str, may_be_empty: frozenset[str]) -> None:
        self._run, self._encoded, self._may_be_empty = run, encoded, may_be_empty
        self.leftovers = Leftovers()

    def pairs(self, selection: Selection) -> list[Pair]:
        skip = frozenset(filter(None, (self._run, selection.reference, selection.mask, *selection.reconstructions)))
        entries: list[Entry] = []
        if selection.manifest:
            from srgauge.datasets.manifest import read_manifest

            pairs = read_manifest(selection)
        else:
            assert selection.reference
            references = expand(
                selection.reference, "reference", skip, may_be_empty=self._allows_empty(selection.reference)
            )
            entries = references.entries
            self.leftovers.add_listing(references)
            if selection.budgets:
                pairs = list(_encodings(selection, references, self._encoded))
            else:
                pairs = self._reconstructions(selection, references, skip)
        if not selection.mask:
            return pairs
        masks = expand(selection.mask, "mask", skip, known=KnownNames(entries))
        self.leftovers.add_listing(masks)
        return with_masks(pairs, masks, {entry.file.url: entry.name for entry in entries})

    def _allows_empty(self, location: str) -> bool:
        return redact(location) in self._may_be_empty

    def _reconstructions(self, selection: Selection, references: Listing, skip: frozenset[str]) -> list[Pair]:
        known = KnownNames(references.entries)
        listings = [
            expand(location, "reconstruction", skip, known=known, may_be_empty=self._allows_empty(location))
            for location in selection.reconstructions
        ]
        if references.form != "file" and not selection.methods:
            listings = _gather_files(listings)
        matcher = Matcher(selection, with_strays_marked(references), self.leftovers)
        found = []
        for listing, method in zip(listings, selection.methods or method_names(listings), strict=True):
            pairs = matcher.pairs(listing, method)
            if not pairs and references.entries and not self._allows_no_match(selection, listing):
                raise matcher.no_match(listing)
            found.append(Located(location=listing.location, method=method, pairs=pairs))
        if _has_variants(references, listings):
            found = with_missing_variants(found)
        if references.form == "file":
            return told_apart(found)
        return [pair for located in found for pair in located.pairs]

    def _allows_no_match(self, selection: Selection, listing: Listing) -> bool:
        if listing.location in selection.reconstructions:
            return self._allows_empty(listing.location)
        return all(self._allows_empty(entry.file.url) for entry in listing.entries)  # files that were gathered


def _has_variants(references: Listing, listings: list[Listing]) -> bool:
    """Nameless files against one reference are its versions, such as qualities, which methods need not share."""
    starred = (entry for listing in listings if "*" in listing.location for entry in listing.entries if entry.variant)
    return any(entry.name or references.form != "file" for entry in starred)


def _gather_files(listings: list[Listing]) -> list[Listing]:
    """Files of one folder, as a shell's wildcard gives them, are the outputs of one method."""
    folders: dict[str, list[Entry]] = defaultdict(list)
    for listing in listings:
        if listing.form == "file":
            folders[listing.folder] += listing.entries
    gathered = [Listing(folder, form="folder", folder=folder, entries=entries) for folder, entries in folders.items()]
    return [listing for listing in listings if listing.form != "file"] + gathered


def _encodings(selection: Selection, references: Listing, folder: str) -> Iterator[Pair]:
    for reference in surest(references.entries):
        for codec, bpp in selection.budgets:
            pair = make_pair(selection, reference, Labels(), f"{codec}@{bpp:g}", None)
            yield pair._replace(reconstruction=Encoding.of(pair.reference, codec, bpp, folder))
