"""The hash of a pair's bytes, by which an update knows files again after they were moved, copied or touched."""

from collections.abc import Iterable

import xxhash

from srgauge.datasets.pairs import Pair
from srgauge.images.reader import Header, Reader
from srgauge.images.sources import SIDECAR_MARK, ImageSource, sidecars_of
from srgauge.runs import keys
from srgauge.storage import files
from srgauge.storage.files import File

_MOST_BYTES = 16 << 30  # reading more through one worker would keep all the others waiting
_BLOCK = 1 << 20


class FilesHashes:
    """For the pairs of one task. A file that was fetched whole is not read again, and nor is a shared reference."""

    def __init__(self) -> None:
        self._read: dict[ImageSource, bytes | None] = {}

    def of(self, pair: Pair, readers: Iterable[Reader | None]) -> str | None:
        """The column ``files_hash``."""
        sources, digests = _sources(pair), []
        self._read = {source: self._read[source] for source in sources if source in self._read} if self._read else {}
        for source, reader in zip(sources, filter(None, readers), strict=True):
            digest = None if _has_sidecars(source) else reader.digest
            if digest is None and source not in self._read:
                self._read[source] = _digest_of(source)
            digests.append(digest or self._read[source])
        return keys.bytes_digest(digests)


def is_read_once(pair: Pair, headers: Iterable[Header]) -> bool:
    """Whether each image is one file that is fetched in one piece, so that it cannot change in between."""
    return not (any(header.piecewise for header in headers) or any(map(_has_sidecars, _sources(pair))))


def _sources(pair: Pair) -> list[ImageSource]:
    return [source for source in (pair.reference, pair.reconstruction, pair.mask) if source]


def _has_sidecars(source: ImageSource) -> bool:
    return SIDECAR_MARK in source.state and bool(sidecars_of(source.url))


def _digest_of(source: ImageSource) -> bytes | None:
    """The XXH3-128 of a file, or of the names and digests of all the files that make up the image.

    None if it is remote, where reading it once more would cost as much as scoring it.
    """
    if not (isinstance(source, File) and files.is_local(source.url) and source.size <= _MOST_BYTES):
        return None
    if source.is_folder:
        parts = {files.below(source.url, file.url): file for file in files.descendants(source.url)}
    elif _has_sidecars(source):
        found = files.find_many([source.url, *sidecars_of(source.url)])
        parts = {url.removeprefix(source.url): file for url, file in sorted(found.items())}
    else:
        return _digest(source)
    return xxhash.xxh3_128_digest(
        b"".join(name.encode(errors="surrogatepass") + b"\0" + _digest(file) for name, file in parts.items())
    )


def _digest(file: File) -> bytes:
    hashed = xxhash.xxh3_128()
    for start in range(0, file.size, _BLOCK):
        hashed.update(files.read_ranges(file.url, [(start, min(start + _BLOCK, file.size))])[0])
    return hashed.digest()
