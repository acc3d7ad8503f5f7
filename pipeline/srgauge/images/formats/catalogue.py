"""The formats that are read, by signature.

Each reader is imported when its first file appears, so a job of PNG files never loads the others.
"""

import re
from collections.abc import Callable
from functools import cache

from srgauge.core.errors import PairError
from srgauge.images.formats.image import Blob, Image
from srgauge.storage import files
from srgauge.storage.files import File

Open = Callable[[Blob, int | None], Image]
"""Reads a file's header. The second argument is ``--channel-axis``."""


@cache
def _png() -> Open:
    from srgauge.images.formats.png import open_png

    return open_png


@cache
def _jpeg() -> Open:
    from srgauge.images.formats.jpeg import open_jpeg

    return open_jpeg


@cache
def _tiff() -> Open:
    from srgauge.images.formats.tiff import open_tiff

    return open_tiff


@cache
def _npy() -> Open:
    from srgauge.images.formats.raw import open_npy

    return open_npy


@cache
def _pnm() -> Open:
    from srgauge.images.formats.pnm import open_pnm

    return open_pnm


@cache
def _bmp() -> Open:
    from srgauge.images.formats.bitmaps import open_bmp

    return open_bmp


@cache
def _gif() -> Open:
    from srgauge.images.formats.bitmaps import open_gif

    return open_gif


@cache
def _webp() -> Open:
    from srgauge.images.formats.webp import open_webp

    return open_webp


@cache
def _avif() -> Open:
    from srgauge.images.formats.avif import open_avif

    return open_avif


_FORMATS = (
    (re.compile(rb"\x89PNG\r\n\x1a\n"), _png),
    (re.compile(rb"\xff\xd8\xff"), _jpeg),
    (re.compile(rb"II[*+]\0|MM\0[*+]"), _tiff),
    (re.compile(rb"\x93NUMPY"), _npy),
    (re.compile(rb"P[1-6][\s#]"), _pnm),
    (re.compile(rb"BM"), _bmp),
    (re.compile(rb"GIF8[79]a"), _gif),
    (re.compile(rb"RIFF....WEBP", re.DOTALL), _webp),
    (re.compile(rb"....ftyp.{0,32}avi[fs]", re.DOTALL), _avif),
)


def open_file(blob: Blob, channel_axis: int | None) -> Image:
    if not blob.size:
        raise PairError("is empty; copy or save it again")
    for signature, load in _FORMATS:
        if signature.match(blob.head):
            return load()(blob, channel_axis)
    from srgauge.images.formats.others import refusal

    raise refusal(blob.head, files.basename(blob.url))


def open_folder(folder: File, channel_axis: int | None) -> Image:
    from srgauge.images.formats.zarrs import open_zarr

    return open_zarr(folder, channel_axis)
