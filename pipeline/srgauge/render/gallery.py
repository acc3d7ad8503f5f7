"""Show pairs side by side, each with its worst region magnified."""

import base64
import contextlib
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from srgauge.analysis.evidence import Evidence
from srgauge.core.errors import SrgaugeError
from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.images.encoders import encode
from srgauge.images.formats.zarrs import ZarrArray
from srgauge.render.pictures import Read, as_bytes, colorize, fitted, image_reader, map_reader, reduce
from srgauge.runs.columns import Row, pair_label
from srgauge.runs.stored import StoredRun

_OVERVIEW = 420
_DETAIL = 56


class Panel(NamedTuple):
    """Two data URLs: the whole picture reduced, and its worst region pixel for pixel."""

    caption: str
    overview: str
    detail: str


class Exhibit(NamedTuple):
    """``box`` is the worst region's left, top, width and height in percent. ``notes`` say what cannot be shown."""

    title: str
    row: Row
    earlier: Row | None
    panels: list[Panel]
    box: tuple[float, ...]
    notes: list[str]


def exhibit(run: StoredRun, row: Row, baseline: StoredRun | None = None, earlier: Row | None = None) -> Exhibit:
    """Reference, reconstruction and map. With a baseline's row, also its reconstruction and the change."""
    pictures: dict[str, tuple[Read, str | None]] = {}
    notes: list[str] = []
    panels: list[Panel] = []
    box: tuple[float, ...] = ()
    with contextlib.ExitStack() as stack:

        def gather(source: StoredRun, source_row: Row, captions: dict[int, str], whose: str) -> "ZarrArray | None":
            array = None
            try:
                evidence = stack.enter_context(contextlib.closing(Evidence(source, source_row)))
                array = evidence.map()
                images = evidence.images()
                pictures.update({caption: (image_reader(*images, side), None) for side, caption in captions.items()})
            except SrgaugeError as error:
                notes.append(f"{whose} images cannot be shown: {error}.")
            return array

        array = gather(run, row, {0: "Reference", 1: "Reconstruction"}, "The")
        old = gather(baseline, earlier, {1: "Baseline"}, "The baseline's") if baseline and earlier else None
        if array is not None:
            pictures["SSIM map"] = guide = map_reader(array), "gray"
            if old is not None:
                pictures["Change in SSIM (red is worse)"] = guide = map_reader(array, old), "difference"
            bounds = Region(0, 0, row["height"], row["width"])
            region = _worst_region(guide[0], bounds)
            box = tuple(
                100 * length / whole
                for length, whole in zip(
                    (region.left, region.top, *region.shape[::-1]), bounds.shape[::-1] * 2, strict=True
                )
            )
            order = sorted(pictures, key=lambda caption: {"Reference": 0, "Baseline": 1}.get(caption, 2))
            panels = [_panel(caption, *pictures[caption], bounds, region) for caption in order]
    return Exhibit(pair_label(row), row, earlier, panels, box, notes)


def _worst_region(read: Read, bounds: Region) -> Region:
    """Close in on the lowest local mean: first in a reduced picture, then pixel for pixel."""
    region = bounds
    while True:
        shape = fitted(region, _OVERVIEW)
        factor = max(region.shape) / max(shape)
        values = reduce(read, region, shape)
        values = np.nan_to_num(values, nan=np.nanmax(values, initial=0))
        smoothed = uniform_filter(values, max(round(_DETAIL / 2 / factor), 1), mode="nearest")
        y, x = (int((index + 0.5) * factor) for index in np.unravel_index(smoothed.argmin(), shape))
        side = max(round(3 * factor), 2 * _DETAIL) if factor > 1 else _DETAIL
        height, width = min(side, bounds.bottom), min(side, bounds.right)
        top = min(max(region.top + y - height // 2, 0), bounds.bottom - height)
        left = min(max(region.left + x - width // 2, 0), bounds.right - width)
        region = Region(top, left, top + height, left + width)
        if factor == 1:
            return region


def _panel(caption: str, read: Read, scale: str | None, bounds: Region, region: Region) -> Panel:
    def picture(values: Array) -> Array:
        return colorize(values, scale) if scale else as_bytes(values)

    overview = encode(picture(reduce(read, bounds, fitted(bounds, _OVERVIEW))), ".jpg", quality=88, subsampling=0)
    return Panel(caption, _data_url(overview, "jpeg"), _data_url(encode(picture(read(region)), ".png"), "png"))


def _data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
