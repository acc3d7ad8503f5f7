"""Zip files. ``zipfile`` reads the index. Members are read here: each in one request, and from any thread."""

import bz2
import calendar
import io
import lzma
import posixpath
import stat
import struct
import threading
import zipfile
from collections.abc import Iterator
from itertools import chain, pairwise

from isal import igzip_lib, isal_zlib

from srgauge.storage.copies import Copy, Cursor, ReadSpan
from srgauge.storage.failures import Lasting
from srgauge.storage.members import Damaged, Member, require_no_bomb, tidied
from srgauge.storage.store import Span

_HEADER = struct.Struct("<4s22xHH")
_LONGEST_HEADER = _HEADER.size + 2 * 0xFFFF
_LONGEST_LINK = 4096
_ENCRYPTED, _UTF8 = 0x1, 0x800
_UNIX_TIME = b"UT"
_PIECE = 32 << 20
_TAIL = 1 << 20
_COPIES = 8


class Zip:
    is_copied = False

    def __init__(self, url: str, read: ReadSpan, size: int) -> None:
        self._url, self._read = url, read
        self._copies: dict[Member, Copy] = {}
        self._copying = threading.Lock()
        self._header_lengths: dict[Member, int] = {}
        entries, end = _entries(read, size)
        entries.sort(key=lambda entry: entry.header_offset)
        self.members: dict[str, Member] = {}
        for entry, (start, stop) in zip(entries, pairwise([*(one.header_offset for one in entries), end]), strict=True):
            if start < 0 or start + _HEADER.size + entry.compress_size > stop:
                raise Damaged("its members overlap")
            if entry.flag_bits & _ENCRYPTED:
                raise Lasting("the archive is encrypted, so unpack it first")
            if not (name := _name(entry)).endswith("/"):
                member = Member(
                    size=entry.file_size,
                    modified=_modified(entry),
                    start=start,
                    stop=min(stop, start + _LONGEST_HEADER + entry.compress_size),
                    check=entry.CRC,
                    packed=entry.compress_size,
                    method=entry.compress_type,
                )
                if stat.S_ISLNK(entry.external_attr >> 16) and member.size <= _LONGEST_LINK:
                    target = _decoded(b"".join(self._whole(member)))
                    member = member._replace(link=posixpath.join(posixpath.dirname(name), target))
                self.members[tidied(name)] = member

    def state(self, member: Member) -> str:
        return f"{member.size}:{member.check}:{member.modified}"

    def stream(self, member: Member, span: Span | None) -> Iterator[bytes]:
        if span is None:
            yield from self._whole(member)
        elif member.method == zipfile.ZIP_STORED:
            first = member.start + self._header_length_of(member)
            yield self._read(first + min(span[0], member.packed), first + min(span[1], member.packed))
        else:
            yield self._copy(member).read(*span)

    def _header_length_of(self, member: Member) -> int:
        if member not in self._header_lengths:
            self._header_lengths[member] = _header_length(self._read(member.start, member.start + _HEADER.size))
        return self._header_lengths[member]

    def _copy(self, member: Member) -> Copy:
        """What is compressed can only be read from its start."""
        with self._copying:
            if member not in self._copies:
                copy = Copy(self._url, self._whole(member))
                self._copies = dict([*self._copies.items()][-_COPIES:]) | {member: copy}
            return self._copies[member]

    def _whole(self, member: Member) -> Iterator[bytes]:
        require_no_bomb(unpacked=member.size, packed=member.packed)
        head = self._read(member.start, min(member.stop, member.start + _PIECE))
        skip = _header_length(head)
        stop = member.start + skip + member.packed
        rest = (self._read(start, min(start + _PIECE, stop)) for start in range(member.start + _PIECE, stop, _PIECE))
        size = checksum = 0
        for piece in _unpacked(member, memoryview(head)[skip : skip + member.packed], rest):
            size, checksum = size + len(piece), isal_zlib.crc32(piece, checksum)
            if size > member.size:
                raise Damaged("a member is longer than it claims")
            yield piece
        if (size, checksum) != (member.size, member.check):
            raise Damaged("a checksum is wrong")


def _entries(read: ReadSpan, size: int) -> tuple[list[zipfile.ZipInfo], int]:
    """The index, and where it starts. ``zipfile`` finds it by several small reads of the file's end."""
    first = max(size - _TAIL, 0)
    tail = read(first, size)

    def cached(start: int, stop: int) -> bytes:
        return tail[start - first : stop - first] if start >= first else read(start, stop)

    try:
        with zipfile.ZipFile(io.BufferedReader(Cursor(cached, size))) as archive:
            return archive.infolist(), archive.start_dir
    except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error) as error:
        raise Damaged(str(error)) from None


def _header_length(head: bytes) -> int:
    if len(head) < _HEADER.size or not head.startswith(b"PK\3\4"):
        raise Damaged("a member is not where the index puts it")
    _, name, extra = _HEADER.unpack_from(head)
    return int(_HEADER.size + name + extra)


def _unpacked(member: Member, head: memoryview, rest: Iterator[bytes]) -> Iterator[bytes]:
    decoder: igzip_lib.IgzipDecompressor | bz2.BZ2Decompressor | lzma.LZMADecompressor
    if member.method == zipfile.ZIP_STORED:
        yield from chain([bytes(head)], rest)
        return
    if member.method == zipfile.ZIP_DEFLATED:
        decoder = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
    elif member.method == zipfile.ZIP_BZIP2:
        decoder = bz2.BZ2Decompressor()
    elif member.method == zipfile.ZIP_LZMA:  # an .lzma file has the same properties, and then a length
        decoder = lzma.LZMADecompressor(lzma.FORMAT_ALONE)
        head = memoryview(bytes(head[4:9]) + b"\xff" * 8 + head[9:])
    else:
        name = zipfile.compressor_names.get(member.method, f"method {member.method}")  # type: ignore[attr-defined]
        raise Lasting(f"the archive is compressed with {name}, so unpack it or pack it again with deflate")
    most = min(member.size + 1, _PIECE)
    pieces: Iterator[bytes | memoryview] = chain([head], rest)
    for packed in pieces:
        while not decoder.eof and (packed or not decoder.needs_input):
            try:
                piece, packed = decoder.decompress(packed, most), b""
            except MemoryError:
                raise
            except Exception as error:  # each codec has exceptions of its own
                raise Damaged(str(error)) from None
            if not piece:
                break
            yield piece


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename.replace("\\", "/")  # as PowerShell once wrote them
    return name if entry.flag_bits & _UTF8 or name.isascii() else _decoded(name.encode("cp437", "replace"), name)


def _decoded(name: bytes, otherwise: str = "") -> str:
    """Linux and macOS write UTF-8 without saying so."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return otherwise


def _modified(entry: zipfile.ZipInfo) -> int:
    """Without the exact time, there is only what the writer's clock showed. Every machine must read that alike."""
    extra = entry.extra
    while len(extra) >= 9:
        if extra.startswith(_UNIX_TIME) and extra[4] & 1:
            return int.from_bytes(extra[5:9], "little")
        extra = extra[4 + int.from_bytes(extra[2:4], "little") :]
    year, month, day, *clock = entry.date_time
    return calendar.timegm((year, min(max(month, 1), 12), 1, *clock)) + (day - 1) * 86400
