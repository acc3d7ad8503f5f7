"""What a request would do, without doing it."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from srgauge.core.errors import SrgaugeError, printable, redact
from srgauge.core.identity import label
from srgauge.engine.backlog import Backlog
from srgauge.engine.batches import Batch, first_rows
from srgauge.engine.listing import list_rows
from srgauge.engine.request import Request, known_locations
from srgauge.engine.rows import Rows
from srgauge.engine.scoring import Scorer
from srgauge.engine.tiles import choose_tiling
from srgauge.engine.work import NUMBER, Context
from srgauge.runs import maps
from srgauge.runs.columns import Row, partition, present
from srgauge.runs.folder import read_record
from srgauge.runs.ledger import Ledger
from srgauge.runs.schema import table_schema

_SHOWN = 50
_SAMPLED = 32
_SERIES = ("dataset", "method", "scale")


def preview(request: Request) -> str:
    """The pairing, the amount of work, and the expected size of the maps. Nothing is written."""
    record = read_record(request.run)
    if record and not request.overwrite:
        request.require_fit(record)
        listed = list_rows(request, known_locations(request, record))
        rows = Rows(request, listed, Ledger(request.run).recorded(table_schema(request.metrics)))
    else:
        rows = Rows(request, list_rows(request))
    backlog = rows.to_do()
    lines = [*_pairing(rows, len(backlog)), *_left_out(rows), *_work(request, backlog)]
    return "\n".join(printable(redact(line)) for line in lines)


def _listed_pairs(rows: Rows) -> Iterator[pa.Table]:
    """One row of each."""
    last = None
    for table in rows.listed.rows.select([*_SERIES, "name", "reference", "reconstruction", "status", NUMBER]):
        firsts = first_rows(table)
        yield table.take(firsts[1:] if table[NUMBER][0] == last else firsts)
        last = table[NUMBER][-1]


def _pairing(rows: Rows, to_score: int) -> Iterator[str]:
    counts, problems = Counter[str](), 0
    faulty: list[Row] = []
    sound: list[Row] = []
    for pairs in _listed_pairs(rows):
        has_problem = present(pairs, "status")
        problems += int(has_problem.sum())
        faulty += pairs.filter(has_problem)[: _SHOWN - len(faulty)].to_pylist()
        sound += pairs.filter(~has_problem)[: _SHOWN - len(sound)].to_pylist()
        counts += {label(*labels.values()): len(members) for labels, members in partition(pairs, _SERIES)}
    for pair in (faulty + sound)[:_SHOWN]:
        other = f"({pair['status']})" if pair["status"] else pair["reconstruction"]
        yield f"{label(*(pair[name] for name in (*_SERIES, 'name')))}: {pair['reference']} <- {other}"
    if rows.pairs > _SHOWN:
        yield f"and {rows.pairs - _SHOWN:,} more"
    yield ""
    for name, count in sorted(counts.items()):
        yield f"{name}: {count:,} pairs"
    yield (
        f"{rows.pairs:,} pairs in all: {to_score:,} to score{rows.unproven_in_words}, "
        f"{rows.pairs - to_score - problems:,} up to date, {problems:,} missing or unusable"
    )


def _left_out(rows: Rows) -> Iterator[str]:
    if rows.vanished:
        yield f"{rows.vanished:,} rows of the run can no longer be found; they stay as missing until --prune"
    yield from rows.listed.unscored.notes()


def _work(request: Request, backlog: Backlog) -> Iterator[str]:
    context = Context(
        settings=request.settings,
        measures=request.measures,
        run=request.run,
        scratch="",
        worst=request.worst,
    )
    sizes = []  # of a sample: pixels, tiles and chunks
    opener, pairs, to_read, count = Scorer(context), len(backlog), 0, 0
    for table in backlog.rows:
        items = Batch(context, table).items
        sources = {source for item in items for source in (item.pair.reference, item.pair.reconstruction)}
        to_read += sum(source.weight for source in sources if source and not source.derived)
        count += sum(row.is_whole for item in items for row in item.rows)
        for item in (item for item in items if item.number % max(pairs // _SAMPLED, 1) == 0):
            with contextlib.suppress(SrgaugeError):  # scoring will report it
                header = item.pair.reference.open(opener).header
                (height, width), tiling = header.layout.bounds.shape, choose_tiling([header], request.tile)
                cells = (1, 1), tiling.tile, tiling.chunk_of(height, width)
                sizes.append([math.ceil(height / rows) * math.ceil(width / columns) for rows, columns in cells])
    if not sizes:
        return
    pixels, tiles, chunks = np.mean(sizes, axis=0)
    yield (
        f"Work: {_bytes(to_read)} to read, about {pixels * pairs / 1e6:,.1f} "
        f"megapixels in {tiles * pairs:,.0f} tiles (from the headers of {len(sizes)} references)"
    )
    if request.worst is not None:
        count = min(count, request.worst * len(request.settings.protocols))
    arrays = len(maps.terms(request.settings.components))
    size, written = count * arrays * pixels * maps.BYTES_PER_PIXEL, count * (1 + arrays * (1 + chunks))
    written += min(count, maps.SHARDS)
    yield f"Maps: {count:,}, about {_bytes(size)} in {written:,.0f} files" if count else "Maps: none"


def _bytes(count: float) -> str:
    return tqdm.format_sizeof(count, "B")
