"""Read a table that lists the pairs: CSV, TSV or Parquet."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from srgauge.core.errors import RequestError, redact
from srgauge.datasets import paths
from srgauge.datasets.cells import parse_data_range, parse_scale, uses_decimal_commas
from srgauge.datasets.kinds import Kind, classify, stem
from srgauge.datasets.pairs import Pair, Problem, Selection
from srgauge.images.sources import ImageFile, as_image, find_with_sidecars, with_sidecars
from srgauge.storage import files
from srgauge.storage.parquet import read_parquet

if TYPE_CHECKING:
    from _csv import Reader

MAX_BYTES = 2 << 30
_REQUIRED = ("reference", "reconstruction")
_LABELS = ("name", "method", "dataset", "group")
_KNOWN = (*_REQUIRED, *_LABELS, "scale", "mask", "data_range")
_HEADER_LINES = 50
_ABSENT = "does not exist; check the path"
_NOT_ONE_IMAGE = "is a folder or a Zarr group, not one image; give the path of an image inside it"


class _Row(NamedTuple):
    """``number`` is the row's as an editor shows it."""

    number: int
    cells: Mapping[str, object]


class _Found(NamedTuple):
    """A file, and what keeps it from being read, if anything does."""

    file: ImageFile
    fault: str | None = None


class _Table(NamedTuple):
    """``decimal_commas`` says that it was written where a comma marks a fraction."""

    rows: list[_Row]
    decimal_commas: bool = False


def read_manifest(selection: Selection) -> list[Pair]:
    """The pairs of ``selection.manifest``. Relative paths start at the manifest, and every label stays text."""
    url = selection.manifest
    assert url
    found = files.find(url)
    if found is None or found.is_folder:
        raise RequestError(f"the manifest {url} is not a file; check the path")
    if found.size > MAX_BYTES:
        raise RequestError(f"{url} is larger than the {MAX_BYTES >> 30} GiB that a manifest may be; split it")
    data = files.read(url)
    table = _Table(_parquet_rows(url)) if data.startswith(b"PAR1") else _text_table(data, url)
    if not table.rows:
        raise RequestError(f"{url} lists no pairs; add a row for each")

    finder = _Finder(files.parent(url))
    pairs = [
        _pair(row.cells, f"{url}, row {row.number}", selection, finder, decimal_commas=table.decimal_commas)
        for row in table.rows
    ]
    _refuse_lookalikes(pairs, url)
    return _with_default_names(pairs)


def _column_name(cell: str) -> str:
    """A known column's name however it is typed, such as "Data range". Any other stays as it is."""
    letters = re.sub(r"[\s_-]", "", cell).lower()
    return next((name for name in _KNOWN if name.replace("_", "") == letters), cell.strip())


def _header(cells: list[str], url: str) -> list[str]:
    names = list(map(_column_name, cells))
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise RequestError(f"{url} has two columns named {name!r}; rename one")
    return names


def _parquet_rows(url: str) -> list[_Row]:
    table = read_parquet(url)
    table = table.rename_columns(_header(table.column_names, url))
    if not set(_REQUIRED) <= set(table.column_names):
        raise _no_header(url)
    return [_Row(number, cells) for number, cells in enumerate(table.to_pylist(), 1)]


def _no_header(url: str) -> RequestError:
    return RequestError(f"{url} has no header with the columns 'reference' and 'reconstruction'; add one")


