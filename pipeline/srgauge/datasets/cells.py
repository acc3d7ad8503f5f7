"""Read the numbers in a manifest's cells, as people and spreadsheets write them."""

import contextlib
import math
import re
from collections.abc import Iterable
from decimal import Decimal

from srgauge.core.errors import RequestError
from srgauge.core.quantities import DataRange

_USUAL_WHITES = ("1", "100", "255", "1023", "4095", "10000", "16383", "65535")


def parse_scale(text: str, where: str) -> int:
    with contextlib.suppress(ValueError):
        number = float(text.lower().strip("x\N{MULTIPLICATION SIGN}").replace(",", "."))
        if number.is_integer() and 1 <= number <= 1024:
            return int(number)
    raise RequestError(f"{where} has the scale {text!r}; write a whole number, such as 4")


def uses_decimal_commas(cells: Iterable[str], delimiter: str) -> bool:
    """Whether a point in these cells may mark thousands. Semicolons suggest so, unless a cell shows otherwise."""
    suggested = delimiter == ";"
    for cell in cells:
        if "," in cell:
            return True
        suggested = suggested and not re.search(r"\b0\.|\.(?!\d{3}\b)", cell)
    return suggested


def parse_data_range(cell: object, where: str, *, decimal_commas: bool) -> DataRange | None:
    """None for an empty cell. ``decimal_commas`` says that the table may use a point to mark thousands."""
    if isinstance(cell, str):
        cell = cell.strip()
    if cell is None or cell == "" or (isinstance(cell, float) and math.isnan(cell)):
        return None
    value = cell
    if isinstance(cell, str):
        if doubt := _doubt(cell, decimal_commas):
            raise RequestError(f"{where} has the data_range {cell!r}, which {doubt}")
        value = cell.replace(",", ".")
    elif isinstance(cell, Decimal):
        value = float(cell)
    try:
        return DataRange.parse(value)
    except ValueError as error:
        raise RequestError(f"{where} has the data_range {cell!r}; write {error}") from None


def _doubt(text: str, decimal_commas: bool) -> str | None:
    """The two things that a range could mean, with the way to settle it."""
    marks = "[.,]" if decimal_commas else ","
    for end in map(str.strip, text.split(":")):
        if found := re.fullmatch(rf"(\D?[1-9]\d{{0,2}}){marks}(\d{{3}})", end):
            whole, fraction = found[1] + found[2], f"{found[1]}.{found[2]}0"
            return f"may mark thousands or a fraction; write {whole} or {fraction}"
    low, _, high = text.partition(",")
    if low == "0" and high in _USUAL_WHITES:
        return f"may be a fraction or two ends; write 0.{high} or 0:{high}"
    if re.fullmatch(r"0\d:\d\d|\d\d?:0\d|\d\d?:\d\d:\d\d.*", text):
        return "looks like a time of day; format the column as text, and write LOW:HIGH again"
    return None
