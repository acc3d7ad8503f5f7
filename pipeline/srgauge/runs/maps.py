"""Write SSIM maps as Zarr v3.

A map is a group that holds an ``ssim`` array, and perhaps one for each component. Its chunks are written
directly: each has one owner and is already in its stored shape, so all that remains is to compress it.
zarr reads them back. Maps lie in up to 4096 groups, named after the start of their keys, so that no folder grows vast.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import imagecodecs

from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.core.options import COMPONENTS
from srgauge.core.run_folder import MAPS
from srgauge.storage import files
from srgauge.storage.files import File

BYTES_PER_PIXEL = 1.7
"""The usual size of a stored map, for estimates."""

SHARDS = 16**3

_LEVEL = 1
_MOST_IN_A_FOLDER = 5000
_REMOVED_TOGETHER = 5000
_GROUP = {"zarr_format": 3, "node_type": "group"}


def terms(components: bool) -> tuple[str, ...]:
    """The arrays in a map's group."""
    return ("ssim", *COMPONENTS) if components else ("ssim",)


def map_folder(key: str) -> str:
    """Where the group of the map that is drawn for this key lies in its run."""
    return f"{MAPS}/{key[:3]}/{key}"


def map_path(key: str) -> str:
    return f"{map_folder(key)}/ssim"


def create_root(run: str, scratch: str) -> None:
    files.write(files.join(run, f"{MAPS}/zarr.json"), json.dumps(_GROUP).encode(), scratch=scratch)


def _stored(run: str, folders: Iterable[str]) -> Iterator[tuple[str, dict[str, list[File]]]]:
    """For the group above each of these maps: the files in it, by the name that they have or lie under there."""
    shards: dict[str, list[str]] = {}
    for folder in folders:
        shards.setdefault(files.join(run, folder.rpartition("/")[0]), []).append(folder.rpartition("/")[2])

    def examine(shard: str) -> dict[str, list[File]]:
        is_listed_whole = not files.is_local(shard) and len(shards[shard]) > 1
        places = [shard] if is_listed_whole else [files.join(shard, key) for key in shards[shard]]
        found: dict[str, list[File]] = {key: [] for key in shards[shard]}
        for file in (file for place in places for file in files.descendants(place)):
            found.get(files.below(shard, file.url).partition("/")[0], []).append(file)
        return found

    return zip(shards, files.each(examine, list(shards)), strict=True)


def whole_maps(run: str, paths: Iterable[str]) -> set[str]:
    """Those of the maps that have their metadata, and no file that a crash has left empty."""
    whole = set()
    for shard, stored in _stored(run, (path.rpartition("/")[0] for path in paths)):
        for key, found in stored.items():
            sizes = {file.url: file.size for file in found}
            if files.join(shard, f"{key}/ssim/zarr.json") in sizes and all(sizes.values()):
                whole.add(f"{files.below(run, shard)}/{key}/ssim")
    return whole


def remove_maps(run: str, folders: list[str]) -> None:
    """Remove maps' groups, and then the groups above them that this leaves empty."""
    # Metadata goes first. Without it a reader gets an error; with it, missing chunks would read as NaN.
    if files.has_folders(run):
        urls = [files.join(run, folder) for folder in folders]
        files.remove_files([files.join(url, f"{term}/zarr.json") for url in urls for term in terms(components=True)])
        files.for_each(files.remove, urls)
    else:
        for start in range(0, len(folders), _REMOVED_TOGETHER):
            listed = _stored(run, folders[start : start + _REMOVED_TOGETHER])
            batch = [file.url for _, stored in listed for inside in stored.values() for file in inside]
            files.remove_files([url for url in batch if files.basename(url) == "zarr.json"])
            files.remove_files([url for url in batch if files.basename(url) != "zarr.json"])

    shards = [files.join(run, shard) for shard in sorted({folder.rpartition("/")[0] for folder in folders} - {MAPS})]
    inside = files.each(lambda shard: files.children(shard).keys() <= {"zarr.json"}, shards)
    emptied = list(compress(shards, inside))
    files.remove_files([files.join(shard, "zarr.json") for shard in emptied])
    files.for_each(files.remove_if_empty, emptied)


