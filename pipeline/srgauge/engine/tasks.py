"""The two kinds of task, as plain functions. Workers read their own inputs and write their own maps."""

from collections.abc import Callable, Iterator, Sequence

from srgauge.core.errors import PairError, StorageError, redact
from srgauge.core.geometry import Window
from srgauge.engine.scoring import Scorer, finish, tiles_of
from srgauge.engine.work import Context, Item, Outcome, Plan, Share
from srgauge.runs.results import Result

# Freeing one large block teaches glibc to keep blocks of that size. Otherwise it returns each image's
# buffers to the system, and faulting them in again takes a tenth of a pair's time.
bytes(31 << 20)


def score_batch(context: Context, items: Sequence[Item], may_split: bool = True) -> Iterator[Outcome]:
    """Score each item, or hand back its plan if its tiles can be shared among workers."""
    scorer = Scorer(context)

    def score(item: Item) -> list[Result] | Plan:
        images = scorer.open(item.pair)
        plan = scorer.plan(item, images)
        tiles = tiles_of(plan)
        if may_split and tiles and plan.tiling.separable:
            return plan
        return finish(plan, [scorer.score_tile(plan, images, tile) for tile in tiles])

    for item in items:
        yield _guarded(item, score)


def score_tile(context: Context, plan: Plan, tile: Window) -> Iterator[Outcome]:
    """Score one tile of a pair that was handed back."""
    scorer = Scorer(context)

    def score(item: Item) -> Share:
        images = scorer.open(item.pair)
        if tuple(image.facts for image in images if image) != plan.images:
            raise PairError(f"the files of {item.pair.name} changed while they were being scored; run again")
        return scorer.score_tile(plan, images, tile)

    yield _guarded(plan.item, score)


def _guarded(item: Item, score: Callable[[Item], list[Result] | Plan | Share]) -> Outcome:
    try:
        return Outcome(item.number, score(item))
    except PairError as error:
        return Outcome(item.number, item.failed(str(error)))
    except StorageError as error:
        return Outcome(
            item.number, item.failed(f"{error}; check it and run again"), error.url if error.barred else None
        )
    except MemoryError:
        message = (
            f"{item.pair.reference.url} needs more memory than a worker has; use fewer --workers or a smaller --tile"
        )
        return Outcome(item.number, item.failed(redact(message)))
