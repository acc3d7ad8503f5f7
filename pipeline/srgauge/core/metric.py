"""What is known of a metric without computing it, and the form in which users bring their own."""

import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, SupportsFloat

from srgauge.core.errors import RequestError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Summaries, verdicts and the options of a check put these round a metric's name.
_TAKEN = re.compile(r"(mean|best|second|pooled)_.*|.*_(rise|drop|change|channels|std|min|max)")


@dataclass(frozen=True, kw_only=True)
class Description:
    """One score column. A run stores these, so that reading it needs none of the code that measured it.

    Attributes:
        name: The column.
        title: The name in tables and messages.
        unit: What follows a value, such as ``dB``.
        higher_is_better: The direction.
        perfect: The value for identical images, if it is known.
        digits: The decimals that papers print. Methods that are equal to these share first place.
        fine_digits: The decimals in detailed tables.
        mean_limit: By how much a mean may worsen before a check fails, unless the user says otherwise.
        image_limit: Likewise for one image.
        relative_limits: Whether those two are shares of the baseline's value.
        has_channels: Whether the column ``NAME_channels`` holds a value for each channel.
        version: Changes whenever a value would. A run then computes the metric again.

    Example:
        >>> psnr = srgauge.open_run("demo-run").metrics[0]
        >>> psnr.title, psnr.higher_is_better, psnr.image_limit
        ('PSNR', True, 0.5)
    """

    name: str
    title: str
    unit: str = ""
    higher_is_better: bool
    perfect: float | None = None
    digits: int = 4
    fine_digits: int = 5
    mean_limit: float
    image_limit: float
    relative_limits: bool = False
    has_channels: bool = False
    version: str = "1"

    @property
    def sign(self) -> int:
        """What a change is multiplied by, so that above 0 means better."""
        return 1 if self.higher_is_better else -1

    @property
    def heading(self) -> str:
        """The title with the unit."""
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def decimals(self, value: float | None, *, fine: bool = False) -> int:
        """``digits`` or, if ``fine``, ``fine_digits``; and more if those would not show a tiny ``value``.

        Example:
            >>> srgauge.open_run("demo-run").metrics[1].decimals(0.0000123)
            7
        """
        digits = self.fine_digits if fine else self.digits
        if value and digits and abs(value) < 10.0 ** (1 - digits):
            return min(2 - math.floor(math.log10(abs(value))), 15)
        return digits

    def text(self, value: float | None, *, fine: bool = False) -> str:
        """A ``value`` for a table, with the ``decimals`` that ``fine`` chooses.

        Example:
            >>> srgauge.open_run("demo-run").metrics[0].text(31.4159)
            '31.42'
        """
        return "-" if value is None else f"{value:.{self.decimals(value, fine=fine)}f}"

    def with_unit(self, number: str) -> str:
        """``number`` with the unit after it.

        Example:
            >>> srgauge.open_run("demo-run").metrics[0].with_unit("0.5")
            '0.5 dB'
        """
        return f"{number} {self.unit}".rstrip()


# Every run has these two.
PSNR = Description(
    name="psnr",
    title="PSNR",
    unit="dB",
    higher_is_better=True,
    perfect=math.inf,
    digits=2,
    fine_digits=4,
    mean_limit=0.05,
    image_limit=0.5,
    has_channels=True,
)
SSIM = Description(
    name="ssim", title="SSIM", higher_is_better=True, perfect=1, mean_limit=0.0005, image_limit=0.01, has_channels=True
)


@dataclass(frozen=True)
class Metric:
    """A metric of your own, for ``metric=`` or, as ``MODULE:OBJECT``, for ``--metric``.

    Args:
        name: Its column: lower-case letters, digits and underscores. A hyphen becomes an underscore.
        function: Takes ``(reference, reconstruction)`` and returns a number. Both are float32
            ``(y, x, channel)`` with the stored channels, scaled to 0..1, after the protocol's trim and crop.
            Pixels that are left out are NaN. It may be called from several threads at once.
        higher_is_better: The direction, for ranking and for checks.
        version: Change it when the function changes. A run then computes this metric again, and a check
            does not compare it with a baseline's older one.
        unit: What follows a value in tables and messages.
        digits: The decimals to print.
        mean_limit: The share of the baseline's value by which a mean may worsen before a check fails.
        image_limit: Likewise for one image.

    Example:
        >>> import numpy as np
        >>> worst = srgauge.Metric("worst_pixel", lambda x, y: np.abs(x - y).max(), higher_is_better=False)
        >>> image = np.full((16, 16), 0.5)
        >>> srgauge.measure(image, image + 0.25, metric=[worst])["worst_pixel"]
        0.25
    """

    name: str
    function: "Callable[[NDArray[np.float32], NDArray[np.float32]], SupportsFloat]"
    _: KW_ONLY
    higher_is_better: bool
    version: str | int = 1
    unit: str = ""
    digits: int = 4
    mean_limit: float = 0.01
    image_limit: float = 0.1

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", self.name)):
            raise RequestError(f"a metric's name is a word of letters, digits and underscores, not {self.name!r}")
        if _TAKEN.fullmatch(self.column):
            raise RequestError(f"the name {self.name!r} could be taken for a figure about another metric; change it")
        if not callable(self.function):
            raise RequestError(f"the metric {self.name} needs a function of two images, not {self.function!r}")
        if not isinstance(self.higher_is_better, bool):
            raise RequestError(f"higher_is_better takes True or False, not {self.higher_is_better!r}")
        if not (isinstance(self.digits, int) and 0 <= self.digits <= 12):
            raise RequestError(f"digits takes a whole number from 0 to 12, not {self.digits!r}")
        if not (0 <= self.mean_limit <= math.inf and 0 <= self.image_limit <= math.inf):
            raise RequestError(f"the limits of the metric {self.name} must be 0 or more")

    @property
    def column(self) -> str:
        """The name as a table has it."""
        return self.name.lower().replace("-", "_")
