"""The options of the commands that show a run's results. They are declared as those of ``options`` are."""

import os
from collections.abc import Sequence
from typing import Annotated, TypedDict

from srgauge.core.options import GateOptions, Option, PathLike, declared


def _shown(what: str, kind: type = str) -> Option:
    return Option(kind, f"show only this {what}; repeat for several, in their order", default=(), many=True)


class MethodOptions(TypedDict, total=False):
    """The methods to show."""

    method: Annotated[str | Sequence[str] | None, _shown("method")]


class MetricOptions(TypedDict, total=False):
    """The metrics to show."""

    metric: Annotated[str | Sequence[str] | None, _shown("metric")]


class SetOptions(MetricOptions, total=False):
    """What a table is of, apart from its methods."""

    dataset: Annotated[str | Sequence[str] | None, _shown("dataset")]
    scale: Annotated[int | Sequence[int] | None, _shown("scale", int)]
    protocol: Annotated[str | Sequence[str] | None, _shown("protocol")]


class CompareOptions(SetOptions, total=False):
    """Keywords of ``compare``."""

    over: Annotated[
        str | None,
        Option(str, "what counts as independent where there are groups", default="group", choices=("group", "image")),
    ]


class SummaryOptions(MethodOptions, SetOptions, total=False):
    """Keywords of ``Run.summary``."""

    average: Annotated[str | None, declared(GateOptions)["average"]]
    by: Annotated[str | None, declared(GateOptions)["by"]]
    quoted: Annotated[
        PathLike | None, Option(os.PathLike, "CSV file of scores from other papers, to add as rows", metavar="FILE")
    ]
    worst: Annotated[int | None, Option(int, "how many images of lowest SSIM to name", default=3, low=0)]
