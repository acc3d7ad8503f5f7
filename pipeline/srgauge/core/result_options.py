"""The options of the commands that show a run's results. They are declared as those of ``options`` are."""

import os
from collections.abc import Sequence
from typing import Annotated, TypedDict

from srgauge.core.options import GateOptions, Option, PathLike, declared


def _shown(what: str, kind: type = str) -> Option:
    return Option(kind, f"show only this {what}; repeat for several, in their order", default=(), many=True)


class ShownOptions(TypedDict, total=False):
    """The methods and metrics to show."""

    method: Annotated[str | Sequence[str] | None, _shown("method")]
    metric: Annotated[str | Sequence[str] | None, _shown("metric")]


class SummaryOptions(ShownOptions, total=False):
    """Keywords of ``Run.summary``."""

    dataset: Annotated[str | Sequence[str] | None, _shown("dataset")]
    scale: Annotated[int | Sequence[int] | None, _shown("scale", int)]
    protocol: Annotated[str | Sequence[str] | None, _shown("protocol")]
    average: Annotated[str | None, declared(GateOptions)["average"]]
    by: Annotated[str | None, declared(GateOptions)["by"]]
    quoted: Annotated[
        PathLike | None, Option(os.PathLike, "CSV file of scores from other papers, to add as rows", metavar="FILE")
    ]
    worst: Annotated[int | None, Option(int, "how many images of lowest SSIM to name", default=3, low=0)]
