"""The rows that a run should have, set against the results that it has."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import RequestError, redact
from srgauge.core.layout import Array
from srgauge.core.run_folder import ENCODED
from srgauge.datasets.pairing import list_pairs
from srgauge.engine.absent import has_sidecars, results_to_hold, returned_results, vanished_rows
from srgauge.engine.labels import label_table, manifest_columns
from srgauge.engine.request import Request
from srgauge.engine.work import Item, Result, RowRequest, weigh
from srgauge.metrics.choice import require_scale
from srgauge.runs import maps
from srgauge.runs.columns import Row, distinct, equals, find_rows, numbers, present, with_column
from srgauge.runs.keys import fingerprint
from srgauge.runs.schema import IDENTITY, LABELS, conform, table_schema
from srgauge.runs.text import storable
from srgauge.storage import files


class Rows:
    """Lists a request's pairs and keys their rows. Resuming is subtracting what each row already has."""

    def __init__(self, request: Request, known_locations: Collection[str] = ()) -> None:
        self._request, self._protocols = request, len(request.settings.protocols)
        self.pairs, self.unscored = list_pairs(
            request.selections, run=request.run, encoded=files.join(request.run, ENCODED), may_be_empty=known_locations
        )
        self._require_scales()
        self.schema = table_schema(request.metrics)
        self.labels = label_table(self.pairs, request.settings)
        self._extras = manifest_columns(self.pairs, self._protocols, taken=self.schema.names)
        self._result_schema = pa.schema([field for field in self.schema if field.name not in LABELS])
        self._fingerprints = [fingerprint(measure.metrics) for measure in request.measures]

        self._earlier = self._vanished = self.schema.empty_table()
        self._results = [self._result_schema.empty_table()]
        self._starts = [0, 0]  # of each of those tables, and of the next
        count = len(self.labels)
        self._place = np.full(count, -1)  # where each row's latest result is, counting through the tables
        self._failed = np.zeros(count, bool)  # in this command
        self._done = np.zeros((count, len(request.measures)), bool)
        self._ssim, self._mapped = np.full(count, np.nan), np.zeros(count, bool)
        problems = [
            (
                number * self._protocols + protocol,
                {"status": pair.problem[0], "error": storable(redact(pair.problem[1]))},
            )
            for number, pair in enumerate(self.pairs)
            if pair.problem
            for protocol in range(self._protocols)
        ]
        self._add(np.array([row for row, _ in problems], int), self._as_table([columns for _, columns in problems]))

    def _require_scales(self) -> None:
        unscaled = next((pair for pair in self.pairs if pair.scale is None and not pair.problem), None)
        try:
            if unscaled:
                require_scale(self._request.settings.protocols, self._request.measures)
        except RequestError as error:
            if unscaled and any(pair.scale for pair in self.pairs):
                raise RequestError(f"{unscaled.identity.label} has no scale, but {error}") from None
            raise

    def restore(self, recorded: pa.Table) -> None:
        """Take in earlier results. Failures are left out, so that they are tried again."""
        if not self._request.prune:
            self._vanished = vanished_rows(recorded, self.labels)
        good = recorded.filter(equals(recorded, "status", "ok") & present(recorded, "measures"))
        done = self._measures_of(good)
        self._earlier = good = with_column(good, "measures", self._as_fingerprints(done))
        found = np.where(self._failed, -1, find_rows(self.labels, good, ("key",)))

        lacking = np.flatnonzero((found < 0) & ~self._failed)
        # A result is held if a later row of its pair has no score.
        latest = find_rows(good, recorded, IDENTITY) if len(lacking) else np.zeros(0, int)
        held = np.flatnonzero(~equals(recorded, "status", "ok")[latest])
        if len(held):
            pairs = [self.pairs[row // self._protocols] for row in lacking]
            returned = returned_results(self.labels, lacking, pairs, good.take(held))
            found[lacking] = np.where(returned >= 0, held[returned], -1)

        rows = np.flatnonzero(found >= 0)
        results = conform(good, self._result_schema).take(found[rows])
        paths = distinct(results, "map") if self._request.worst != 0 else []
        whole = pa.array(maps.whole_maps(self._request.run, paths), pa.string())
        self._add(rows, _with_maps(results, np.asarray(pc.is_in(results["map"], whole))))

    def _measures_of(self, results: pa.Table) -> Array:
        """For each result, which of the request's measures it has."""
        done = np.zeros((len(results), len(self._fingerprints)), bool)
        for text in distinct(results, "measures"):
            done[equals(results, "measures", text)] = [one in text.split() for one in self._fingerprints]
        return done

    def _as_fingerprints(self, done: Array) -> "pa.StringArray":
        packed = np.ascontiguousarray(done).view(f"V{done.shape[1]}")[:, 0]
        _, firsts, kinds = np.unique(packed, return_index=True, return_inverse=True)
        texts = [" ".join(np.compress(done[first], self._fingerprints)) or None for first in firsts]
        return pa.array(texts, pa.string()).take(kinds)

    def _as_table(self, results: Sequence[Mapping[str, object]]) -> pa.Table:
        records = pa.array([{"status": "ok", "flags": (), **one} for one in results], pa.struct(self._result_schema))
        return pa.Table.from_struct_array(records)  # type: ignore[arg-type]  # the stubs lose the array's kind

    def _add(self, rows: Array, results: pa.Table) -> None:
        self._place[rows] = np.arange(len(rows)) + self._starts[-1]
        self._failed[rows] = ~equals(results, "status", "ok")
        self._done[rows] = self._measures_of(results)
        self._ssim[rows], self._mapped[rows] = numbers(results, "ssim"), present(results, "map")
        self._results.append(results.combine_chunks())
        self._starts.append(self._starts[-1] + len(results))

    def _result_of(self, rows: Array) -> dict[int, Row]:
        """The latest result of each of a few rows, without touching the others."""
        places, found = self._place[rows], dict[int, Row]()
        tables = np.searchsorted(self._starts, places, side="right") - 1
        for table in np.unique(tables).tolist():
            results = self._results[table].take(places[tables == table] - self._starts[table])
            found.update(zip(rows[tables == table].tolist(), results.to_pylist(), strict=True))
        return found

    def accept(self, results: Sequence[Result]) -> pa.Table:
        """Take in workers' results, each added to what its row already had. Return the whole rows, to be recorded."""
        rows = np.array([result.item * self._protocols + result.protocol for result in results])
        failed = np.array([result.error is not None for result in results])
        columns = [
            result.columns if result.error is None else {"status": "error", "error": storable(result.error)}
            for result in results
        ]
        earlier = self._result_of(rows[~failed & (self._place[rows] >= 0)])
        for index, (row, result) in enumerate(zip(rows.tolist(), results, strict=True)):
            if row in earlier:
                columns[index] = {**earlier[row], **columns[index]}
            if has_sidecars(self.pairs[result.item]):
                columns[index] = {**columns[index], "files_hash": None}
        # Whatever a row lacked was asked for at once, so a row that did not fail has every measure.
        done = np.repeat(~failed[:, None], len(self._fingerprints), axis=1)
        table = with_column(self._as_table(columns), "measures", self._as_fingerprints(done))
        self._add(rows, table)
        return self._labelled(table, self.labels.take(rows))

    def _labelled(self, results: pa.Table, labels: pa.Table) -> pa.Table:
        return pa.table(
            [(labels if name in LABELS else results)[name] for name in self.schema.names], schema=self.schema
        )

    def _wanted_maps(self) -> Array:
        """The rows whose maps the run should keep, among those scored so far."""
        worst = self._request.worst
        wanted: Array = ~np.isnan(self._ssim)
        if worst is not None:
            by_protocol = self._ssim.reshape(-1, self._protocols)
            wanted &= by_protocol.argsort(axis=0, kind="stable").argsort(axis=0).ravel() < worst
        return wanted

    def to_do(self) -> list[Item]:
        """The rows that lack a measure or a wanted map. The worst are known only once every row has a result."""
        lacking = ~self._done & ~self._failed[:, None]
        if self._request.worst is None:
            with_map = lacking[:, 0] | (self._wanted_maps() & ~self._mapped)
        else:
            with_map = self._wanted_maps() & ~self._mapped & (not lacking.any())
        lacking[:, 0] |= with_map
        rows = np.flatnonzero(lacking.any(axis=1))
        choices: dict[bytes, tuple[int, ...]] = {}
        wanted: dict[int, list[RowRequest]] = {}
        keys, lacks = (
            self.labels["key"].take(rows).to_pylist(),
            lacking[rows].view(f"V{lacking.shape[1]}")[:, 0].tolist(),
        )
        for row, key, lack, drawn in zip(rows.tolist(), keys, lacks, with_map[rows].tolist(), strict=True):
            if lack not in choices:
                choices[lack] = tuple(np.flatnonzero(lacking[row]).tolist())
            number, protocol = divmod(row, self._protocols)
            wanted.setdefault(number, []).append(RowRequest(str(key), protocol, choices[lack], drawn))
        return [
            Item(number, self.pairs[number], tuple(requests), weigh(self.pairs[number]))
            for number, requests in wanted.items()
        ]

    def newcomers(self, recorded: pa.Table) -> pa.Table:
        """The labels of the rows that are not among those ``recorded``."""
        return self.labels.filter(find_rows(self.labels, recorded, IDENTITY) < 0)

    @property
    def vanished(self) -> int:
        """How many rows the run had whose pairs can no longer be found."""
        return len(self._vanished)

    def table(self) -> pa.Table:
        """The whole score table, in order of identity."""
        results = _with_maps(pa.concat_tables(self._results).take(self._place), self._wanted_maps())
        table = self._labelled(results, self.labels)
        for field in self._extras.schema:
            table = table.append_column(field, self._extras[field.name])
        table = pa.concat_tables([table, conform(self._vanished, table.schema)])
        return table.sort_by([(name, "ascending") for name in IDENTITY])

    def held(self, table: pa.Table) -> pa.Table:
        """The good results to keep aside, because their pairs have no score in ``table`` just now."""
        held = results_to_hold(self._earlier.slice(0, 0) if self._request.prune else self._earlier, table)
        return _with_maps(held, np.full(len(held), self._request.worst != 0))


def _with_maps(rows: pa.Table, kept: Array) -> pa.Table:
    return with_column(rows, "map", pc.if_else(pa.array(kept, pa.bool_()), rows["map"], pa.scalar(None, pa.string())))
