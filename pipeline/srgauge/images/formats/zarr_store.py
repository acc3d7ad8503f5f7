"""Lets zarr read through ``storage.files``, and so from archives too, with its retries and its limits on stalls."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar

from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from srgauge.core.errors import StorageError
from srgauge.core.urls import redact_url
from srgauge.storage import background, files

T = TypeVar("T")


async def _awaited(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(background.start(work))


class FilesStore(Store):
    supports_writes = supports_deletes = False
    supports_listing = True

    def __init__(self, url: str) -> None:
        super().__init__(read_only=True)
        self._url = url

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FilesStore) and other._url == self._url

    def __repr__(self) -> str:
        return redact_url(self._url)

    def _at(self, key: str) -> str:
        return files.join(self._url, key.strip("/")) if key.strip("/") else self._url

    def _read(self, url: str, wanted: ByteRequest | None) -> bytes | None:
        if wanted is None:
            return files.read_if_there(url)
        if isinstance(wanted, RangeByteRequest):
            try:
                return files.read_ranges(url, [(wanted.start, wanted.end)])[0]
            except StorageError as error:
                if error.inaccessible and files.find_file(url) is None:
                    return None
                raise
        if (file := files.find_file(url)) is None:
            return None
        start = wanted.offset if isinstance(wanted, OffsetByteRequest) else max(file.size - wanted.suffix, 0)
        return files.read_ranges(url, [(start, file.size)])[0]

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        data = await _awaited(lambda: self._read(self._at(key), byte_range))
        return None if data is None else prototype.buffer.from_bytes(data)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, wanted) for key, wanted in key_ranges))

    async def exists(self, key: str) -> bool:
        return await _awaited(lambda: files.find_file(self._at(key))) is not None

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()

    async def delete(self, key: str) -> None:
        self._check_writable()

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for file in await _awaited(lambda: files.descendants(self._at(prefix))):
            yield files.below(self._url, file.url)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in await _awaited(lambda: files.children(self._at(prefix))):
            yield name
