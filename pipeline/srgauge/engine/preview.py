"""What a request would do, without doing it."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator

from tqdm import tqdm

from srgauge.core.errors import SrgaugeError, printable, redact
from srgauge.datasets.pairs import Pair, label
from srgauge.engine.request import Request
from srgauge.engine.rows import Rows
from srgauge.engine.tiles import choose_tiling
from srgauge.engine.work import Item
from srgauge.images.reader import Reader
from srgauge.runs import maps
from srgauge.runs.ledger import Ledger, read_record

_SHOWN = 50
_SAMPLED = 32


def preview(request: Request) -> str:
    """The pairing, the amount of work, and the expected size of the maps. Nothing is written."""
    record, rows = read_record(request.run), Rows(request)
    if record and not request.overwrite:
        request.extends(record)
        ledger = Ledger(request.run)
        rows.restore(ledger.committed(), ledger.stored_maps())
    items = rows.to_do()
    lines = [*_pairing(rows.pairs, len(items)), *_work(request, items)]
    return "\n".join(printable(redact(line)) for line in lines)


def _pairing(pairs: list[Pair], to_score: int) -> Iterator[str]:
    for pair in sorted(pairs, key=lambda pair: pair.problem is None)[:_SHOWN]:
        other = f"({pair.problem[0]})" if pair.problem else pair.reconstruction and pair.reconstruction.url
        yield f"{label(*pair[:3], pair.name)}: {pair.reference.url} <- {other}"
    if len(pairs) > _SHOWN:
        yield f"and {len(pairs) - _SHOWN:,} more"
    yield ""
    for name, count in sorted(Counter(label(*pair[:3]) for pair in pairs).items()):
        yield f"{name}: {count:,} pairs"
    problems = sum(pair.problem is not None for pair in pairs)
    yield (
        f"{len(pairs):,} pairs in all: {to_score:,} to score, {len(pairs) - to_score - problems:,} up to date, "
        f"{problems:,} missing or unusable"
    )


def _work(request: Request, items: list[Item]) -> Iterator[str]:
    sizes = []  # of a sample: pixels, tiles and chunks
    for item in items[:: max(len(items) // _SAMPLED, 1)]:
        with contextlib.suppress(SrgaugeError):  # scoring will report it
            facts = Reader(item.pair.reference, request.settings.channel_axis).facts
            (height, width), tiling = facts.layout[:2], choose_tiling([facts], request.tile)
            cells = (1, 1), tiling.tile, tiling.chunk_of(height, width)
            sizes.append([math.ceil(height / rows) * math.ceil(width / columns) for rows, columns in cells])
    if not sizes:
        return
    pixels, tiles, chunks = (sum(column) / len(sizes) for column in zip(*sizes, strict=True))
    inputs = {file for item in items for file in (item.pair.reference, item.pair.reconstruction) if file}
    yield (
        f"Work: {_bytes(sum(file.size for file in inputs))} to read, about {pixels * len(items) / 1e6:,.1f} "
        f"megapixels in {tiles * len(items):,.0f} tiles (from the headers of {len(sizes)} references)"
    )
    count = sum(len(item.wanted) for item in items)
    if request.worst is not None:
        count = min(count, request.worst * len(request.settings.protocols))
    arrays = len(maps.terms(request.settings.components))
    size, written = count * arrays * pixels * maps.BYTES_PER_PIXEL, count * (1 + arrays * (1 + chunks))
    yield f"Maps: {count:,}, about {_bytes(size)} in {written:,.0f} files" if count else "Maps: none"


def _bytes(count: float) -> str:
    return tqdm.format_sizeof(count, "B")
