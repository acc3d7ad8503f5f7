"""TIFF and BigTIFF: find the one image in a file, and what the file says of it. tifffile parses the directories."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout, find_axes
from srgauge.images.formats import gdal, others, tiff_codecs, tiff_samples
from srgauge.images.formats.image import Blob, Image, animated
from srgauge.images.formats.tiff_pieces import all_pages, first_piece, stored_image

_ORIENTATION, _DNG_VERSION = 274, 50706


def open_tiff(blob: Blob, channel_axis: int | None) -> Image:
    tiff = TiffFile(blob.open())
    if others.is_camera_raw(blob.head, blob.url) or _holds_sensor_data(tiff):
        raise others.camera_raw()
    series = _main_series(tiff)
    page = series.keyframe
    tiff_codecs.require_decodable(page)
    axes = find_axes(series.shape, list(series.axes), channel_axis)
    metadata = gdal.read_metadata(blob.url, page, bands=axes.layout(series.shape, series.dtype).channels)
    image = stored_image(blob, series, axes, fill=gdal.sparse_fill(metadata.nodata[0], series.dtype))
    codec = tiff_codecs.describe(page, partial(first_piece, blob, page), declared_lossless=metadata.lossless)
    orientation = int(page.tags.valueof(_ORIENTATION, 1))
    image = image._replace(
        codec=codec.name,
        lossy=codec.lossy,
        subsampling=codec.subsampling,
        orientation=orientation if 1 <= orientation <= 8 else 1,
        calibration=metadata.calibration or tiff_samples.imagej_calibration(page),
        directions=partial(gdal.directions, page),
    )
    image = tiff_samples.with_values(image, page, declared_bits=metadata.bits)
    if axes.channel is not None and series.axes[axes.channel] == "S":
        image = tiff_samples.with_alpha(image, page)
    return image._replace(valid=_Validity(blob, series, image.layout, metadata.nodata))


def _holds_sensor_data(tiff: TiffFile) -> bool:
    first = tiff.pages.first
    pages = [first, *(first.pages or ())]
    kinds = {page.aspage().photometric for page in pages}
    return _DNG_VERSION in first.tags or bool(kinds & {PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW})


def _main_series(tiff: TiffFile) -> TiffPageSeries:
    """Thumbnails, pyramid levels and masks are not images of their own, and nor are a slide's label and overview."""
    found = tiff.series
    if len(found) == 1 or tiff.is_svs:
        return found[0]
    full = [series for series in found if not (series.keyframe.is_reduced or series.keyframe.is_mask)]
    if len(full) != 1:
        raise animated(len(full or found))
    return full[0]


class _Validity:
    """A pixel is valid unless the nodata value or the mask band says otherwise."""

    def __init__(self, blob: Blob, series: TiffPageSeries, layout: Layout, nodata: tuple[float | None, ...]) -> None:
        self._blob, self._series, self._layout, self._nodata = blob, series, layout, nodata

    @cached_property
    def _read_mask(self) -> Callable[[Region], Array] | None:
        return _mask_band(self._blob, self._series)  # only references are asked, so it is looked for late

    def __call__(self, region: Region, stored: Array) -> Array | None:
        parts = []
        if any(value is not None for value in self._nodata):
            parts.append(gdal.has_data(stored, self._nodata, self._layout))
        if self._read_mask:
            parts.append(np.asarray(self._read_mask(region).any(axis=2)))
        return np.logical_and.reduce(parts) if parts else None


def _mask_band(blob: Blob, series: TiffPageSeries) -> Callable[[Region], Array] | None:
    """The reader of the mask that is inside the file or beside it. Overviews have smaller masks of their own."""
    key = series.keyframe
    tiff, size = key.parent, (key.imagelength, key.imagewidth)
    if len(tiff.pages) > len(series) or key.subifds:
        for page in all_pages(tiff):
            if page.is_mask and page.offset != key.offset and (page.imagelength, page.imagewidth) == size:
                return _mask_reader(blob, page)
    if beside := gdal.sidecar(blob.url, key, ".msk"):
        blob = Blob(beside)
        page = TiffFile(blob.open()).pages.first
        if (page.imagelength, page.imagewidth) != size:
            raise PairError("has a .msk file of another size beside it; remove that file or write it again")
        return _mask_reader(blob, page)
    return None


def _mask_reader(blob: Blob, page: TiffPage) -> Callable[[Region], Array]:
    series = TiffPageSeries([page], page.shape, page.dtype, page.axes)
    mask = stored_image(blob, series, find_axes(page.shape, list(page.axes), None), fill=0)
    if mask.piece_shape:
        return mask.read
    bounds = mask.layout.bounds
    whole = cache(partial(mask.read, bounds))
    return lambda region: whole()[region.within(bounds)]
