"""Rows travel to a worker and back as Arrow tables. Only the worker makes objects of each."""

import pickle
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from srgauge.core.layout import Array
from srgauge.engine.work import (
    NUMBER,
    PAIR,
    UNPROVEN,
    WEIGHT,
    WITH_MAP,
    Context,
    Earlier,
    Item,
    Outcome,
    Result,
    RowRequest,
)
from srgauge.runs.columns import equals, present
from srgauge.runs.keys import fingerprint
from srgauge.runs.schema import LABELS, table_schema
from srgauge.storage.spool import Packed
from srgauge.storage.text import storable


class Finished(NamedTuple):
    """The whole rows of some pairs, and the files among theirs that the worker could not find or read."""

    rows: Packed
    inaccessible: list[str]


def first_rows(rows: pa.Table) -> Array:
    """Where the rows of each pair start."""
    numbers = rows[NUMBER].to_numpy()
    return np.flatnonzero(np.diff(numbers, prepend=numbers[:1] - 1))


def failed_pairs(rows: pa.Table) -> int:
    return len(np.unique(rows[NUMBER].to_numpy()[~equals(rows, "status", "ok")]))


class Batch:
    """The rows that some pairs are to have, with any results that they have already. Its length is in pairs."""

    def __init__(self, context: Context, rows: pa.Table) -> None:
        self.context, self.rows = context, rows
        firsts = first_rows(rows)
        self.numbers: list[int] = rows[NUMBER].to_numpy()[firsts].tolist()
        self._weights: Array = rows[WEIGHT].to_numpy()[firsts]
        self.weight = int(self._weights.sum())

    def __len__(self) -> int:
        return len(self.numbers)

    def __reduce__(self) -> tuple[Callable[[Context, Packed], "Batch"], tuple[Context, Packed]]:
        return _unpacked, (self.context, Packed(self.rows))

    def only(self, numbers: Collection[int]) -> "Batch":
        """Those of its pairs."""
        return self if len(numbers) == len(self) else Batch(self.context, rows_of(self.rows, numbers))

    @cached_property
    def items(self) -> list[Item]:
        context, rows = self.context, self.rows
        places = {protocol.label: place for place, protocol in enumerate(context.settings.protocols)}
        fingerprints = [fingerprint(measure.metrics) for measure in context.measures]

        @cache
        def lacking(had: str | None, with_map: bool) -> tuple[int, ...]:
            found = {place for place, one in enumerate(fingerprints) if one not in (had or "").split()}
            return tuple(sorted(found | {0} if with_map else found))

        wanted: dict[int, list[RowRequest]] = {number: [] for number in self.numbers}
        columns = rows.select([NUMBER, "key", "protocol", "measures", WITH_MAP, UNPROVEN, "files_hash"]).to_pydict()
        for number, key, protocol, had, with_map, is_unproven, files_hash in zip(*columns.values(), strict=True):
            request = RowRequest(key, places[protocol], lacking(had, with_map), with_map)
            if is_unproven:
                earlier = Earlier(files_hash, measures=request.measures, with_map=with_map)
                request = request._replace(
                    measures=lacking(None, False), with_map=context.worst is None, earlier=earlier
                )
            wanted[number].append(request)
        pairs = rows.select([PAIR]).take(first_rows(rows)).to_pydict()[PAIR]
        return [
            Item(number, pickle.loads(pair), tuple(requests), weight)
            for (number, requests), pair, weight in zip(wanted.items(), pairs, self._weights.tolist(), strict=True)
        ]

    def condensed(self, outcomes: Sequence[Outcome]) -> list[Outcome | Finished]:
        """With all that finish their pairs made into one."""
        answers = {one.number: one.answer for one in outcomes if isinstance(one.answer, list)}
        others: list[Outcome | Finished] = [one for one in outcomes if one.number not in answers]
        if not answers:
            return others
        inaccessible = [one.inaccessible for one in outcomes if one.inaccessible]
        return [Finished(Packed(self.finished(answers)), inaccessible), *others]

    def finished(self, answers: Mapping[int, list[Result]]) -> pa.Table:
        """The rows of these pairs, with each result added to what its row had. A row that has none stays as it was."""
        context, rows = self.context, self.only(answers).rows
        schema = table_schema(metric for measure in context.measures for metric in measure.metrics)
        fields = [field for field in schema if field.name not in LABELS]
        results = {(one.item, context.settings.protocols[one.protocol].label): one for one in _all(answers.values())}
        # Whatever a row lacked was asked for at once, so a row that did not fail has every measure.
        good = {"status": "ok", "measures": " ".join(fingerprint(measure.metrics) for measure in context.measures)}
        had_results = present(rows, "status")
        earlier = iter(rows.select([field.name for field in fields]).filter(had_results).to_pylist())
        records: list[Mapping[str, object]] = []
        keys = zip(*rows.select([NUMBER, "protocol"]).to_pydict().values(), strict=True)
        for key, has_earlier in zip(keys, had_results.tolist(), strict=True):
            before, result = next(earlier) if has_earlier else {}, results.get(key)
            if result and result.error is not None:
                records.append({"status": "error", "error": storable(result.error), "flags": ()})
            else:
                records.append({**before, **(result.columns if result else {}), **good})
        structs = cast(pa.StructArray, pa.array(records, pa.struct(fields)))
        added = dict(zip(fields, pa.Table.from_struct_array(structs).columns, strict=True))
        added[rows.field(UNPROVEN)] = pa.chunked_array([pa.repeat(False, len(rows))])
        if not context.worst:  # no pair is opened a second time
            added[rows.field(PAIR)] = pa.chunked_array([pa.nulls(len(rows), pa.binary())])
        return pa.table([added.get(field, rows[field.name]) for field in rows.schema], schema=rows.schema)


def rows_of(rows: pa.Table, numbers: Collection[int]) -> pa.Table:
    return rows.filter(np.isin(rows[NUMBER].to_numpy(), list(numbers))) if numbers else rows.slice(0, 0)


def _all(answers: Iterable[list[Result]]) -> list[Result]:
    return [result for results in answers for result in results]


def _unpacked(context: Context, rows: Packed) -> Batch:
    return Batch(context, rows.table)
