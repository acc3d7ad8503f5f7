"""Pairs that a run had and that can no longer be found, and what is kept for the day that they come back."""

import numpy as np
import pyarrow as pa
import xxhash

from srgauge.core.errors import StorageError
from srgauge.core.layout import Array
from srgauge.datasets.pairs import Pair
from srgauge.images.sources import SIDECAR_MARK
from srgauge.runs.columns import equals, find_rows, pair_label, present
from srgauge.runs.keys import bytes_digest
from srgauge.runs.schema import IDENTITY, SIDES, conform
from srgauge.storage import files

_FILES = ("reference", "reconstruction")
_SERIES = ("dataset", "method", "scale")


def vanished_rows(earlier: pa.Table, labels: pa.Table) -> pa.Table:
    """A ``missing`` row for each earlier one that the request lacks, unless its files merely have other labels now."""
    earlier = earlier.filter(present(earlier, "name") & (find_rows(earlier, labels, ("key",)) < 0))
    gone = earlier.filter(find_rows(earlier, labels, IDENTITY) < 0)
    latest = gone.filter(find_rows(gone, gone, IDENTITY) == np.arange(len(gone)))
    has_files = present(latest, "reconstruction")
    relabelled = has_files & (find_rows(latest, labels, _FILES) >= 0)
    relabelled |= ~has_files & (find_rows(latest, latest.filter(relabelled), _SERIES) >= 0)
    # A template with * names a reference's missing output after the reference, and its real outputs otherwise.
    relabelled |= ~has_files & (find_rows(latest, labels, (*_SERIES, "reference")) >= 0)
    rows = latest.filter(~relabelled).select([*IDENTITY, *SIDES, "given_range", "budget", "key"])
    errors = [
        f"{pair_label(row)} was in this run, and {row['reconstruction'] or row['reference']} is no longer among its "
        "pairs; restore the files, or add --prune to drop it"
        for row in rows.select([*IDENTITY, *_FILES]).to_pylist()
    ]
    rows = rows.append_column("status", pa.repeat("missing", len(rows)))
    rows = rows.append_column("error", pa.array(errors, pa.string()))
    return conform(rows.append_column("flags", pa.array([[]] * len(rows), pa.list_(pa.string()))), earlier.schema)


def results_to_hold(results: pa.Table, table: pa.Table) -> pa.Table:
    """Of the good ``results``, the latest for each row that has no score in ``table``."""
    unscored = table.filter(~equals(table, "status", "ok"))
    found = find_rows(unscored, results, IDENTITY)
    return results.take(found[found >= 0])


def has_sidecars(pair: Pair) -> bool:
    """Whether a state joins those of a GeoTIFF and its mask or nodata files. The image's own bytes say too little."""
    sources = pair.reference, pair.reconstruction, pair.mask
    return SIDECAR_MARK in "".join([source.state for source in sources if source])


def returned_results(labels: pa.Table, rows: Array, pairs: list[Pair], held: pa.Table) -> Array:
    """For each of ``rows``, whose pairs these are, the held result that its files still give, or -1.

    Moving a file away and back changes its state, so its bytes decide.
    """
    found = find_rows(labels.take(rows), held, (*IDENTITY, *SIDES, "given_range"))
    hashes, digests = held["files_hash"].to_pylist(), dict[str, bytes | None]()
    candidates = [
        (index, pairs[index])
        for index in np.flatnonzero(found >= 0)
        if hashes[found[index]] and not has_sidecars(pairs[index])
    ]

    def digest(url: str) -> None:
        try:
            digests[url] = xxhash.xxh3_128_digest(files.read(url))
        except StorageError:  # scoring will report it
            digests[url] = None

    def urls(pair: Pair) -> list[str]:
        return [source.url for source in (pair.reference, pair.reconstruction, pair.mask) if source]

    files.for_each(digest, sorted({url for _, pair in candidates for url in urls(pair)}), at_once=4)
    same = np.zeros(len(rows), bool)
    for index, pair in candidates:
        same[index] = bytes_digest(digests[url] for url in urls(pair)) == hashes[found[index]]
    return np.where(same, found, -1)
