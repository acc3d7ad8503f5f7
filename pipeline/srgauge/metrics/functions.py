"""Measure with a user's own function, here or on a worker."""

import contextlib
import math
import pickle
import reprlib
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import SupportsFloat

import numpy as np

from srgauge.core.errors import Interrupted, PairError, RequestError
from srgauge.core.metric import Description, Metric
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.importing import import_metric
from srgauge.metrics.measure import Measure, Sums, Value, describe_error
from srgauge.metrics.scaling import require_known_black, scaled


class FunctionMeasure(Measure):
    """A ``Metric`` as a measure. A worker loads it on first use, so that it can say if it cannot."""

    needs_whole_image = True

    def __init__(self, metric: Metric, load: Callable[[], Metric] | None = None) -> None:
        self._metric: Metric | None = metric
        self._load = load
        self.metrics = (
            Description(
                name=metric.column,
                title=metric.name,
                unit=str(metric.unit),
                higher_is_better=metric.higher_is_better,
                digits=metric.digits,
                fine_digits=metric.digits + 1,
                mean_limit=metric.mean_limit,
                image_limit=metric.image_limit,
                relative_limits=True,
                version=str(metric.version),
            ),
        )

    @classmethod
    def named(cls, reference: str, folder: str) -> "FunctionMeasure":
        """The metric at ``MODULE:OBJECT``. The module is on Python's path, or in ``folder``."""
        load = partial(import_metric, reference, folder)
        try:
            return cls(load(), load)
        except (Exception, SystemExit) as error:  # importing runs the user's code
            raise RequestError(
                f"cannot load the metric {reference} ({describe_error(error)}); "
                f"put its module in {folder} or on PYTHONPATH, and make the object a srgauge.Metric"
            ) from None

    def __getstate__(self) -> dict[str, object]:
        if self._load is None:
            import cloudpickle

            try:
                self._load = partial(_unpickle, cloudpickle.dumps(self._metric))
            except Exception as error:  # objects refuse in their own ways
                raise RequestError(
                    f"the metric {self.name} cannot be sent to workers ({describe_error(error)}); "
                    "define it in a module, and give it as MODULE:OBJECT"
                ) from None
        return vars(self) | {"_metric": None}

    def _loaded(self) -> Metric:
        if self._metric is None:
            assert self._load
            try:
                metric = self._load()
            except (Exception, SystemExit) as error:
                raise Interrupted(
                    f"a worker cannot import the metric {self.name} ({describe_error(error)}); "
                    "install its module on every worker"
                ) from None
            if (metric.column, str(metric.version)) != (self.name, self.metrics[0].version):
                raise Interrupted(
                    f"a worker has version {metric.version} of the metric {metric.column}, and this command has "
                    f"version {self.metrics[0].version} of {self.name}; give workers the same module, and restart them"
                )
            self._metric = metric
        return self._metric

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        function, (x, y, kept) = self._loaded().function, block.cut(block.core)
        require_known_black(self.name, comparison, block)
        x = scaled(x, block.reference_range, comparison.channels, kept)
        y = scaled(y, block.reconstruction_range, comparison.channels, kept)
        note = "" if kept is None else "; left-out pixels reach it as NaN, which functions such as np.nanmean skip"
        try:
            answer = function(x, y)
        except (Exception, SystemExit) as error:
            raise PairError(f"the metric {self.name} failed ({describe_error(error)}){note}") from error
        value = _as_number(answer)
        if value is None:
            found = f"shape {tuple(answer.shape)}" if hasattr(answer, "shape") else reprlib.repr(answer)
            raise PairError(f"the metric {self.name} returned {found}; make it return one real number")
        # Means leave out infinite values, so one that stands for the worst score would go unseen.
        if math.isnan(value) or value == -self.metrics[0].sign * math.inf:
            raise PairError(f"the metric {self.name} returned {'NaN' if math.isnan(value) else value}{note}")
        return (value,)

    def finish(self, comparison: Comparison, sums: Sums) -> Mapping[str, Value]:
        return {self.name: sums[0]}


def _as_number(answer: object) -> float | None:
    """The value of a real number, or of an array or tensor that holds just one."""
    with contextlib.suppress(Exception):  # each library refuses in its own way
        number = answer.item() if hasattr(answer, "item") else answer
        if isinstance(number, SupportsFloat) and not np.ma.is_masked(answer):
            return float(number)
    return None


@lru_cache(maxsize=32)
def _unpickle(data: bytes) -> Metric:
    metric: Metric = pickle.loads(data)
    return metric
