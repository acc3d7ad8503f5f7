"""The items of an AVIF file's container, with their properties and data."""

import io
from collections.abc import Iterator
from typing import NamedTuple


class Item(NamedTuple):
    """One coded image, or a grid of them. ``properties`` are the contents of its boxes, by name."""

    properties: dict[bytes, bytes]
    data: bytes
    cells: list["Item"]


class _Fields(io.BytesIO):
    def number(self, size: int) -> int:
        if len(data := self.read(size)) < size:
            raise ValueError("an AVIF box ends early")
        return int.from_bytes(data)


def primary_item(data: bytes) -> Item:
    meta = dict(_boxes(next(body for name, body in _boxes(data) if name == b"meta")[4:]))
    properties, contents = _properties(meta[b"iprp"]), _contents(meta[b"iloc"], data, meta.get(b"idat", b""))
    primary = int.from_bytes(meta[b"pitm"][4:])
    cells = [
        Item(properties[cell], data=contents[cell], cells=[]) for cell in _cells(meta.get(b"iref", b"\0"), primary)
    ]
    return Item(properties[primary], data=contents[primary], cells=cells)


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start + 8 <= len(data):
        size, body = int.from_bytes(data[start : start + 4]) or len(data) - start, start + 8
        if size == 1:
            size, body = int.from_bytes(data[body : body + 8]), body + 8
        yield data[start + 4 : start + 8], data[body : start + size]
        start += max(size, 8)


def _properties(box: bytes) -> dict[int, dict[bytes, bytes]]:
    boxes = list(_boxes(box))
    known = list(_boxes(dict(boxes)[b"ipco"]))
    found = {}
    for fields in (_Fields(body) for name, body in boxes if name == b"ipma"):
        version, wide = fields.number(1), fields.number(3) & 1
        for _ in range(fields.number(4)):
            item = fields.number(4 if version else 2)
            indices = [fields.number(2) & 0x7FFF if wide else fields.number(1) & 0x7F for _ in range(fields.number(1))]
            found[item] = dict(known[index - 1] for index in indices if index)
    return found


def _contents(box: bytes, file: bytes, inline: bytes) -> dict[int, bytes]:
    """The first extent of each item, which holds its headers."""
    fields = _Fields(box)
    version = fields.number(4) >> 24
    (offset_size, length_size), (base_size, index_size) = divmod(fields.number(1), 16), divmod(fields.number(1), 16)
    id_size, found = 4 if version == 2 else 2, dict[int, bytes]()
    for _ in range(fields.number(id_size)):
        item = fields.number(id_size)
        source = inline if version and fields.number(2) & 15 == 1 else file
        fields.number(2)
        base = fields.number(base_size)
        for _ in range(fields.number(2)):
            fields.number(index_size if version else 0)
            start, length = base + fields.number(offset_size), fields.number(length_size)
            found.setdefault(item, source[start : start + min(length or len(source), 1 << 16)])
    return found


def _cells(box: bytes, grid: int) -> list[int]:
    id_size = 4 if box[0] else 2
    for name, body in _boxes(box[4:]):
        fields = _Fields(body)
        if name == b"dimg" and fields.number(id_size) == grid:
            return [fields.number(id_size) for _ in range(fields.number(2))]
    return []
