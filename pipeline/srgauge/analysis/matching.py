"""Line a run's rows up with a baseline's, by identity and never by location."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.analysis.columns import codes, equals, numbers
from srgauge.analysis.run import Run
from srgauge.core.layout import Array
from srgauge.runs.tables import IDENTITY


class Matching:
    """``partner`` gives, for each row of the run, the number of its baseline row or -1.

    Methods match by label. If each side has just one method, those two match.
    """

    def __init__(self, run: Run, baseline: Run) -> None:
        self.now, self.before = run.scores, baseline.scores
        lone = all(len(table["method"].unique()) == 1 for table in (self.now, self.before))
        columns = [name for name in IDENTITY if not (lone and name == "method")]
        ids = codes(pa.concat_tables([self.now.select(columns), self.before.select(columns)]), columns)
        place = np.full(len(ids), -1)
        place[ids[len(self.now) :]] = np.arange(len(self.before))
        self.partner: Array = place[ids[: len(self.now)]]
        self.had_score: Array = (self.partner >= 0) & equals(self.before, "status", "ok")[self.partner]
        self.shared: Array = self.had_score & equals(self.now, "status", "ok")

    @cached_property
    def absent(self) -> Array:
        """Which rows of the baseline the run lacks."""
        absent = np.ones(len(self.before), bool)
        absent[self.partner[self.partner >= 0]] = False
        return absent

    def earlier(self, metric: str) -> Array:
        """The baseline's value for each row of the run, and NaN where the pair is not shared."""
        return np.where(self.shared, numbers(self.before, metric)[self.partner], np.nan)

    def change(self, metric: str) -> Array:
        """Now less then. Infinite where a pair became, or stopped being, identical."""
        now, then = numbers(self.now, metric), self.earlier(metric)
        with np.errstate(invalid="ignore"):
            return np.where(now == then, 0, now - then)

    def differs(self, column: str) -> Array:
        """Which shared rows have another value in ``column`` than they had."""
        now, then = self.now[column], self.before[column].take(np.maximum(self.partner, 0))
        unequal: Any = pc.fill_null(pc.not_equal(now, then), False).to_numpy()
        changed: Array = self.shared & (unequal | (now.is_null().to_numpy() != then.is_null().to_numpy()))
        return changed

    def movement(self) -> Array:
        """Each row's larger change, with 0.5 dB counting as 0.01 SSIM. Negative means worse, and 0 unchanged."""
        psnr, ssim = (np.nan_to_num(self.change(metric) / unit) for metric, unit in (("psnr", 0.5), ("ssim", 0.01)))
        return np.where(abs(psnr) > abs(ssim), psnr, ssim)
