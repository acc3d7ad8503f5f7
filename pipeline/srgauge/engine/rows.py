"""The rows that a run should have, set against the results that it has."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import RequestError
from srgauge.core.identity import Identity
from srgauge.core.layout import Array
from srgauge.engine import labels
from srgauge.engine.absent import BY_NAME, GONE, gone_rows, good_results, results_to_hold, vanished_rows
from srgauge.engine.backlog import Backlog
from srgauge.engine.batches import first_rows
from srgauge.engine.listing import Listed
from srgauge.engine.progress import busy
from srgauge.engine.request import Request
from srgauge.engine.work import NUMBER, PAIR, UNPROVEN, WEIGHT, WITH_MAP
from srgauge.runs import maps
from srgauge.runs.columns import codes, distinct, equals, find_rows, numbers, only_where, present, row_at, with_column
from srgauge.runs.keys import fingerprint
from srgauge.runs.schema import COLUMNS, IDENTITY, LABELS, conform, table_schema
from srgauge.storage.spool import Spool, in_order, ranges, sorted_by

_WORKING: dict[str, pa.DataType] = {
    NUMBER: pa.int64(),
    PAIR: pa.binary(),
    WEIGHT: pa.int64(),
    UNPROVEN: pa.bool_(),
    WITH_MAP: pa.bool_(),
}


def _schema_of(*names: str) -> pa.Schema:
    return pa.schema({name: COLUMNS[name] for name in names})


class Rows:
    """Resuming is subtracting what each row already has. Every row is either settled or in the backlog.

    ``recorded`` are the earlier rows, and ``schema`` is that of the table to publish. ``pairs`` counts those that
    were listed, ``unproven`` those among them whose files were moved or touched, and ``vanished`` the rows that the
    run had whose pairs can no longer be found.
    """

    @busy("working out what is left to score")
    def __init__(self, request: Request, listed: Listed, recorded: Spool | None = None) -> None:
        self._request, self.listed, own = request, listed, table_schema(request.metrics)
        self._recorded = Spool(own) if recorded is None else recorded
        self._fingerprints = [fingerprint(measure.metrics) for measure in request.measures]
        self.schema = pa.schema([*own, *list(listed.rows.schema)[len(labels.SCHEMA) :]])
        self._working = pa.schema([*self.schema, *pa.schema(_WORKING)])
        self._settled, self._backlog = Spool(self._working), Backlog(self._working)
        self._unscored = Spool(_schema_of(*IDENTITY, "status", "key"))
        self.pairs = self.unproven = self.vanished = 0

        gone = Spool(_schema_of(*GONE))
        for now, earlier, spoilt in ranges([listed.rows, self._recorded, self._spoilt_maps()], BY_NAME):
            _refuse_twins(now)
            if not request.prune:
                gone.add(gone_rows(earlier, now))
            now = sorted_by(now, ["reference"])  # so that it is decoded once
            self.pairs += len(first_rows(now))
            self._divide(self._restored(now, good_results(earlier), spoilt))
        for rows in vanished_rows(gone, listed.rows, self._working):
            self.vanished += len(rows)
            self.accept(rows)

    def _spoilt_maps(self) -> Spool:
        """The recorded maps that are not whole. They are looked at folder by folder."""
        schema = _schema_of(*BY_NAME, "map")
        tables = self._recorded.select(schema.names) if self._request.worst != 0 else ()
        named, spoilt = Spool(schema, (table.filter(present(table, "map")) for table in tables)), Spool(schema)
        for (rows,) in ranges([named], ["map"]):
            whole = pa.array(maps.whole_maps(self._request.run, distinct(rows, "map")), pa.string())
            spoilt.add(rows.filter(pc.invert(pc.is_in(rows["map"], whole))))
        return spoilt

    def _restored(self, now: pa.Table, good: pa.Table, spoilt: pa.Table) -> pa.Table:
        """Labels with their earlier results. Failures are not among those, so they are tried again."""
        has_problem = present(now, "status")
        found = find_rows(now, good, ["key"])
        unproven = (found < 0) & ~has_problem & ~present(now, "budget")
        if unproven.any():  # a file that is moved, copied or touched has another state, so its bytes decide
            latest = find_rows(now, good, (*IDENTITY, "given_range"))
            unproven &= np.append(present(good, "files_hash"), False)[latest]
            found = np.where(unproven, latest, found)
            self.unproven += len(np.unique(now[NUMBER].to_numpy()[unproven]))
        results = good.drop_columns(list(LABELS)).take(_places(found, (found >= 0) & ~has_problem))
        no_flags = pa.array([[]], pa.list_(pa.string())).take(_places(np.zeros(len(now), int), has_problem))
        columns = {
            **dict(zip(results.column_names, results.columns, strict=True)),
            **dict(zip(now.column_names, now.columns, strict=True)),
            "status": pc.coalesce(now["status"], results["status"]),
            "flags": pc.coalesce(results["flags"], no_flags) if has_problem.any() else results["flags"],
            "measures": self._still_wanted(results["measures"]),
            UNPROVEN: pa.array(unproven),
        }
        rows = conform(pa.table(columns), self._working)
        return _with_maps(rows, ~np.asarray(pc.is_in(rows["map"], spoilt["map"])) & (self._request.worst != 0))

    def _still_wanted(self, had: "pa.ChunkedArray[pa.StringScalar]") -> "pa.StringArray":
        """Each row's fingerprints, without those of metrics that are dropped or have another version now."""
        texts = had.unique().drop_null()
        kept = [" ".join(one for one in self._fingerprints if one in str(text).split()) for text in texts]
        return pa.array(kept, pa.string()).take(pc.index_in(had, texts))

    def _divide(self, rows: pa.Table) -> None:
        """Settle the rows that lack nothing, and leave the others to be scored."""
        failed = present(rows, "status") & ~equals(rows, "status", "ok")
        waiting = ~equals(rows, "measures", " ".join(self._fingerprints)) | np.asarray(rows[UNPROVEN])
        with_map = np.zeros(len(rows), bool)
        if self._request.worst is None:
            had = pc.starts_with(rows["measures"], self._fingerprints[0]).fill_null(False)
            with_map = ~np.asarray(had) | (present(rows, "ssim") & ~present(rows, "map"))
        self._set_apart(with_column(rows, WITH_MAP, pa.array(with_map)), (waiting | with_map) & ~failed)

    def _set_apart(self, rows: pa.Table, waiting: Array) -> None:
        if waiting.any():
            self._backlog.add(rows if waiting.all() else rows.filter(waiting))
        if not waiting.all():
            self.accept(rows.filter(~waiting) if waiting.any() else rows)

    def accept(self, rows: pa.Table) -> None:
        """Settle rows."""
        self._settled.add(rows)
        if not (is_ok := equals(rows, "status", "ok")).all():
            self._unscored.add(rows.select(self._unscored.schema.names).filter(~is_ok))

    @property
    def weight(self) -> int:
        """That of the pairs that are still to be handed out."""
        return self._backlog.weight

    @property
    def unproven_in_words(self) -> str:
        """To follow a count of the pairs to score."""
        return f" ({self.unproven:,} only if their files' bytes have changed)" if self.unproven else ""

    def to_do(self) -> Backlog:
        """The rows that lack a measure or a wanted map, once. The worst are known only when all are settled."""
        if not self._backlog and self._request.worst:
            worst = self._worst()
            if undrawn := distinct(worst.filter(~present(worst, "map")), "key"):
                self._reopen(undrawn)
        backlog, self._backlog = self._backlog, Backlog(self._working)
        return backlog

    def _reopen(self, keys: list[str]) -> None:
        settled, self._settled, self._unscored = self._settled, Spool(self._working), Spool(self._unscored.schema)
        for rows in settled:
            chosen = np.asarray(pc.is_in(rows["key"], pa.array(keys)))
            self._set_apart(with_column(rows, WITH_MAP, pa.array(chosen)), chosen)

    def _worst(self) -> pa.Table:
        """The rows with the lowest SSIM under each protocol."""
        columns, count = [*IDENTITY, "ssim", "key", "map"], self._request.worst
        worst = self._working.empty_table().select(columns)
        for rows in self._settled.select(columns):
            rows = pa.concat_tables([worst, rows.filter(~np.isnan(numbers(rows, "ssim")))])
            rows = sorted_by(rows, ["ssim", *IDENTITY])
            each = [rows.filter(equals(rows, "protocol", label))[:count] for label in distinct(rows, "protocol")]
            worst = pa.concat_tables([worst[:0], *each]).combine_chunks()
        return worst

    def settled(self, *columns: str) -> Iterator[pa.Table]:
        """Some columns of the table, in no order."""
        return self._as_published(self._settled.select(list(dict.fromkeys([*columns, "key", "map"]))))

    def table(self) -> Iterator[pa.Table]:
        """The whole score table, in order of identity."""
        return self._as_published(in_order(self._settled, IDENTITY, columns=self.schema.names))

    def _as_published(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        if not self._request.worst:
            return tables
        keys = self._worst()["key"]
        return (_with_maps(rows, np.asarray(pc.is_in(rows["key"], keys))) for rows in tables)

    def abandoned_maps(self) -> Iterator[list[str]]:
        """Where the rows that failed may have begun their maps."""
        for rows in self._unscored if self._request.worst != 0 else ():
            yield list(map(maps.map_folder, distinct(rows.filter(equals(rows, "status", "error")), "key")))

    def held(self) -> Spool:
        """The good results to keep aside, because their pairs have no score just now."""
        tables = () if self._request.prune else results_to_hold(self._recorded, self._unscored)
        keeps_maps = self._request.worst != 0
        return Spool(self._recorded.schema, (_with_maps(rows, np.full(len(rows), keeps_maps)) for rows in tables))


def _refuse_twins(rows: pa.Table) -> None:
    if len(rows) and codes(rows, IDENTITY).max() + 1 < len(rows):
        last = find_rows(rows, rows, IDENTITY)
        first = int(np.flatnonzero(last != np.arange(len(rows)))[0])
        twins = row_at(rows, first), row_at(rows, int(last[first]))
        urls = [twin["reconstruction"] or twin["reference"] for twin in twins]
        identity = Identity(**{name: twins[0][name] for name in Identity._fields})
        raise RequestError(
            f"{urls[0]} and {urls[1]} would both be the row '{identity.label}'; "
            "give them different methods, datasets or names"
        )


def _places(numbers: Array, valid: Array) -> "pa.Array[Any]":
    """Taking a place that is not valid gives null."""
    return pa.array(numbers, mask=~valid).cast(pa.int64())


def _with_maps(rows: pa.Table, kept: Array) -> pa.Table:
    return with_column(rows, "map", only_where(kept, rows["map"]))
