"""The files of a location, however many. Few are kept as they are, and many as rows of a spool."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from srgauge.datasets.entries import Entry, Form, Labels, Listing, Miss, NearMiss, by_labels, surest
from srgauge.datasets.kinds import Kind
from srgauge.images.sources import ImageFile
from srgauge.storage import files
from srgauge.storage.spool import Spool
from srgauge.storage.text import as_table, location_of

FEW = 60_000
"""Up to this many files, or rows of a manifest, are paired at once. More are paired in shards."""

_COLUMNS: dict[str, pa.DataType] = {
    "series": pa.int32(),
    **dict.fromkeys(("group", "name", "variant", "url", "state"), pa.string()),
    **dict.fromkeys(("size", "modified"), pa.int64()),
    "is_folder": pa.bool_(),
    "kind": pa.int8(),
    "zarr_group": pa.binary(),
}
SCHEMA = pa.schema(_COLUMNS)
_SAMPLE = 400
_ALL_SAMPLES = 8_000


class Series:
    """What is known of all the entries that share their labels. ``sample`` is drawn evenly from the surest."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.sample: list[Entry] = []
        self.forms: dict[tuple[bool, bool], Entry] = {}  # one with a group or without, and in a sub-folder or not
        self._count, self._random = 0, np.random.default_rng(0)

    def add(self, entries: list[Entry], *, most: int) -> None:
        entries = surest(entries)
        if self.sample and entries[0].kind > self.sample[0].kind:
            return
        if self.sample and entries[0].kind < self.sample[0].kind:
            self.sample, self.forms, self._count = [], {}, 0
        self._count += len(entries)
        size = min(most, self._count)
        new = int(self._random.hypergeometric(len(entries), self._count - len(entries), size))
        self.sample = self._draw(self.sample, size - new) + self._draw(entries, new)
        self.forms |= {(not entry.labels.group, "/" in entry.name): entry for entry in (*self.sample, entries[0])}

    def _draw(self, entries: list[Entry], count: int) -> list[Entry]:
        return [entries[index] for index in self._random.choice(len(entries), count, replace=False)] if count else []


class Inventory:
    """Entries, in no order once they are many. ``series`` and ``spool`` are whole only after ``set_aside``.

    ``with_group`` says that each group is a series of its own.
    """

    def __init__(self, entries: Iterable[Entry] = (), *, with_group: bool = False) -> None:
        self._with_group, self._held = with_group, list[Entry]()
        self.series: dict[Labels, Series] = {}
        self.spool, self.has_zarr_groups = Spool(SCHEMA), False
        self.add(entries)

    def __len__(self) -> int:
        return len(self._held) + len(self.spool)

    def add(self, entries: Iterable[Entry]) -> None:
        remaining = iter(entries)
        while page := list(islice(remaining, files.PAGE)):
            self._held += page
            self.has_zarr_groups = self.has_zarr_groups or any(map(attrgetter("zarr_group"), page))
            if len(self._held) >= files.PAGE and len(self) > FEW:
                self.set_aside()

    def replace(self, entries: Iterable[Entry]) -> None:
        """``entries`` may be drawn from this inventory."""
        vars(self).update(vars(Inventory(entries, with_group=self._with_group)))

    def set_aside(self) -> None:
        held, self._held = self._held, []
        tables = []
        for labels, entries in by_labels(held, with_group=self._with_group).items():
            if labels not in self.series:
                self.series[labels] = Series(len(self.series))
            self.series[labels].add(entries, most=max(min(_SAMPLE, _ALL_SAMPLES // len(self.series)), 8))
            tables.append(_pack(entries, self.series[labels].number))
        if tables:
            self.spool.add(pa.concat_tables(tables))

    def __iter__(self) -> Iterator[Entry]:
        for table in self.spool:
            yield from unpack(table, list(self.series))
        yield from self._held

    def sample(self) -> list[Entry]:
        """Some entries of each series."""
        return [entry for series in self.series.values() for entry in series.sample] + self._held


def _pack(entries: list[Entry], series: int) -> pa.Table:
    labels, names, images, kinds, variants, zarr_groups = zip(*entries, strict=True)
    urls, sizes, states, are_folders, times = zip(*images, strict=True)
    columns: dict[str, Iterable[object]] = {
        "series": np.full(len(entries), series, np.int32),
        "group": [one.group for one in labels],
        "name": names,
        "variant": variants,
        "url": urls,
        "state": states,
        "size": sizes,
        "modified": times,
        "is_folder": are_folders,
        "kind": np.frombuffer(bytes(kinds), np.int8),
        "zarr_group": [group and pickle.dumps(group) for group in zarr_groups],
    }
    return as_table(columns, SCHEMA)


def unpack(table: pa.Table, series: Sequence[Labels]) -> list[Entry]:
    """The entries in some rows of an inventory that has these series."""
    kinds, rows = list(Kind), zip(*table.select(SCHEMA.names).to_pydict().values(), strict=True)
    return [
        Entry(
            labels=series[number]._replace(group=location_of(group)) if group else series[number],
            name=location_of(name),
            file=ImageFile(url=location_of(url), size=size, state=state, is_folder=is_folder, modified=modified),
            kind=kinds[kind],
            variant=location_of(variant),
            zarr_group=zarr_group and pickle.loads(zarr_group),
        )
        for number, group, name, variant, url, state, size, modified, is_folder, kind, zarr_group in rows
    ]


class Listed(NamedTuple):
    """A location as a ``Listing`` describes it, with inventories in the place of its lists.

    ``selected`` are the series that have a file with the template's extension.
    """

    location: str
    form: Form
    folder: str
    entries: Inventory
    near_misses: dict[Miss, Inventory]
    selected: frozenset[Labels] = frozenset()
    may_be_empty: bool = False

    @property
    def inventories(self) -> list[Inventory]:
        return [self.entries, *self.near_misses.values()]

    def listing(self, entries: list[Entry], near_misses: Iterable[NearMiss] = ()) -> Listing:
        """With these of its files. Where some of a method's have the extension, the others are left out on purpose."""
        kept = [
            one
            for one in near_misses
            if one.miss is not Miss.EXTENSION or one.entry.labels.without_group() not in self.selected
        ]
        return Listing(self.location, self.form, self.folder, entries, tuple(kept), may_be_empty=self.may_be_empty)

    def whole(self) -> Listing:
        nearly = (NearMiss(miss, entry) for miss, inventory in self.near_misses.items() for entry in inventory)
        return self.listing(list(self.entries), nearly)
