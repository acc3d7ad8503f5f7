"""Lay out tables as text, Markdown, LaTeX, CSV and JSON. Users' names stay text in all of them."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import asdict, is_dataclass
from datetime import datetime
from typing import NamedTuple

from srgauge.core.errors import printable

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\N{DAGGER}": r"\dag{}",
}


class Bold(str):
    """A cell to emphasise, in the formats that can."""


class Grid(NamedTuple):
    """A table whose first ``labels`` columns are text and whose others are numbers, but for a trailing text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    trailing_text: bool = False

    def is_text(self, column: int) -> bool:
        return column < self.labels or (self.trailing_text and column == len(self.header) - 1)

    def text(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

        def pad(column: int, cell: str) -> str:
            space = " " * (widths[column] - _width(cell))
            return cell + space if self.is_text(column) else space + cell

        return "\n".join("  ".join(pad(*cell) for cell in enumerate(line)).rstrip() for line in lines)

    def markdown(self) -> str:
        rule = ["---" if self.is_text(column) else "---:" for column in range(len(self.header))]
        lines = [
            [f"**{markdown(c)}**" if isinstance(c, Bold) else markdown(c) for c in row]
            for row in (self.header, *self.rows)
        ]
        return "\n".join(f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:]))

    def latex(self) -> str:
        columns = "".join("l" if self.is_text(column) else "r" for column in range(len(self.header)))
        head, *body = (
            " & ".join(rf"\textbf{{{latex(c)}}}" if isinstance(c, Bold) else latex(c) for c in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        return "\n".join(
            [
                rf"\begin{{tabular}}{{{columns}}}",
                r"\hline",
                head,
                r"\hline",
                *body,
                r"\hline",
                r"\end{tabular}",
            ]
        )


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", printable(text))


def latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))


def number(value: float | None, digits: int, *, signed: bool = False) -> str:
    return "-" if value is None else f"{value:{'+' if signed else ''}.{digits}f}"


def to_csv(records: Sequence[Mapping[str, object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(records[0] if records else ())
    for record in records:
        cells = [printable(value) if isinstance(value, str) else value for value in record.values()]
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in cells
        )
    return out.getvalue().rstrip("\n")


def to_json(value: object) -> str:
    """JSON has no infinity, so it becomes the text "inf"."""

    def plain(item: object) -> object:
        if is_dataclass(item) and not isinstance(item, type):
            return plain(asdict(item))
        if isinstance(item, datetime):
            return item.isoformat(timespec="seconds")
        if isinstance(item, dict):
            return {key: plain(one) for key, one in item.items()}
        if isinstance(item, list | tuple):
            return list(map(plain, item))
        return str(item) if isinstance(item, float) and math.isinf(item) else item

    return json.dumps(plain(value), indent=2, allow_nan=False)
