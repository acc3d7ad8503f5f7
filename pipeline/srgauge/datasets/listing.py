"""Find the files in a folder that may hold pixels. A Zarr array is a folder too, and counts as one image."""

from collections.abc import Iterator

from srgauge.core.run_folder import ENCODED, MAPS, RECORD, SCORES, WORK
from srgauge.datasets.entries import Entry, Labels
from srgauge.datasets.kinds import Kind, classify, stem
from srgauge.images.sources import ImageFile, as_image, with_sidecars
from srgauge.storage import files
from srgauge.storage.files import File

_CLUTTER = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", WORK)


def visible(folder: str) -> dict[str, File]:
    """What a folder holds, in order, without hidden files, the clutter of other programs, and a run's own images."""
    return _without_clutter(files.children(folder))


def _without_clutter(found: dict[str, File]) -> dict[str, File]:
    clutter = (*_CLUTTER, MAPS, ENCODED) if _is_run(found) else _CLUTTER
    found = with_sidecars(found)
    return {name: found[name] for name in sorted(found) if name[0] != "." and name not in clutter}


def _is_run(found: dict[str, File]) -> bool:
    return RECORD in found and SCORES in found


def is_broken_link(file: File) -> bool:
    return not file.state


def is_zarr_group(inside: dict[str, File]) -> bool:
    """Whether a folder that is not one image is a Zarr group, by what it holds."""
    return ".zgroup" in inside or "zarr.json" in inside


def entries_below(folder: str, labels: Labels, skip: frozenset[str]) -> Iterator[Entry]:
    """Each file, named by its path below ``folder`` less the extension. Folders in ``skip`` are not entered."""

    def walk(found: dict[str, File], prefix: str, above: frozenset[str]) -> Iterator[Entry]:
        for name, file in _without_clutter(found).items():
            if not file.is_folder:
                short, kind = classify(name)
                if kind is not None:
                    yield Entry(labels, prefix + short, ImageFile.of(file), kind)
            elif file.url not in skip and (real := files.resolved(file.url)) not in above:  # a link may lead back up
                inside = files.children(file.url)
                if image := as_image(file, inside):
                    yield Entry(labels, prefix + stem(name), image)
                    continue
                entries = walk(inside, f"{prefix}{name}/", above | {real})
                if _is_run(inside):  # pictures that were saved beside a run are seldom inputs
                    yield from (entry._replace(kind=max(entry.kind, Kind.POSSIBLE)) for entry in entries)
                elif is_zarr_group(inside):
                    group = Entry(labels, prefix + stem(name), ImageFile.of(file), Kind.POSSIBLE)
                    yield from (entry._replace(zarr_group=group) for entry in entries)
                else:
                    yield from entries

    return walk(files.children(folder), "", frozenset({files.resolved(folder)}))
