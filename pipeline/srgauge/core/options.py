"""Every option, declared once for the command line, job files and Python.

Each group is a ``TypedDict``, which types the keywords of the public functions. The ``Option`` in
each annotation gives the command line its flag, and gives ``checked`` the values to accept.
"""

import difflib
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Annotated, NamedTuple, TypedDict, TypeVar, cast, get_type_hints

from srgauge.core.errors import RequestError
from srgauge.core.metric import Metric
from srgauge.core.quantities import DataRange, parse_duration

PathLike = str | os.PathLike[str]
Reconstructions = PathLike | Sequence[PathLike] | Mapping[str, PathLike]

PROTOCOLS = ("standard", "sr", "sr-rounded", "div2k", "matlab", "skimage", "torchmetrics", "pyiqa", "pyiqa-y")
COLORS = ("stored", "y", "y-rounded", "luma", "luma-rounded", "ycbcr")
CODECS = ("jpeg444", "jpeg420", "webp", "avif")
COMPONENTS = ("luminance", "contrast", "structure")
MAX_WINDOW = 255


Group = TypeVar("Group", bound=Mapping[str, object])


@dataclass(frozen=True)
class Option:
    """What one option accepts. A ``kind`` of ``os.PathLike`` stands for a path or a URL.

    ``parse`` is for values that are more than their kind. It raises a ``ValueError`` that says what it takes.
    """

    kind: type
    help: str
    default: object = None
    choices: tuple[str, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    many: bool = False
    parse: Callable[[object], object] | None = None
    metavar: str | None = None

    @property
    def described(self) -> str:
        """The help, with the choices and the default."""
        details = []
        if self.choices:
            details.append(", ".join(self.choices))
        if self.default:
            details.append(f"default {' '.join(map(str, each(self.default)))}")
        return f"{self.help} ({'; '.join(details)})" if details else self.help


def _metric(value: object) -> str | Metric:
    if isinstance(value, str | Metric):
        return value
    raise ValueError("a metric's name, MODULE:OBJECT, or a srgauge.Metric")


def _positive(help: str) -> Option:
    return Option(float, help, low=1e-30, high=1e30)


def _exponent(term: str) -> Option:
    return Option(float, f"exponent of the {term} term (default 1)", low=0, high=100)


class ProtocolOptions(TypedDict, total=False):
    """Overrides of a protocol's settings. Each one shows in the protocol's label."""

    color: Annotated[str | None, Option(str, "colour conversion before scoring", choices=COLORS)]
    psnr_color: Annotated[str | None, Option(str, "another one for PSNR alone", choices=COLORS)]
    crop: Annotated[int | None, Option(int, "pixels left out at each edge", low=0, high=10**6)]
    border: Annotated[
        str | None,
        Option(str, "how windows treat the edge", choices=("valid", "nearest", "mirror", "reflect")),
    ]
    window: Annotated[str | None, Option(str, "shape of the SSIM window", choices=("gaussian", "uniform"))]
    window_size: Annotated[
        int | None,
        Option(int, "odd width of the window (default 2 ceil(3 sigma) + 1)", low=3, high=MAX_WINDOW),
    ]
    sigma: Annotated[float | None, Option(float, "width of the Gaussian (default 1.5)", low=0.1, high=1000)]
    covariance: Annotated[str | None, Option(str, "variance estimate", choices=("population", "sample"))]
    k1: Annotated[float | None, _positive("C1 = (K1 x range)^2 (default 0.01)")]
    k2: Annotated[float | None, _positive("C2 = (K2 x range)^2 (default 0.03)")]
    c1: Annotated[float | None, _positive("luminance constant, in the reference's units squared")]
    c2: Annotated[float | None, _positive("contrast constant, likewise")]
    c3: Annotated[float | None, _positive("structure constant, likewise (default C2 / 2)")]
    alpha: Annotated[float | None, _exponent("luminance")]
    beta: Annotated[float | None, _exponent("contrast")]
    gamma: Annotated[float | None, _exponent("structure")]
    quantize: Annotated[bool | None, Option(bool, "clip and round the reconstruction to 8 bits first")]


class PixelOptions(TypedDict, total=False):
    """How to understand the pixels. These describe the data, so they leave the label alone."""

    scale: Annotated[int | None, Option(int, "upscaling factor, for what depends on it", low=1, high=1024)]
    data_range: Annotated[
        float | tuple[float, float] | str | DataRange | None,
        Option(
            str,
            "white minus black, LOW:HIGH, or reference for each reference's maximum (default 255, 65535, or 1)",
            parse=DataRange.parse,
            metavar="RANGE",
        ),
    ]
    transparency: Annotated[
        str | None,
        Option(
            str,
            "lay alpha over a background, use the reference's as a mask, or score it as a band",
            choices=("gray", "white", "black", "mask", "band"),
        ),
    ]
    align: Annotated[
        str | None,
        Option(str, "score the overlap of images whose sizes differ", choices=("top-left", "center")),
    ]
    channel_axis: Annotated[int | None, Option(int, "which axis of an array holds channels", low=-3, high=3)]


class ArrayOptions(ProtocolOptions, PixelOptions, total=False):
    """Keywords of the functions on arrays."""


class ReferenceOptions(PixelOptions, total=False):
    """How to label and read image files."""

    mask: Annotated[
        PathLike | None, Option(os.PathLike, "image, folder or template; pixels where it is 0 are left out")
    ]
    dataset: Annotated[str | None, Option(str, "label for the dataset column")]
    orientation: Annotated[str | None, Option(str, "what to do with EXIF orientations", choices=("apply", "ignore"))]


class InputOptions(ReferenceOptions, total=False):
    """How to find reconstructions as well."""

    manifest: Annotated[PathLike | None, Option(os.PathLike, "CSV, TSV or Parquet file that lists the pairs")]
    method: Annotated[
        str | Sequence[str] | None, Option(str, "label for each RECONSTRUCTION, in order", default=(), many=True)
    ]
    bicubic: Annotated[
        bool | None,
        Option(bool, "add the method bicubic: each reference shrunk and enlarged as by MATLAB", default=False),
    ]


class ClusterOptions(TypedDict, total=False):
    """Where the work is done."""

    workers: Annotated[
        int | None, Option(int, "workers of the embedded cluster (default: one a core)", low=1, high=1024)
    ]
    scheduler: Annotated[str | None, Option(str, "address of a running Dask scheduler")]
    scheduler_file: Annotated[PathLike | None, Option(os.PathLike, "file written by a running Dask scheduler")]
    wait: Annotated[
        float | None,
        Option(
            float,
            "seconds to wait for a silent scheduler or for workers (default: 30, or an hour for workers in a queue)",
            low=1,
            high=1e7,
        ),
    ]
    tile: Annotated[
        int | None, Option(int, "tile width and height, rounded up to a multiple of 256", low=1, high=16384)
    ]


class UpdateOptions(TypedDict, total=False):
    """What an update may remove."""

    overwrite: Annotated[bool | None, Option(bool, "remove the run's earlier results and start again", default=False)]
    prune: Annotated[
        bool | None, Option(bool, "drop the pairs, locations and metrics that are now absent", default=False)
    ]


class RunOptions(UpdateOptions, total=False):
    """What a run holds."""

    protocol: Annotated[
        str | Sequence[str] | None,
        Option(str, "scoring convention; repeat for several", default=("standard",), choices=PROTOCOLS, many=True),
    ]
    metric: Annotated[
        str | Metric | Sequence[str | Metric] | None,
        Option(str, "a metric beside PSNR and SSIM; repeat for several", default=(), many=True, parse=_metric),
    ]
    maps: Annotated[str | None, Option(str, "SSIM maps to store: all, none or worst:N", default="all")]
    components: Annotated[bool | None, Option(bool, "also store luminance, contrast and structure", default=False)]


class RequestOptions(RunOptions, ReferenceOptions, ProtocolOptions, ClusterOptions, total=False):
    """What every command that makes a run takes."""


class ScoreOptions(RequestOptions, InputOptions, total=False):
    """Keywords of ``evaluate``."""


class ExplainOptions(InputOptions, ClusterOptions, total=False):
    """Keywords of ``explain``."""


class BudgetOptions(TypedDict, total=False):
    """What ``codecs`` encodes."""

    bpp: Annotated[
        float | Sequence[float], Option(float, "budgets in bits per pixel", default=(), low=1e-4, high=64, many=True)
    ]
    codec: Annotated[
        str | Sequence[str] | None, Option(str, "codecs to compare", default=CODECS, choices=CODECS, many=True)
    ]


class CodecOptions(BudgetOptions, RequestOptions, total=False):
    """Keywords of ``compare_codecs``."""


class AgeOptions(TypedDict, total=False):
    """How fresh a check needs the reconstructions to be."""

    max_age: Annotated[
        str | timedelta | None,
        Option(str, "greatest age of a reconstruction, such as 20h", parse=parse_duration, metavar="AGE"),
    ]


class GateOptions(AgeOptions, total=False):
    """Keywords of ``check``, apart from the limits, which are named after the run's metrics."""

    average: Annotated[
        str | None, Option(str, "group averages each group first", default="image", choices=("image", "group"))
    ]
    allow_new: Annotated[
        bool | None, Option(bool, "pass methods, datasets and scales that the baseline lacks", default=False)
    ]
    by: Annotated[str | None, Option(str, "slice by group, name, channel or a manifest's column", metavar="COLUMN")]


class JobOptions(ClusterOptions, UpdateOptions, AgeOptions, total=False):
    """Keywords of ``run_job``. They replace the job file's own."""


class VerdictOptions(TypedDict, total=False):
    """Where a check also writes what it found."""

    json: Annotated[PathLike | None, Option(os.PathLike, "file for the verdict as JSON")]
    junit: Annotated[PathLike | None, Option(os.PathLike, "file for the verdict as JUnit XML")]
    markdown: Annotated[PathLike | None, Option(os.PathLike, "file for the verdict as Markdown")]
    history: Annotated[PathLike | None, Option(os.PathLike, "Parquet history to append to")]


@cache
def declared(group: type) -> dict[str, Option]:
    """The options of a group, by name."""
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(group, include_extras=True).items()}


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return "--" + name.replace("_", "-")


