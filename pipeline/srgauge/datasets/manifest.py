"""Make pairs from the rows of a manifest. Relative paths start at the manifest, and every label stays text."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from srgauge.core.errors import RequestError, redact
from srgauge.datasets import paths
from srgauge.datasets.cells import parse_data_range, parse_scale
from srgauge.datasets.kinds import Kind, classify, stem
from srgauge.datasets.pairs import Pair, Problem, Selection
from srgauge.images.sources import ImageFile, as_image, find_all_with_sidecars
from srgauge.storage import files
from srgauge.storage.spool import Packed

REQUIRED = ("reference", "reconstruction")
_SIDES = ("mask", "reconstruction", "reference")
_LABELS = ("name", "method", "dataset", "group")
KNOWN = (*REQUIRED, *_LABELS, "scale", "mask", "data_range")
ROW = " row"
"""The column of each row's number, as an editor shows it. A header's names never start with a space."""

_ABSENT = "does not exist; check the path"
_NOT_ONE_IMAGE = "is a folder or a Zarr group, not one image; give the path of an image inside it"


class ManifestRows(NamedTuple):
    """``decimal_commas`` says that they were written where a comma marks a fraction.

    If they are only a part of their manifest, ``outermost`` stands for the folders of all of its references.
    """

    rows: Packed
    decimal_commas: bool
    outermost: tuple[list[str], ...] = ()

    @property
    def is_part(self) -> bool:
        return bool(self.outermost)


class _Found(NamedTuple):
    """A file, and what keeps it from being read, if anything does."""

    file: ImageFile
    fault: str | None = None


def manifest_pairs(manifest: ManifestRows, selection: Selection) -> list[Pair]:
    url, rows = selection.manifest, manifest.rows.table.to_pylist()
    assert url
    finder = _Finder(files.parent(url), filter(None, (_text(row.get(side)) for row in rows for side in _SIDES)))
    pairs = [
        _pair(row, f"{url}, row {row.pop(ROW)}", selection, finder, decimal_commas=manifest.decimal_commas)
        for row in rows
    ]
    return _with_default_names(pairs, manifest.outermost)


def _text(cell: object) -> str | None:
    return None if cell is None else str(cell).strip() or None


def label_of(cell: object) -> str | None:
    """macOS writes an accent as a character of its own."""
    return (text := _text(cell)) and unicodedata.normalize("NFC", text)


class _Finder:
    """Looks files up, all at once, since that takes far fewer requests to a store."""

    def __init__(self, base: str, paths: Iterable[str]) -> None:
        spellings = {one for path in paths for one in (path, path.replace("\\", "/"))}
        self._urls = {path: files.absolute(path, base) for path in spellings}
        self._found = find_all_with_sidecars(set(self._urls.values()))
        self.find = cache(self._find)

    def _find(self, path: str) -> _Found:
        found = self._found.get(url := self._urls[path])
        if found is None and "\\" in path:  # written on Windows
            return self._find(path.replace("\\", "/"))
        if found is None:
            return _Found(ImageFile(url), _ABSENT)
        if image := as_image(found):
            return _Found(image)
        return _Found(ImageFile(url), _NOT_ONE_IMAGE)


def _pair(
    row: Mapping[str, object], where: str, selection: Selection, finder: _Finder, *, decimal_commas: bool
) -> Pair:
    known = {name: (label_of if name in _LABELS else _text)(row[name]) if name in row else None for name in KNOWN}
    if not known["reference"]:
        raise RequestError(f"{where} has no reference; fill it in, or remove the row")
    scale = parse_scale(known["scale"], where) if known["scale"] else selection.scale

    found: dict[str, ImageFile] = {}
    problem = None if known["reconstruction"] else Problem("missing", f"{where} names no reconstruction; fill it in")
    for side in _SIDES:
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
        extras={name: value for name, value in row.items() if name not in KNOWN},
        data_range=parse_data_range(row.get("data_range"), where, decimal_commas=decimal_commas),
    )


_parts = lru_cache(maxsize=1024)(paths.parts)


def folder_of(url: str) -> list[str]:
    """The names along the folder that holds a file."""
    return _parts(files.parent(redact(url)))


def has_image_name(url: str) -> bool:
    return classify(files.basename(url))[1] in (Kind.IMAGE, Kind.POSSIBLE)


def _with_default_names(pairs: list[Pair], outermost: Iterable[list[str]]) -> list[Pair]:
    """Name a pair by its reference's path below the references' common folder, and a method by its folder."""
    folders = [folder_of(pair.reference.url) for pair in pairs]
    # A stray row, such as a spreadsheet's total, gets its error and must not rename the others.
    real = [
        folder
        for pair, folder in zip(pairs, folders, strict=True)
        if pair.reference.state or has_image_name(pair.reference.url)
    ]
    shared = paths.shared_depth([*real, *outermost] or folders)
    named = []
    for pair, folder in zip(pairs, folders, strict=True):
        subfolders = folder[shared:]
        method = pair.method
        if not method and pair.reconstruction:
            above = folder_of(pair.reconstruction.url)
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
