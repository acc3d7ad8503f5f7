"""The pairs whose tiles are shared among workers: which tiles are left, and the results once none is."""

from collections.abc import Set
from dataclasses import dataclass

from srgauge.core.errors import PairError, StorageError
from srgauge.core.geometry import Region
from srgauge.engine.finishing import after_survey, finish, require_unchanged, tiles_of
from srgauge.engine.saved_tiles import SavedTiles
from srgauge.engine.work import Context, Plan, Result, TileTotals


@dataclass
class _Split:
    plan: Plan
    tiles: list[Region]
    done: dict[Region, TileTotals]


@dataclass
class Step:
    """What comes next for a pair: tiles to score, or its results. While others are under way there is neither."""

    tiles: list[Region]
    results: list[Result] | None = None


class Splits:
    """Pairs are known by their items' numbers."""

    def __init__(self, context: Context, saved: SavedTiles) -> None:
        self._context, self._saved = context, saved
        self._splits: dict[int, _Split] = {}

    @property
    def numbers(self) -> Set[int]:
        return self._splits.keys()

    @property
    def done(self) -> float:
        """How many pairs' worth of tiles are scored."""
        return sum(len(split.done) / len(split.tiles) for split in self._splits.values() if not split.plan.is_survey)

    def plan(self, number: int) -> Plan:
        return self._splits[number].plan

    def lacks(self, number: int, tile: Region) -> bool:
        return tile not in self._splits[number].done

    def begin(self, plan: Plan) -> Step:
        tiles = tiles_of(plan)
        if not tiles:
            return Step([], finish(self._context, plan, []))
        self._splits[plan.item.number] = split = _Split(plan, tiles, self._saved.recall(self._context, plan))
        left = [tile for tile in tiles if tile not in split.done]
        return Step(left) if left else self._after_last_tile(split)

    def add(self, number: int, tile: Region, totals: TileTotals) -> Step:
        split = self._splits[number]
        split.done[tile] = totals
        self._saved.add(self._context, split.plan, tile, totals)
        return Step([]) if len(split.done) < len(split.tiles) else self._after_last_tile(split)

    def end(self, number: int) -> None:
        self._splits.pop(number, None)
        self._saved.forget(number)

    def _after_last_tile(self, split: _Split) -> Step:
        plan, tiles = split.plan, [split.done[tile] for tile in split.tiles]
        if plan.is_survey:
            return self.begin(after_survey(plan, tiles))
        try:
            require_unchanged(self._context, plan.item.pair)
        except (PairError, StorageError) as error:
            return Step([], plan.item.failed(str(error)))
        return Step([], finish(self._context, plan, tiles))
