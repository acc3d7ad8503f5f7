"""One plane of both images, in the form that the compiled passes read, and the passes that need no region."""

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, DataType
from srgauge.metrics.blocks import Block
from srgauge.metrics.color import GRAY, Plane
from srgauge.metrics.kernel.records import ROUNDINGS, Differences, Halving, Samples
from srgauge.native import code

_AS_IT_IS = Plane()
_UNMIXED = (0.0, 0.0, 0.0, 0.0)


class PlanePair(NamedTuple):
    """A rectangle of one plane on both sides. Samples are converted as they are loaded, and white is ``peak``.

    ``origin`` is a value to take samples from, which keeps sums of squares exact enough far from zero.
    ``near`` says that all values keep near the range. ``pixels`` holds the memory that the records point to.
    """

    reference: Samples
    reconstruction: Samples
    mask: Samples | None
    kept: Array | None
    shape: tuple[int, int]
    peak: float
    origin: float
    near: bool
    pixels: tuple[Array, Array]

    @property
    def mask_address(self) -> int:
        return 0 if self.mask is None else ctypes.addressof(self.mask)


@cache
def compiled(name: str, *variant: object) -> Callable[[int], None]:
    """A pass that takes the address of its record."""
    return code.function(f"srgauge.metrics.kernel.{name}", *variant)


def _samples(pixels: Array, plane: Plane = _AS_IT_IS, *, gain: float = 1, divisor: float = 1) -> Samples:
    rows, step, hop = pixels.strides
    if pixels.shape[2] == 1:
        hop = 0  # a grey image stands for all three channels
    samples = Samples.from_buffer_copy(_unplaced(pixels.dtype, (rows, step, hop), plane, gain, divisor))
    samples.address = pixels.ctypes.data + plane.channel * hop
    return samples


@lru_cache(maxsize=1024)
def _unplaced(dtype: DataType, strides: tuple[int, int, int], plane: Plane, gain: float, divisor: float) -> Samples:
    """All but the address. Filling a record takes longer than copying one, which matters to small images."""
    size, (rows, step, hop) = dtype.itemsize, strides
    mixed, (red, green, blue, offset) = plane.mix is not None, plane.mix or _UNMIXED
    known_step = step // size if size <= step <= 4 * size else 0
    variant = dtype.str, known_step, mixed and hop == size, gain != divisor, mixed, ROUNDINGS[plane.rounding]
    return Samples(
        loader=code.address("srgauge.metrics.kernel.loader", *variant),
        row_stride=rows // size,
        pixel_stride=step // size,
        channel_stride=hop // size,
        gain=gain,
        divisor=divisor,
        red=red,
        green=green,
        blue=blue,
        offset=offset,
    )


def _mask(kept: Array | None) -> Samples | None:
    return None if kept is None else _samples(kept.view(np.uint8)[:, :, None])


def plane_pair(block: Block, plane: Plane, region: Region) -> PlanePair:
    """``region`` of a block. A mixed plane has a range of 255, and a stored one the reference's."""
    x, y, kept = block.cut(region)
    peak = 255 if plane.mix else block.reference_range
    return PlanePair(
        reference=_samples(x, plane, gain=peak, divisor=block.reference_range),
        reconstruction=_samples(y, GRAY if plane.to_gray else plane, gain=peak, divisor=block.reconstruction_range),
        mask=_mask(kept),
        kept=kept,
        shape=region.shape,
        peak=peak,
        origin=block.offset * peak * (sum(plane.mix[:3]) if plane.mix else 1),
        near=block.near,
        pixels=(x, y),
    )


def halved(pair: PlanePair) -> PlanePair:
    """The 2 x 2 means, an odd side repeating its last pixel. A mean is kept if all four of its pixels are."""
    height, width = pair.shape
    shape = (height + 1) // 2, (width + 1) // 2
    precision = "float32" if pair.near else "float64"  # as the SSIM kernel chooses
    x, y = np.empty((2, *shape, 1), precision)
    for samples, target in ((pair.reference, x), (pair.reconstruction, y)):
        job = Halving(samples=ctypes.addressof(samples), height=height, width=width, target=target.ctypes.data)
        compiled("halving", precision)(ctypes.addressof(job))
    kept = pair.kept
    if kept is not None:
        kept = np.pad(kept, ((0, height % 2), (0, width % 2)), "edge")
        kept = kept[::2] & kept[1::2]
        kept = kept[:, ::2] & kept[:, 1::2]
    return pair._replace(
        reference=_samples(x), reconstruction=_samples(y), mask=_mask(kept), kept=kept, shape=shape, pixels=(x, y)
    )


class PixelSums(NamedTuple):
    """Sums over the kept pixels of one plane, in the reference's units."""

    pixels: float
    absolute_error: float
    squared_error: float
    reference_sum: float
    reference_squares: float


def pixel_sums(block: Block, plane: Plane) -> PixelSums:
    """The sums over a block's core. The measures that ask for the same plane share one pass."""
    if plane not in block.sums:
        pair = plane_pair(block, plane, block.core)
        job = Differences(
            reference=ctypes.addressof(pair.reference),
            reconstruction=ctypes.addressof(pair.reconstruction),
            mask=pair.mask_address,
            height=pair.shape[0],
            width=pair.shape[1],
        )
        compiled("differences", pair.mask is not None)(ctypes.addressof(job))
        unit = block.reference_range / pair.peak
        block.sums[plane] = PixelSums(
            pixels=job.pixels,
            absolute_error=job.absolute_error * unit,
            squared_error=job.squared_error * unit**2,
            reference_sum=job.reference_sum * unit,
            reference_squares=job.reference_squares * unit**2,
        )
    return PixelSums(*block.sums[plane])
