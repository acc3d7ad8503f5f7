"""The SSIM map of Dask arrays, as a lazy Dask array from the same kernel."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap
from dask.delayed import delayed
from dask.graph_manipulation import clone

from srgauge.core.geometry import Window
from srgauge.core.layout import Array, Held, Layout
from srgauge.metrics.blocks import score_block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.totals import Totals, merge


def lazy_map(comparison: Comparison, images: Sequence[Held], term: int) -> Any:
    """Map number ``term`` of a reference, a reconstruction and perhaps a mask, chunked as the first lazy one."""
    bounds, halo = comparison.bounds, comparison.halo
    origins = [*comparison.origins, comparison.origins[0] if images[-1].window != bounds else (0, 0)]
    cut: list[Any] = [
        image.array[bounds.move(*origin).within(image.window)] for image, origin in zip(images, origins, strict=False)
    ]
    model = next(array for array in cut if isinstance(array, da.Array))
    # A chunk narrower than the halo could not supply its neighbour's.
    chunks = [ensure_minimum_chunksize(max(halo, 1), lengths) for lengths in model.chunks[:2]]
    arrays = [da.asarray(array).rechunk((*chunks, -1)) for array in cut]
    haloed = [overlap(array, {0: halo, 1: halo, 2: 0}, "none") for array in arrays]
    edges = [list(accumulate(lengths, initial=0)) for lengths in chunks]
    block = partial(_block, comparison, [image.layout for image in images], origins, edges)

    verdict = None
    if comparison.survey and not comparison.ranges.given:
        # The default range can be refuted only by the whole image. A second pass over copies of the
        # inputs settles that first, without every chunk staying in memory until it is done.
        copies = [array.to_delayed() for array in clone(*haloed)]
        surveys = [
            delayed(block)([copy[(*index, 0)] for copy in copies], index, None)
            for index in np.ndindex(*haloed[0].numblocks[:2])
        ]
        verdict = delayed(_judge)(comparison, surveys)
    meta = np.empty((0, 0, 0), np.float32)
    draw = partial(_draw, block, edges, term)
    return da.map_blocks(_chunk, *haloed, draw=draw, verdict=verdict, chunks=(*chunks, (1,)), meta=meta)[:, :, 0]


def _judge(comparison: Comparison, surveys: list[Totals]) -> None:
    comparison.judge(merge(surveys))


def _chunk(*arrays: Array, draw: Any, verdict: None, block_id: tuple[int, ...] = ()) -> Any:
    return draw(arrays, block_id[:2])


def _core(edges: list[list[int]], index: tuple[int, ...]) -> Window:
    (rows, columns), (i, j) = edges, index
    return Window(rows[i], columns[j], rows[i + 1], columns[j + 1])


def _draw(block: Any, edges: list[list[int]], term: int, arrays: Sequence[Array], index: tuple[int, ...]) -> Array:
    maps = np.empty((4 if term else 1, *_core(edges, index).shape), np.float32)
    block(arrays, index, maps)
    return np.ascontiguousarray(maps[term, :, :, None])


def _block(
    comparison: Comparison,
    layouts: list[Layout],
    origins: list[tuple[int, int]],
    edges: list[list[int]],
    arrays: Sequence[Array],
    index: tuple[int, ...],
    maps: Array | None,
) -> Totals:
    core = _core(edges, index)
    window = core.grow(comparison.halo).clip(comparison.bounds)
    x, y, *mask = (
        Held(layout, window.move(*origin), array)
        for layout, origin, array in zip(layouts, origins, arrays, strict=False)
    )
    return score_block(comparison, x, y, mask[0] if mask else None, core, maps, with_ssim=maps is not None)
