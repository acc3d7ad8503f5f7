"""Whether a table still describes its input files."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import SrgaugeError
from srgauge.core.layout import Array
from srgauge.images.sources import as_image
from srgauge.runs.columns import distinct, equals, find_rows, numbers, present
from srgauge.runs.schema import COLUMNS, SIDES
from srgauge.runs.scores import ScoreTable
from srgauge.runs.text import location_of, storable
from srgauge.storage import files
from srgauge.storage.spool import Spool, ranges

_REMEMBERED = 250_000  # local files, so that methods which share a reference mostly share the look at it
_UNKNOWN = math.nan, math.nan
_FILE: dict[str, pa.DataType] = {"url": pa.string(), "modified": pa.float64(), "size": pa.float64()}
_LISTED, _RECORDED = pa.schema(_FILE), pa.schema(_FILE | {"row": pa.int64()})

State = tuple[float, float]
"""When an image was written, and its size."""


def written(table: pa.Table, side: str) -> Array:
    """When each row's file was written, in microseconds since 1970. NaN where that is not known."""
    return np.asarray(table[f"{side}_modified"].cast(pa.int64()), np.float64)


def changed_inputs(table: ScoreTable) -> Array:
    """Which scored rows have a file whose size or modification time is no longer what was recorded.

    A check needs no images, so files that have gone, or that cannot be reached from here, count as unchanged.
    A disk is asked about each file. A store is asked for listings, which are then set against all rows at once.
    """
    changed, look = np.zeros(len(table), bool), lru_cache(_REMEMBERED)(_look)
    remote, folders = Spool(_RECORDED), Spool(pa.schema({"url": pa.string()}))
    for recorded in _recorded(table):
        parents, parent_of = _parents(recorded)
        is_local = np.array(list(map(files.is_local, parents)), bool)
        is_there = np.array([files.is_local(url) and _exists(url) for url in parents], bool)
        changed[_changed(recorded.filter(is_there[parent_of]), look)] = True
        remote.add(recorded.filter(~is_local[parent_of]))
        folders.add(pa.table({"url": pa.array(parents, pa.string()).filter(pa.array(~is_local))}))
    for recorded, listed in ranges([remote, Spool(_LISTED, _listings(folders))], ["url"]):
        seen = recorded.filter(find_rows(recorded, listed, ["url"]) >= 0)
        changed[_changed(seen, _as_listed(listed))] = True
    return changed


def _recorded(table: ScoreTable) -> Iterator[pa.Table]:
    """The files of the scored rows as they were then, each with its row's number."""
    columns = [name for side in SIDES for name in (side, f"{side}_modified", f"{side}_bytes") if name in COLUMNS]
    start = 0
    for piece in table.select(["status", *columns]):
        scored, rows = equals(piece, "status", "ok"), np.arange(start, start + len(piece))
        for side in SIDES:
            if (known := scored & present(piece, side) & present(piece, f"{side}_modified")).any():
                figures = map(pa.array, (written(piece, side), numbers(piece, f"{side}_bytes"), rows))
                yield pa.table([piece[side], *figures], schema=_RECORDED).filter(known)
        start += len(piece)


def _parents(recorded: pa.Table) -> tuple[list[str], Array]:
    """The folders of some files, and for each file the number of its folder."""
    urls = recorded["url"].combine_chunks()
    separator = os.sep if files.is_local(str(urls[0])) else "/"
    encoded = pc.list_element(pc.split_pattern(urls, separator, max_splits=1, reverse=True), 0).dictionary_encode()
    return [str(url or separator) for url in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()


def _changed(recorded: pa.Table, state_of: Callable[[str], State]) -> Array:
    """The numbers of the rows whose files are seen to differ."""
    urls = recorded["url"].combine_chunks().dictionary_encode()
    states = np.array([state_of(str(url)) for url in urls.dictionary.to_pylist()], float).reshape(-1, 2)
    (times, sizes), then = states[urls.indices.to_numpy()].T, numbers(recorded, "size")
    differs = (times != numbers(recorded, "modified")) | ((sizes != then) & ~np.isnan(then))
    rows: Array = recorded["row"].to_numpy()[differs & ~np.isnan(times)]
    return rows


def _exists(folder: str) -> bool:
    with contextlib.suppress(SrgaugeError):
        return files.find(location_of(folder)) is not None
    return False


def _look(url: str) -> State:
    try:
        found = files.find(location_of(url))
        image = as_image(found) if found and found.is_folder else found
    except SrgaugeError:
        return _UNKNOWN
    return _UNKNOWN if image is None or image.modified is None else (image.modified, image.size)


def _listings(folders: Spool) -> Iterator[pa.Table]:
    """What remote folders hold. A Zarr array, or anything else that a listing says too little of, has no size."""
    unreachable = set[str]()
    for (some,) in ranges([folders], ["url"]):
        for folder in distinct(some, "url"):
            if (store := folder.partition("://")[0]) not in unreachable:
                try:
                    yield from map(_listed, files.pages(location_of(folder)))
                except SrgaugeError:
                    unreachable.add(store)  # each further attempt would wait as long


def _listed(page: dict[str, files.File]) -> pa.Table:
    found = page.values()
    columns = {
        "url": [storable(file.url) for file in found],
        "modified": [math.nan if file.modified is None else file.modified for file in found],
        "size": [None if file.is_folder or file.state == files.UNEXAMINED else file.size for file in found],
    }
    return pa.table(columns, schema=_LISTED)


def _as_listed(listed: pa.Table) -> Callable[[str], State]:
    states = {row["url"]: (row["modified"], row["size"]) for row in listed.to_pylist()}
    return lambda url: _look(url) if states[url][1] is None else states[url]