def _text_table(data: bytes, url: str) -> _Table:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RequestError(f"{url} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:  # a title may stand above the header
                if set(_REQUIRED) <= {cell.strip().lower() for cell in cells}:
                    rows = _body(reader, _header(cells, url), url)
                    ranges = [str(row.cells["data_range"]) for row in rows if row.cells.get("data_range")]
                    return _Table(rows, decimal_commas=uses_decimal_commas(ranges, delimiter))
                if reader.line_num > _HEADER_LINES:
                    break
        except csv.Error as error:
            raise RequestError(f"{url}, row {reader.line_num}: {error}; check its quotation marks") from None
    raise _no_header(url)


def _body(reader: "Reader", names: list[str], url: str) -> list[_Row]:
    rows = []
    for cells in reader:
        values = [cell.strip() or None for cell in cells]
        if any(values[len(names) :]):
            raise RequestError(f"{url}, row {reader.line_num} has more cells than the header; quote its values")
        row = {name: value for name, value in zip(names, values + [None] * len(names), strict=False) if name}
        repeats_header = all((row[name] or "").lower() == name for name in _REQUIRED)
        if any(row.values()) and not repeats_header:
            rows.append(_Row(reader.line_num, row))
    return rows


class _Finder:
    """Looks files up. On an object store, one listing of a folder answers for all of its files."""

    def __init__(self, base: str) -> None:
        self._base, self._children = base, cache(lambda folder: with_sidecars(files.children(folder)))
        self.find = cache(self._find)

    def _find(self, path: str) -> _Found:
        url = files.absolute(path, self._base)
        if files.is_local(url) or url.startswith("http"):
            found = find_with_sidecars(url)
        else:
            found = self._children(files.parent(url)).get(files.basename(url))
        if found is None and "\\" in path:  # written on Windows
            return self._find(path.replace("\\", "/"))
        if found is None:
            return _Found(ImageFile(url), _ABSENT)
        if image := as_image(found):
            return _Found(image)
        return _Found(ImageFile(url), _NOT_ONE_IMAGE)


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


def _pair(
    row: Mapping[str, object], where: str, selection: Selection, finder: _Finder, *, decimal_commas: bool
) -> Pair:
    known = {name: None if row.get(name) is None else str(row[name]).strip() or None for name in _KNOWN}
    if not known["reference"]:
        raise RequestError(f"{where} has no reference; fill it in, or remove the row")
    for name in _LABELS:  # macOS writes an accent as a character of its own
        known[name] = known[name] and unicodedata.normalize("NFC", str(known[name]))
    scale = parse_scale(known["scale"], where) if known["scale"] else selection.scale

    found: dict[str, ImageFile] = {}
    problem = None if known["reconstruction"] else Problem("missing", f"{where} names no reconstruction; fill it in")
    for side in ("mask", "reconstruction", "reference"):
        if path := known[side]:
            found[side], fault = finder.find(path)
            if fault:
                is_missing = side == "reconstruction" and fault == _ABSENT
                error = f"the {side} {found[side].url} of {where} {fault}"
                problem = Problem("missing" if is_missing else "error", error)
    return Pair(
        dataset=known["dataset"] or selection.dataset,
        method=known["method"] or next(iter(selection.methods), ""),
        scale=scale,
        group=known["group"],
        name=known["name"] or "",
        reference=found["reference"],
        reconstruction=found.get("reconstruction"),
        mask=found.get("mask"),
        problem=problem,
        extras={name: value for name, value in row.items() if name not in _KNOWN},
        data_range=parse_data_range(row.get("data_range"), where, decimal_commas=decimal_commas),
    )


def _with_default_names(pairs: list[Pair]) -> list[Pair]:
    """Name a pair by its reference's path below the references' common folder, and a method by its folder."""
    parts = cache(paths.parts)
    folders = [parts(files.parent(redact(pair.reference.url))) for pair in pairs]
    # A stray row, such as a spreadsheet's total, gets its error and must not rename the others.
    real = [
        folder
        for pair, folder in zip(pairs, folders, strict=True)
        if pair.reference.state or classify(files.basename(pair.reference.url))[1] in (Kind.IMAGE, Kind.POSSIBLE)
    ]
    shared = paths.shared_depth(real or folders)
    named = []
    for pair, folder in zip(pairs, folders, strict=True):
        subfolders = folder[shared:]
        method = pair.method
        if not method and pair.reconstruction:
            above = parts(files.parent(redact(pair.reconstruction.url)))
            mirrored = subfolders and above[1:][-len(subfolders) :] == subfolders
            method = above[-len(subfolders) - 1] if mirrored else above[-1]
        name = pair.name or "/".join([*subfolders, stem(files.basename(pair.reference.url))])
        group = pair.group or (None if pair.name else "/".join(subfolders) or None)
        named.append(pair._replace(name=name, method=method or "unknown", group=group))
    # Where one folder holds several outputs for a reference, their own names tell them apart.
    counts = Counter(pair.identity for pair in named)
    return [
        pair._replace(name=stem(files.basename(pair.reconstruction.url)))
        if counts[pair.identity] > 1 and pair.reconstruction and not given.name
        else pair
        for pair, given in zip(named, pairs, strict=True)
    ]
