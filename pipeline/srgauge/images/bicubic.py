"""The baseline of every paper's table, as an image source: a reference shrunk and enlarged by MATLAB's ``imresize``."""

from functools import partial
from typing import NamedTuple

import xxhash

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.identity import BICUBIC
from srgauge.core.layout import Array, Pixels
from srgauge.images.formats.image import Image
from srgauge.images.reader import DerivedReader, Header, Reader
from srgauge.images.resampling.holes import filled, with_data
from srgauge.images.resampling.launch import resample
from srgauge.images.resampling.taps import enlarging, shrinking
from srgauge.images.sources import ImageSource, Opener

_VERSION = "1"  # raising it makes every bicubic row score again


class Bicubic(NamedTuple):
    """The pair's reference, trimmed to a multiple of ``scale``, shrunk by it and enlarged again. It is never stored."""

    scale: int
    weight: int = 0

    @classmethod
    def of(cls, reference: ImageSource, scale: int) -> "Bicubic":
        return cls(scale=scale, weight=reference.weight // 2)

    @property
    def url(self) -> str:
        return f"{BICUBIC} x{self.scale}"

    @property
    def state(self) -> str:
        return _VERSION

    @property
    def versioned(self) -> bool:
        return True

    @property
    def modified(self) -> None:
        return None

    @property
    def derived(self) -> bool:
        return True

    @property
    def budget(self) -> None:
        return None

    def open(self, opener: Opener) -> Reader:
        reference = opener.reference()
        layout, scale = reference.layout, self.scale
        if min(layout.height, layout.width) < scale:
            raise PairError(
                f"{reference.file.url} is {layout.width} x {layout.height}, too small to shrink {scale} times; "
                "check the scale"
            )
        image = Image(
            layout=layout._replace(height=layout.height // scale * scale, width=layout.width // scale * scale),
            codec=BICUBIC,
            read=partial(bicubic, reference, scale),
            piece_shape=reference.header.piece_shape,
        )
        return DerivedReader(reference, image, digest=xxhash.xxh3_128_digest(f"{self.url} {self.state}".encode()))

    def flags(self, header: Header) -> tuple[str, ...]:
        return ()

    def again(self) -> "Bicubic":
        return self


def bicubic(reference: Pixels, scale: int, region: Region) -> Array:
    """A region of the baseline. It reads only the part of the reference that the region depends on."""
    layout = reference.layout
    height, width = layout.height // scale, layout.width // scale
    up_rows = enlarging(range(region.top, region.bottom), scale, height)
    up_columns = enlarging(range(region.left, region.right), scale, width)
    rows, columns = shrinking(up_rows.span, scale, height * scale), shrinking(up_columns.span, scale, width * scale)

    reach = 4 * scale  # two small pixels for each of the two resizings
    around = region.grow(2 * reach).clip(Region(0, 0, height * scale, width * scale))  # holes look as far again
    reference.read(region.grow(2 * reach).clip(layout.bounds))  # with what is trimmed, which is hashed next
    pixels, known = reference.read(around), with_data(reference, around)
    if known is not None:
        pixels = filled(pixels, known, reach)
    small = resample(pixels, rows.starting_at(around.top), columns.starting_at(around.left), layout.peak)
    return resample(
        small, up_rows.starting_at(up_rows.span.start), up_columns.starting_at(up_columns.span.start), layout.peak
    )
