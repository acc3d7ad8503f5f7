"""Cut the listings of very many files into parts that pair as the whole would.

A part has the references in one range of names, and the files that could pair with them. Two things can only be
known from the whole, and are settled first. Where a rule relates the names, files are given their references' names.
And each series has a *stand-in* in every part, a made-up entry that pairs with the references' own. So a series is
expected to cover a part in which it has no file, and no part looks for a rule of its own.
"""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import RequestError
from srgauge.datasets.entries import Entry, Labels, Listing, Miss, NearMiss, images
from srgauge.datasets.inventory import SCHEMA, Inventory, Listed, unpack
from srgauge.datasets.leftovers import Leftovers
from srgauge.datasets.matching import Matcher
from srgauge.datasets.names import Rule
from srgauge.datasets.pairing import Paired, pair_files
from srgauge.datasets.pairs import Selection
from srgauge.datasets.partners import by_name_alone, is_grouped, opens_zarr_groups
from srgauge.datasets.relations import keys_under, last_names, references_among, relate
from srgauge.images.sources import ImageFile
from srgauge.storage.spool import Packed, Spool, ranges

log = logging.getLogger("srgauge")

_MADE_UP = "\0"  # no file can have this name
_KEYED = SCHEMA.append(pa.field("key", pa.string())).append(pa.field("place", pa.int32()))


class _Location(NamedTuple):
    """What every part is told of one location. ``series`` are those of its entries, and then of each kind of miss."""

    bare: Listed
    series: list[list[Labels]]
    misses: list[Miss]
    rules: dict[Labels, Rule]
    stand_ins: list[Entry]
    near_stand_ins: list[NearMiss]

    def listing(self, tables: Sequence[pa.Table]) -> Listing:
        entries, *nearly = map(unpack, tables, self.series)
        if self.rules:
            entries = list(map(self._renamed, entries))
        near_misses = [NearMiss(miss, one) for miss, some in zip(self.misses, nearly, strict=True) for one in some]
        return self.bare.listing(entries + self.stand_ins, near_misses + self.near_stand_ins)

    def _renamed(self, entry: Entry) -> Entry:
        rule = self.rules.get(entry.labels) or self.rules.get(entry.labels.without_group())
        if rule is None:
            return entry
        if (core := rule.reconstruction.strip(entry.name)) is None:
            return entry._replace(name=entry.name + _MADE_UP)  # it is no reference's
        folder, slash, name = core.rpartition("/")
        return entry._replace(name=f"{folder}{slash}{rule.reference.prefix}{name}{rule.reference.suffix}")


class Part(NamedTuple):
    """``locations`` are the references, the reconstructions and any masks. ``place`` counts through their tables."""

    locations: list[_Location]
    rows: Packed
    only_mask: Listing | None


def pair_part(selection: Selection, part: Part, *, encoded: str) -> Paired:
    rows, listings, start = part.rows.table, [], 0
    for location in part.locations:
        places = range(start, start := start + len(location.series))
        listings.append(location.listing([rows.filter(pc.equal(rows["place"], pa.scalar(one))) for one in places]))
    masks = part.only_mask or (listings.pop() if selection.mask else None)
    pairs, leftovers = pair_files(selection, listings[0], listings[1:], masks, encoded=encoded)
    real = pc.invert(pc.match_substring(leftovers["url"], _MADE_UP))
    return Paired([pair for pair in pairs if _MADE_UP not in pair.reference.url], leftovers.filter(real))


def parts(selection: Selection, references: Listed, others: list[Listed], masks: Listed | None) -> Iterator[Part]:
    """``others`` are the reconstructions."""
    only_mask = masks.whole() if masks and masks.form == "file" else None
    everything = [references, *others, *([masks] if masks and not only_mask else [])]
    _settle_zarr_groups([listed.entries for listed in everything])
    for listed in everything:
        for inventory in listed.inventories:
            inventory.set_aside()
    grouped = [is_grouped(listed.entries.sample()) for listed in everything]
    locations = [_location(references, dict.fromkeys(references.entries.series), references.entries)]
    for listed, is_too in zip(everything[1:], grouped[1:], strict=True):
        related = _related(selection, references, listed, is_mask=listed is masks, with_group=grouped[0] and is_too)
        locations.append(_location(listed, related, references.entries))
    for rule in dict.fromkeys(rule for one in locations[1 : 1 + len(others)] for rule in one.rules.values()):
        log.info("pairing %s", rule)

    keyed = Spool(_KEYED)
    with_group = all(is_too or not listed.entries for listed, is_too in zip(everything, grouped, strict=True))
    inventories = [
        (one, where) for listed, where in zip(everything, locations, strict=True) for one in listed.inventories
    ]
    for place, (inventory, location) in enumerate(inventories):
        rules = {
            series.number: location.rules[key] for key, series in inventory.series.items() if key in location.rules
        }
        for table in inventory.spool:
            keys = keys_under(rules, table, with_group=with_group)
            table = table.append_column("key", keys if with_group else last_names(keys))
            keyed.add(table.append_column("place", pa.repeat(pa.scalar(place, pa.int32()), len(table))))
    for (rows,) in ranges([keyed], ["key"]):
        yield Part(locations, Packed(rows.drop_columns("key")), only_mask)


