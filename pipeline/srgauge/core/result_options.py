"""The options of the commands that show a run's results. They are declared as those of ``options`` are."""

import os
from collections.abc import Sequence
from typing import Annotated, TypedDict

from srgauge.core.options import GateOptions, Option, PathLike, declared

MAX_CROP = 1024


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


def _choice(kind: type = str) -> Option:
    return Option(kind, "choose among images of that name")


class FigureOptions(MethodOptions, MetricOptions, total=False):
    """Keywords of ``figure``."""

    dataset: Annotated[str | None, _choice()]
    scale: Annotated[int | None, _choice(int)]
    group: Annotated[str | None, _choice()]
    protocol: Annotated[str | None, _choice()]
    region: Annotated[
        Sequence[int] | None,
        Option(int, "the crop, as X, Y, WIDTH, HEIGHT (default: where methods differ most)", default=(), many=True),
    ]
    region_size: Annotated[
        int | None, Option(int, "the side of the square in which they differ most", low=1, high=MAX_CROP)
    ]
    columns: Annotated[int | None, Option(int, "crops in a row (default: enough for two rows)", low=1, high=40)]
