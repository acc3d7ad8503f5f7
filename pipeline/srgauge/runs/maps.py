"""Write SSIM maps as Zarr v3.

A map is a group that holds an ``ssim`` array, and perhaps one for each component. Its chunks are written
directly: each has one owner and is already in its stored shape, so all that remains is to compress it.
zarr reads them back. Maps lie in up to 4096 groups, named after the start of their keys, so that no folder grows vast.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import imagecodecs

from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.core.options import COMPONENTS
from srgauge.core.run_folder import MAPS
from srgauge.storage import files

BYTES_PER_PIXEL = 1.7
"""The usual size of a stored map, for estimates."""

SHARDS = 16**3

_LEVEL = 1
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


def whole_maps(run: str, paths: Iterable[str]) -> set[str]:
    """Those of the maps that have their metadata, and no file that a crash has left empty."""
    shards: dict[str, list[str]] = {}
    for path in paths:
        shards.setdefault(path.rsplit("/", 2)[0], []).append(path)
    whole: set[str] = set()

    def examine(shard: str) -> None:
        folder = files.join(run, shard)
        stored = {files.below(folder, file.url): file.size for file in files.descendants(folder)}
        spoilt = {name.partition("/")[0] for name, size in stored.items() if not size}
        for path in shards[shard]:
            key = path.split("/")[-2]
            if f"{key}/ssim/zarr.json" in stored and key not in spoilt:
                whole.add(path)

    files.for_each(examine, list(shards))
    return whole


def remove_maps(run: str, folders: list[str]) -> None:
    """Remove maps' groups, and then the groups above them that this leaves empty."""

    def remove(folder: str) -> None:
        # Metadata goes first. Without it a reader gets an error; with it, missing chunks would read as NaN.
        for term in terms(components=True):
            files.remove(files.join(run, f"{folder}/{term}/zarr.json"))
        files.remove(files.join(run, folder))

    def tidy(shard: str) -> None:
        if files.children(files.join(run, shard)).keys() <= {"zarr.json"}:
            files.remove(files.join(run, f"{shard}/zarr.json"))
            files.remove_if_empty(files.join(run, shard))

    files.for_each(remove, folders)
    files.for_each(tidy, sorted({folder.rpartition("/")[0] for folder in folders} - {MAPS}))


class MapWriter(NamedTuple):
    """Writes one map. Writing any part of it twice leaves the same bytes."""

    run: str
    scratch: str
    key: str
    chunk: tuple[int, int]
    terms: tuple[str, ...]
    write: Callable[[str, bytes | memoryview], None]

    def write_chunk(self, core: Region, values: Array) -> None:
        """``values`` is float32 ``(term, y, x)`` in the shape of a whole chunk, even at the image's edge."""
        name = f"c.{core.top // self.chunk[0]}.{core.left // self.chunk[1]}"
        for term, plane in zip(self.terms, values, strict=True):
            data = imagecodecs.blosc_encode(plane, _LEVEL, compressor="lz4", shuffle=2, typesize=4, numthreads=1)
            self._write(f"{term}/{name}", data)

    def write_metadata(self, shape: tuple[int, int], attributes: Mapping[str, object]) -> None:
        blosc = {"cname": "lz4", "clevel": _LEVEL, "shuffle": "bitshuffle", "typesize": 4, "blocksize": 0}
        array = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": shape,
            "data_type": "float32",
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunk}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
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
