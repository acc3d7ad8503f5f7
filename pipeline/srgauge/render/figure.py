"""Draw a visual comparison as super-resolution papers print it: the reference with a box, beside a grid of crops.

Everything is placed on whole pixels of the picture, and each pixel of a crop becomes a square of them. So nothing is
smoothed, even by a PDF viewer that would blur a small image.
"""

import io
import logging
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from PIL import Image

from srgauge.core.errors import printable
from srgauge.core.geometry import Region
from srgauge.core.layout import Array
from srgauge.core.metric import Description
from srgauge.render.crops import Crops
from srgauge.render.grids import Bold
from srgauge.runs.columns import Row, pair_label

log = logging.getLogger("srgauge")

_LEAST_DPI = 400  # a crop is one inch along its longer side
_POINTS, _LEADING = 8, 1.2
_GAP = 0.04  # inches
_LETTERS = 20  # in a line under a crop
_WIDEST_OVERVIEW = 1.8  # times its height
_FONTS = ["STIXGeneral", "DejaVu Serif", "DejaVu Sans"]  # Matplotlib's own; the first is like Times
_STYLE = {"pdf.fonttype": 42, "text.parse_math": False, "text.hinting": "none"}  # publishers refuse Type 3 fonts

Line = list[str]
"""Pieces of text that stand side by side. Some may be ``Bold``."""


class _Box(NamedTuple):
    """In pixels of the picture, from its top left."""

    left: int
    top: int
    width: int
    height: int


