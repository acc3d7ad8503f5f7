"""Read the rows of a manifest of any length: CSV, TSV or Parquet."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import RequestError
from srgauge.datasets import inventory
from srgauge.datasets.cells import uses_decimal_commas
from srgauge.datasets.manifest import KNOWN, REQUIRED, ROW, ManifestRows, folder_of, has_image_name, label_of
from srgauge.datasets.pairs import Selection
from srgauge.storage import files
from srgauge.storage.parquet import ParquetFile
from srgauge.storage.spool import Packed, Spool, ranges

if TYPE_CHECKING:
    from _csv import Reader

MAX_BYTES = 2 << 30
_HEADER_LINES = 50


def read_manifest(selection: Selection) -> Iterator[ManifestRows]:
    """The rows of ``selection.manifest``: all at once, or in parts that each have all the rows of their references."""
    url = selection.manifest
    assert url
    found = files.find(url)
    if found is None or found.is_folder:
        raise RequestError(f"the manifest {url} is not a file; check the path")
    if found.size > MAX_BYTES:
        raise RequestError(f"{url} is larger than the {MAX_BYTES >> 30} GiB that a manifest may be; split it")
    with files.snapshot(url) as file:
        rows, decimal_commas = (_parquet_rows(url), False) if file.read(4) == b"PAR1" else _text_rows(file, url)
    if not rows:
        raise RequestError(f"{url} lists no pairs; add a row for each")
    _refuse_lookalikes(rows, "method", next(iter(selection.methods), None), url)
    _refuse_lookalikes(rows, "dataset", selection.dataset, url)
    if len(rows) <= inventory.FEW:
        yield ManifestRows(Packed(rows.whole()), decimal_commas=decimal_commas)
        return
    outermost = _outermost_folders(rows, files.parent(url))
    for (table,) in ranges([rows], ["reference"]):
        yield ManifestRows(Packed(table), decimal_commas=decimal_commas, outermost=outermost)


def _column_name(cell: str) -> str:
    """A known column's name however it is typed, such as "Data range". Any other stays as it is."""
    letters = re.sub(r"[\s_-]", "", cell).lower()
    return next((name for name in KNOWN if name.replace("_", "") == letters), cell.strip())


def _header(cells: list[str], url: str) -> list[str]:
    names = list(map(_column_name, cells))
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise RequestError(f"{url} has two columns named {name!r}; rename one")
    return names


def _no_header(url: str) -> RequestError:
    return RequestError(f"{url} has no header with the columns 'reference' and 'reconstruction'; add one")


def _parquet_rows(url: str) -> Spool:
    file = ParquetFile(url)
    names = _header(file.schema.names, url)
    if not set(REQUIRED) <= set(names):
        raise _no_header(url)
    kinds = dict(zip(names, file.schema.types, strict=True)) | {"reference": pa.string()}
    rows = Spool(pa.schema(kinds | {ROW: pa.int64()}))
    for table in file.tables():
        numbers = pa.array(np.arange(len(table)) + len(rows) + 1)
        try:
            rows.add(table.rename_columns(names).append_column(ROW, numbers).cast(rows.schema))
        except pa.ArrowException:
            raise RequestError(f"the column 'reference' of {url} is not text; give each file's path") from None
    return rows


def _text_rows(file: IO[bytes], url: str) -> tuple[Spool, bool]:
    """The rows, and whether they were written where a comma marks a fraction."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig")
    for delimiter in ",;\t|":
        text.seek(0)
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:  # a title may stand above the header
                if set(REQUIRED) <= {cell.strip().lower() for cell in cells}:
                    rows = _body(reader, _header(cells, url), url)
                    return rows, uses_decimal_commas(filter(None, _values(rows, "data_range")), delimiter)
                if reader.line_num > _HEADER_LINES:
                    break
        except csv.Error as error:
            raise RequestError(f"{url}, row {reader.line_num}: {error}; check its quotation marks") from None
        except UnicodeDecodeError:
            raise RequestError(f"{url} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    raise _no_header(url)


def _body(reader: "Reader", names: list[str], url: str) -> Spool:
    width, (first, second) = len(names), map(names.index, REQUIRED)
    named = [place for place, name in enumerate(names) if name]

    def lines() -> Iterator[list[str | int | None]]:
        for cells in reader:
            values = [cell.strip() or None for cell in cells]
            if any(values[width:]):
                raise RequestError(f"{url}, row {reader.line_num} has more cells than the header; quote its values")
            values += [None] * (width - len(values))
            if ((values[first] or "").lower(), (values[second] or "").lower()) != REQUIRED:  # the header again
                row = [values[place] for place in named]
                if any(row):
                    yield [*row, reader.line_num]

    rows = Spool(pa.schema({names[place]: pa.string() for place in named} | {ROW: pa.int64()}))
    remaining = lines()
    while page := list(islice(remaining, files.PAGE)):
        rows.add(pa.table(dict(zip(rows.schema.names, zip(*page, strict=True), strict=True)), schema=rows.schema))
    return rows


def _values(rows: Spool, column: str) -> Iterator[str | None]:
    """Each value of a column as text, at least once. A column that is absent has none but null."""
    if column not in rows.schema.names:
        yield None
        return
    for table in rows.select([column]):
        yield from (None if value is None else str(value) for value in table[column].unique().to_pylist())


def _refuse_lookalikes(rows: Spool, column: str, default: str | None, url: str) -> None:
    """A method typed two ways would be split in two, and each mean would lack images."""
    seen: dict[str, str] = {}
    for text in filter(None, (label_of(value) or default for value in _values(rows, column))):
        plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
        if (other := seen.setdefault(plain, text)) != text:
            raise RequestError(f"{url} has the {column}s {other!r} and {text!r}; spell them alike, or further apart")


def _outermost_folders(rows: Spool, base: str) -> tuple[list[str], ...]:
    """The references' folders that sort first and last. They have no more in common than all have."""
    of_images: list[list[str]] = []
    of_others: list[list[str]] = []
    for table in rows.select(["reference"]):
        alike = pc.replace_substring_regex(table["reference"], r"[^/\\.]+(\.[^/\\]*)?$", r"x\1")
        for path in filter(None, (str(path).strip() for path in alike.unique().drop_null().to_pylist())):
            url = files.absolute(path.replace("\\", "/"), base)
            folders = of_images if has_image_name(url) else of_others
            folders[:] = min(both := [*folders, folder_of(url)]), max(both)
    return tuple(of_images or of_others or [[]])