def refuse_unknown(given: Iterable[str], known: Iterable[str], what: str = "option") -> None:
    """Raise on the first name that is not known, and offer the nearest one that is."""
    known = list(known)
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0)
            raise RequestError(f"unknown {what} {name!r}; the nearest known one is {nearest[0]!r}")


def checked(group: type[Group], given: Mapping[str, object]) -> Group:
    """Validate ``given`` and return every option of ``group``, with defaults filled in."""
    options = declared(group)
    refuse_unknown(given, options)
    return cast(Group, {name: validated(name, option, given.get(name)) for name, option in options.items()})


def only(group: type[Group], values: Mapping[str, object]) -> Group:
    """The entries of ``values`` that belong to ``group`` and are set."""
    return cast(Group, {name: values[name] for name in declared(group) if values.get(name) is not None})


Value = TypeVar("Value")


def each(values: Value | Sequence[Value] | None) -> tuple[Value, ...]:
    """The values of an option that takes one or several."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(values)
    return () if values is None else (values,)


def validated(name: str, option: Option, value: object) -> object:
    """One value as its option's own type. An option that takes many gives a tuple."""
    if value is None:
        return option.default
    if not option.many:
        return _single(name, option, value)
    return tuple(_single(name, option, one) for one in each(value)) or option.default


