"""Write SSIM maps as Zarr v3.

A map is a group that holds an ``ssim`` array, and perhaps one for each component. Its chunks are written
directly: each has one owner and is already in its stored shape, so all that remains is to compress it.
zarr reads them back.
"""

import json
from typing import NamedTuple

import imagecodecs

from srgauge.core.geometry import Window
from srgauge.core.layout import Array
from srgauge.core.options import COMPONENTS
from srgauge.storage import files

MAPS = "maps.zarr"
BYTES_PER_PIXEL = 1.7
"""The usual size of a stored map, for estimates."""

_LEVEL = 1
_GROUP = {"zarr_format": 3, "node_type": "group"}


def terms(components: bool) -> tuple[str, ...]:
    """The arrays in a map's group."""
    return ("ssim", *COMPONENTS) if components else ("ssim",)


def map_path(key: str) -> str:
    """Where the map of the row with this key lies in its run."""
    return f"{MAPS}/{key}/ssim"


def create_root(run: str, scratch: str) -> None:
    files.write(files.join(run, f"{MAPS}/zarr.json"), json.dumps(_GROUP).encode(), scratch=scratch)


def remove_map(folder: str) -> None:
    """Metadata goes first. Without it a reader gets an error; with it, missing chunks would read as NaN."""
    for term in terms(True):
        files.remove(files.join(folder, f"{term}/zarr.json"))
    files.remove(folder)


class MapWriter(NamedTuple):
    """Writes one map. Writing any part of it twice leaves the same bytes."""

    run: str
    scratch: str
    key: str
    chunk: tuple[int, int]
    terms: tuple[str, ...]

    def write_chunk(self, core: Window, values: Array) -> None:
        """``values`` is float32 ``(term, y, x)`` in the shape of a whole chunk, even at the image's edge."""
        name = f"c.{core.top // self.chunk[0]}.{core.left // self.chunk[1]}"
        for term, plane in zip(self.terms, values, strict=True):
            data = imagecodecs.blosc_encode(plane, _LEVEL, compressor="lz4", shuffle=2, typesize=4, numthreads=1)
            self._write(f"{term}/{name}", data)

    def write_metadata(self, shape: tuple[int, int], attributes: dict[str, object]) -> None:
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

    def _write(self, name: str, data: bytes | bytearray) -> None:
        files.write(files.join(self.run, f"{MAPS}/{self.key}/{name}"), memoryview(data), scratch=self.scratch)
