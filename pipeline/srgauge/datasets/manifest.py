"""Read a table that lists the pairs: CSV, TSV or Parquet."""

import contextlib
import csv
import io
import os
import unicodedata
from collections import Counter
from functools import cache
from typing import Any

from srgauge.core.errors import RequestError, redact
from srgauge.datasets.listing import as_image, stem
from srgauge.datasets.pairs import Pair, Source
from srgauge.runs import tables
from srgauge.storage import files
from srgauge.storage.files import File

MAX_BYTES = 2 << 30
_REQUIRED = ("reference", "reconstruction")
_LABELS = ("name", "method", "dataset", "group")
_KNOWN = (*_REQUIRED, *_LABELS, "scale", "mask")
_HEADER_LINES = 50

Row = dict[str, Any]


def read_manifest(source: Source) -> list[Pair]:
    """The pairs of ``source.manifest``. Relative paths start at the manifest, and every label stays text."""
    url = source.manifest
    assert url
    found = files.find(url)
    if found is None or found.is_folder:
        raise RequestError(f"the manifest {url} is not a file; check the path")
    if found.size > MAX_BYTES:
        raise RequestError(f"{url} is larger than the {MAX_BYTES >> 30} GiB that a manifest may be; split it")
    data = files.read(url)
    rows = _parquet_rows(url) if data.startswith(b"PAR1") else _text_rows(data, url)
    if not rows:
        raise RequestError(f"{url} lists no pairs; add a row for each")

    finder = _Finder(files.parent(url))
    pairs = [_pair(row, f"{url}, row {number}", source, finder) for number, row in rows]
    _refuse_lookalikes(pairs, url)
    return _with_default_names(pairs)


def _header(cells: list[str], url: str) -> list[str]:
    names = [cell.strip().lower() if cell.strip().lower() in _KNOWN else cell.strip() for cell in cells]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise RequestError(f"{url} has two columns named {name!r}; rename one")
        if name in tables.COLUMNS and name not in _KNOWN:
            raise RequestError(f"{url} has a column {name!r}, which srgauge writes itself; rename it")
    return names


def _parquet_rows(url: str) -> list[tuple[int, Row]]:
    table = tables.read_parquet(url)
    table = table.rename_columns(_header(table.column_names, url))
    if not set(_REQUIRED) <= set(table.column_names):
        raise _no_header(url)
    return list(enumerate(table.to_pylist(), 1))


def _no_header(url: str) -> RequestError:
    return RequestError(f"{url} has no header with the columns 'reference' and 'reconstruction'; add one")


def _text_rows(data: bytes, url: str) -> list[tuple[int, Row]]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RequestError(f"{url} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:  # a title may stand above the header
                if set(_REQUIRED) <= {cell.strip().lower() for cell in cells}:
                    return _body(reader, _header(cells, url), url)
                if reader.line_num > _HEADER_LINES:
                    break
        except csv.Error as error:
            raise RequestError(f"{url}, row {reader.line_num}: {error}; check its quotation marks") from None
    raise _no_header(url)


def _body(reader: Any, names: list[str], url: str) -> list[tuple[int, Row]]:
    rows = []
    for cells in reader:
        values = [cell.strip() or None for cell in cells]
        if any(values[len(names) :]):
            raise RequestError(f"{url}, row {reader.line_num} has more cells than the header; quote its values")
        row = {name: value for name, value in zip(names, values + [None] * len(names), strict=False) if name}
        repeats_header = all((row[name] or "").lower() == name for name in _REQUIRED)
        if any(row.values()) and not repeats_header:
            rows.append((reader.line_num, row))
    return rows


class _Finder:
    """Looks files up. On an object store, one listing of a folder answers for all of its files."""

    def __init__(self, base: str) -> None:
        self._base, self._children = base, cache(files.children)
        self.find = cache(self._find)

    def _find(self, path: str) -> tuple[File, bool]:
        """A file, and whether it exists."""
        url = files.absolute(path, self._base)
        if files.is_local(url) or url.startswith("http"):
            found = files.find(url)
        else:
            found = self._children(files.parent(url)).get(files.basename(url))
        if found is None and "\\" in path:  # written on Windows
            return self._find(path.replace("\\", "/"))
        image = found and as_image(found)
        return image or File(url), image is not None


def _scale(text: str, where: str) -> int:
    with contextlib.suppress(ValueError):
        number = float(text.lower().strip("x\N{MULTIPLICATION SIGN}").replace(",", "."))
        if number.is_integer() and 1 <= number <= 1024:
            return int(number)
    raise RequestError(f"{where} has the scale {text!r}; write a whole number, such as 4")


def _refuse_lookalikes(pairs: list[Pair], url: str) -> None:
    """A method typed two ways would be split in two, and each mean would lack images."""
    for column in ("method", "dataset"):
        seen: dict[str, str] = {}
        for text in dict.fromkeys(filter(None, (getattr(pair, column) for pair in pairs))):
            plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
            if (other := seen.setdefault(plain, text)) != text:
                raise RequestError(
                    f"{url} has the {column}s {other!r} and {text!r}; spell them alike, or further apart"
                )


def _pair(row: Row, where: str, source: Source, finder: _Finder) -> Pair:
    known = {name: None if row.get(name) is None else str(row[name]).strip() or None for name in _KNOWN}
    if not known["reference"]:
        raise RequestError(f"{where} has no reference; fill it in, or remove the row")
    for name in _LABELS:  # macOS writes an accent as a character of its own
        known[name] = known[name] and unicodedata.normalize("NFC", str(known[name]))
    scale = _scale(known["scale"], where) if known["scale"] else source.scale

    found: dict[str, File] = {}
    problem = None if known["reconstruction"] else ("missing", f"{where} names no reconstruction; fill it in")
    for side in ("mask", "reconstruction", "reference"):
        if path := known[side]:
            found[side], exists = finder.find(path)
            if not exists:
                status = "missing" if side == "reconstruction" else "error"
                problem = status, f"the {side} {found[side].url} of {where} does not exist; check the path"
    method = known["method"] or next(iter(source.methods), "")
    identity = known["dataset"] or source.dataset, method, scale, known["group"], known["name"] or ""
    extras = {name: value for name, value in row.items() if name not in _KNOWN}
    return Pair(*identity, found["reference"], found.get("reconstruction"), found.get("mask"), problem, None, extras)


def _with_default_names(pairs: list[Pair]) -> list[Pair]:
    """Name a pair by its reference's path below the references' common folder, and a method by its folder."""
    folders = {redact(files.parent(pair.reference.url)) + "/" for pair in pairs}
    start = os.path.commonprefix(list(folders)).rfind("/") + 1
    named = []
    for pair in pairs:
        path = stem(redact(pair.reference.url)[start:])
        subfolder = path.rpartition("/")[0]
        folder = redact(files.parent(pair.reconstruction.url)) if pair.reconstruction else ""
        method = pair.method or files.basename(folder.removesuffix(f"/{subfolder}")) or "unknown"
        group = pair.group or (None if pair.name else subfolder or None)
        named.append(pair._replace(name=pair.name or path, method=method, group=group))
    # Where one folder holds several outputs for a reference, their own names tell them apart.
    counts = Counter(pair[:5] for pair in named)
    return [
        pair._replace(name=stem(files.basename(pair.reconstruction.url)))
        if counts[pair[:5]] > 1 and pair.reconstruction and not given.name
        else pair
        for pair, given in zip(named, pairs, strict=True)
    ]
