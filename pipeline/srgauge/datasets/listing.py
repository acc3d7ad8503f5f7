"""Find the files in a folder that may hold pixels. A Zarr array is a folder too, and counts as one image."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple, TypeVar

from srgauge.core.errors import StorageError
from srgauge.core.run_folder import ENCODED, MAPS, RECORD, SCORES, WORK
from srgauge.datasets.entries import Entry, Labels
from srgauge.datasets.kinds import Kind, classify, stem
from srgauge.images.sources import ImageFile, as_image, find_with_sidecars, sidecars_of, with_sidecars
from srgauge.storage import background, files
from srgauge.storage.files import File

_CLUTTER = frozenset(("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", WORK))
_MARKS = ("zarr.json", ".zarray", ".zgroup", ".zattrs", RECORD, SCORES)
_FOLDERS_AT_ONCE = 16

T = TypeVar("T")
U = TypeVar("U")


class Folder:
    """A folder of any size, whose listing has begun. ``marks`` includes the files that say what kind it is."""

    def __init__(self, url: str) -> None:
        pages = files.pages(url)
        first, second = next(pages), next(pages, {})
        self._pages, self.marks = chain((first, second), pages, [{}]), first
        if second:
            self.marks = {name: file for name in _MARKS if (file := files.find(files.join(url, name)))}

    @property
    def is_run(self) -> bool:
        return RECORD in self.marks and SCORES in self.marks

    @property
    def is_zarr_group(self) -> bool:
        """If it is not one image."""
        return ".zgroup" in self.marks or "zarr.json" in self.marks

    def visible(self) -> Iterator[dict[str, File]]:
        """What it holds, once, without hidden files, the clutter of other programs, and a run's own images.

        Each page is in order of name.
        """
        clutter = _CLUTTER | {MAPS, ENCODED} if self.is_run else _CLUTTER
        for page, following in pairwise(self._pages):
            joined = with_sidecars(
                page | following if following else page
            )  # a page may end between a TIFF and its sidecars
            yield {name: joined[name] for name in sorted(page) if name[0] != "." and name not in clutter}


def ahead(look: Callable[[T], U], items: Iterable[T], *, within: str) -> Iterator[U]:
    """As ``map``, for looking into the folders ``within`` a location. On a store, each look is mostly a wait."""
    if files.is_local(within) or files.at_once(within) == 1:
        return map(look, items)
    return background.each(look, items, at_once=_FOLDERS_AT_ONCE)


def is_broken_link(file: File) -> bool:
    return not file.state


def examined(entry: Entry) -> Entry:
    """With its file's size and state, if listing left those for later."""
    labels, name, file, kind, variant, zarr_group = entry
    if not (file.state.startswith(files.UNEXAMINED) and files.is_local(file.url)):
        return entry
    found = files.examine(file.url)
    if sidecars_of(file.url):
        with contextlib.suppress(StorageError):  # scoring will report it
            found = find_with_sidecars(file.url) or found
    return Entry(labels, name, ImageFile.of(found), kind, variant, zarr_group)


class _Subfolder(NamedTuple):
    name: str
    file: File
    inside: Folder
    image: ImageFile | None


def _look_into(child: tuple[str, File]) -> _Subfolder:
    name, file = child
    inside = Folder(file.url)
    return _Subfolder(name=name, file=file, inside=inside, image=as_image(file, inside.marks))


def entries_below(folder: str, labels: Labels, skip: frozenset[str]) -> Iterator[Entry]:
    """Each file, named by its path below ``folder`` less the extension. Folders in ``skip`` are not entered."""

    def walk(opened: Folder, prefix: str, above: frozenset[str]) -> Iterator[Entry]:
        for page in opened.visible():
            subfolders = []
            for name, file in page.items():
                if not file.is_folder:
                    short, kind = classify(name)
                    if kind is not None:
                        yield Entry(labels, prefix + short, ImageFile.of(file), kind)
                elif file.url not in skip and files.resolved(file.url) not in above:  # a link may lead back up
                    subfolders.append((name, file))
            for subfolder in ahead(_look_into, subfolders, within=folder):
                yield from enter(subfolder, prefix, above)

    def enter(subfolder: _Subfolder, prefix: str, above: frozenset[str]) -> Iterable[Entry]:
        name, file, inside, image = subfolder
        if image:
            return [Entry(labels, prefix + stem(name), image)]
        entries = walk(inside, f"{prefix}{name}/", above | {files.resolved(file.url)})
        if inside.is_run:  # pictures that were saved beside a run are seldom inputs
            return (entry._replace(kind=max(entry.kind, Kind.POSSIBLE)) for entry in entries)
        if inside.is_zarr_group:
            group = Entry(labels, prefix + stem(name), ImageFile.of(file), Kind.POSSIBLE)
            return (entry._replace(zarr_group=group) for entry in entries)
        return entries

    return walk(Folder(folder), "", frozenset({files.resolved(folder)}))
