"""The two kinds of task, as plain functions. Workers read their own inputs and write their own maps."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from srgauge.core.errors import Interrupted, PairError, StorageError, redact
from srgauge.core.geometry import Region
from srgauge.engine.finishing import after_survey, finish, require_unchanged, tiles_of
from srgauge.engine.scoring import Readers, Scorer
from srgauge.engine.work import Context, Item, Outcome, Plan, Result, TileTotals
from srgauge.runs.contents import FilesHashes, is_read_once
from srgauge.runs.folder import flush_products
from srgauge.runs.lease import this_machine
from srgauge.storage import files

if TYPE_CHECKING:
    from srgauge.engine.batches import Batch

_FLUSH_EVERY = 0.5


def score_rows(context: Context, batch: "Batch") -> Iterator[Outcome]:
    return score_batch(context, batch.items)


def score_batch(context: Context, items: Sequence[Item], may_split: bool = True) -> Iterator[Outcome]:
    """Score each item, or hand back its plan if its tiles can be shared among workers."""
    scorer, hashes = Scorer(context, coming=[item.pair for item in items]), FilesHashes()

    def score(item: Item) -> list[Result] | Plan:
        readers = scorer.open(item.pair)
        if any(row.earlier for row in item.rows):
            item = item.given(hashes.of(item.pair, readers))
            if not item.rows:
                return []
        plan = scorer.plan(item, readers)
        if may_split and plan.tiling.separable and tiles_of(plan):
            return plan
        if plan.is_survey:
            plan = after_survey(plan, [scorer.score_tile(plan, readers, tile) for tile in tiles_of(plan)])
        tiles = [_tile(scorer, hashes, plan, readers, tile) for tile in tiles_of(plan)]
        if not is_read_once(item.pair, plan.headers):
            require_unchanged(context, item.pair)
        return finish(context, plan, tiles)

    return _outcomes(context, scorer, items, score)


def score_tile(context: Context, plan: Plan, tile: Region) -> Iterator[Outcome]:
    """Score one tile of a pair that was handed back."""
    scorer = Scorer(context)

    def score(item: Item) -> TileTotals:
        readers = scorer.open(item.pair)
        if tuple(reader.header for reader in readers if reader) != plan.headers:
            raise PairError(f"the files of {item.pair.name} changed while they were being scored; run again")
        return _tile(scorer, FilesHashes(), plan, readers, tile)

    return _outcomes(context, scorer, [plan.item], score)


def _tile(scorer: Scorer, hashes: FilesHashes, plan: Plan, readers: Readers, tile: Region) -> TileTotals:
    totals = scorer.score_tile(plan, readers, tile)
    if tile.top or tile.left or plan.is_survey or not any(row.is_whole for row in plan.item.rows):
        return totals
    return totals._replace(files_hash=hashes.of(plan.item.pair, readers))


Score = Callable[[Item], list[Result] | Plan | TileTotals]


def _outcomes(context: Context, scorer: Scorer, items: Sequence[Item], score: Score) -> Iterator[Outcome]:
    """Maps must be stored before their rows are recorded. The driver flushes its machine, and others their own."""
    flushes = context.machine not in (None, this_machine()) and files.is_local(context.run)
    products = scorer.products
    waiting: deque[tuple[Outcome, int]] = deque()  # each with the count of writes that it needs
    due = time.monotonic() + _FLUSH_EVERY
    for item in items:
        waiting.append((_guarded(item, score)._replace(goes_on=scorer.holds_features), products.begun))
        is_last = item is items[-1]
        if flushes and products.begun:
            if not is_last and time.monotonic() < due:
                continue
            _flush(context.run)
            due = time.monotonic() + _FLUSH_EVERY
        while waiting and products.has_written(waiting[0][1], wait=is_last):
            yield waiting.popleft()[0]


def _flush(run: str) -> None:
    try:
        flush_products(run)
    except StorageError as error:
        raise Interrupted(f"a worker {error}") from None


def _guarded(item: Item, score: Score) -> Outcome:
    try:
        return Outcome(item.number, score(item))
    except PairError as error:
        return Outcome(item.number, item.failed(str(error)))
    except StorageError as error:
        failed = item.failed(f"{error}; check it and run again")
        return Outcome(item.number, failed, inaccessible=error.url if error.inaccessible else None)
    except MemoryError:
        message = (
            f"{item.pair.reference.url} needs more memory than a worker has; use fewer --workers or a smaller --tile"
        )
        return Outcome(item.number, item.failed(redact(message)))