class Chunks(NamedTuple):
    """How a map of ``shape`` is cut. A vast map has a folder for each row of chunks, and any other has none."""

    shape: tuple[int, int]
    chunk: tuple[int, int]

    @property
    def separator(self) -> str:
        rows, columns = (math.ceil(length / step) for length, step in zip(self.shape, self.chunk, strict=True))
        return "/" if rows * columns > _MOST_IN_A_FOLDER else "."

    def name(self, core: Region) -> str:
        return self.separator.join(("c", str(core.top // self.chunk[0]), str(core.left // self.chunk[1])))


class StoredChunks:
    """What there is of a map that was begun."""

    def __init__(self, run: str, key: str, *, chunks: Chunks, terms: tuple[str, ...]) -> None:
        folder, self._chunks, self._terms = files.join(run, map_folder(key)), chunks, terms
        self._stored = {files.below(folder, file.url) for file in files.descendants(folder) if file.size}

    def cover(self, area: Region) -> bool:
        """Whether all that is written with an area is there. The first brings the metadata."""
        names = [] if area.empty else list(map(self._chunks.name, area.split(self._chunks.chunk)))
        names += ["zarr.json"] if area.top == area.left == 0 else []
        return self._stored.issuperset(f"{term}/{name}" for term in self._terms for name in names)


class MapWriter(NamedTuple):
    """Writes one map. Writing any part of it twice leaves the same bytes."""

    run: str
    scratch: str
    key: str
    chunks: Chunks
    terms: tuple[str, ...]
    write: Callable[[str, bytes | memoryview], None]

    def write_chunk(self, core: Region, values: Array) -> None:
        """``values`` is float32 ``(term, y, x)`` in the shape of a whole chunk, even at the image's edge."""
        name = self.chunks.name(core)
        for term, plane in zip(self.terms, values, strict=True):
            data = imagecodecs.blosc_encode(plane, _LEVEL, compressor="lz4", shuffle=2, typesize=4, numthreads=1)
            self._write(f"{term}/{name}", data)

    def write_metadata(self, attributes: Mapping[str, object]) -> None:
        blosc = {"cname": "lz4", "clevel": _LEVEL, "shuffle": "bitshuffle", "typesize": 4, "blocksize": 0}
        array = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.chunks.shape,
            "data_type": "float32",
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunks.chunk}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": self.chunks.separator}},
            "fill_value": "NaN",
            "codecs": [
                {"name": "bytes", "configuration": {"endian": "little"}},
                {"name": "blosc", "configuration": blosc},
            ],
            "attributes": {},
            "dimension_names": ["y", "x"],
        }
        for term in self.terms:
            self._write(f"{term}/zarr.json", json.dumps(array).encode())
        # xarray looks for consolidated metadata first, and warns if there is none.
        listed = {"kind": "inline", "must_understand": False, "metadata": dict.fromkeys(self.terms, array)}
        group = {**_GROUP, "attributes": attributes, "consolidated_metadata": listed}
        self._write("zarr.json", json.dumps(group).encode())
        self._write_shard()

    def _write_shard(self) -> None:
        url = files.join(files.parent(files.join(self.run, map_folder(self.key))), "zarr.json")
        if files.is_local(url):
            found = files.find(url)
            is_there = bool(found and found.size)  # a power cut may have left it empty
        else:  # asking a store costs as much as writing
            is_there = url in _shards_written(self.scratch)
            _shards_written(self.scratch).add(url)
        if not is_there:
            self.write(url, json.dumps(_GROUP).encode())

    def _write(self, name: str, data: bytes | bytearray) -> None:
        self.write(files.join(self.run, f"{map_folder(self.key)}/{name}"), memoryview(data))


@lru_cache(maxsize=4)
def _shards_written(scratch: str) -> set[str]:
    """What this process has written for one command."""
    return set()
