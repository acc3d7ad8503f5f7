"""What a request would do, without doing it."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator

from tqdm import tqdm

from srgauge.core.errors import SrgaugeError, printable, redact
from srgauge.core.identity import label
from srgauge.datasets.pairs import Pair
from srgauge.engine.request import Request, known_locations
from srgauge.engine.rows import Rows
from srgauge.engine.scoring import Scorer
from srgauge.engine.tiles import choose_tiling
from srgauge.engine.work import Context, Item
from srgauge.runs import maps
from srgauge.runs.folder import read_record
from srgauge.runs.ledger import Ledger

_SHOWN = 50
_SAMPLED = 32


def preview(request: Request) -> str:
    """The pairing, the amount of work, and the expected size of the maps. Nothing is written."""
    record = read_record(request.run)
    if record and not request.overwrite:
        request.require_fit(record)
        rows = Rows(request, known_locations(record))
        rows.restore(Ledger(request.run).recorded(rows.schema))
    else:
        rows = Rows(request)
    items = rows.to_do()
    lines = [*_pairing(rows.pairs, len(items)), *_left_out(rows), *_work(request, items)]
    return "\n".join(printable(redact(line)) for line in lines)


def _pairing(pairs: list[Pair], to_score: int) -> Iterator[str]:
    for pair in sorted(pairs, key=lambda pair: pair.problem is None)[:_SHOWN]:
        other = f"({pair.problem[0]})" if pair.problem else pair.reconstruction and pair.reconstruction.url
        yield f"{label(pair.dataset, pair.method, pair.scale, pair.name)}: {pair.reference.url} <- {other}"
    if len(pairs) > _SHOWN:
        yield f"and {len(pairs) - _SHOWN:,} more"
    yield ""
    for name, count in sorted(Counter(label(pair.dataset, pair.method, pair.scale) for pair in pairs).items()):
        yield f"{name}: {count:,} pairs"
    problems = sum(pair.problem is not None for pair in pairs)
    yield (
        f"{len(pairs):,} pairs in all: {to_score:,} to score, {len(pairs) - to_score - problems:,} up to date, "
        f"{problems:,} missing or unusable"
    )


def _left_out(rows: Rows) -> Iterator[str]:
    if rows.vanished:
        yield f"{rows.vanished:,} rows of the run can no longer be found; they stay as missing until --prune"
    yield from rows.unscored.notes()


def _work(request: Request, items: list[Item]) -> Iterator[str]:
    sizes = []  # of a sample: pixels, tiles and chunks
    opener = Scorer(Context(settings=request.settings, measures=request.measures, run=request.run, scratch=""))
    for item in items[:: max(len(items) // _SAMPLED, 1)]:
        with contextlib.suppress(SrgaugeError):  # scoring will report it
            header = item.pair.reference.open(opener).header
            (height, width), tiling = header.layout.bounds.shape, choose_tiling([header], request.tile)
            cells = (1, 1), tiling.tile, tiling.chunk_of(height, width)
            sizes.append([math.ceil(height / rows) * math.ceil(width / columns) for rows, columns in cells])
    if not sizes:
        return
    pixels, tiles, chunks = (sum(column) / len(sizes) for column in zip(*sizes, strict=True))
    inputs = {
        file for item in items for file in (item.pair.reference, item.pair.reconstruction) if file and not file.derived
    }
    yield (
        f"Work: {_bytes(sum(file.weight for file in inputs))} to read, about {pixels * len(items) / 1e6:,.1f} "
        f"megapixels in {tiles * len(items):,.0f} tiles (from the headers of {len(sizes)} references)"
    )
    count = sum(row.is_whole for item in items for row in item.rows)
    if request.worst is not None:
        count = min(count, request.worst * len(request.settings.protocols))
    arrays = len(maps.terms(request.settings.components))
    size, written = count * arrays * pixels * maps.BYTES_PER_PIXEL, count * (1 + arrays * (1 + chunks))
    written += min(count, maps.SHARDS)
    yield f"Maps: {count:,}, about {_bytes(size)} in {written:,.0f} files" if count else "Maps: none"


def _bytes(count: float) -> str:
    return tqdm.format_sizeof(count, "B")