def _single(name: str, option: Option, value: object) -> object:
    if option.parse:
        try:
            return option.parse(value)
        except ValueError as wanted:
            raise RequestError(f"{flag(name)} takes {wanted}, not {value!r}") from None
    kind = _KINDS[option.kind]
    if not isinstance(value, kind.accepted) or (isinstance(value, bool) and option.kind is not bool):
        raise RequestError(f"{flag(name)} takes {kind.described}, not {value!r}")
    if option.choices and value not in option.choices:
        raise RequestError(f"{flag(name)} takes one of {', '.join(option.choices)}, not {value!r}")
    if option.kind in (int, float) and not option.low <= cast(float, value) <= option.high:
        raise RequestError(f"{flag(name)} must lie between {option.low:g} and {option.high:g}, not {value}")
    if value == "":
        raise RequestError(f"{flag(name)} is empty; give it a value or leave it out")
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    return option.kind(value)


class _Kind(NamedTuple):
    accepted: tuple[type, ...]
    described: str


_KINDS: dict[type, _Kind] = {
    int: _Kind(accepted=(numbers.Integral,), described="a whole number"),
    float: _Kind(accepted=(numbers.Real,), described="a number"),
    bool: _Kind(accepted=(bool,), described="true or false"),
    str: _Kind(accepted=(str,), described="text"),
    os.PathLike: _Kind(accepted=(str, os.PathLike), described="a path or URL"),
}
