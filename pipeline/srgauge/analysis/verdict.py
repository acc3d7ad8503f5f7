"""What a regression check found."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from srgauge.analysis.averages import Change
from srgauge.analysis.by_metric import ByMetric
from srgauge.analysis.slices import Slice, slice_label, with_slice
from srgauge.core.identity import label
from srgauge.core.metric import Description
from srgauge.core.quantities import format_duration
from srgauge.runs.columns import Row

INCOMPLETE, REGRESSION, NOT_COMPARABLE = "incomplete", "regression", "not comparable"
EXIT_CODES = {"pass": 0, INCOMPLETE: 3, REGRESSION: 4, NOT_COMPARABLE: 5}


@dataclass(frozen=True)
class Finding:
    """One reason not to pass.

    Attributes:
        kind: ``incomplete``, ``regression`` or ``not comparable``.
        message: What is wrong.
        count: How many rows it concerns, or 0 if it is about a mean or the whole run.
        pairs: The first of those, by name.

    Example:
        >>> finding = srgauge.check("demo-run", min_psnr=99).findings[0]
        >>> finding.kind, finding.message, finding.count
        ('regression', 'PSNR is below 99 dB', 48)
    """

    kind: str
    message: str
    count: int = 0
    pairs: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.count:
            return self.message
        more = f" and {self.count - 5:,} more" if self.count > 5 else ""
        return f"{self.message}: {', '.join(self.pairs[:5])}{more}"


@dataclass(frozen=True, kw_only=True)
class Series(ByMetric):
    """One ``method`` on one ``dataset`` at one ``scale``, under one ``protocol``.

    Attributes:
        by: Its slice, as in ``{"group": "calendar"}``. It is empty for a whole series.
        pairs: How many pairs have a score.
        means: Each metric's mean, by name; also as attributes such as ``psnr``.
        changes: Each metric's ``Change``; also as attributes such as ``psnr_change``.

    Example:
        >>> series = srgauge.check("demo-run", min_psnr=1).series[0]
        >>> series.label, series.pairs, series.psnr > 20
        ('bicubic x2 [sr]', 6, True)
    """

    protocol: str
    dataset: str | None
    scale: int | None
    method: str
    pairs: int
    means: dict[str, float | None]
    changes: dict[str, Change]
    by: Slice = field(default_factory=dict)

    @property
    def label(self) -> str:
        """As people read it."""
        return label(self.dataset, self.method, self.scale, slice_label(self.by), f"[{self.protocol}]")

    def record(self) -> dict[str, object]:
        """Its fields, flat, as JSON has them.

        Example:
            >>> srgauge.check("demo-run", min_psnr=1).series[0].record()["pairs"]
            6
        """
        labels = {name: getattr(self, name) for name in ("protocol", "dataset", "scale", "method")}
        changes = {f"{name}_change": change for name, change in self.changes.items()}
        return with_slice(labels, self.by, {"pairs": self.pairs, **self.means, **changes})


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The data behind ``srgauge.Verdict``, which describes its attributes."""

    run: str
    baseline: str | None
    findings: list[Finding]
    metrics: tuple[Description, ...] = ()
    series: list[Series] = field(default_factory=list)
    slices: list[Series] = field(default_factory=list)
    movers: list[Row] = field(default_factory=list)
    new_count: int = 0
    new_pairs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    current: bool = True
    oldest: datetime | None = None
    newest: datetime | None = None
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def status(self) -> str:
        """pass, incomplete, regression or not comparable. Of several, the last of those wins."""
        return max((finding.kind for finding in self.findings), key=EXIT_CODES.__getitem__, default="pass")

    @property
    def exit_code(self) -> int:
        """That of ``srgauge check``."""
        return EXIT_CODES[self.status]

    @property
    def passed(self) -> bool:
        """Whether there is no finding."""
        return not self.findings

    def __bool__(self) -> bool:
        return self.passed

    @property
    def age(self) -> str | None:
        """A sentence on how old the reconstructions are, if that is known."""
        if self.oldest is None or self.newest is None:
            return None
        ages = dict.fromkeys(format_duration(self.time - time) for time in (self.newest, self.oldest))
        return (
            f"The reconstructions are {' to '.join(ages)} old; "
            f"the oldest was written at {self.oldest:%Y-%m-%d %H:%M} UTC."
        )
