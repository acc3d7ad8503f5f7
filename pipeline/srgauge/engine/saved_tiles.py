"""Keep the totals of a large pair's finished tiles in the run's work folder, until its rows are recorded.

They are JSON, because reading a run must never run code.
"""

import contextlib
import json
import uuid
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import xxhash

from srgauge.core.geometry import Region
from srgauge.engine.work import Context, Plan, TileTotals
from srgauge.metrics.survey import Extent, Survey
from srgauge.metrics.totals import Totals
from srgauge.runs import maps
from srgauge.runs.folder import flush_products
from srgauge.runs.keys import fingerprint
from srgauge.runs.ledger import Ledger
from srgauge.runs.settings import Record
from srgauge.storage import files


class Unsaved(NamedTuple):
    """Records of tiles to write, and the folders of plans that are over."""

    records: dict[str, list[Record]]
    over: list[str]


class SavedTiles:
    """With ``resume``, it starts with those that an earlier command saved. ``maps`` are the maps that they began."""

    def __init__(self, ledger: Ledger, *, resume: bool) -> None:
        self._ledger = ledger
        self._earlier: dict[str, dict[Region, TileTotals]] = defaultdict(dict)
        self._records: dict[str, list[Record]] = defaultdict(list)
        self._folders: dict[int, set[str]] = defaultdict(set)  # by item
        self._stored: set[str] = set()
        self._over: list[str] = []
        begun: set[str] = set()
        for file in files.descendants(ledger.tiles) if resume else ():
            self._stored.add(name := files.below(ledger.tiles, file.url).partition("/")[0])
            with contextlib.suppress(ValueError, TypeError, KeyError):  # a power cut may have spoilt it
                for record in json.loads(files.read(file.url)):
                    self._earlier[name][Region(*record["tile"])] = _from_json(record)
                    begun.update(record["maps"])
        self.maps = sorted(begun)

    def recall(self, context: Context, plan: Plan) -> dict[Region, TileTotals]:
        """The tiles that need not be scored again. The chunks of their maps are still there."""
        self._folders[plan.item.number].add(name := _name(context, plan))
        tiles = self._earlier.pop(name, {})
        for row, comparison in zip(plan.item.rows, plan.comparisons, strict=True):
            if tiles and row.with_map and not (plan.is_survey or isinstance(comparison, str)):
                bounds, terms = comparison.bounds, maps.terms(comparison.handling.components)
                chunks = maps.Chunks(bounds.shape, plan.tiling.chunk_of(*bounds.shape))
                stored = maps.StoredChunks(context.run, row.key, chunks=chunks, terms=terms)
                tiles = {tile: totals for tile, totals in tiles.items() if stored.cover(tile.clip(bounds))}
        return tiles

    def add(self, context: Context, plan: Plan, tile: Region, totals: TileTotals) -> None:
        """A tile that failed is not kept, since a failure is always tried again."""
        if all(
            isinstance(comparison, str) or not (isinstance(one, str) or one.failure)
            for comparison, one in zip(plan.comparisons, totals.totals, strict=True)
        ):
            begun = [maps.map_folder(row.key) for row in plan.item.rows if row.with_map]
            self._records[_name(context, plan)].append({"tile": tile, "maps": begun, **_to_json(totals)})

    def forget(self, number: int) -> None:
        """Call once an item has its rows."""
        for name in self._folders.pop(number, ()):
            self._records.pop(name, None)
            self._over += self._stored & {name}
            self._stored.discard(name)

    def unsaved(self) -> Unsaved | None:
        """What has changed since this was last called, for ``save``."""
        unsaved = Unsaved(self._records, self._over)
        self._stored.update(self._records)
        self._records, self._over = defaultdict(list), []
        return unsaved if any(unsaved) else None

    def save(self, unsaved: Unsaved) -> None:
        """Another thread may call this, once it has recorded the rows that came before."""
        ledger = self._ledger
        if any(record["maps"] for records in unsaved.records.values() for record in records):
            flush_products(ledger.run)
        for name, records in unsaved.records.items():
            file = uuid.uuid4().hex
            url = files.join(ledger.tiles, f"{name}/{file[0]}/{file}.json")
            files.write(url, json.dumps(records, default=np.generic.item).encode(), scratch=ledger.scratch)
        for name in unsaved.over:
            files.remove(files.join(ledger.tiles, name))


def _name(context: Context, plan: Plan) -> str:
    """Stands for all that decides a tile's totals. A row's key covers its files and settings."""
    rows = [
        (row.key, row.with_map, [fingerprint(context.measures[place].metrics) for place in row.measures])
        for row in plan.item.rows
    ]
    return xxhash.xxh3_128_hexdigest(json.dumps([rows, plan.tiling, plan.is_survey]).encode())


def _to_json(tile: TileTotals) -> Record:
    def plain(totals: Totals) -> Record:
        survey = totals.survey._asdict() | {"transparent": sorted(totals.survey.transparent)}
        return {"survey": survey, "sums": totals.sums}

    return tile._asdict() | {"totals": [one if isinstance(one, str) else plain(one) for one in tile.totals]}


def _from_json(record: Record) -> TileTotals:
    def totals(plain: Record) -> Totals:
        survey = plain["survey"] | {side: Extent(*plain["survey"][side]) for side in ("reference", "reconstruction")}
        sums = {name: tuple(values) for name, values in plain["sums"].items()}
        return Totals(Survey(**survey | {"transparent": frozenset(survey["transparent"])}), sums)

    each = tuple(one if isinstance(one, str) else totals(one) for one in record["totals"])
    return TileTotals(each, **{name: record[name] for name in TileTotals._fields if name != "totals"})
