"""Whether a table still describes its input files."""

import contextlib
import os

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import SrgaugeError
from srgauge.core.layout import Array
from srgauge.images.sources import as_image
from srgauge.runs.columns import equals, partition, present
from srgauge.runs.schema import SIDES
from srgauge.runs.text import location_of, storable
from srgauge.storage import files


def written(table: pa.Table, side: str) -> Array:
    """When each row's file was written, in microseconds since 1970. NaN where that is not known."""
    return np.asarray(table[f"{side}_modified"].cast(pa.int64()), np.float64)


def changed_inputs(table: pa.Table) -> Array:
    """Which scored rows have a file whose size or modification time is no longer what was recorded.

    A check needs no images, so files that have gone, or that cannot be reached from here, count as unchanged.
    """
    changed, unreachable = np.zeros(len(table), bool), set[str]()
    for side in SIDES:
        rows = np.flatnonzero(equals(table, "status", "ok") & present(table, f"{side}_modified"))
        urls = table[side].take(rows).combine_chunks()
        separator = os.sep if len(rows) and files.is_local(str(urls[0])) else "/"
        folders = pc.list_element(pc.split_pattern(urls, separator, max_splits=1, reverse=True), 0)
        for labels, members in partition(pa.table({"folder": folders}), ("folder",)):
            store = labels["folder"].partition("://")[0]
            try:
                if store not in unreachable:
                    changed[rows[members]] |= _changed_in(labels["folder"] or separator, table, side, rows[members])
            except SrgaugeError:
                unreachable.add(store)  # each further attempt would wait as long
    return changed


def _changed_in(folder: str, table: pa.Table, side: str, rows: Array) -> Array:
    listed = {storable(file.url): file for file in files.children(location_of(folder)).values()}
    if not listed:
        return np.zeros(len(rows), bool)
    urls = table[side].take(rows).combine_chunks().dictionary_encode()
    now = np.full((len(urls.dictionary), 2), np.nan)
    for index, url in enumerate(urls.dictionary.to_pylist()):
        with contextlib.suppress(SrgaugeError):
            if url in listed and (image := as_image(listed[url])) and image.modified is not None:
                now[index] = image.modified, image.size
    times, sizes = now[urls.indices.to_numpy()].T
    recorded = table.select([name for name in (f"{side}_modified", f"{side}_bytes") if name in table.column_names])
    recorded = recorded.take(rows)
    differs = times != written(recorded, side)
    if f"{side}_bytes" in recorded.column_names:
        differs |= sizes != np.asarray(recorded[f"{side}_bytes"], np.float64)
    visible: Array = differs & ~np.isnan(times)
    return visible