def draw_figure(
    crops: Crops, rows: Sequence[Row], metrics: Sequence[Description], *, columns: int | None, style: str
) -> bytes:
    """A file of the ``style`` png or pdf. ``rows`` are those of the crops' outputs."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        file = io.BytesIO()
        columns = columns or _usual_columns(len(rows) + 1, crops.region)
        figure = _laid_out(crops, _title(rows[0]), _captions(rows, metrics), columns)
        figure.savefig(file, format=style, metadata={"CreationDate": None} if style == "pdf" else None)
    if any("missing from font" in str(one.message) for one in caught):
        log.warning("the figure's fonts lack a character of a name, which is drawn as a box; rename it")
    return file.getvalue()


def _usual_columns(panels: int, crop: Region) -> int:
    """Two rows or, if those would be too wide for a page, more. One is enough if two would have a gap."""
    is_flat = 4 * crop.shape[0] < 3 * crop.shape[1]  # one row of such would make the reference tiny
    return panels if panels in (2, 3, 5) and not is_flat else math.ceil(panels / max(math.ceil(panels / 5), 2))


def _wrapped(name: str) -> list[Line]:
    return [[line] for line in textwrap.wrap(printable(name), _LETTERS)]


def _title(row: Row) -> list[Line]:
    name = pair_label(row | dict.fromkeys(("dataset", "method", "scale")))
    scale = row["scale"] and f"\N{MULTIPLICATION SIGN}{row['scale']}"
    return [*_wrapped(name), *_wrapped(" ".join(filter(None, (row["dataset"], scale))))]


def _captions(rows: Sequence[Row], metrics: Sequence[Description]) -> list[list[Line]]:
    """A name above its scores, for the reference and then each method. The best of each metric is bold."""
    names = [_wrapped(name) for name in ("HR" if rows[0]["scale"] else "Reference", *(row["method"] for row in rows))]
    figures = [[metric.title, *_scores(rows, metric)] for metric in metrics]
    count = 3 if len(metrics) == 3 else 2  # in a line
    captions = []
    for name, own in zip(names, zip(*figures, strict=True), strict=True):
        lines = (own[start : start + count] for start in range(0, len(own), count))
        captions.append([*name, *([piece for one in line for piece in ("/", one)][1:] for line in lines)])
    return captions


def _scores(rows: Sequence[Row], metric: Description) -> list[str]:
    """Scores that print alike are equal."""
    values = [row[metric.name] for row in rows]
    known = [value for value in values if value is not None]
    best = metric.text(max(known, key=lambda value: metric.sign * value)) if len(known) > 1 else None
    return [(Bold if text == best else str)(text.replace("inf", "\N{INFINITY}")) for text in map(metric.text, values)]


def _laid_out(crops: Crops, title: list[Line], captions: list[list[Line]], columns: int) -> Figure:
    zoom = math.ceil(_LEAST_DPI / max(crops.region.shape))
    dpi, (height, width) = zoom * max(crops.region.shape), (zoom * length for length in crops.region.shape)
    widest = max(sum(_widths(line, _POINTS)) for lines in (title, *captions) for line in lines)
    points = _POINTS * min(72 / widest, 1)
    gap, columns = round(_GAP * dpi), min(columns, len(captions))
    below = round(max(map(len, (title, *captions))) * _LEADING * points / 72 * dpi) + gap

    # The reference is as high as the grid of crops, and stands on the same line.
    grid_height = math.ceil(len(captions) / columns) * (height + below) - below
    bottom = max(grid_height, dpi // 2)
    factor = min(bottom / crops.bounds.shape[0], _WIDEST_OVERVIEW * bottom / crops.bounds.shape[1])
    high, wide = (max(round(factor * length), 1) for length in crops.bounds.shape)
    overview = _Box(max(dpi - wide, 0) // 2, bottom - high, wide, high)
    start = max(wide, dpi) + 2 * gap

    page = _Page(start + columns * (dpi + gap) - gap, bottom + below - gap // 2, dpi=dpi, points=points)
    page.add(_resized(crops.overview, overview), overview, title)
    page.mark(overview, crops)
    for place, (pixels, lines) in enumerate(zip([crops.reference, *crops.outputs], captions, strict=True)):
        row, column = divmod(place, columns)
        left, top = start + column * (dpi + gap) + (dpi - width) // 2, bottom - grid_height + row * (height + below)
        box = _Box(left, top, width, height)
        page.add(_resized(pixels, box), box, lines)
    return page.figure


def _resized(pixels: Array, box: _Box) -> Array:
    """Pixels are repeated a whole number of times. Only the reference then has to be reduced to fit."""
    zoom = math.ceil(box.width / pixels.shape[1])
    enlarged = Image.fromarray(pixels.repeat(zoom, axis=0).repeat(zoom, axis=1))
    return np.asarray(enlarged.resize((box.width, box.height), Image.Resampling.HAMMING))


def _box_colour(crop: Array) -> str:
    """Red, unless much of the crop is."""
    is_red = np.linalg.norm(crop - np.array([220, 0, 0]), axis=2) < 110
    return "yellow" if is_red.mean() > 0.2 else "red"


def _font(piece: str, points: float) -> FontProperties:
    return FontProperties(family=_FONTS, size=points, weight="bold" if isinstance(piece, Bold) else "normal")


def _widths(line: Line, points: float) -> list[float]:
    return [text_to_path.get_text_width_height_descent(piece, _font(piece, points), ismath=False)[0] for piece in line]


class _Page:
    """A Matplotlib figure that is measured in pixels from its top left."""

    def __init__(self, width: int, height: int, *, dpi: int, points: float) -> None:
        self._width, self._height, self._dpi, self._points = width, height, dpi, points
        self.figure = Figure(figsize=(width / dpi, height / dpi), dpi=dpi)

    def _at(self, x: float, y: float) -> tuple[float, float]:
        return x / self._width, 1 - y / self._height

    def add(self, pixels: Array, box: _Box, caption: list[Line]) -> None:
        corner = self._at(box.left, box.top + box.height)
        axes = self.figure.add_axes((*corner, box.width / self._width, box.height / self._height))
        axes.imshow(pixels[::-1], origin="lower", interpolation="none", aspect="auto")  # a PDF then stores it upright
        axes.set_axis_off()
        per_point = self._dpi / 72
        for number, line in enumerate(caption):
            widths = [width * per_point for width in _widths(line, self._points)]
            x = box.left + (box.width - sum(widths)) / 2
            y = box.top + box.height + (1.05 + number * _LEADING) * self._points * per_point
            for piece, width in zip(line, widths, strict=True):
                self.figure.text(*self._at(x, y), piece, fontproperties=_font(piece, self._points))
                x += width

    def mark(self, overview: _Box, crops: Crops) -> None:
        """A box round the region. It stays on the picture, even if the region is at its edge."""
        region, stroke = crops.region.relative_to(crops.bounds), self._dpi / 72
        factor = overview.width / crops.bounds.shape[1]
        left, top = (max(factor * start - stroke / 2, stroke / 2) for start in (region.left, region.top))
        right = min(factor * region.right + stroke / 2, overview.width - stroke / 2)
        bottom = min(factor * region.bottom + stroke / 2, overview.height - stroke / 2)
        corner = self._at(overview.left + left, overview.top + bottom)
        size = (right - left) / self._width, (bottom - top) / self._height
        colour = _box_colour(crops.reference)
        self.figure.add_artist(Rectangle(corner, *size, fill=False, edgecolor=colour, linewidth=1, zorder=2))
