"""Pass a block through a network a few rows at a time, so that no layer is ever held whole.

A layer holds back only the rows that its next window needs. So nothing is computed twice, and bands stay in the cache.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import torch
import xxhash
from torch import Tensor

from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.metrics.blocks import Block
from srgauge.metrics.learned import convolving, runtime
from srgauge.metrics.learned.networks import Layer, Network, Part
from srgauge.metrics.scaling import scaled
from srgauge.metrics.workspace import Workspace

# Both networks learned on ImageNet's colours, less their mean and over their deviation.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_FIRST_CHANNELS = 64
_BAND_VALUES = {"cpu": 1 << 20, "cuda": 1 << 23}


class _Band(NamedTuple):
    """Some rows of a layer, as ``(y, x, channel)``. The reconstruction is the last side, and may be the only one."""

    region: Region
    sides: Sequence[Tensor]


class _Stage:
    """A layer at work. It takes the bands of ``given`` in order, and gives those of ``needed``."""

    def __init__(self, layer: Layer, parameters: Mapping[str, Tensor], *, given: Region, needed: Region) -> None:
        self._layer, self._parameters, self._given, self._left = layer, parameters, given, needed
        self._held: list[_Band] = []
        self._least, self._rows = 1, 1  # it waits until it can give this many features, in a multiple of this many rows
        if layer.kind == "convolve":
            self._least += _BAND_VALUES[runtime.device().type] // layer.channels
            self._rows = convolving.ROWS_AT_ONCE

    def push(self, band: _Band) -> _Band | None:
        layer, output = self._layer, self._left
        if output.empty:
            return None
        self._held.append(band)
        ready = (band.region.bottom + layer.padding - layer.size) // layer.stride + 1
        if ready < output.bottom and band.region.bottom < self._given.bottom:
            output = output._replace(bottom=ready - (ready - output.top) % self._rows)
            if output.shape[0] * output.shape[1] < self._least:
                return None
        self._left = self._left._replace(top=output.bottom)
        window, next_window = layer.window(output), layer.window(self._left)
        rest = next_window._replace(bottom=band.region.bottom).clip(self._given)
        # One side at a time, so that a value does not depend on whether the reference's features were kept.
        sides = range(len(band.sides))
        result = _Band(output, [_apply(layer, self._parameters, self._gathered(window, side)) for side in sides])
        self._held = [] if rest.empty else [_Band(rest, [self._gathered(rest, side) for side in sides])]
        return result

    def _gathered(self, region: Region, side: int) -> Tensor:
        """The held inputs in ``region``, with zeros beyond the image."""
        first = self._held[0]
        if first.region == region:
            return first.sides[side]
        inputs = first.sides[side].new_empty((*region.shape, first.sides[side].shape[2]))
        rows, columns = region.clip(self._given).within(region)
        inputs[: rows.start] = inputs[rows.stop :] = inputs[:, : columns.start] = inputs[:, columns.stop :] = 0
        for band in self._held:
            if not (part := band.region.clip(region)).empty:
                inputs[part.within(region)] = band.sides[side][part.within(band.region)]
        return inputs


def compare_features(
    network: Network, parameters: Mapping[str, Tensor], block: Block, area: Region
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """A tap's number, and some of its features for the reference and the reconstruction, each as ``(n, channel)``.

    In all these are the features that are centred on a kept pixel of the core. The network sees only ``area``.
    """
    parts = [part for part in network.parts(area.shape, block.core.relative_to(area)) if not part.needed.empty]
    if not parts:
        return
    taps = [place for place, part in enumerate(parts) if part.layer.tapped]
    # Features at full size are half of all, and the quickest to compute again. Only the later ones are kept.
    first_kept = max([place + 1 for place in taps if parts[place].grid.step == 1], default=0)
    later = {place: parts[place] for place in taps if place >= first_kept}
    workspace, key = block.workspace, _key(network, block, area)
    recalled = cast(dict[int, Tensor], workspace.kept.get(key, {})) if workspace else {}
    keeping = _room_for(later, workspace) if workspace and not recalled else {}

    for place, band in _bands(parts, parameters, block, area, both_until=first_kept if recalled else len(parts)):
        part = parts[place]
        own = band.region.clip(part.own)
        if own.empty:
            continue
        index, y = own.within(part.own), band.sides[-1][own.within(band.region)]
        x = recalled[place][index] if place in recalled else band.sides[0][own.within(band.region)]
        if place in keeping:
            keeping[place][index] = x
        counted = None if block.kept is None else block.kept[part.grid.centres(own, block.region.relative_to(area))]
        if counted is None or counted.any():
            yield taps.index(place), _rows_of(x, counted), _rows_of(y, counted)
    if workspace and keeping:
        workspace.kept[key] = keeping


def _bands(
    parts: Sequence[Part], parameters: Mapping[str, Tensor], block: Block, area: Region, both_until: int
) -> Iterator[tuple[int, _Band]]:
    """Every band of every layer, with the layer's place. The reference goes only as far as ``both_until``."""
    stages = [
        _Stage(part.layer, parameters, given=before.needed, needed=part.needed)
        for before, part in pairwise([parts[0], *parts])
    ]
    for band in _pixels(block, area, parts[0].needed):
        for place, stage in enumerate(stages):
            result = stage.push(band if place < both_until else _Band(band.region, band.sides[-1:]))
            if result is None:
                break
            yield place, (band := result)


