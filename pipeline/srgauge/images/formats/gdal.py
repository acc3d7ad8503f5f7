"""What GDAL records of a TIFF, in its tags and in the files beside it: nodata, scale and offset, and depth."""

import math
import os
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffPage

from srgauge.core.errors import StorageError
from srgauge.core.layout import Array, DataType, Layout
from srgauge.images.formats.image import Calibration, Directions
from srgauge.storage import archives, files
from srgauge.storage.files import File

_METADATA, _NODATA = 42112, 42113
_PIXEL_SCALE, _TRANSFORMATION = 33550, 34264
_SINGLE = np.finfo(np.float32)

_Items = dict[tuple[str, int | None], str]
"""Values by name and band. The band is None for what concerns the whole image."""


class Metadata(NamedTuple):
    """``nodata`` has one value for each band, which is None if that band has none."""

    nodata: tuple[float | None, ...]
    calibration: Calibration | None = None
    bits: int | None = None
    lossless: bool = False


def sidecar(url: str, page: TiffPage, suffix: str) -> File | None:
    """The file beside a TIFF. On a remote store, where asking is slow, only a GeoTIFF is expected to have one."""
    if files.is_local(url) and not archives.is_in_the_path(url):
        return files.find(url + suffix) if os.access(url + suffix, os.F_OK) else None  # the quickest "no"
    if not (page.is_geotiff or files.is_local(url)) or "?" in url:
        return None
    try:
        return files.find_file(files.join(files.parent(url), files.basename(url) + suffix))
    except StorageError as error:
        if error.inaccessible:  # a bucket that cannot be listed answers so for what is absent
            return None
        raise


def read_metadata(url: str, page: TiffPage, bands: int) -> Metadata:
    """As in GDAL, an ``.aux.xml`` file overrides the tags."""
    items: _Items = {}
    if text := page.tags.valueof(_METADATA):
        items |= _tag_items(text)
    if auxiliary := sidecar(url, page, ".aux.xml"):
        items |= _auxiliary_items(files.read(auxiliary.url))
    everywhere = _number(page.tags.valueof(_NODATA))
    if not items:
        return Metadata(nodata=(everywhere,) * bands)

    def per_band(name: str, default: float) -> list[float]:
        found = [_number(items.get((name, band))) for band in range(bands)]
        return [default if value is None else value for value in found]

    nodata = [_number(items["nodata", band]) if ("nodata", band) in items else everywhere for band in range(bands)]
    if len(colour := items.get(("nodata_values", None), "").split()) == bands:
        nodata = [_number(value) for value in colour]
    return Metadata(
        nodata=tuple(nodata),
        calibration=Calibration.linear(scales=per_band("scale", 1), offsets=per_band("offset", 0)),
        bits=int(_number(items.get(("nbits", 0)) or items.get(("nbits", None))) or 0) or None,
        lossless=items.get(("compression_reversibility", None)) == "LOSSLESS",
    )


def directions(page: TiffPage) -> Directions:
    """Whether map coordinates grow down the rows and along the columns."""
    if (scale := page.tags.valueof(_PIXEL_SCALE)) is not None:
        return Directions.of_steps(down=-scale[1], across=scale[0])
    if (matrix := page.tags.valueof(_TRANSFORMATION)) is not None:
        matrix = np.ravel(matrix)
        return Directions.of_steps(down=matrix[5], across=matrix[0])
    return Directions()


def sparse_fill(nodata: float | None, dtype: DataType) -> float:
    """What GDAL reads where a sparse file has no tile."""
    if nodata is None:
        return 0
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        return min(max(nodata, -largest), largest) if math.isfinite(nodata) else nodata
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return 0 if math.isnan(nodata) else round(min(max(nodata, low), high))


def has_data(stored: Array, nodata: tuple[float | None, ...], layout: Layout) -> Array:
    """False where every band of an integer pixel is nodata, or any band of a float pixel.

    In integers the nodata value is also an ordinary one, which a single band may well take.
    """
    floats = stored.dtype.kind == "f"
    bands = stored.shape[2] - 1 if layout.alpha else stored.shape[2]
    missing = np.full(stored.shape[:2], not floats)
    for band in range(bands):
        if floats:
            missing |= _is_nodata(stored[:, :, band], nodata[band])
        else:
            missing &= _is_nodata(stored[:, :, band], nodata[band])
    if layout.alpha_in_doubt:  # it counts as a band, except where it looks like alpha
        last = stored[:, :, -1]
        if floats:
            missing |= _is_nodata(last, nodata[-1]) & (last != layout.opaque)
        else:
            missing &= _is_nodata(last, nodata[-1]) | (last == layout.opaque)
    return ~missing


def _is_nodata(band: Array, nodata: float | None) -> Array:
    if nodata is None:
        return np.zeros(band.shape, bool)
    if math.isnan(nodata):
        return np.asarray(np.isnan(band))
    if band.dtype.kind != "f" or math.isinf(nodata):
        return np.asarray(band == nodata)
    # The tag is text, so it may be rounded: the largest float is often written with six digits.
    slack = 1e-5 if math.isclose(abs(nodata), _SINGLE.max, rel_tol=1e-5) else 2 * float(_SINGLE.eps)
    ends = [band.dtype.type(sparse_fill(nodata * (1 + side * slack), band.dtype)) for side in (-1, 1)]
    return np.asarray((band >= min(ends)) & (band <= max(ends)))


def _number(text: str | None) -> float | None:
    """Integers stay integers, since 64 bits do not fit in a float. What is no number declares nothing."""
    text = (text or "").strip().replace(",", ".")
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return None


def _parsed(text: str | bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError:  # GDAL, too, goes on without it
        return ElementTree.Element("empty")


def _tag_items(text: str) -> _Items:
    """A user's own item named "scale" has no role, and is left out."""
    items = {}
    for item in _parsed(text).iter("Item"):
        name, band = (item.get("role") or item.get("name", "")).lower(), item.get("sample")
        if item.get("role") or name not in ("scale", "offset", "nodata"):
            items[name, int(band) if band else None] = item.text or ""
    return items


def _auxiliary_items(text: bytes) -> _Items:
    root = _parsed(text)
    items: _Items = {}
    if colour := root.findtext("Metadata/MDI[@key='NODATA_VALUES']"):
        items["nodata_values", None] = colour
    for band in root.iter("PAMRasterBand"):
        for name, element in (("nodata", "NoDataValue"), ("scale", "Scale"), ("offset", "Offset")):
            if value := band.findtext(element):
                items[name, int(band.get("band", 1)) - 1] = value
    return items
