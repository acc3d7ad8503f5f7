"""The SSIM map of Dask arrays, as a lazy Dask array from the same kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap
from dask.delayed import delayed
from dask.graph_manipulation import clone

from srgauge.core.geometry import Region
from srgauge.core.layout import Array, InMemory
from srgauge.metrics.blocks import Images, mask_origin
from srgauge.metrics.comparison import Comparison, Origin
from srgauge.metrics.psnr_ssim import Canvas, PsnrSsim
from srgauge.metrics.totals import Totals, measure_block, merge

_NO_PIXELS = np.empty((0, 0, 0), np.float32)


@dataclass(frozen=True, kw_only=True)
class _Chunks:
    """Works on the chunks of one pair. ``sides`` describes the images, and ``edges`` the chunks' rows and columns."""

    comparison: Comparison
    sides: list[InMemory]
    origins: list[Origin]
    edges: list[list[int]]
    halo: int
    term: int

    def _block(self, arrays: Sequence[Array], index: tuple[int, ...]) -> tuple[Images, Region]:
        (rows, columns), i, j = self.edges, index[0], index[1]
        core = Region(rows[i], columns[j], rows[i + 1], columns[j + 1])
        region = core.grow(self.halo).clip(self.comparison.bounds)
        placed = zip(self.sides, self.origins, arrays, strict=True)
        return Images(*(side._replace(region=region.move(*at), array=array) for side, at, array in placed)), core

    def survey(self, arrays: Sequence[Array], index: tuple[int, ...]) -> Totals:
        return measure_block(self.comparison, *self._block(arrays, index), measures=())

    def judge(self, surveys: list[Totals]) -> float:
        """Refuse the pair, or return the reference's maximum."""
        survey = merge(surveys).survey
        self.comparison.with_maximum(survey.reference.high).judge(survey)
        return survey.reference.high

    def draw(self, *arrays: Array, maximum: float, block_id: tuple[int, ...] = ()) -> Array:
        comparison, (images, core) = self.comparison.with_maximum(maximum), self._block(arrays, block_id)
        maps = np.empty((4 if self.term else 1, *core.shape), np.float32)
        measure_block(comparison, images, core, [PsnrSsim()], Canvas(maps, core))
        return np.ascontiguousarray(maps[self.term, :, :, None])


def lazy_map(comparison: Comparison, images: Sequence[InMemory], term: int) -> da.Array:
    """Map number ``term`` of a reference, a reconstruction and perhaps a mask, chunked as the first lazy one."""
    bounds, halo, origins = comparison.bounds, PsnrSsim().halo(comparison), list(comparison.origins)
    if len(images) > 2:
        origins.append(mask_origin(images[2].layout, comparison))
    cut = [image.array[bounds.move(*at).within(image.region)] for image, at in zip(images, origins, strict=True)]
    model = da.asarray(next(array for array in cut if isinstance(array, da.Array)))
    # A chunk narrower than the halo could not supply its neighbour's.
    sizes = [ensure_minimum_chunksize(max(halo, 1), lengths) for lengths in model.chunks[:2]]
    haloed = [overlap(da.asarray(array).rechunk((*sizes, -1)), {0: halo, 1: halo, 2: 0}, "none") for array in cut]
    chunks = _Chunks(
        comparison=comparison,
        sides=[image._replace(array=_NO_PIXELS) for image in images],
        origins=origins,
        edges=[list(accumulate(lengths, initial=0)) for lengths in sizes],
        halo=halo,
        term=term,
    )
    maximum: object = 0.0
    if comparison.may_be_refused:
        # Only the whole image can refute a range. A first pass over copies of the inputs settles that,
        # without every chunk staying in memory until it is done.
        copies = [array.to_delayed() for array in clone(*haloed)]
        surveys = [
            delayed(chunks.survey)([copy[(*index, 0)] for copy in copies], index)
            for index in np.ndindex(*haloed[0].numblocks[:2])
        ]
        maximum = delayed(chunks.judge)(surveys)
    drawn: da.Array = da.map_blocks(chunks.draw, *haloed, maximum=maximum, chunks=(*sizes, (1,)), meta=_NO_PIXELS)[
        :, :, 0
    ]
    return drawn
