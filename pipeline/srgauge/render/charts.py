"""The geometry of the page's charts, in units of an SVG view box. The template draws them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from srgauge.core.layout import Array

WIDTH, HEIGHT = 540, 280
_BINS = 48
_RIDGE = 30
_NAMED_TICKS = 5  # more dates than this would touch

Ticks = list[tuple[float, str]]


class Axis(NamedTuple):
    """Maps ``low`` to ``start`` and ``high`` to ``stop``."""

    low: float
    high: float
    start: float
    stop: float

    @classmethod
    def around(cls, values: Sequence[float] | Array, start: float, stop: float) -> "Axis":
        low, high = float(np.min(values)), float(np.max(values))
        margin = max(0.04 * (high - low), 1e-4 * min(abs(high), 100)) or 1e-6
        return cls(low - margin, high + margin, start, stop)

    def place(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.stop - self.start), 1)

    def ticks(self, name: Callable[[float], str] | None = None) -> Ticks:
        """About five round values."""
        rough = (self.high - self.low) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = min((power * factor for factor in (1, 2, 5, 10)), key=lambda one: abs(math.log(one / rough)))
        values = [index * step for index in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        if name and len(values) > _NAMED_TICKS:
            values = values[::2]
        return [(self.place(value), name(value) if name else f"{value:.7g}") for value in values]


class Ridge(NamedTuple):
    """One series' histogram, as an SVG path standing on ``base``, and where its mean lies."""

    label: str
    base: float
    path: str
    mean: float


class Distribution(NamedTuple):
    title: str
    height: float
    ticks: Ticks
    ridges: list[Ridge]


def distribution(title: str, series: Mapping[str, Array]) -> Distribution | None:
    """Histograms of the finite values, one above another on a shared axis."""
    series = {label: kept for label, values in series.items() if len(kept := values[np.isfinite(values)])}
    if not series:
        return None
    axis = Axis.around(np.concatenate(list(series.values())), 150, WIDTH - 14)
    ridges = []
    for index, (label, values) in enumerate(series.items()):
        counts, edges = np.histogram(values, _BINS, (axis.low, axis.high))
        base, heights = _RIDGE * (index + 1), np.maximum(counts / counts.max() * (_RIDGE - 9), 1.5)
        bars = zip(counts, heights, edges, edges[1:], strict=False)
        path = "".join(
            f"M{axis.place(a)} {base}v-{h:.1f}H{axis.place(b) - 0.8:.1f}V{base}z" for n, h, a, b in bars if n
        )
        ridges.append(Ridge(label, base, path, axis.place(float(values.mean()))))
    return Distribution(title, _RIDGE * len(series) + 28, axis.ticks(), ridges)


class Lines(NamedTuple):
    title: str
    x_label: str
    x_ticks: Ticks
    y_ticks: Ticks
    lines: dict[str, list[tuple[float, float]]]
    marks: list[float]


def lines(
    title: str,
    x_label: str,
    series: Mapping[str, Sequence[tuple[float, float | None]]],
    x_name: Callable[[float], str] | None = None,
    marks: Sequence[float] = (),
) -> Lines | None:
    """One line through each series' finite points, and an upright one at each of ``marks``."""
    points = {label: [(x, y) for x, y in one if y is not None and math.isfinite(y)] for label, one in series.items()}
    everything = [point for one in points.values() for point in one]
    if not everything:
        return None
    xs, ys = zip(*everything, strict=True)
    x_axis, y_axis = Axis.around([*xs, *marks], 62, WIDTH - 30), Axis.around(ys, HEIGHT - 42, 10)
    placed = {label: [(x_axis.place(x), y_axis.place(y)) for x, y in one] for label, one in points.items() if one}
    return Lines(title, x_label, x_axis.ticks(x_name), y_axis.ticks(), placed, list(map(x_axis.place, marks)))
