"""The layers of AlexNet and VGG16, and which part of each layer a region of an image needs."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from srgauge.core.geometry import NOWHERE, Region

Kind = Literal["pixels", "standardise", "convolve", "max-pool", "l2-pool"]


class Layer(NamedTuple):
    """One step with a square window. A convolution is followed by ReLU, and ``name`` is that of its weights.

    The two images are compared at each layer that is ``tapped``.
    """

    kind: Kind
    channels: int
    size: int = 1
    stride: int = 1
    padding: int = 0
    name: str = ""
    tapped: bool = False

    def window(self, region: Region) -> Region:
        """The inputs of the outputs in ``region``. It may reach into the padding."""
        top, left, bottom, right = (edge * self.stride - self.padding for edge in region)
        return Region(top, left, bottom + self.size - self.stride, right + self.size - self.stride)


class Grid(NamedTuple):
    """Where a layer's features lie: feature ``i`` is centred on pixel ``offset + i * step`` of either axis."""

    step: int
    offset: int
    reach: int  # how many pixels a feature sees on its farther side

    def features_in(self, pixels: Region) -> Region:
        return Region(*(-((self.offset - edge) // self.step) for edge in pixels))

    def centres(self, features: Region, within: Region) -> tuple[slice, slice]:
        """Where these features' pixels lie in an array that holds ``within``."""
        top, left, bottom, right = (self.offset + edge * self.step for edge in features)
        rows, columns = Region(top, left, bottom, right).within(within)
        return slice(rows.start, rows.stop, self.step), slice(columns.start, columns.stop, self.step)


class Part(NamedTuple):
    """A layer's share of a core. ``own`` is what the core adds up, and ``needed`` includes what later layers see."""

    layer: Layer
    grid: Grid
    own: Region
    needed: Region


class Network(NamedTuple):
    layers: tuple[Layer, ...]

    @property
    def taps(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.tapped]

    @property
    def weight_names(self) -> tuple[str, ...]:
        return tuple(f"{layer.name}.{part}" for layer in self.layers if layer.name for part in ("weight", "bias"))

    @property
    def halo(self) -> int:
        return max(grid.reach for grid in self._grids())

    def parts(self, shape: tuple[int, int], core: Region) -> list[Part]:
        """Each layer's, for an image of this shape. A feature belongs to the core that holds its centre."""
        parts, wanted = [], NOWHERE
        for layer, grid, bounds in reversed(list(zip(self.layers, self._grids(), self._bounds(shape), strict=True))):
            own = grid.features_in(core).clip(bounds) if layer.tapped else NOWHERE
            needed = _hull(own, wanted.clip(bounds))
            parts.append(Part(layer, grid, own, needed))
            wanted = NOWHERE if needed.empty else layer.window(needed)
        return parts[::-1]

    def _grids(self) -> Iterator[Grid]:
        step, offset, reach = 1, 0, 0
        for layer in self.layers:
            offset += step * ((layer.size - 1) // 2 - layer.padding)
            reach += step * (layer.size // 2)
            step *= layer.stride
            yield Grid(step, offset, reach)

    def _bounds(self, shape: tuple[int, int]) -> Iterator[Region]:
        height, width = shape
        for layer in self.layers:
            height, width = ((side + 2 * layer.padding - layer.size) // layer.stride + 1 for side in (height, width))
            yield Region(0, 0, height, width)


def _hull(one: Region, other: Region) -> Region:
    if one.empty or other.empty:
        return other if one.empty else one
    return Region(*map(min, one[:2], other[:2]), *map(max, one[2:], other[2:]))


def _convolution(place: int, channels: int, *, size: int = 3, tapped: bool) -> Layer:
    return Layer("convolve", channels, size=size, padding=size // 2, name=f"features.{place}", tapped=tapped)


def vgg16(pool: Layer, *, taps_pixels: bool) -> Network:
    """Its five stages, each tapped at its end, with ``pool`` between them."""
    stages = {64: (0, 2), 128: (5, 7), 256: (10, 12, 14), 512: (17, 19, 21)}.items()
    layers = [Layer("pixels", 3, tapped=taps_pixels), Layer("standardise", 3)]
    for channels, places in (*stages, (512, (24, 26, 28))):
        layers += [_convolution(place, channels, tapped=place == places[-1]) for place in places]
        layers.append(pool._replace(channels=channels))
    return Network(tuple(layers[:-1]))


VGG16 = vgg16(Layer("max-pool", 0, size=2, stride=2), taps_pixels=False)
ALEXNET = Network(
    (
        Layer("pixels", 3),
        Layer("standardise", 3),
        Layer("convolve", 64, size=11, stride=4, padding=2, name="features.0", tapped=True),
        Layer("max-pool", 64, size=3, stride=2),
        _convolution(3, 192, size=5, tapped=True),
        Layer("max-pool", 192, size=3, stride=2),
        _convolution(6, 384, tapped=True),
        _convolution(8, 256, tapped=True),
        _convolution(10, 256, tapped=True),
    )
)
