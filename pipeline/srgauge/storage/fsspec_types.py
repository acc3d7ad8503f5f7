"""The part of fsspec's interface that srgauge uses. fsspec has no type annotations of its own."""

from collections.abc import Mapping, Sequence
from typing import IO, Literal, Protocol, TypedDict


class Info(TypedDict):
    """What every store says of a file or folder. Each adds a version and times, under keys of its own."""

    name: str
    size: int | None
    type: str


class Filesystem(Protocol):
    """``async_impl`` is true of object stores, which have no real folders and take many requests at once."""

    async_impl: bool
    protocol: str | Sequence[str]

    def _strip_protocol(self, url: str) -> str: ...

    def invalidate_cache(self) -> None: ...

    def info(self, path: str, *, refresh: bool = False) -> Info: ...

    def ls(self, path: str, *, detail: Literal[True]) -> list[Info]: ...

    def find(self, path: str, *, detail: Literal[True], withdirs: bool = False) -> dict[str, Info]: ...

    def cat_file(self, path: str, *, start: int | None = None, end: int | None = None) -> bytes: ...

    def open(self, path: str, mode: str, *, block_size: int = 0, cache_type: str = "", size: int = 0) -> IO[bytes]: ...

    def pipe_file(self, path: str, data: bytes, *, mode: str = "overwrite") -> None: ...

    def makedirs(self, path: str, *, exist_ok: bool) -> None: ...

    def mv(self, path: str, target: str, /) -> None: ...

    def rm_file(self, path: str) -> None: ...

    def rmdir(self, path: str) -> None: ...


class S3Filesystem(Protocol):
    """``req_kw`` is what each request says about who pays."""

    req_kw: Mapping[str, str]

    def call_s3(self, method: str, defaults: Mapping[str, str], /, **arguments: object) -> object: ...