def _settle_zarr_groups(inventories: list[Inventory]) -> None:
    """Make each Zarr group a plain folder of arrays, or one file. The first inventory has the references."""
    references, *others = inventories
    opposite: list[Iterable[Entry]] = [chain.from_iterable(others), *[references] * len(others)]
    sides = zip(inventories, opposite, strict=True)
    opened = {ours: opens_zarr_groups(ours, theirs) for ours, theirs in sides if ours.has_zarr_groups}
    for inventory, is_open in opened.items():
        if is_open:
            inventory.replace(entry._replace(zarr_group=None) for entry in inventory)
        else:
            groups = {entry.zarr_group: None for entry in inventory if entry.zarr_group}
            inventory.replace(chain((entry for entry in inventory if not entry.zarr_group), groups))


def _related(
    selection: Selection, references: Listed, others: Listed, *, is_mask: bool, with_group: bool
) -> dict[Labels, Rule | None]:
    """The series that should cover their references, each with its rule. A location with no pair is refused."""
    sampled, theirs = (one.listing(one.entries.sample()) for one in (references, others))
    exact = not is_mask and by_name_alone(sampled, theirs)
    found = relate(references.entries, others.entries, exact=exact, with_group=with_group, where=others.folder)
    if not found and not _any_name_is_shared(references.entries, others.entries, with_group=with_group):
        if is_mask or others.may_be_empty:
            return {}
        raise Matcher(selection, sampled, Leftovers()).no_match(theirs)
    return {labels: None for labels, series in others.entries.series.items() if images(series.sample)} | found


def _any_name_is_shared(references: Inventory, others: Inventory, *, with_group: bool) -> bool:
    """A sample can miss the few files that have references."""
    sides = [
        Spool(
            pa.schema({"key": pa.string()}),
            (pa.table({"key": keys_under({}, table, with_group=with_group)}) for table in inventory.spool),
        )
        for inventory in (references, others)
    ]
    return any(pc.any(pc.is_in(ours["key"], theirs["key"])).as_py() for ours, theirs in ranges(sides, ["key"]))


def _location(listed: Listed, related: dict[Labels, Rule | None], references: Inventory) -> _Location:
    own = references_among(references, listed.entries)
    nearly = listed.near_misses.get(Miss.EXTENSION, Inventory())
    try:
        named: Collection[Labels] = (
            relate(references, nearly, exact=False, with_group=False, where="") if nearly else ()
        )
    except RequestError:  # they match in several ways
        named = nearly.series
    return _Location(
        bare=listed._replace(entries=Inventory(), near_misses={}),
        series=[list(inventory.series) for inventory in listed.inventories],
        misses=list(listed.near_misses),
        rules={labels: rule for labels, rule in related.items() if rule},
        stand_ins=_stand_ins(listed.entries, related, own),
        near_stand_ins=[NearMiss(Miss.EXTENSION, one) for one in _stand_ins(nearly, named, set())],
    )


def _stand_ins(inventory: Inventory, wanted: Iterable[Labels], references: set[Entry]) -> list[Entry]:
    """Where the files of a series are references, so is its stand-in."""
    found = []
    for series in wanted:
        known = inventory.series[series]
        url = _MADE_UP if references.issuperset(known.sample) else _MADE_UP + known.sample[0].file.url
        for entry in known.forms.values():
            labels = series._replace(group=series.group or (entry.labels.group and _MADE_UP))
            name = f"{_MADE_UP}/{_MADE_UP}" if "/" in entry.name else _MADE_UP
            found.append(Entry(labels, name, ImageFile(url + name, state=_MADE_UP), entry.kind))
    return found
