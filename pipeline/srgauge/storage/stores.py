"""The part of fsspec's interface that srgauge uses. fsspec has no type annotations of its own."""

from collections.abc import Sequence
from typing import Literal, Protocol, TypedDict


class Info(TypedDict):
    """What every store says of a file or folder. Each adds a version and times, under keys of its own."""

    name: str
    size: int | None
    type: str


class Filesystem(Protocol):
    """``async_impl`` is true of object stores, which have no real folders and take many requests at once."""

    async_impl: bool
    protocol: str | Sequence[str]

    def info(self, path: str) -> Info: ...

    def ls(self, path: str, *, detail: Literal[True]) -> list[Info]: ...

    def find(self, path: str, *, detail: Literal[True], withdirs: bool = False) -> dict[str, Info]: ...

    def cat_file(self, path: str) -> bytes: ...

    def cat_ranges(
        self, paths: list[str], starts: list[int], ends: list[int], *, on_error: Literal["return"]
    ) -> list[bytes | Exception]: ...

    def pipe_file(self, path: str, data: bytes, *, mode: str = "overwrite") -> None: ...

    def makedirs(self, path: str, *, exist_ok: bool) -> None: ...

    def mv(self, path: str, target: str, /) -> None: ...

    def rm_file(self, path: str) -> None: ...

    def rmdir(self, path: str) -> None: ...
