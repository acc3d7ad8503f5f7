"""The rows that a run should have, set against the results that it has."""

import heapq
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from srgauge.core.errors import RequestError, redact
from srgauge.datasets.pairing import list_pairs
from srgauge.datasets.pairs import label
from srgauge.engine.request import Request
from srgauge.engine.work import Item, Wanted, row_keys, settings_digest, weigh
from srgauge.metrics.comparison import crop_of
from srgauge.runs import tables
from srgauge.runs.ledger import ENCODED
from srgauge.runs.maps import map_path
from srgauge.runs.results import Result
from srgauge.storage import files

_SLICE = 20_000


class Rows:
    """Lists a request's pairs and keys their rows. Resuming is subtracting the keys that have results."""

    def __init__(self, request: Request) -> None:
        self._request, self._protocols = request, request.settings.protocols
        self.pairs = list_pairs(request.sources, request.run, files.join(request.run, ENCODED))
        unscaled = [pair for pair in self.pairs if pair.scale is None and not pair.problem]
        try:
            for protocol in self._protocols if unscaled else ():
                crop_of(protocol, None)
        except RequestError as error:
            which = f"{label(*unscaled[0][:5])} has no scale, but " * any(pair.scale for pair in self.pairs)
            raise RequestError(f"{which}{error}") from None
        digests = [settings_digest(request.settings, protocol) for protocol in self._protocols]
        self._keys = [key for pair in self.pairs for key in row_keys(pair, digests)]
        self._tables: list[Any] = []
        self._count = 0
        self._place: dict[str, int] = {}  # where each key's result is, counting through the tables
        self._ssim: dict[str, float | None] = {}  # of the rows that were scored
        self.mapped: set[str] = set()

    def restore(self, committed: Any, stored_maps: Collection[str]) -> None:
        """Take in earlier results. Failures are left out, so that they are tried again."""
        self.add(committed, failures=False)
        self.mapped.intersection_update(stored_maps)

    def add(self, results: Any, *, failures: bool = True) -> None:
        columns = (results[name].to_pylist() for name in ("key", "status", "ssim", "map"))
        for place, (key, status, ssim, path) in enumerate(zip(*columns, strict=True), self._count):
            if status == "ok":
                self._place[key], self._ssim[key] = place, ssim
                if path:
                    self.mapped.add(key)
            elif failures:
                self._place[key] = place
                self._ssim.pop(key, None)
        self._tables.append(results)
        self._count += len(results)

    def wanted_maps(self) -> set[str]:
        """The keys whose maps the run should keep, among the rows scored so far."""
        worst, step = self._request.worst, len(self._protocols)
        chosen: set[str] = set()
        for start in range(step if worst != 0 else 0):
            scored = [(ssim, key) for key in self._keys[start::step] if (ssim := self._ssim.get(key)) is not None]
            chosen.update(key for _, key in (scored if worst is None else heapq.nsmallest(worst, scored)))
        return chosen

    def to_do(self) -> list[Item]:
        """The rows that lack a result or a wanted map. The worst are known only once every row has a result."""
        if self._request.worst is not None and (unscored := self._items(False, set())):
            return unscored
        return [] if self._request.worst == 0 else self._items(True, self.wanted_maps() - self.mapped)

    def _items(self, with_map: bool, unmapped: set[str]) -> list[Item]:
        step = len(self._protocols)
        items = []
        for number, pair in enumerate(self.pairs):
            if pair.problem is None:
                keys = enumerate(self._keys[number * step : (number + 1) * step])
                wanted = [
                    Wanted(index, key, with_map) for index, key in keys if key not in self._place or key in unmapped
                ]
                if wanted:
                    items.append(Item(number, pair, tuple(wanted), weigh(pair)))
        return items

    def table(self) -> Any:
        """The whole score table, in order of identity."""
        step = len(self._protocols)
        problems = [
            Result(key, pair.problem[0], redact(pair.problem[1]))
            for number, pair in enumerate(self.pairs)
            if pair.problem
            for key in self._keys[number * step : (number + 1) * step]
        ]
        self.add(tables.from_rows(problems, tables.RESULT_SCHEMA))
        results = pa.concat_tables(self._tables).take([self._place[key] for key in self._keys])
        kept = self.wanted_maps()
        paths = pa.array([map_path(key) if key in kept else None for key in self._keys], pa.string())
        labels = pa.concat_tables(self._labels())
        columns = {name: source[name] for source in (results, labels) for name in source.column_names} | {"map": paths}
        table = pa.table({name: columns[name] for name in tables.COLUMNS} | self._extras())
        return table.sort_by([(name, "ascending") for name in tables.IDENTITY])

    def _labels(self) -> Iterator[Any]:
        for start in range(0, len(self.pairs), _SLICE):
            rows = []
            for pair in self.pairs[start : start + _SLICE]:
                urls = [file and redact(file.url) for file in (pair.reference, pair.reconstruction, pair.mask)]
                budget = pair.budget and pair.budget[1]
                rows += [(*pair[:5], protocol.label, *urls, budget) for protocol in self._protocols]
            yield tables.from_rows(rows, tables.PAIR_SCHEMA)

    def _extras(self) -> dict[str, Any]:
        """The manifests' own columns. They do not affect scores, so they are attached last."""
        columns = {}
        for name in dict.fromkeys(name for pair in self.pairs if pair.extras for name in pair.extras):
            values = [(pair.extras or {}).get(name) for pair in self.pairs for _ in self._protocols]
            try:
                columns[name] = pa.array(values, None if any(value is not None for value in values) else pa.string())
            except pa.ArrowException:
                raise RequestError(f"the manifests give the column {name!r} different types; make them agree") from None
        return columns
