"""Where one side of a pair comes from. Scoring knows sources only through ``ImageSource``."""

import contextlib
import json
import typing
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Self

import xxhash

from srgauge.core.errors import StorageError
from srgauge.images.fetching import is_fetched_whole
from srgauge.storage import files
from srgauge.storage.files import File

if TYPE_CHECKING:  # listing and checking need no decoder
    from srgauge.images.reader import Header, Reader

SIDECAR_MARK = "+"
"""Joins a TIFF's state to those of the files beside it."""

_SIDECARS = (".aux.xml", ".msk")
_ZARR_MARKS = (".zarray", "zarr.json", ".zattrs")
_TIFF = (".tif", ".tiff", ".btf", ".tf8")


class Opener(typing.Protocol):
    """What a worker lends a source so that it can open itself."""

    def decode(self, file: File, *, grey: bool = False) -> "Reader":
        """Open a file under the run's settings. ``grey`` says that all of its channels hold the same grey image."""

    def reference(self) -> "Reader":
        """The pair's open reference, for a source that is made from it."""

    def store(self, url: str, data: bytes) -> None:
        """Write a file into the run."""


class ImageSource(typing.Protocol):
    """One image, before it is opened. It is small and hashable, and travels to workers by pickle."""

    @property
    def url(self) -> str:
        """Where it is, for the table and for messages."""

    @property
    def state(self) -> str:
        """Changes whenever its pixels may have."""

    @property
    def versioned(self) -> bool:
        """Whether ``state`` stays the same for as long as its pixels do."""

    @property
    def weight(self) -> int:
        """A guess at the work of opening and reading it, in bytes to decode."""

    @property
    def modified(self) -> int | None:
        """When the user's program wrote it, in microseconds since 1970, if that is known."""

    @property
    def derived(self) -> bool:
        """Whether it is made from the reference. It then has the reference's orientation and units."""

    @property
    def budget(self) -> float | None:
        """The bits per pixel that it was allowed, if srgauge encoded it into the run."""

    def open(self, opener: Opener) -> "Reader": ...

    def flags(self, header: "Header") -> tuple[str, ...]:
        """What a row should say about it, now that it is open."""

    def again(self) -> "ImageSource | None":
        """The same source as it is now, or None if it has gone."""


class ImageFile(File):
    """A file or a Zarr array."""

    __slots__ = ()
    derived = False
    budget = None

    @classmethod
    def of(cls, file: File) -> Self:
        """``file`` as it was listed. ``as_image`` also looks into a folder."""
        return tuple.__new__(cls, file)  # listing does this for each of millions of files

    @classmethod
    def at(cls, url: str) -> "ImageFile | None":
        found = find_with_sidecars(url)
        return None if found is None else as_image(found)

    @property
    def weight(self) -> int:
        return self.size

    def open(self, opener: Opener) -> "Reader":
        return opener.decode(self)

    def flags(self, header: "Header") -> tuple[str, ...]:
        return ()

    def again(self) -> "ImageFile | None":
        if self.is_folder and self.size:  # known to be an array, so one listing is enough
            array = _zarr_image(self.url)
            return array if array.size else None
        return self.at(self.url)


def worth_reading_ahead(sources: Iterable[ImageSource | None]) -> tuple[File, ...]:
    """Those that are remote files, each fetched in one request."""
    remote: list[object] = [source for source in sources if source and not files.is_local(source.url)]
    return tuple([file for file in remote if isinstance(file, File) and is_fetched_whole(file)]) if remote else ()


def as_image(file: File, inside: dict[str, File] | None = None) -> ImageFile | None:
    """``file`` if it is one image, or None if it is a folder of other things.

    A Zarr array gets the total size and state of its chunks. ``inside`` is the folder's listing, if it is at hand.
    """
    if not file.is_folder:
        return ImageFile.of(file)
    return _zarr_image(file.url) if is_zarr_image(file, inside) else None


def _zarr_image(url: str) -> ImageFile:
    parts = files.descendants(url)
    states = "\0".join(f"{files.below(url, part.url)}\0{part.state}" for part in parts)
    unversioned = next((part.state for part in parts if not part.versioned), None)
    return ImageFile(
        url,
        size=sum(part.size for part in parts),
        state=unversioned or xxhash.xxh3_128_hexdigest(states.encode(errors="surrogatepass")),
        is_folder=True,
        modified=max((part.modified for part in parts if part.modified is not None), default=None),
    )


def is_zarr_image(folder: File, inside: dict[str, File] | None = None) -> bool:
    """Whether a folder is a Zarr array or an OME-Zarr image. ``inside`` is its listing, if that is at hand."""
    if inside and ".zarray" in inside:
        return True
    names = [name for name in _ZARR_MARKS if inside is None or name in inside]
    found = files.each(files.read_if_there, [files.join(folder.url, name) for name in names])
    return any(
        text is not None and (name == ".zarray" or _says_image(text)) for name, text in zip(names, found, strict=True)
    )


def _says_image(metadata: bytes) -> bool:
    try:
        record = json.loads(metadata)
        attributes = record.get("attributes", record)
        return record.get("node_type") == "array" or "multiscales" in attributes.get("ome", attributes)
    except (ValueError, AttributeError):
        return True  # reading it will report the damage


def with_sidecars(listing: dict[str, File]) -> dict[str, File]:
    """A folder's listing, in which each TIFF's state covers the files in which GDAL keeps its nodata and mask."""
    for name in sorted(name for name in listing if name.endswith(_SIDECARS)):
        owner = name.removesuffix(_SIDECARS[0]).removesuffix(_SIDECARS[1])
        if owner in listing and owner.lower().endswith(_TIFF):
            listing[owner] = _joined(listing[owner], [listing[name]])
    return listing


def find_with_sidecars(url: str) -> File | None:
    """Likewise for one location."""
    found = files.find(url)
    if found is None or not (beside := sidecars_of(url)):
        return found
    sidecars = []
    for sidecar in beside:
        with contextlib.suppress(StorageError):  # a bucket that cannot be listed refuses what is absent
            sidecars.append(files.find_file(sidecar))
    return _joined(found, sidecars)


def find_all_with_sidecars(urls: Collection[str]) -> dict[str, File]:
    """Likewise for those of many locations that exist."""
    beside = {url: sidecars for url in urls if (sidecars := sidecars_of(url))}
    try:
        found = files.find_many([*urls, *(sidecar for sidecars in beside.values() for sidecar in sidecars)])
    except StorageError:
        if not beside:
            raise
        return {url: file for url in urls if (file := find_with_sidecars(url))}
    return found | {url: _joined(found[url], map(found.get, beside[url])) for url in beside.keys() & found.keys()}


def sidecars_of(url: str) -> list[str]:
    """Where a file's sidecars would be."""
    name = url if files.is_local(url) else files.basename(url)
    if not name.lower().endswith(_TIFF) or ("?" in url and not files.is_local(url)):
        return []
    return [files.join(files.parent(url), files.basename(url) + suffix) for suffix in _SIDECARS]


def _joined(file: File, sidecars: Iterable[File | None]) -> File:
    return file._replace(state=SIDECAR_MARK.join(one.state for one in (file, *sidecars) if one))
