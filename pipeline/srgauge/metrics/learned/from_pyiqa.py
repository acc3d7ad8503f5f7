"""``pyiqa:NAME``: a metric of the user's own pyiqa, with its default settings. pyiqa is never a dependency."""

import socket
import threading
from collections.abc import Collection
from functools import cache, partial
from typing import TYPE_CHECKING, SupportsFloat

import numpy as np

from srgauge.core.errors import PairError, RequestError
from srgauge.core.layout import Array
from srgauge.core.metric import Metric
from srgauge.core.options import refuse_unknown
from srgauge.metrics.blocks import Block
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.functions import FunctionMeasure
from srgauge.metrics.measure import Sums, describe_error, loading
from srgauge.metrics.scaling import require_picture

if TYPE_CHECKING:
    from torch.nn import Module

PREFIX = "pyiqa:"

_creating = threading.Lock()


class PyiqaMeasure(FunctionMeasure):
    """Its column is pyiqa's name for it, after ``pyiqa_`` if that is among the ``taken``."""

    def __init__(self, wanted: str, taken: Collection[str]) -> None:
        try:
            import pyiqa
        except Exception as error:  # a torchvision that does not fit its torch raises RuntimeError
            raise RequestError(
                f"the metric {PREFIX}{wanted} needs pyiqa, which cannot be imported ({describe_error(error)}); "
                "install it with: pip install pyiqa"
            ) from None
        known = {name.lower(): name for name in pyiqa.list_models()}
        refuse_unknown([wanted.lower()], known, "metric of pyiqa")
        self._model = known[wanted.lower()]
        if "fid" in self._model or self._model == "inception_score":
            raise RequestError(f"{PREFIX}{wanted} judges a whole set of images, and not each; run it with pyiqa itself")
        title = self._model.replace("+", "_plus").replace(".", "_").upper()
        if title.lower().replace("_", "-") in taken:
            title = f"pyiqa-{title}"
        load = partial(_as_metric, self._model, title)
        super().__init__(load(), load)

    def sums(self, comparison: Comparison, block: Block) -> Sums:
        require_picture(self.name, comparison)
        kept = block.cut(block.core)[2]
        if kept is not None and not kept.all():
            raise PairError(f"the metric {self.name} cannot leave out masked pixels; score this pair without it")
        with loading(block), _creating:
            self._loaded()
            _created(self._model)
        from srgauge.metrics.learned import runtime

        with runtime.running(one_thread=block.workspace is not None):
            return super().sums(comparison, block)


def _as_metric(model: str, title: str) -> Metric:
    import pyiqa
    from pyiqa.default_model_configs import DEFAULT_CONFIGS

    lower_is_better = DEFAULT_CONFIGS[model].get("lower_better", False)
    return Metric(
        title, partial(_score, model), higher_is_better=not lower_is_better, version=f"pyiqa-{pyiqa.__version__}"
    )


@cache
def _created(model: str) -> "Module":
    import pyiqa

    try:
        return pyiqa.create_metric(model)
    except Exception as error:  # mostly from fetching its weights
        raise RequestError(
            f"pyiqa cannot set up {model} on {socket.gethostname()} ({describe_error(error)}); if that machine is "
            f"offline, run pyiqa.create_metric({model!r}) on one that is not, and copy its folder ~/.cache/torch/hub"
        ) from None


def _score(model: str, reference: Array, reconstruction: Array) -> SupportsFloat:
    """pyiqa takes the reconstruction first, and reads grey files as RGB."""
    import torch

    created = _created(model)
    sides = (reconstruction, reference) if created.metric_mode == "FR" else (reconstruction,)
    planes = [np.broadcast_to(side.transpose(2, 0, 1), (1, 3, *side.shape[:2])).copy() for side in sides]
    score: SupportsFloat = created(*map(torch.from_numpy, planes))
    return score
