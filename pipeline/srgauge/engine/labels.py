"""The columns of a shard's rows that are known before any pair is opened. A worker can make them."""

import pickle
from collections.abc import Callable, Collection, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from srgauge.core.errors import RequestError, redact
from srgauge.datasets.pairing import Paired
from srgauge.datasets.pairs import Pair
from srgauge.engine.work import NUMBER, PAIR, WEIGHT, weigh
from srgauge.runs.keys import row_keys, settings_digest
from srgauge.runs.lease import this_machine
from srgauge.runs.schema import COLUMNS, LABELS, SIDES
from srgauge.runs.settings import Settings
from srgauge.storage.spool import Packed
from srgauge.storage.text import as_table

SCHEMA = pa.schema(
    {name: COLUMNS[name] for name in (*LABELS, "status", "error")}
    | {NUMBER: pa.int64(), PAIR: pa.binary(), WEIGHT: pa.int64()}
)
"""Only a pair that cannot be scored has a status yet. A manifest's own columns follow these."""


class Labelled(NamedTuple):
    """A shard's rows, and the files in none. ``machine`` looked at the files.

    ``unscaled`` names a pair that has no scale, and ``has_scales`` says that some have one. ``order`` has the
    dataset and method of a manifest's rows, as they first appear.
    """

    rows: Packed
    leftovers: Packed
    machine: str
    unscaled: str | None
    has_scales: bool
    order: list[tuple[str | None, str]]


def label_shard(pair: Callable[[], Paired], settings: Settings, taken: Collection[str]) -> Iterator[Labelled]:
    """A task with one outcome. A manifest may not have the columns that are ``taken``."""
    pairs, leftovers = pair()
    written = (
        one for one in pairs if one.extras is not None and not (one.reconstruction and one.reconstruction.derived)
    )
    order = list(dict.fromkeys((one.dataset, one.method) for one in written))
    pairs.sort(key=attrgetter("reference.url"))
    yield Labelled(
        rows=Packed(_rows(pairs, settings, taken)),
        leftovers=Packed(leftovers),
        machine=this_machine(),
        unscaled=next((one.identity.label for one in pairs if one.scale is None and not one.problem), None),
        has_scales=any(one.scale for one in pairs),
        order=order,
    )


def _rows(pairs: Sequence[Pair], settings: Settings, taken: Collection[str]) -> pa.Table:
    """A row for each pair and protocol, with those of a pair together."""
    columns: dict[str, Sequence[object]] = {
        "dataset": [pair.dataset for pair in pairs],
        "method": [pair.method for pair in pairs],
        "scale": [pair.scale for pair in pairs],
        "group": [pair.group for pair in pairs],
        "name": [pair.name for pair in pairs],
        "given_range": [None if pair.data_range is None else str(pair.data_range) for pair in pairs],
        "budget": [pair.reconstruction and pair.reconstruction.budget for pair in pairs],
        "status": [pair.problem and pair.problem.status for pair in pairs],
        "error": [pair.problem and redact(pair.problem.error) for pair in pairs],
        NUMBER: range(len(pairs)),
        PAIR: [
            None if pair.problem else pickle.dumps(pair._replace(extras=None) if pair.extras else pair)
            for pair in pairs
        ],
        WEIGHT: list(map(weigh, pairs)),
    }
    for side in SIDES:
        sources = [getattr(pair, side) for pair in pairs]
        columns[side] = [source and redact(source.url) for source in sources]
        columns[f"{side}_modified"] = [source and source.modified for source in sources]
    table, extras = as_table(columns, SCHEMA), _manifest_columns(pairs, taken)
    for name, values in extras.items():
        table = table.append_column(name, values)
    digests = [settings_digest(settings, protocol) for protocol in settings.protocols]
    table = table.take(np.arange(len(pairs)).repeat(len(digests)))
    labels = [protocol.label for protocol in settings.protocols] * len(pairs)
    keys = [key for pair in pairs for key in row_keys(pair, digests)]
    table = table.append_column("protocol", pa.array(labels, pa.string()))
    return table.append_column("key", pa.array(keys, pa.string())).select([*SCHEMA.names, *extras])


def _manifest_columns(pairs: Sequence[Pair], taken: Collection[str]) -> "dict[str, pa.ChunkedArray[Any]]":
    columns = {}
    for name in (pairs[0].extras or ()) if pairs else ():
        if name in taken:
            raise RequestError(f"the manifest has a column {name!r}, which srgauge writes itself; rename it")
        columns[name] = pa.table({name: [(pair.extras or {})[name] for pair in pairs]})[name]
    return columns
