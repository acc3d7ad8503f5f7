"""Lay out tables as text, Markdown, HTML, CSV and JSON. Users' names stay text in all of them."""

import csv
import html
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from datetime import datetime
from typing import NamedTuple

from srgauge.core.errors import printable


class Bold(str):
    """A cell to emphasise, in the formats that can."""


class Underlined(str):
    """One to emphasise less. Markdown cannot underline, and sets it in italics."""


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
            [emphasised(cell, markdown(cell), "**{}**", "*{}*") for cell in row] for row in (self.header, *self.rows)
        ]
        return "\n".join(f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:]))

    def html(self) -> str:
        def line(tag: str, row: Sequence[str]) -> str:
            return html_row(html_cell(tag, cell, is_text=self.is_text(column)) for column, cell in enumerate(row))

        body = "".join(line("td", row) for row in self.rows)
        return f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"


def emphasised(cell: str, escaped: str, bold: str, underlined: str) -> str:
    """``bold`` and ``underlined`` have ``{}`` where the escaped text goes."""
    form = bold if isinstance(cell, Bold) else underlined if isinstance(cell, Underlined) else "{}"
    return form.replace("{}", escaped)


def html_text(text: str) -> str:
    """A notebook would typeset what stands between dollar signs, unless they are in different elements."""
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def html_cell(tag: str, cell: str, *, is_text: bool = False, span: int = 1) -> str:
    spread = f'colspan="{span}" style="text-align:center"'
    style = spread if span > 1 else f'style="text-align:{"left" if is_text else "right"}"'
    return f"<{tag} {style}>{emphasised(cell, html_text(cell), '<b>{}</b>', '<u>{}</u>')}</{tag}>"


def html_row(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>"


def html_notes(notes: Iterable[str]) -> str:
    return "".join(f"<p><small>{html_text(note)}</small></p>" for note in notes)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", printable(text))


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
