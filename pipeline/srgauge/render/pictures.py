"""Draw maps and images as 8-bit RGB, on fixed scales, reducing large ones in bounded memory."""

import contextlib
import logging
import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from srgauge.analysis.evidence import Evidence
from srgauge.analysis.matching import matching_keys
from srgauge.core.errors import RequestError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.engine.scoring import Readers
from srgauge.images.encoders import encode
from srgauge.images.formats.zarrs import ZarrArray
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.transparency import flatten, split_alpha
from srgauge.runs.columns import Row, find_rows
from srgauge.runs.lookup import rows_named
from srgauge.runs.stored import StoredRun, table_of

log = logging.getLogger("srgauge")

DIFFERENCE_SPAN = 0.2
"""The change in SSIM that is drawn at full strength."""

MAX_PIXELS = 64 << 20
_REDUCED_SIDE = 4096
_STEP = 1024

# Colours at even steps from 0 to 1, then the colour of unscored pixels, which is never on the scale.
# viridis and magma are Stefan van der Walt's and Nathaniel Smith's (CC0); the last is ColorBrewer's RdBu.
_SCALES = {
    "gray": ("000000 ffffff", "4a78c2"),
    "viridis": ("440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725", "808080"),
    "magma": ("000004 1d1147 51127c 832681 b73779 e75263 fc8961 fec488 fcfdbf", "808080"),
    "difference": ("67001f d6604d ffffff 4393c3 053061", "808080"),
}

Read = Callable[[Region], Array]


def _rgb(code: str) -> Array:
    return np.frombuffer(bytes.fromhex(code), np.uint8)


def colorize(values: Array, scale: str) -> Array:
    """``(y, x)`` values as colours: 0 and below darkest and 1 brightest, or for a difference, red where it fell."""
    stops, unscored = _SCALES[scale]
    colours = np.array([_rgb(code) for code in stops.split()])
    table = np.column_stack([np.interp(np.arange(256), np.linspace(0, 255, len(colours)), one) for one in colours.T])
    table = np.vstack([np.rint(table).astype(np.uint8), _rgb(unscored)])
    levels = 0.5 + values / (2 * DIFFERENCE_SPAN) if scale == "difference" else values
    indices = np.nan_to_num(np.rint(levels.clip(0, 1) * 255), nan=256).astype(np.uint16)
    return np.asarray(table.take(indices, axis=0))


def fitted(region: Region, side: int) -> tuple[int, int]:
    """The shape of ``region`` when reduced to at most ``side`` pixels a side."""
    factor = min(side / max(region.shape), 1)
    return max(round(region.shape[0] * factor), 1), max(round(region.shape[1] * factor), 1)


def reduce(read: Read, region: Region, shape: tuple[int, int], step: tuple[int, int] = (_STEP, _STEP)) -> Array:
    """The mean of the values under each of ``shape`` pixels, NaN left out. It reads one ``step`` at a time."""
    sums: Array | None = None
    counts: Array | None = None
    for cell in region.split(step):
        values = read(cell)
        if sums is None:
            sums = np.zeros((*shape, *values.shape[2:]), np.float32)
            counts = None if shape == region.shape else np.zeros_like(sums)
        if counts is None:
            sums[cell.within(region)] = values
            continue
        present = ~np.isnan(values)
        parts, target = [np.where(present, values, 0), present], []
        for axis, span in enumerate(cell.within(region)):
            bins = np.arange(span.start, span.stop) * shape[axis] // region.shape[axis]
            starts = np.flatnonzero(np.diff(bins, prepend=-1))
            parts = [np.add.reduceat(part, starts, axis, np.float32) for part in parts]
            target.append(slice(bins[0], bins[-1] + 1))
        sums[tuple(target)] += parts[0]
        counts[tuple(target)] += parts[1]
    assert sums is not None
    with np.errstate(invalid="ignore"):
        reduced: Array = sums if counts is None else sums / counts
    return reduced


def map_reader(array: ZarrArray, baseline: "ZarrArray | None" = None) -> Read:
    """Reads a map a part at a time, less the baseline's if there is one."""

    def read(part: Region) -> Array:
        index = slice(part.top, part.bottom), slice(part.left, part.right)
        values = np.asarray(array[index])
        return values if baseline is None else values - np.asarray(baseline[index])

    return read


def image_reader(images: Readers, comparison: Comparison, side: int) -> Read:
    """Reads one side in the compared images' coordinates, as RGB from 0 to 1. Many bands show their mean."""
    image, layout = images[side], comparison.layouts[side]
    span, black = comparison.ranges.reconstruction if side else comparison.ranges.reference
    assert image

    def read(part: Region) -> Array:
        pixels, alpha = split_alpha(image.read(part.move(*comparison.origins[side])), layout)
        shown = (pixels.astype(np.float32) - black) / span
        shown = flatten(shown, alpha, layout, white=1, transparency=comparison.handling.transparency)
        return shown if layout.channels == 3 else shown.mean(2, keepdims=True).repeat(3, 2)

    return read


def as_bytes(shown: Array) -> Array:
    """What an ``image_reader`` gives, in 8 bits. NaN is grey."""
    pixels: Array = np.rint(np.nan_to_num(shown, nan=0.5).clip(0, 1) * 255).astype(np.uint8)
    return pixels


def baseline_row(run: StoredRun, row: Row, baseline: StoredRun) -> Row:
    """The baseline's row for the same pair, if its map can be set against the run's."""
    named = rows_named(table_of(baseline), row["name"])
    (partner,) = find_rows(pa.Table.from_pylist([row], named.schema), named, matching_keys(run, baseline))
    if partner < 0:
        raise RequestError(f"{baseline.name} has no row for {row['name']} under {row['protocol']}; check the baseline")
    earlier = table_of(baseline).rows([named["number"][partner].as_py()])[0]
    if earlier["status"] == "ok" and any(earlier[name] != row[name] for name in ("reference_hash", "height", "width")):
        raise RequestError(
            f"the reference or the size of {row['name']} differs in {baseline.name}, so the maps do not compare"
        )
    return earlier


def draw_map(
    run: StoredRun,
    row: Row,
    *,
    component: str = "ssim",
    colormap: str = "gray",
    baseline: StoredRun | None = None,
    region: Region | None = None,
    size: int | None = None,
) -> bytes:
    """A row's map as a PNG: at the image's size, or ``region`` of it, or reduced to ``size``."""
    with contextlib.ExitStack() as stack:
        sides = [(run, row)] + ([(baseline, baseline_row(run, row, baseline))] if baseline else [])
        arrays = [stack.enter_context(contextlib.closing(Evidence(*side, component))).map() for side in sides]
        bounds = Region(0, 0, *arrays[0].shape)
        region = region or bounds
        if region.empty or region.clip(bounds) != region:
            raise RequestError(f"--region must lie within the map, which is {bounds.right} x {bounds.bottom} pixels")
        shape = fitted(region, size or max(region.shape))
        if math.prod(shape) > MAX_PIXELS:
            shape = fitted(region, _REDUCED_SIDE)
            log.warning(
                "the map is too large for one picture, so it is reduced to %d x %d; see --region",
                *shape[::-1],
            )
        step = [chunk * math.ceil(_STEP / chunk) for chunk in arrays[0].chunks]
        values = reduce(map_reader(*arrays), region, shape, (step[0], step[1]))
    picture = np.empty((*shape, 3), np.uint8)
    for top in range(0, shape[0], 256):
        picture[top : top + 256] = colorize(values[top : top + 256], "difference" if baseline else colormap)
    return encode(picture, ".png", compress_level=3)
