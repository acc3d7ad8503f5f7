"""What a request would do, without doing it."""

import math
from collections import Counter

from srgauge.datasets.pairs import label
from srgauge.engine.request import Request
from srgauge.engine.rows import Rows
from srgauge.engine.tiles import choose_tiling
from srgauge.errors import SrgaugeError, printable, redact
from srgauge.storage import maps
from srgauge.storage.images import Reader
from srgauge.storage.ledger import Ledger, read_record

_SHOWN = 50
_SAMPLED = 32


def preview(request: Request) -> str:
    """The pairing, the amount of work, and the expected size of the maps. Nothing is written."""
    record, rows = read_record(request.run), Rows(request)
    if record and not request.overwrite:
        request.extends(record)
        ledger = Ledger(request.run)
        rows.restore(ledger.committed(), ledger.stored_maps())
    pairs, items = rows.pairs, rows.to_do()

    lines = []
    for pair in sorted(pairs, key=lambda pair: pair.problem is None)[:_SHOWN]:
        other = f"({pair.problem[0]})" if pair.problem or not pair.reconstruction else pair.reconstruction.url  # type: ignore[index]
        lines.append(f"{label(*pair[:3], pair.name)}: {pair.reference.url} <- {other}")
    if len(pairs) > _SHOWN:
        lines.append(f"and {len(pairs) - _SHOWN:,} more")
    lines.append("")
    lines += [f"{name}: {count:,} pairs" for name, count in sorted(Counter(label(*pair[:3]) for pair in pairs).items())]
    problems = sum(pair.problem is not None for pair in pairs)
    lines.append(
        f"{len(pairs):,} pairs in all: {len(items):,} to score, {len(pairs) - len(items) - problems:,} up to date, "
        f"{problems:,} missing or unusable"
    )

    sizes = []  # of a sample: pixels, tiles and chunks
    for item in items[:: max(len(items) // _SAMPLED, 1)]:
        try:
            facts = Reader(item.pair.reference, request.settings.channel_axis).facts
        except SrgaugeError:
            continue
        bounds, tiling = facts.layout.bounds, choose_tiling([facts], request.tile)
        counts = (
            math.prod(map(math.ceil, (bounds.bottom / rows_, bounds.right / columns)))
            for rows_, columns in (tiling.tile, tiling.chunk_of(*bounds.shape))
        )
        sizes.append((bounds.bottom * bounds.right, *counts))
    if sizes:
        pixels, tiles, chunks = (sum(column) / len(sizes) for column in zip(*sizes, strict=True))
        inputs = {file for item in items for file in (item.pair.reference, item.pair.reconstruction) if file}
        lines.append(
            f"Work: {_bytes(sum(file.size for file in inputs))} to read, about {pixels * len(items) / 1e6:,.1f} "
            f"megapixels in {tiles * len(items):,.0f} tiles (from the headers of {len(sizes)} references)"
        )
        count = sum(len(item.wanted) for item in items)
        if request.worst is not None:
            count = min(count, request.worst * len(request.settings.protocols))
        arrays = len(maps.terms(request.settings.components))
        size, written = count * arrays * pixels * maps.BYTES_PER_PIXEL, count * (1 + arrays * (1 + chunks))
        lines.append(f"Maps: {count:,}, about {_bytes(size)} in {written:,.0f} files" if count else "Maps: none")
    return "\n".join(printable(redact(line)) for line in lines)


def _bytes(count: float) -> str:
    from tqdm import tqdm

    return str(tqdm.format_sizeof(count, "B"))
