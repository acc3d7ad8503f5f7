"""Read a pair as scoring does: a patch of it to examine, or all of it with some slips undone."""

import math
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from srgauge.analysis.faults.detection import SMALLEST, Patch
from srgauge.analysis.faults.slips import PixelSlip, Shift
from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.datasets.pairs import Pair
from srgauge.engine.scoring import Scorer
from srgauge.engine.work import Context, Item, RowRequest
from srgauge.images.reader import read_together
from srgauge.metrics.blocks import Block, Images, read_block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.psnr_ssim import PsnrSsim
from srgauge.metrics.totals import Totals, measure_block, merge
from srgauge.runs.settings import Settings

_PATCH = 768
_PATCH_SAMPLES = 4 * _PATCH**2
_PSNR = PsnrSsim(with_ssim=False)


class OpenPair:
    """``comparisons`` has one for each protocol of ``settings``. They may differ only in colour and crop."""

    def __init__(self, pair: Pair, settings: Settings) -> None:
        scorer = Scorer(Context(settings=settings, measures=(_PSNR,), run="", scratch=""))
        rows = [RowRequest("", place, measures=(0,), with_map=False) for place in range(len(settings.protocols))]
        self._readers = readers = scorer.open(pair)
        self._images, plan = Images(*readers), scorer.plan(Item(0, pair, tuple(rows)), readers)
        self._tiling = plan.tiling
        self.comparisons: list[Comparison] = []
        for comparison in plan.comparisons:
            if isinstance(comparison, str):
                raise PairError(comparison)
            self.comparisons.append(comparison)
        self._first = self.comparisons[0]
        if plan.is_survey:
            survey = merge([measure_block(self._first, self._images, core, []) for core in self._cores(0)]).survey
            self.comparisons = [one.with_maximum(survey.reference.high) for one in self.comparisons]
            self._first = self.comparisons[0]

    def _cores(self, halo: int) -> Iterator[Region]:
        bounds = self._first.bounds
        for tile in bounds.split(self._tiling.tile):
            read_together([reader for reader in self._readers if reader], tile.grow(halo))
            yield from tile.split(self._tiling.chunk_of(*bounds.shape))

    def patch(self) -> Patch | None:
        """The middle of the reference, if there is enough of it. References of one size give the same part."""
        height, width = self._first.layouts[0].bounds.shape
        side = min(_PATCH, math.isqrt(_PATCH_SAMPLES // self._first.channels))
        top, left = max(height - side, 0) // 2, max(width - side, 0) // 2
        region = Region(top, left, top + side, left + side).clip(self._first.bounds)
        if min(region.shape) < SMALLEST:
            return None
        block = read_block(self._first, self._images, region, 0)
        kept = np.ones(region.shape, bool) if block.kept is None else block.kept
        if kept.sum() < SMALLEST**2:
            return None
        return Patch(
            reference=_scaled(block.reference, block.reference_range, block.kept),
            reconstruction=_scaled(block.reconstruction, block.reconstruction_range, block.kept),
            kept=kept,
        )

    def psnr_without(self, slips: Sequence[PixelSlip]) -> list[float]:
        """Under each protocol. What a shift has pushed over the edge is left out."""
        shift = next((slip for slip in slips if isinstance(slip, Shift)), Shift(0, 0))
        shown, parts = shift.shown(self._first.bounds), [list[Totals]() for _ in self.comparisons]
        for core in self._cores(shift.halo):
            block = _without(read_block(self._first, self._images, core, shift.halo), slips)
            for comparison, own in zip(self.comparisons, parts, strict=True):
                if not (scored := core.clip(comparison.area).clip(shown)).empty:
                    own.append(Totals(block.survey, {_PSNR.name: _PSNR.sums(comparison, block._replace(core=scored))}))
        return [
            cast(float, _PSNR.finish(comparison, merge(own).sums[_PSNR.name])["psnr"]) if own else math.nan
            for comparison, own in zip(self.comparisons, parts, strict=True)
        ]


def _scaled(pixels: Array, white: float, kept: Array | None) -> Array:
    scaled = np.divide(pixels, white, dtype=np.float32, order="C")
    return scaled if kept is None else np.where(kept[:, :, None], scaled, np.float32(0))


def _without(block: Block, slips: Sequence[PixelSlip]) -> Block:
    """The result is not rounded again, since a program without the slips would round only once."""
    if not slips:
        return block
    white = block.reconstruction_range
    pixels = np.nan_to_num(np.divide(block.reconstruction, white, dtype=np.float64, order="C"), posinf=0, neginf=0)
    for slip in slips:
        pixels = slip.undo(pixels)
    pixels = np.round(pixels * white, 9 - math.ceil(math.log10(white)))  # so that an exact copy is identical
    return block._replace(reconstruction=pixels, near=False)
