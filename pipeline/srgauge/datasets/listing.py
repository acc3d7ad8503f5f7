"""Find the files in a folder that may hold pixels. A Zarr array is a folder too, and counts as one image."""

import json
import os
from collections.abc import Iterator

import xxhash

from srgauge.datasets.entries import Entry, Labels
from srgauge.datasets.kinds import Kind, classify, stem
from srgauge.runs.ledger import ENCODED, RECORD
from srgauge.runs.maps import MAPS
from srgauge.runs.tables import SCORES
from srgauge.storage import files
from srgauge.storage.files import File

_CLUTTER = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "_srgauge")


def visible(folder: str) -> dict[str, File]:
    """What a folder holds, in order, without hidden files, the clutter of other programs, and a run's own images."""
    return _without_clutter(files.children(folder))


def _without_clutter(found: dict[str, File]) -> dict[str, File]:
    clutter = (*_CLUTTER, MAPS, ENCODED) if _is_run(found) else _CLUTTER
    return {name: found[name] for name in sorted(found) if name[0] != "." and name not in clutter}


def _is_run(found: dict[str, File]) -> bool:
    return RECORD in found and SCORES in found


def is_broken_link(file: File) -> bool:
    return not file.state


def is_zarr_image(folder: File, inside: dict[str, File] | None = None) -> bool:
    """Whether a folder is a Zarr array or an OME-Zarr image. ``inside`` is its listing, if that is at hand."""
    find = (lambda name: files.find(files.join(folder.url, name))) if inside is None else inside.get
    return bool(find(".zarray")) or _says_image(find("zarr.json")) or _says_image(find(".zattrs"))


def is_zarr_group(inside: dict[str, File]) -> bool:
    """Whether a folder that is not one image is a Zarr group, by what it holds."""
    return ".zgroup" in inside or "zarr.json" in inside


def as_image(file: File, inside: dict[str, File] | None = None) -> File | None:
    """``file`` if it is one image, or None if it is a folder of other things.

    A Zarr array gets the total size and state of its chunks. ``inside`` is the folder's listing, if it is at hand.
    """
    if not file.is_folder:
        return file
    if not is_zarr_image(file, inside):
        return None
    parts = files.descendants(file.url)
    state = repr([(part.url[len(file.url) :], part.state) for part in parts])
    return File(
        file.url,
        size=sum(part.size for part in parts),
        state=xxhash.xxh3_128_hexdigest(state.encode()),
        is_folder=True,
        modified=max((part.modified for part in parts if part.modified is not None), default=None),
    )


def _says_image(metadata: File | None) -> bool:
    if metadata is None:
        return False
    try:
        record = json.loads(files.read(metadata.url))
        attributes = record.get("attributes", record)
        return record.get("node_type") == "array" or "multiscales" in attributes.get("ome", attributes)
    except (ValueError, AttributeError):
        return True  # reading it will report the damage


def entries_below(folder: str, labels: Labels, skip: frozenset[str]) -> Iterator[Entry]:
    """Each file, named by its path below ``folder`` less the extension. Folders in ``skip`` are not entered."""

    def walk(found: dict[str, File], prefix: str, above: frozenset[str]) -> Iterator[Entry]:
        for name, file in _without_clutter(found).items():
            if not file.is_folder:
                short, kind = classify(name)
                if kind is not None:
                    yield Entry(labels, prefix + short, file, kind)
            elif file.url not in skip and (real := real_path(file.url)) not in above:  # a link may lead back up
                inside = files.children(file.url)
                if image := as_image(file, inside):
                    yield Entry(labels, prefix + stem(name), image)
                    continue
                entries = walk(inside, f"{prefix}{name}/", above | {real})
                if _is_run(inside):  # pictures that were saved beside a run are seldom inputs
                    yield from (entry._replace(kind=max(entry.kind, Kind.POSSIBLE)) for entry in entries)
                elif is_zarr_group(inside):
                    group = Entry(labels, prefix + stem(name), file, Kind.POSSIBLE)
                    yield from (entry._replace(zarr_group=group) for entry in entries)
                else:
                    yield from entries

    return walk(files.children(folder), "", frozenset({real_path(folder)}))


def real_path(url: str) -> str:
    return os.path.realpath(url) if files.is_local(url) else url
