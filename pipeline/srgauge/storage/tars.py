"""Tar files, plain or compressed. Every process indexes them, and ``tarfile`` takes ten times as long over that."""

import bz2
import io
import lzma
import posixpath
from collections.abc import Callable, Iterator
from typing import IO, cast

from isal import igzip, isal_zlib

from srgauge.core.errors import StorageError
from srgauge.storage.copies import Copy, Cursor, ReadSpan
from srgauge.storage.failures import Lasting
from srgauge.storage.members import Damaged, Member, require_no_bomb, tidied
from srgauge.storage.store import Span

_BLOCK = 512
_PIECE = 8 << 20
_LONGEST_EXTENSION = 1 << 20
_FILES, _LINKS = b"0\x007", b"12"
_LONG_NAME, _LONG_LINK, _EXTENDED, _SPARSE = b"LKxS"


def _zstd(source: IO[bytes]) -> IO[bytes]:
    import pyarrow as pa

    return cast(IO[bytes], pa.CompressedInputStream(pa.PythonFile(source, mode="r"), "zstd"))  # type: ignore[arg-type]


_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], IO[bytes]]] = {
    b"\x1f\x8b\x08": lambda source: cast(IO[bytes], igzip.IGzipFile(fileobj=source, mode="rb")),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\0": lzma.LZMAFile,
    b"\x28\xb5\x2f\xfd": _zstd,
}


class Tar:
    """``version`` is the state of the whole file, since a tar has no checksum of its members."""

    def __init__(self, url: str, read: ReadSpan, size: int, *, version: str, is_remote: bool) -> None:
        head = read(0, _BLOCK)
        opener = next((opener for magic, opener in _COMPRESSIONS.items() if head.startswith(magic)), None)
        self.is_copied = opener is not None and not _is_header(head)
        if opener and self.is_copied:  # it can only be read from its start
            copy = Copy(url, _unpacked(opener(io.BufferedReader(Cursor(read, size), _PIECE)), packed=size))
            read, size, is_remote = copy.read, copy.size, False
        self._read, self._version = read, version
        self.members = dict(_index(_Window(read).read if is_remote else read, size))

    def state(self, member: Member) -> str:
        return f"{self._version}:{member.start}"

    def stream(self, member: Member, span: Span | None) -> Iterator[bytes]:
        first = member.start + _BLOCK
        if span:
            yield self._read(first + min(span[0], member.size), first + min(span[1], member.size))
            return
        data = self._read(member.start, member.stop)
        if len(data) != member.stop - member.start or isal_zlib.crc32(data[:_BLOCK]) != member.check:
            raise Damaged("a member is not where it was")
        yield data[_BLOCK:]


def _unpacked(source: IO[bytes], *, packed: int) -> Iterator[bytes]:
    size = 0
    while True:
        try:
            piece = source.read(_PIECE)
        except (StorageError, MemoryError):
            raise
        except Exception as error:  # each codec has exceptions of its own
            raise Damaged(str(error)) from None
        if not piece:
            return
        size += len(piece)
        require_no_bomb(unpacked=size, packed=packed)
        yield piece


class _Window:
    """Reads headers from a store. Where they lie close together, one request brings many."""

    def __init__(self, read: ReadSpan) -> None:
        self._read, self._start, self._data, self._last = read, 0, b"", 0

    def read(self, start: int, stop: int) -> bytes:
        if stop > self._start + len(self._data):
            length = _PIECE if start - self._last < _PIECE // 8 else 8 * _BLOCK
            self._start, self._data = start, self._read(start, max(stop, start + length))
        if start - self._last > 8 * _BLOCK:  # not just a header that belongs to the one before
            self._last = start
        return self._data[start - self._start : stop - self._start]


def _index(read: ReadSpan, size: int) -> Iterator[tuple[str, Member]]:
    start, extended = 0, dict[bytes, bytes]()
    while (header := read(start, start + _BLOCK)) != bytes(_BLOCK):
        if not _is_header(header):
            raise Damaged("it has no end" if start >= size else f"there is no tar header at byte {start:,}")
        kind = header[156]
        try:
            length = _number(header[124:136])
            if kind in (_LONG_NAME, _LONG_LINK, _EXTENDED):
                data = read(start + _BLOCK, start + _BLOCK + min(length, _LONGEST_EXTENSION))
                extended |= (
                    _records(data) if kind == _EXTENDED else {b"path" if kind == _LONG_NAME else b"linkpath": data}
                )
            else:
                length = 0 if kind in _LINKS else int(extended.get(b"size", length))
                if kind == _SPARSE or b"GNU.sparse.size" in extended or b"GNU.sparse.major" in extended:
                    raise Lasting("the archive holds sparse files, so pack it again without `tar --sparse`")
                if kind in _FILES or kind in _LINKS:
                    name, member = _member(header, extended, start=start, size=length)
                    if not name.endswith("/"):
                        yield tidied(name), member
                extended = {}
            if length < 0:
                raise ValueError
        except ValueError:
            raise Damaged(f"the header at byte {start:,} makes no sense") from None
        start += _BLOCK + -(-length // _BLOCK) * _BLOCK


def _member(header: bytes, extended: dict[bytes, bytes], *, start: int, size: int) -> tuple[str, Member]:
    name = _text(extended.get(b"path") or header[:100])
    if header[345] and header[257:263] == b"ustar\0" and b"path" not in extended:
        name = f"{_text(header[345:500])}/{name}"
    link = None
    if header[156] in _LINKS:  # a hard link starts at the top, and a symbolic one at its folder
        folder = "" if header[156] == _LINKS[0] else posixpath.dirname(name)
        link = posixpath.join(folder, _text(extended.get(b"linkpath") or header[157:257]))
    modified, check = _number(header[136:148]), isal_zlib.crc32(header)
    return name, Member(size=size, modified=modified, start=start, stop=start + _BLOCK + size, check=check, link=link)


def _is_header(block: bytes) -> bool:
    """Its checksum is the sum of its bytes, with spaces in its own place. Adler's sums of halves cannot overflow."""
    total = sum(isal_zlib.adler32(half, 0) & 0xFFFF for half in (block[:148] + block[156:264], block[264:]))
    try:
        return len(block) == _BLOCK and _number(block[148:156]) == total + 8 * ord(" ")
    except ValueError:
        return False


def _number(field: bytes) -> int:
    """Octal, unless the top bit marks it as binary."""
    if field[0] & 0x80:
        return int.from_bytes(field[1:], signed=field[0] == 0xFF)
    return int(field.partition(b"\0")[0].strip() or b"0", 8)


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="surrogateescape")


def _records(data: bytes) -> dict[bytes, bytes]:
    """Those of a pax header, each ``LENGTH KEY=VALUE`` and a line break."""
    found, start = {}, 0
    while start < len(data):
        space = data.index(b" ", start)
        if (stop := start + int(data[start:space])) <= space:
            raise ValueError
        key, _, found_value = data[space + 1 : stop - 1].partition(b"=")
        found[key], start = found_value, stop
    return found
