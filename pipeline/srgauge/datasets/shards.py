"""List a request's locations, and cut what they hold into shards that can each be paired anywhere."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from srgauge.core.errors import redact
from srgauge.datasets import inventory
from srgauge.datasets.entries import Entry
from srgauge.datasets.inventory import Inventory, Listed
from srgauge.datasets.locations import KnownNames, expand
from srgauge.datasets.manifest_files import read_manifest
from srgauge.datasets.pairing import Paired, pair_files, pair_rows
from srgauge.datasets.pairs import Selection
from srgauge.datasets.partners import is_grouped
from srgauge.datasets.splitting import pair_part, parts


class Shard(NamedTuple):
    """``pair`` can be pickled. ``is_part`` says that its selection has further shards, which workers should share."""

    pair: Callable[[], Paired]
    is_part: bool = False


def shards(
    selections: Sequence[Selection], *, run: str = "", encoded: str = "", may_be_empty: Collection[str] = ()
) -> Iterator[Shard]:
    """Every pair of a request is in one of these, together with the others of its reference.

    ``run`` is never searched for inputs. ``encoded`` is the folder for the files of ``Selection.budgets``.
    A location in ``may_be_empty`` has to exist, but yields no pairs instead of an error if nothing in it matches.
    It may be given with or without its secrets.
    """
    for selection in selections:
        lister = _Lister(selection, run, frozenset(map(redact, may_be_empty)))
        yield from lister.manifest() if selection.manifest else lister.locations(encoded)


class _Lister:
    def __init__(self, selection: Selection, run: str, may_be_empty: frozenset[str]) -> None:
        self._selection, self._may_be_empty = selection, may_be_empty
        self._skip = frozenset(filter(None, (run, selection.reference, selection.mask, *selection.reconstructions)))
        self._held: list[Inventory] = []
        self._count = 0

    def manifest(self) -> Iterator[Shard]:
        selection = self._selection
        masks = self._expand(selection.mask, "mask").whole() if selection.mask else None
        for rows in read_manifest(selection):
            yield Shard(partial(pair_rows, selection, rows, masks), is_part=rows.is_part)

    def locations(self, encoded: str) -> Iterator[Shard]:
        selection = self._selection
        assert selection.reference
        references = self._expand(selection.reference, "reference")
        known, with_group = KnownNames(references.entries), not is_grouped(references.entries.sample())
        others = [
            self._expand(one, "reconstruction", known, with_group=with_group) for one in selection.reconstructions
        ]
        if references.form != "file" and not selection.methods:
            others = _gather_files(others)
        masks = self._expand(selection.mask, "mask", known) if selection.mask else None
        if self._count <= inventory.FEW or references.form == "file" or not references.entries:
            listings = references.whole(), [one.whole() for one in others], masks and masks.whole()
            yield Shard(partial(pair_files, selection, *listings, encoded=encoded))
            return
        for part in parts(selection, references, others, masks):
            yield Shard(partial(pair_part, selection, part, encoded=encoded), is_part=True)

    def _expand(self, location: str, role: str, known: KnownNames | None = None, *, with_group: bool = False) -> Listed:
        may_be_empty = role != "mask" and redact(location) in self._may_be_empty
        listed = expand(location, role, self._skip, known=known, with_group=with_group, may_be_empty=may_be_empty)
        self._count += sum(map(len, listed.inventories))
        if listed.form != "file":
            self._held += listed.inventories
        while self._count > inventory.FEW and self._held:
            self._held.pop().set_aside()
        return listed


def _gather_files(locations: list[Listed]) -> list[Listed]:
    """Files of one folder, as a shell's wildcard gives them, are the outputs of one method."""
    folders: dict[str, list[Entry]] = defaultdict(list)
    new = set()
    for listed in locations:
        if listed.form == "file":
            folders[listed.folder] += listed.entries
            if not listed.may_be_empty:
                new.add(listed.folder)
    gathered = [
        Listed(folder, "folder", folder, entries=Inventory(entries), near_misses={}, may_be_empty=folder not in new)
        for folder, entries in folders.items()
    ]
    return [listed for listed in locations if listed.form != "file"] + gathered
