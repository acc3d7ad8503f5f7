"""Which methods, datasets and metrics are shown, and in what order.

They come as they are chosen; otherwise as they were given to be scored; otherwise by name, with numbers as numbers.
"""

import fnmatch
import glob
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import RequestError
from srgauge.core.identity import BICUBIC, examples
from srgauge.core.metric import Description
from srgauge.core.options import flag
from srgauge.runs.columns import Row, natural, partition, present, row_at
from srgauge.runs.folder import is_run, read_record
from srgauge.runs.stored import StoredRun

_CHOOSABLE = ("protocol", "dataset", "scale", "method")
_OPEN = re.compile(r"\{\w+\}|\*")  # what a template leaves open
_OFFERED = 12

Place = tuple[int, ...]
Label = TypeVar("Label", str, int)


class Given:
    """A run's locations and labels, in the order of its command, job file or manifest. A table on its own has none."""

    def __init__(self, run: StoredRun) -> None:
        record = read_record(run.folder) if run.folder and is_run(run.folder) else None
        inputs, in_manifests = (record["inputs"], record.get("manifest_order", [])) if record else ([], [])
        self._datasets: list[str | None] = []
        self._methods: dict[str, int] = {}
        self._locations: dict[str, int] = {}
        for one in inputs:
            listed = in_manifests if one["manifest"] else []
            self._datasets += dict.fromkeys([*(dataset for dataset, _ in listed), one["dataset"]])
            encodings = [f"{codec}@{bpp:g}" for codec, bpp in one["budgets"]]
            for method in [method for _, method in listed] or one["methods"] or encodings:
                self._methods.setdefault(method, len(self._methods) + len(self._locations))
            for location in [] if one["methods"] else one["reconstructions"]:
                self._locations.setdefault(location, len(self._methods) + len(self._locations))
        self._count = len(self._methods) + len(self._locations)
        self.columns = ["reconstruction"] if self._locations and self._count > 1 else []
        """What ``method`` needs of a row, besides its labels."""

    def dataset(self, label: str | None) -> int:
        """One that a template found has the place of the first input without a label."""
        return next((self._datasets.index(one) for one in (label, None) if one in self._datasets), 0)

    def method(self, row: Row) -> int:
        """The place of the row's label, or of the location that holds its file."""
        if row["method"] in self._methods:
            return self._methods[row["method"]]
        url = (row.get("reconstruction") or "").casefold()
        holding = [one for one in self._locations if fnmatch.fnmatchcase(url, _as_wildcard(one))]
        closest = max(holding, key=lambda one: (len(_OPEN.split(one)[0]), len(one)), default=None)
        if closest and not ("{method}" in closest and row["method"].casefold() == BICUBIC):
            return self._locations[closest]
        return -1 if row["method"].casefold() == BICUBIC else self._count


def _as_wildcard(location: str) -> str:
    return "*".join(map(glob.escape, _OPEN.split(location.casefold()))) + "*"


class Order:
    """Learns each label's place from the rows that it is shown. ``options`` may choose labels, in their order."""

    def __init__(self, options: Row) -> None:
        self._chosen = {column: list(dict.fromkeys(options[column])) for column in _CHOOSABLE if options.get(column)}
        self._places: dict[str, dict[object, Place]] = {column: {} for column in _CHOOSABLE}
        self._located: set[str] = set()

    def see(self, table: pa.Table, given: Given, *, run: int = 0, stored: pa.Table | None = None) -> None:
        """``run`` counts the runs of a summary. ``stored`` are the same rows with the labels that it gave them."""
        stored = table if stored is None else stored
        for column in self._chosen.keys() - {"dataset", "method"}:
            self._places[column] |= dict.fromkeys(table[column].unique().to_pylist(), ())
        for dataset in table["dataset"].unique().to_pylist():
            self._places["dataset"].setdefault(dataset, (run, given.dataset(dataset)))
        for labels, rows in partition(table, ["dataset", "method", "scale"] if given.columns else ["method"]):
            with_file = rows[present(stored, "reconstruction")[rows]] if given.columns else rows
            example = int(with_file[0] if len(with_file) else rows[0])
            place = given.method(row_at(stored.select(["method", *given.columns]), example))
            found, method = (-2,) if place < 0 else (run, place), labels["method"]
            if method not in self._located:
                self._places["method"][method] = found
            if len(with_file):  # a method may have a location for each dataset, and the first of those counts
                self._located.add(method)
                self._places["method"][method] = min(self._places["method"][method], found)

    def see_quoted(self, rows: Iterable[Row]) -> None:
        """Other papers' methods come before a run's own, and their further datasets after its own."""
        for place, row in enumerate(rows):
            is_first = row["method"].casefold() == BICUBIC
            self._places["method"].setdefault(row["method"], (-2,) if is_first else (-1, place))
            self._places["dataset"].setdefault(row["dataset"], (1 << 62, place))
            self._places["scale"].setdefault(row["scale"], ())

    def labels(self, column: str) -> list[object]:
        """The methods or datasets that have been seen, whether they are shown or not."""
        return list(self._places[column])

    def shown(self, table: pa.Table) -> pa.Table:
        for column, chosen in self._chosen.items():
            table = table.filter(pc.is_in(table[column], pa.array(chosen)))
        return table

    def shows(self, labels: Row) -> bool:
        return all(labels[column] in chosen for column, chosen in self._chosen.items())

    def chosen(self, column: str) -> list[str]:
        return list(map(str, self._chosen.get(column, ())))

    def require_chosen(self, *, any_shown: bool) -> None:
        """Ask once every row has been seen."""
        for column, chosen in self._chosen.items():
            for label in chosen:
                if label not in self._places[column]:
                    raise no_such(column, label, self._places[column])
        if self._chosen and not any_shown:
            raise RequestError(f"no pair of the run fits {' and '.join(map(flag, self._chosen))}; choose more")

    def key(self, column: str, label: str | int | None) -> tuple[object, ...]:
        """What to sort the labels of a column by."""
        if column in self._chosen:
            return (self._chosen[column].index(label),)
        return self._places.get(column, {}).get(label, ()), natural(label)

    def sorted(self, column: str, labels: Iterable[Label | None]) -> list[Label]:
        """Each of them once."""
        return sorted({label for label in labels if label is not None}, key=lambda label: self.key(column, label))


def no_such(column: str, label: object, known: Iterable[object]) -> RequestError:
    offered = sorted((str(one) for one in known if one is not None), key=natural)
    choice = f"choose from {examples(offered, _OFFERED)}" if offered else f"no pair has a {column}"
    return RequestError(f"there is no {column} {label!r}; {choice}")


def chosen_metrics(metrics: Sequence[Description], names: str | Sequence[str] | None) -> tuple[Description, ...]:
    """Those with these names, spelt as columns or as ``--metric`` takes them, or all."""
    known = {metric.name: metric for metric in metrics}
    chosen = []
    for name in [names] if isinstance(names, str) else names or ():
        column = re.sub(r"\W", "_", name.lower().removeprefix("pyiqa:"))
        if column not in known:
            raise no_such("metric", name, known)
        chosen.append(known[column])
    return tuple(dict.fromkeys(chosen or metrics))