def _key(network: Network, block: Block, area: Region) -> Hashable:
    """All that decides the reference's features."""
    arrays = [block.reference] if block.kept is None else [block.reference, block.kept]
    hashes = [xxhash.xxh3_128_digest(np.ascontiguousarray(array).data) for array in arrays]
    return network, area, block.core, block.region, block.reference_range, *hashes


def _room_for(parts: Mapping[int, Part], workspace: Workspace) -> dict[int, Tensor]:
    """For their features, if those are to be kept. Keeping the bands themselves would leave the heap full of gaps."""
    shapes = {place: (*part.own.shape, part.layer.channels) for place, part in parts.items()}
    if not workspace.reserve(4 * sum(map(math.prod, shapes.values()))):
        return {}
    return {place: torch.empty(shape, dtype=torch.float32, device=runtime.device()) for place, shape in shapes.items()}


def _rows_of(features: Tensor, counted: Array | None) -> Tensor:
    if counted is None or counted.all():
        return features.flatten(0, 1)
    return features[torch.tensor(counted.copy(), device=features.device)]


def _pixels(block: Block, area: Region, needed: Region) -> Iterator[_Band]:
    """Left-out pixels take the mean colour, which is what the first convolution sees beyond the image's edge."""
    rows = _BAND_VALUES[runtime.device().type] // (_FIRST_CHANNELS * needed.shape[1]) + 2
    for top in range(needed.top, needed.bottom, rows):
        band = needed._replace(top=top, bottom=min(top + rows, needed.bottom))
        x, y, kept = block.cut(band.move(area.top, area.left))
        sides = scaled(x, block.reference_range, 3, kept, _MEAN), scaled(y, block.reconstruction_range, 3, kept, _MEAN)
        yield _Band(band, [torch.from_numpy(side).to(runtime.device()) for side in sides])


def _apply(layer: Layer, parameters: Mapping[str, Tensor], inputs: Tensor) -> Tensor:
    """``inputs`` include their padding."""
    if layer.kind == "pixels":
        return inputs
    if layer.kind == "standardise":
        return (inputs - inputs.new_tensor(_MEAN)).div_(inputs.new_tensor(_DEVIATION))
    if layer.kind == "convolve":
        weight, bias = parameters[f"{layer.name}.weight"], parameters[f"{layer.name}.bias"]
        return convolving.convolve(inputs, weight, bias, layer.stride).relu_()
    if layer.kind == "max-pool":
        for axis in (0, 1):
            inputs = reduce(torch.maximum, inputs.unfold(axis, layer.size, layer.stride).unbind(-1))
        return inputs
    squares = inputs.square()  # the root of their mean under a Hann window, whose weights are 1, 2, 1
    for axis in (0, 1):
        before, centre, after = squares.unfold(axis, layer.size, layer.stride).unbind(-1)
        squares = (before + after).add_(centre, alpha=2)
    return squares.div_(16).add_(1e-12).sqrt_()
