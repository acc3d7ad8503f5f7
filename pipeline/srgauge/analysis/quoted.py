"""Scores that other papers print, read from a table that a person made, as cells of a summary."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from srgauge.analysis.cells import COUNTS, Cell, Statistics
from srgauge.analysis.quoted_files import Column, Sheet, plain, read_sheet
from srgauge.core.errors import RequestError
from srgauge.core.identity import examples, label
from srgauge.core.metric import Description
from srgauge.datasets.cells import parse_scale
from srgauge.runs.columns import SERIES, Row
from srgauge.storage import files

_ABSENT = re.compile(r"[-:\u2010-\u2015\u2212?\\]*|#?n\.?a\.?|nan|none|null", re.IGNORECASE)
_NOT_AVAILABLE = re.compile(r"#?\bn/a\b", re.IGNORECASE)
_DECORATION = re.compile(r"\\[a-z]+|[{}$*_\N{DAGGER}\N{DOUBLE DAGGER}]|db|\N{PLUS-MINUS SIGN}.*", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]{1,2})?", re.IGNORECASE)


class Quoted:
    """The file is read at once, so that a fault in it is known before the run is gone through."""

    def __init__(self, url: str, metrics: Sequence[Description]) -> None:
        self._url, self._sheet = url, read_sheet(url, metrics)
        self._scores = list(_scores(self._sheet, url))
        if not self._scores:
            raise RequestError(f"{url} holds no scores; add a row for each method")

    def rows(self, own: Sequence[Cell], *, known: dict[str, list[object]]) -> list[Row]:
        """The labels of each quoted mean, with its ``scores``.

        ``own`` are the run's means that are shown. ``known`` are all its datasets and protocols.
        """
        shown = {column: list(dict.fromkeys(getattr(cell, column) for cell in own)) for column in SERIES}
        spellings = {column: {plain(str(one)): one for one in labels if one} for column, labels in known.items()}
        found: dict[tuple[object, ...], Row] = {}
        for score in self._scores:
            labels = dict(score.labels)
            for column in ("protocol", "dataset", "scale"):
                labels[column] = self._settled(score, column, shown[column], spellings.get(column))
            row = found.setdefault(tuple(labels[column] for column in SERIES), labels | {"scores": {}})
            if row["scores"].setdefault(score.metric.name, score.value) != score.value:
                what = label(row["dataset"], row["method"], row["scale"])
                raise RequestError(f"{score.where} gives {what} a second {score.metric.title}; keep one")
        return list(found.values())

    def _settled(self, score: "_Score", column: str, shown: list[object], known: dict[str, object] | None) -> object:
        """A label as the run spells it. One that the file leaves out is the run's, if that has only one."""
        given = score.labels[column]
        if given is None:
            if len(shown) > 1:
                raise RequestError(
                    f"{score.where} names no {column}, and the run has several; give it in a column named {column}, "
                    f"or choose one with --{column}"
                )
            return shown[0]
        if shown == [None]:
            raise RequestError(
                f"{score.where} has the {column} {given}, and the run's pairs have none; score them with --{column}, "
                f"or quote that {column} alone and leave out its name"
            )
        if known is None:
            return given
        if column == "protocol" and plain(given) not in known:
            raise RequestError(f"{score.where} has the protocol {given!r}, which the run lacks; score that too")
        return known.setdefault(plain(given), given)

    def notes(self, quoted: Sequence[Cell], own: Sequence[Cell]) -> Iterator[str]:
        if unused := examples(self._sheet.unused, 8):
            yield f"These columns of {files.basename(self._url)} are no metric of the run, and are left out: {unused}."
        scored = {cell.column for cell in own}
        if alone := list(dict.fromkeys(cell.column for cell in quoted if cell.column not in scored)):
            yield f"There are only quoted scores for {examples(alone, 8)}."


def quoted_cell(row: Row, metrics: Sequence[Description]) -> Cell:
    counts: Row = dict.fromkeys((*COUNTS, "waiting"), 0)
    statistics = {
        metric.name: Statistics(metric, mean=row["scores"].get(metric.name), std=None, worst=None) for metric in metrics
    }
    labels = {column: row[column] for column in SERIES}
    return Cell(**labels, **counts, budget=None, statistics=statistics, pooled_psnr=None, quoted=True)


class _Score(NamedTuple):
    where: str
    labels: Row
    metric: Description
    value: float


def _scores(sheet: Sheet, url: str) -> Iterator[_Score]:
    """A label that is left blank is the one above it, as a spreadsheet saves merged cells."""
    labels: Row = dict.fromkeys(SERIES)
    for number, cells in sheet.rows:
        where = f"{url}, row {number}"
        found = [(column, *one) for column in sheet.scores for one in _values(cells[column.place], column, where)]
        before = labels
        labels = labels | {name: cells[place] for name, place in sheet.labels.items() if cells[place]}
        if not found:
            continue
        if not labels["method"] or (labels == before and not cells[sheet.labels["method"]]):
            raise RequestError(f"{where} names no method; fill it in, or remove the row")
        scale = labels["scale"] and parse_scale(labels["scale"], where)
        for column, metric, value in found:
            own = {"dataset": column.dataset or labels["dataset"], "scale": column.scale or scale}
            yield _Score(where, labels | own, metric, value)


def _values(cell: str, column: Column, where: str) -> Iterator[tuple[Description, float]]:
    """A cell may hold a value for each of several metrics, as in 32.46/0.8968."""
    parts = [_DECORATION.sub("", part).strip() for part in _NOT_AVAILABLE.sub("", cell).split("/")]
    if all(map(_ABSENT.fullmatch, parts)):
        return
    titles = "/".join(metric.title for metric in column.metrics)
    if len(parts) != len(column.metrics) or not all(_ABSENT.fullmatch(one) or _NUMBER.fullmatch(one) for one in parts):
        raise RequestError(f"{where} has {cell!r} for {titles}; write a number for each, or a dash")
    for metric, part in zip(column.metrics, parts, strict=True):
        if _NUMBER.fullmatch(part):
            value = float(part.replace(",", "."))
            if metric.perfect is not None and metric.sign * value > metric.sign * metric.perfect:
                raise RequestError(
                    f"{where} has the {metric.title} {part}, which is better than a perfect {metric.perfect:g}; "
                    "check the columns, and write it as srgauge prints it"
                )
            yield metric, value
