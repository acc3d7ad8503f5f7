"""Whether a table still describes its input files."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import SrgaugeError
from srgauge.core.layout import Array
from srgauge.images.sources import as_image
from srgauge.runs.columns import equals, numbers, present
from srgauge.runs.schema import COLUMNS, SIDES
from srgauge.storage import files
from srgauge.storage.paths import folder_of
from srgauge.storage.store import MANY
from srgauge.storage.text import location_of

FILE_COLUMNS = [name for side in SIDES for name in (side, f"{side}_modified", f"{side}_bytes") if name in COLUMNS]

_REMEMBERED = 250_000  # local files, so that methods which share a reference mostly share the look at it
_UNKNOWN = math.nan, math.nan

State = tuple[float, float]
"""When an image was written, and its size."""


def written(table: pa.Table, side: str) -> Array:
    """When each row's file was written, in microseconds since 1970. NaN where that is not known."""
    return np.asarray(table[f"{side}_modified"].cast(pa.int64()), np.float64)


class Inputs:
    """A run's files as they are now.

    A check needs no images, so files that have gone, or that cannot be reached from here, count as unchanged.
    """

    def __init__(self) -> None:
        self._unreachable, self._on_disk = set[str](), lru_cache(_REMEMBERED)(_on_disk)

    def changed(self, table: pa.Table) -> Array:
        """Which scored rows have a file whose size or modification time is no longer what was recorded."""
        changed, scored = np.zeros(len(table), bool), equals(table, "status", "ok")
        for side in SIDES:
            rows = np.flatnonzero(scored & present(table, side) & present(table, f"{side}_modified"))
            if len(rows):
                rows = rows[self._may_exist(table[side].take(rows).combine_chunks())]
                urls = table[side].take(rows).combine_chunks().dictionary_encode()
                states = self._states([location_of(str(url)) for url in urls.dictionary.to_pylist()])
                times, sizes = np.array(states, float).reshape(-1, 2)[urls.indices.to_numpy()].T
                then = numbers(table, f"{side}_bytes")[rows]
                differs = (times != written(table, side)[rows]) | ((sizes != then) & ~np.isnan(then))
                changed[rows] |= differs & ~np.isnan(times)
        return changed

    def _may_exist(self, urls: "pa.Array[pa.StringScalar]") -> Array:
        """Often a whole folder has gone, which one question shows."""
        separator = os.sep if files.is_local(str(urls[0])) else "/"
        folders = pc.list_element(pc.split_pattern(urls, separator, max_splits=1, reverse=True), 0).dictionary_encode()
        homes = folders.indices.to_numpy()
        _, firsts, counts = np.unique(homes, return_index=True, return_counts=True)
        may_exist = counts < MANY
        for number in np.flatnonzero(~may_exist).tolist():
            folder = folder_of(location_of(str(urls[firsts[number]])))
            may_exist[number] = bool(self._find(_store(folder), [folder]))
        rows: Array = may_exist[homes]
        return rows

    def _states(self, urls: Sequence[str]) -> list[State]:
        stores: dict[str, list[str]] = defaultdict(list)
        for url in urls:
            if not files.is_local(url):
                stores[_store(url)].append(url)
        remote = {url: file for store, own in stores.items() for url, file in self._find(store, own).items()}
        return [self._on_disk(url) if files.is_local(url) else _state(remote.get(url)) for url in urls]

    def _find(self, store: str, urls: list[str]) -> dict[str, files.File]:
        if store not in self._unreachable:
            try:
                return files.find_many(urls)
            except SrgaugeError:
                self._unreachable.add(store)  # each further attempt would wait as long
        return {}


def _store(url: str) -> str:
    """What can be out of reach as a whole: a bucket, a server or a local folder."""
    return url if files.is_local(url) else "/".join(url.rpartition("::")[2].split("/")[:3])


def _on_disk(url: str) -> State:
    """Each file is asked for alone, so that one which is refused hides no others."""
    try:
        return _state(files.find(url))
    except SrgaugeError:
        return _UNKNOWN


def _state(file: files.File | None) -> State:
    try:
        image = as_image(file) if file and file.is_folder else file
    except SrgaugeError:
        return _UNKNOWN
    return _UNKNOWN if image is None or image.modified is None else (image.modified, image.size)
