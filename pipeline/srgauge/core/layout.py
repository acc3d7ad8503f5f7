"""What is known of an image before its pixels are read, and the rule that finds its axes."""

import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region

Array = NDArray[Any]
"""An array of any sample type. NumPy's own types cannot say more without a cast at every operation."""

DataType = np.dtype[Any]
"""The type of its samples, which is known only once a file is open."""

MAX_CHANNELS = 4096
MAX_PIXELS = 1 << 40

_ROLES = {
    **dict.fromkeys(("y", "row", "rows", "height", "lat", "latitude"), "y"),
    **dict.fromkeys(("x", "col", "cols", "column", "columns", "width", "lon", "longitude"), "x"),
    **dict.fromkeys(("c", "s", "channel", "channels", "band", "bands", "rgb", "wavelength"), "c"),
    **dict.fromkeys(("t", "z", "time", "depth", "frame", "frames"), "stack"),
}


class Layout(NamedTuple):
    """Size and sample type. ``channels`` leaves out alpha, which is stored last.

    ``alpha`` is None, "straight" or "premultiplied". ``alpha_in_doubt`` says that it may be a band of data
    instead, as a TIFF's fourth sample may. ``peak`` is white, where a file declares it.
    """

    height: int
    width: int
    channels: int
    dtype: DataType
    alpha: str | None = None
    peak: float | None = None
    alpha_in_doubt: bool = False

    @property
    def bounds(self) -> Region:
        return Region(0, 0, self.height, self.width)

    @property
    def samples(self) -> int:
        """How many values a pixel has, with alpha."""
        return self.channels + 1 if self.alpha else self.channels

    @property
    def pixel_bytes(self) -> int:
        return self.samples * self.dtype.itemsize

    @property
    def opaque(self) -> float:
        """The alpha of a pixel that hides its background."""
        return self.peak or (float(np.iinfo(self.dtype).max) if self.dtype.kind in "iu" else 1.0)

    def with_alpha_as_band(self) -> "Layout":
        return self._replace(channels=self.channels + 1, alpha=None, alpha_in_doubt=False) if self.alpha else self

    def validated(self) -> "Layout":
        """This layout, if srgauge can score such an image."""
        if self.dtype.kind not in "biuf":
            raise PairError(f"holds {self.dtype} values; save real numbers")
        if not (self.height > 0 and self.width > 0 and self.channels > 0):
            raise PairError("has no pixels; save it again")
        if self.channels > MAX_CHANNELS or self.height * self.width > MAX_PIXELS:
            raise PairError(
                f"claims {self.width} x {self.height} pixels in {self.channels} channels, and the limits are "
                f"{MAX_PIXELS:,} pixels and {MAX_CHANNELS} channels; check the file, or split it"
            )
        return self


class Pixels(typing.Protocol):
    """Anything that gives up an image by region, as ``(y, x, channel)``."""

    @property
    def layout(self) -> Layout: ...

    def read(self, region: Region) -> Array: ...

    def valid(self, region: Region) -> Array | None:
        """Boolean ``(y, x)``, false where the image declares that it has no data. None if it has data throughout."""


class Axes(NamedTuple):
    """Which axes of a stored array are rows, columns and channels. All others have length 1."""

    y: int
    x: int
    channel: int | None

    def layout(self, shape: Sequence[int], dtype: DataType) -> Layout:
        channels = 1 if self.channel is None else shape[self.channel]
        return Layout(height=shape[self.y], width=shape[self.x], channels=channels, dtype=dtype).validated()

    def select(self, region: Region, dimensions: int) -> tuple[slice, ...]:
        """The index of ``region`` in the stored array."""
        cuts = {self.y: slice(region.top, region.bottom), self.x: slice(region.left, region.right)}
        return tuple(cuts.get(axis, slice(None)) for axis in range(dimensions))

    def arrange(self, array: Array) -> Array:
        """A view as ``(y, x, channel)``. It only transposes and indexes, so a Dask array stays lazy."""
        order = [axis for axis in self if axis is not None]
        spare = [axis for axis in range(array.ndim) if axis not in order]
        arranged: Array = array.transpose([*spare, *order])[(0,) * len(spare)]
        return arranged[:, :, None] if self.channel is None else arranged


def _stack(shape: Sequence[int]) -> PairError:
    return PairError(f"has shape {tuple(shape)}, which is a stack, volume or animation; save each image on its own")


def within_an_image(channel_axis: int) -> int:
    """The channel axis of each image in a batch. Users count with the batch's own axis or without it."""
    return {0: -3, 1: -3, 2: -1, 3: -1}.get(channel_axis, channel_axis)


def find_axes(shape: Sequence[int], names: Sequence[str | None] | None, channel_axis: int | None) -> Axes:
    """Find an array's axes from their names if it has them, and otherwise from ``channel_axis``."""
    roles = [_ROLES.get(str(name).lower()) for name in names or [None] * len(shape)]
    if any(role == "stack" and size > 1 for role, size in zip(roles, shape, strict=True)):
        raise _stack(shape)
    if "y" in roles and "x" in roles:
        y, x = roles.index("y"), roles.index("x")
        others = [axis for axis, size in enumerate(shape) if size > 1 and axis not in (y, x)]
        if len(others) > 1:
            raise _stack(shape)
        if not others or roles[others[0]] == "c":
            return Axes(y=y, x=x, channel=others[0] if others else None)
    if len(shape) < 2:
        raise PairError(f"has shape {tuple(shape)}, and an image needs rows and columns")
    if len(shape) == 2:
        return Axes(y=0, x=1, channel=None)
    if any(size > 1 for size in shape[:-3]):
        raise _stack(shape)
    last = list(range(len(shape)))[-3:]
    if "c" in roles[-3:]:
        channel_axis = roles[-3:].index("c")
    elif channel_axis is None and shape[-1] not in (1, 3):
        alpha = "; --transparency says whether a last channel is alpha" if shape[-1] in (2, 4) else ""
        raise PairError(
            f"has shape {tuple(shape)} and does not say which axis holds channels; name it with "
            f"--channel-axis or, if this is a stack, volume or animation, save each image on its own{alpha}"
        )
    elif len(shape) == 4 and channel_axis is not None:
        channel_axis = within_an_image(channel_axis)
    if channel_axis == 3:
        raise PairError(f"has shape {tuple(shape)}, so its --channel-axis cannot be 3; give -1 for the last")
    channel = last.pop(-1 if channel_axis is None else channel_axis)
    return Axes(y=last[0], x=last[1], channel=channel)


class InMemory(NamedTuple):
    """Pixels in memory, which cover ``region`` of an image. ``nodata`` is the value that marks a pixel invalid."""

    layout: Layout
    region: Region
    array: Array
    nodata: float | None = None

    def read(self, region: Region) -> Array:
        return self.array if region == self.region else self.array[region.within(self.region)]

    def valid(self, region: Region) -> Array | None:
        if self.nodata is None:
            return None
        # An integer may equal it in one band by chance, and a float may not.
        data: Array = self.read(region) != self.nodata
        valid = np.asarray(data.all(2) if self.layout.dtype.kind == "f" else data.any(2))
        return None if valid.all() else valid
