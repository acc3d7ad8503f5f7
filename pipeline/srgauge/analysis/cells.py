"""One cell of a summary: a method's counts and statistics."""

from dataclasses import dataclass, field

from srgauge.analysis.by_metric import ByMetric
from srgauge.analysis.slices import Slice, slice_label, with_slice
from srgauge.core.identity import label
from srgauge.core.metric import Description
from srgauge.runs.columns import Row

_LABELS = ("protocol", "dataset", "scale", "method", "budget")
COUNTS = ("pairs", "scored", "missing", "failed", "identical", "flagged")


@dataclass
class Statistics:
    """One metric within a ``Cell``. A value that does not exist is None.

    Attributes:
        metric: Its ``Description``.
        mean: Of the finite values.
        std: Their standard deviation.
        worst: The worst value of any image.
        best: Whether this mean is the best of those that compare with it, to the digits that papers print.
        second: Whether it is the next best.

    Example:
        >>> cells = srgauge.open_run("demo-run").summary().cells
        >>> [cell.method for cell in cells if cell.scale == 2 and cell.statistics["psnr"].best]
        ['lanczos']
    """

    metric: Description
    mean: float | None
    std: float | None
    worst: float | None
    best: bool = False
    second: bool = False


@dataclass(kw_only=True)
class Cell(ByMetric):
    """One ``method`` on one ``dataset`` at one ``scale`` or size ``budget``, under one ``protocol``.

    Attributes:
        by: Its slice, as in ``{"group": "calendar"}``. It is empty unless the summary is sliced.
        quoted: Whether its means are quoted from elsewhere. It then has no pairs.
        pairs: How many it has, of which ``scored``, ``missing``, ``failed``, ``identical`` and ``flagged`` count some.
        waiting: How many of them an update that has not finished has still to score.
        statistics: Each metric's ``Statistics``, by name; also as attributes such as ``psnr`` and ``psnr_std``.
        pooled_psnr: Of the squared error of all pixels together, identical pairs included.
        partial: It lacks images that another method covers, or it missed its budget. It is not ranked.
        flags: How many pairs have each flag.
        worst: The names and scores of the pairs with the lowest SSIM.

    Example:
        >>> cell = srgauge.open_run("demo-run").summary().cells[0]
        >>> cell.method, cell.scale, cell.scored, cell.psnr > 20
        ('bicubic', 2, 6, True)
    """

    protocol: str
    dataset: str | None
    scale: int | None
    method: str
    budget: float | None
    pairs: int
    scored: int
    missing: int
    failed: int
    identical: int
    flagged: int
    waiting: int
    statistics: dict[str, Statistics]
    pooled_psnr: float | None
    by: Slice = field(default_factory=dict)
    quoted: bool = False
    partial: bool = False
    flags: dict[str, int] = field(default_factory=dict)
    worst: list[Row] = field(default_factory=list)

    @property
    def column(self) -> str:
        """What this cell is compared within."""
        budget = f"{self.budget:g} bpp" if self.budget else None
        return label(self.dataset, None, self.scale, budget, slice_label(self.by))

    def record(self) -> dict[str, object]:
        """Its fields, flat, as CSV and JSON have them.

        Example:
            >>> srgauge.open_run("demo-run").summary().cells[0].record()["scored"]
            6
        """
        each = self.statistics.items()
        figures = {
            **{name: getattr(self, name) for name in COUNTS},
            **{name: one.mean for name, one in each},
            "pooled_psnr": self.pooled_psnr,
            **{f"{name}_std": one.std for name, one in each},
            **{f"{name}_{'min' if one.metric.higher_is_better else 'max'}": one.worst for name, one in each},
            "partial": self.partial,
            **{f"best_{name}": one.best for name, one in each},
            "flags": self.flags,
            "worst": self.worst,
            "waiting": self.waiting,
            **{f"second_{name}": one.second for name, one in each},
            "quoted": self.quoted,
        }
        return with_slice({name: getattr(self, name) for name in _LABELS}, self.by, figures)
