"""The stored samples of a TIFF. Only the strips or tiles in a region are fetched."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from tifffile import TiffFile, TiffFrame, TiffPage, TiffPageSeries

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Axes, Layout
from srgauge.images.formats import old_jpeg
from srgauge.images.formats.image import Blob, Image, cut_short, if_several, require_holdable
from srgauge.images.formats.raw import raw_image
from srgauge.images.formats.tiff_codecs import decode_piece

_TRAILER = 16  # GDAL repeats a tile's last bytes after it, and writers pad to even offsets


def all_pages(tiff: TiffFile) -> Iterator[TiffPage]:
    """Every directory, and those that hang from it."""
    for index in range(len(tiff.pages)):
        page = tiff.pages[index].aspage()
        yield page
        yield from (child.aspage() for child in page.pages or ())


def shape_of_pieces(page: TiffPage) -> tuple[int, int]:
    return (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)


def first_piece(blob: Blob, page: TiffPage) -> bytes:
    """The bytes of the first strip or tile that was written."""
    start, count = next(span for span in zip(page.dataoffsets, page.databytecounts, strict=False) if all(span))
    return blob.ranges([(start, start + count)])[0]


def stored_image(blob: Blob, series: TiffPageSeries, axes: Axes, fill: float) -> Image:
    """The samples as they are stored. Pieces that a sparse file leaves out read as ``fill``."""
    key, layout = series.keyframe, axes.layout(series.shape, series.dtype)
    pages = [page for page in series if page is not None]
    if len(pages) < len(series):
        raise PairError("lacks some of its planes, which may be in other files; save the image as one file")
    sparse = _check_pieces(blob, key, pages)
    if not sparse and series.dataoffset is not None and key.bitspersample == 8 * layout.dtype.itemsize:
        dtype = layout.dtype.newbyteorder(">" if key.parent.byteorder == ">" else "<")
        return raw_image(blob, "tiff", series.dataoffset, series.shape, dtype, axes)
    if old_jpeg.is_scattered(blob, key):
        return old_jpeg.open_scattered(blob, key, layout)
    as_pages = series.axes[axes.y] + series.axes[axes.x] == "YX" and axes.y < axes.x
    if as_pages and layout.bounds.shape == (key.imagelength, key.imagewidth):
        piece_shape = shape_of_pieces(key)
        require_holdable(layout, piece_shape)
        return Image(
            layout, "tiff", _piece_reader(blob, pages, layout, fill), piece_shape=if_several(piece_shape, layout)
        )
    return Image(require_holdable(layout), "tiff", _series_reader(blob, series, pages, axes, fill))


def _check_pieces(blob: Blob, key: TiffPage, pages: Sequence[TiffPage | TiffFrame]) -> bool:
    """Refuse a file that has lost pieces, which tifffile would pad. Return whether it leaves some out on purpose."""
    sparse = False
    for page in pages:
        offsets, counts = page.dataoffsets, page.databytecounts
        if len(counts) < math.prod(key.chunked) or len(offsets) != len(counts):
            raise _unfinished()
        if max(map(operator.add, offsets, counts)) > blob.size:
            raise cut_short()
        if not (all(counts) and all(offsets)):
            sparse = True
            if any(bool(offset) != bool(count) for offset, count in zip(offsets, counts, strict=True)):
                raise _unfinished()
    # Writers fill in the table of pieces last. One that died leaves it empty, or leaves pieces that it does not list.
    if sparse and not any(any(page.databytecounts) for page in pages) and not key.is_mask:
        raise _unfinished()
    if sparse and blob.size > max(map(_end_of, all_pages(key.parent))) + _TRAILER:
        raise _unfinished()
    return sparse


def _unfinished() -> PairError:
    return PairError("has tiles or strips that were never written; save it again")


def _end_of(page: TiffPage) -> int:
    """Where the last byte that a directory accounts for ends."""
    form = page.parent.tiff
    directory = page.offset + form.tagnosize + len(page.tags) * form.tagsize + form.offsetsize
    values = [tag.valueoffset + tag.valuebytecount for tag in page.tags.values()]
    return max(directory, *values, *map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))


def _piece_reader(
    blob: Blob, pages: Sequence[TiffPage | TiffFrame], layout: Layout, fill: float
) -> Callable[[Region], Array]:
    key = pages[0].keyframe
    assert key is not None
    (planes, _, _, _, samples), (rows, columns) = key.shaped, shape_of_pieces(key)
    down, across = -(-layout.height // rows), -(-layout.width // columns)

    def read(region: Region) -> Array:
        # Planar files stay planar in memory, which the kernel reads fastest.
        out = np.empty((len(pages) * planes, *region.shape, samples), layout.dtype)
        cells = list(region.split((rows, columns)))
        for plane, target in enumerate(out):
            page = pages[plane // planes]
            first = plane % planes * down * across
            indices = [first + cell.top // rows * across + cell.left // columns for cell in cells]
            spans = [(page.dataoffsets[i], page.dataoffsets[i] + page.databytecounts[i]) for i in indices]
            fetched = iter(blob.ranges([span for span in spans if span[1]]))
            for cell, index, (_, stop) in zip(cells, indices, spans, strict=True):
                if stop:
                    top, left = cell.top - cell.top % rows, cell.left - cell.left % columns
                    piece = decode_piece(key, next(fetched), index, page.jpegtables)
                    target[cell.within(region)] = piece[cell.within(Region(top, left, top, left))]
                else:
                    target[cell.within(region)] = fill
        return out[0] if len(out) == 1 else out[..., 0].transpose(1, 2, 0)

    return read


def _series_reader(
    blob: Blob, series: TiffPageSeries, pages: Sequence[TiffPage | TiffFrame], axes: Axes, fill: float
) -> Callable[[Region], Array]:
    """For an array whose rows and columns are not those of its pages."""
    key = series.keyframe
    layout = Layout(height=key.imagelength, width=key.imagewidth, channels=key.samplesperpixel, dtype=series.dtype)

    def read(region: Region) -> Array:
        planes = np.stack([_piece_reader(blob, [page], layout, fill)(layout.bounds) for page in pages])
        planes = np.moveaxis(planes, 3, 1) if key.shaped[0] > 1 else planes
        return axes.arrange(planes.reshape(series.shape))

    return read
