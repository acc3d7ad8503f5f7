"""The columns of a request's rows that are known before any pair is opened."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from srgauge.core.errors import RequestError, redact
from srgauge.datasets.pairs import Pair
from srgauge.runs.keys import row_keys, settings_digest
from srgauge.runs.schema import COLUMNS, LABELS, SIDES
from srgauge.runs.settings import Settings
from srgauge.runs.text import storable

_PAIRS_AT_ONCE = 20_000


def label_table(pairs: Sequence[Pair], settings: Settings) -> pa.Table:
    """A row for each pair and protocol. That of pair ``n`` under protocol ``p`` is number ``n * protocols + p``."""
    schema = pa.schema({name: COLUMNS[name] for name in LABELS})
    slices = [
        _labels(pairs[start : start + _PAIRS_AT_ONCE], settings) for start in range(0, len(pairs), _PAIRS_AT_ONCE)
    ]
    return pa.concat_tables([schema.empty_table(), *(table.select(schema.names) for table in slices)]).combine_chunks()


def _labels(pairs: Sequence[Pair], settings: Settings) -> pa.Table:
    columns: dict[str, list[object]] = {
        "dataset": [pair.dataset for pair in pairs],
        "method": [pair.method for pair in pairs],
        "scale": [pair.scale for pair in pairs],
        "group": [pair.group for pair in pairs],
        "name": [pair.name for pair in pairs],
        "given_range": [None if pair.data_range is None else str(pair.data_range) for pair in pairs],
        "budget": [pair.reconstruction and pair.reconstruction.budget for pair in pairs],
    }
    for side in SIDES:
        sources = [getattr(pair, side) for pair in pairs]
        columns[side] = [source and redact(source.url) for source in sources]
        columns[f"{side}_modified"] = [source and source.modified for source in sources]
    digests = [settings_digest(settings, protocol) for protocol in settings.protocols]
    table = _table(columns).take([number for number in range(len(pairs)) for _ in digests])
    table = table.append_column("protocol", pa.array([one.label for one in settings.protocols] * len(pairs)))
    return table.append_column("key", pa.array([key for pair in pairs for key in row_keys(pair, digests)]))


def _table(columns: dict[str, list[object]]) -> pa.Table:
    schema = pa.schema({name: COLUMNS[name] for name in columns})
    try:
        return pa.Table.from_pydict(columns, schema)
    except UnicodeEncodeError:
        plain = {name: [storable(v) if isinstance(v, str) else v for v in values] for name, values in columns.items()}
        return pa.Table.from_pydict(plain, schema)


def manifest_columns(pairs: Sequence[Pair], protocols: int, taken: Collection[str]) -> pa.Table:
    """The manifests' own columns, in the order of ``label_table``."""
    columns = {}
    for name in dict.fromkeys(name for pair in pairs if pair.extras for name in pair.extras):
        if name in taken:
            raise RequestError(f"the manifest has a column {name!r}, which srgauge writes itself; rename it")
        values = [(pair.extras or {}).get(name) for pair in pairs for _ in range(protocols)]
        try:
            column = pa.table({name: values})[name]
            columns[name] = column.cast(pa.string()) if column.type == pa.null() else column
        except pa.ArrowException:
            raise RequestError(f"the manifests give the column {name!r} different types; make them agree") from None
    return pa.table(columns)
