"""What a TIFF's stored samples mean: grey or RGB values, alpha, and their depth."""

import re

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, Layout
from srgauge.images.formats.image import Calibration, Image, unsupported
from srgauge.images.formats.tiff_codecs import yields_rgb
from srgauge.images.formats.tiff_pieces import shape_of_pieces

_ALPHAS = {EXTRASAMPLE.UNASSALPHA: "straight", EXTRASAMPLE.ASSOCALPHA: "premultiplied"}
_SIGNIFICANT_BITS = re.compile(r"<(?:\w+:)?Pixels\b[^>]*\bSignificantBits=[\"'](\d+)")
_PHOTOMETRIC_TAG = 262
_GLANCE_PIXELS = 1 << 20
_IMAGEJ_SIGNED = Calibration(scales=(1.0,), offsets=(-32768.0,))


def with_values(image: Image, page: TiffPage, declared_bits: int | None) -> Image:
    """Turn stored samples into grey or RGB values, and find their peak."""
    layout, bits, photometric = image.layout, page.bitspersample, page.photometric
    if _PHOTOMETRIC_TAG not in page.tags and bits > 1:  # tifffile assumes a fax, in which 0 is white
        photometric = PHOTOMETRIC.MINISBLACK
    if photometric == PHOTOMETRIC.PALETTE and layout.channels == 1:
        colours = _palette(page)
        layout = layout._replace(channels=3, dtype=colours.dtype)
        return image._replace(layout=layout, convert=lambda stored: colours[_indices(stored)[:, :, 0]])
    if (photometric == PHOTOMETRIC.MINISWHITE or bits < 8) and layout.dtype.kind in "bu" and bits <= 16:
        return _with_levels(image, page, inverted=photometric == PHOTOMETRIC.MINISWHITE)
    if not (
        photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.MASK)
        or (photometric == PHOTOMETRIC.SEPARATED and layout.channels >= 4)
        or (photometric == PHOTOMETRIC.YCBCR and yields_rgb(page))
    ):
        name = getattr(photometric, "name", photometric)
        raise unsupported(f"stores {name} colour in {page.samplesperpixel} samples", "save it as RGB or grey")
    if image.calibration == _IMAGEJ_SIGNED and layout.dtype == np.uint16 and page.is_imagej:
        layout = layout._replace(dtype=np.dtype(np.int16))
        return image._replace(layout=layout, convert=lambda stored: (stored ^ 0x8000).view(np.int16), calibration=None)
    bits = min(bits, declared_bits or bits, _significant_bits(page) or bits)
    if layout.dtype.kind == "u" and bits < 8 * layout.dtype.itemsize:
        return image._replace(layout=layout._replace(peak=2.0**bits - 1))
    return image


def with_alpha(image: Image, page: TiffPage) -> Image:
    """Find alpha among a page's samples. Writers tag bands as alpha, and leave alpha untagged."""
    layout, samples = image.layout, page.samplesperpixel
    alpha = _tagged_alpha(page)
    if not alpha and page.photometric == PHOTOMETRIC.RGB and samples == 4:
        if page.extrasamples:  # "unspecified", as both a band and the padding of RGBX are
            image, corner = _first_pixels(image, page)
            alpha = "straight" if (corner[:, :, -1] == layout.opaque).all() else None
        else:
            alpha = "straight"
    if not alpha:
        return image
    return image._replace(layout=layout._replace(channels=samples - 1, alpha=alpha, alpha_in_doubt=samples > 2))


def imagej_calibration(page: TiffPage) -> Calibration | None:
    """ImageJ's function from samples to values. Function 0 is a straight line."""
    fields = (page.parent.imagej_metadata or {}) if page.is_imagej else {}
    if "cf" not in fields or "c0" not in fields:
        return None
    coefficients = [float(fields[f"c{index}"]) for index in range(10) if f"c{index}" in fields]
    if fields["cf"] == 0 and len(coefficients) == 2:
        return Calibration.linear(scales=coefficients[1:], offsets=coefficients[:1])
    return Calibration(curve=f"ImageJ's function {fields['cf']} with coefficients {coefficients}")


def _tagged_alpha(page: TiffPage) -> str | None:
    return _ALPHAS.get(EXTRASAMPLE(page.extrasamples[-1])) if page.extrasamples and page.samplesperpixel > 1 else None


def _significant_bits(page: TiffPage) -> int | None:
    found = _SIGNIFICANT_BITS.search(page.parent.ome_metadata or "")
    return int(found[1]) if found else None


def _indices(stored: Array) -> Array:
    return stored.view(np.uint8) if stored.dtype == bool else stored


def _palette(page: TiffPage) -> Array:
    if page.colormap is None:
        raise ValueError("it has no palette")
    colours: Array = page.colormap.T
    if not (colours % 257).any() or not (colours % 256).any():  # 8-bit colours, widened in either usual way
        return (colours >> 8).astype(np.uint8)
    return colours.astype(np.uint8) if colours.max() < 256 else colours  # or not widened at all


def _with_levels(image: Image, page: TiffPage, *, inverted: bool) -> Image:
    """Stretch samples over the whole range of 8 or 16 bits."""
    dtype = np.dtype("u1" if page.bitspersample <= 8 else "u2")
    levels = np.rint(np.linspace(0, np.iinfo(dtype).max, 1 << page.bitspersample)).astype(dtype)
    table, alpha = levels[::-1] if inverted else levels, _tagged_alpha(page)

    def convert(stored: Array) -> Array:
        values: Array = table[_indices(stored)]
        if alpha:  # never inverted
            values[:, :, -1] = levels[_indices(stored)[:, :, -1]]
        return values

    return image._replace(layout=image.layout._replace(dtype=dtype), convert=convert)


def _first_pixels(image: Image, page: TiffPage) -> tuple[Image, Array]:
    """The values of the first strip or tile, and an image that will not decode them again if they are all of it."""
    layout: Layout = image.layout
    region = Region(0, 0, *shape_of_pieces(page)).clip(layout.bounds) if image.piece_shape else layout.bounds
    if image.piece_shape == (1, layout.width):  # an uncompressed strip may be of any size
        region = region.clip(Region(0, 0, -(-_GLANCE_PIXELS // layout.width), layout.width))
    stored = image.read(region)
    values = image.convert(stored) if image.convert else stored
    return (image if image.piece_shape else image._replace(read=lambda region: stored)), values
