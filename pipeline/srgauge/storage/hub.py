"""Repositories on the Hugging Face Hub. Its filesystem answers from listings of whole folders, which go stale."""

from srgauge.storage.filesystems import FsspecStore
from srgauge.storage.fsspec_types import Filesystem, Info
from srgauge.storage.store import Span

_AT_ONCE = 16


class Hub(FsspecStore):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.at_once = _AT_ONCE

    def _connect(self) -> Filesystem:
        system = super()._connect()
        # It asks this only to make the address of a file that is read, and would list a whole folder to answer.
        vars(system)["isdir"] = lambda path: False
        return system

    def _info(self, system: Filesystem, path: str) -> Info:
        return system.info(path, refresh=True)

    def _fetch(self, system: Filesystem, path: str, span: Span | None) -> bytes:
        if span is None:
            with system.open(path, "rb", block_size=0) as file:
                return file.read()
        with system.open(path, "rb", cache_type="none", size=span[1]) as file:
            file.seek(span[0])
            return file.read()
