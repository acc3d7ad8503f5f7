"""Metrics of arrays in memory. They use one thread, and release the GIL."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from srgauge.api.array_inputs import as_images, is_lazy
from srgauge.api.documenting import document_options
from srgauge.core.errors import PairError
from srgauge.core.geometry import block_shape
from srgauge.core.layout import Array, InMemory
from srgauge.core.metric import Metric
from srgauge.core.options import (
    COMPONENTS,
    PROTOCOLS,
    ArrayOptions,
    Option,
    RunOptions,
    checked,
    declared,
    validated,
)
from srgauge.core.quantities import DataRange
from srgauge.metrics.blocks import Images
from srgauge.metrics.choice import choose_measures, require_free_names, require_scale, require_use_of_scale
from srgauge.metrics.comparison import Comparison, Handling, compare
from srgauge.metrics.measure import Measure
from srgauge.metrics.protocols import Protocol, customise
from srgauge.metrics.psnr_ssim import Canvas, PsnrSsim
from srgauge.metrics.totals import finish, measure_block, merge, require_measurable

if TYPE_CHECKING:
    import dask.array

_BOTH, _PSNR_ALONE = PsnrSsim(), PsnrSsim(with_ssim=False)


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The scores of one pair. A value that does not exist is None. ``scores[name]`` gives any metric.

    Attributes:
        psnr: In dB, and infinite for identical images.
        mse: In the reference's units squared.
        ssim: The mean over windows and channels.
        psnr_channels: PSNR for each plane of ``color``; ``ssim_channels`` likewise.
        luminance: With ``components=True``, the mean of that term of SSIM; ``contrast`` and ``structure`` likewise.
        color: The conversion that was really used.
        data_range: The reference's range that was really used.
        pixels: How many pixels count in PSNR; ``ssim_pixels`` is how many windows count in SSIM.
        flags: What was unusual about the pair.
        metrics: Every metric's value, by its column.

    Example:
        >>> import numpy as np
        >>> image = np.full((32, 32), 100, np.uint8)
        >>> scores = srgauge.measure(image, image + 5, metric="mae")
        >>> scores.mse, scores["mae"], scores.pixels
        (25.0, 5.0, 1024)
    """

    psnr: float
    mse: float
    ssim: float | None
    psnr_channels: tuple[float, ...]
    ssim_channels: tuple[float, ...] | None
    luminance: float | None = None
    contrast: float | None = None
    structure: float | None = None
    color: str
    data_range: float
    pixels: int
    ssim_pixels: int
    flags: tuple[str, ...]
    metrics: Mapping[str, float | None] = field(hash=False)

    def __getitem__(self, name: str) -> float | None:
        return self.mse if name == "mse" else self.metrics[name.lower().replace("-", "_")]


def measure(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    *,
    protocol: str = "standard",
    metric: str | Metric | Sequence[str | Metric] | None = None,
    mask: ArrayLike | None = None,
    components: bool = False,
    **options: Unpack[ArrayOptions],
) -> Scores:
    """PSNR, MSE and SSIM from one pass, and any further metrics.

    Args:
        reference: ``(y, x)``, or ``(y, x, channel)`` in RGB order, of any real type. White is 255 for uint8,
            65535 for uint16 and 1 for floats, unless ``data_range`` says otherwise. NaN leaves a pixel out.
        reconstruction: Likewise, of the same size.
        protocol: The scoring convention, such as ``sr``.
        metric: Further metrics, each a name such as ``"mae"`` or a ``Metric``.
        mask: ``(y, x)``, and 0 where pixels are left out.
        components: Also give the means of luminance, contrast and structure.
        **options: Listed below, and named as the command line's are.

    Example:
        >>> import numpy as np
        >>> image = np.tile(np.arange(0, 192, 3, dtype=np.uint8), (64, 1))
        >>> scores = srgauge.measure(image, image + 5, metric=["mae", "nmse"])
        >>> round(scores.psnr, 2), round(scores.ssim, 4), scores["mae"]
        (34.15, 0.9957, 5.0)
    """
    further = () if metric is None else _further(metric)
    pair = _prepare(reference, reconstruction, mask, protocol, options, measures=further, components=components)
    comparison, values, flags = _score(pair, (_BOTH, *further))
    metrics = {one.name: values[one.name] for measure in (_BOTH, *further) for one in measure.metrics}
    return Scores(
        **{name: value for name, value in values.items() if name in _FIELDS},
        color=comparison.color,
        data_range=comparison.ranges.reference.span,
        flags=tuple(sorted(flags)),
        metrics=metrics,
    )


def psnr(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    *,
    protocol: str = "standard",
    mask: ArrayLike | None = None,
    **options: Unpack[ArrayOptions],
) -> float:
    """Peak signal-to-noise ratio in dB, from one MSE over all channels. Identical images give infinity.

    Args:
        reference: ``(y, x)`` or ``(y, x, channel)``, as for ``measure``.
        reconstruction: Likewise.
        protocol: The scoring convention, such as ``sr``.
        mask: ``(y, x)``, and 0 where pixels are left out.
        **options: Listed below.

    Example:
        >>> import numpy as np
        >>> round(srgauge.psnr(np.full((8, 8), 0.5), np.full((8, 8), 0.6)), 6)
        20.0
    """
    return float(_score(_prepare(reference, reconstruction, mask, protocol, options), [_PSNR_ALONE]).values["psnr"])


def ssim(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    *,
    protocol: str = "standard",
    mask: ArrayLike | None = None,
    **options: Unpack[ArrayOptions],
) -> float:
    """Mean structural similarity, averaged over channels.

    The default is that of Wang, Bovik, Sheikh and Simoncelli (2004): an 11 x 11 Gaussian window with
    sigma 1.5, and only windows that lie wholly inside the image.

    Args:
        reference: ``(y, x)`` or ``(y, x, channel)``, as for ``measure``.
        reconstruction: Likewise.
        protocol: The scoring convention, such as ``sr``, or ``skimage`` for scikit-image's defaults.
        mask: ``(y, x)``, and 0 where pixels are left out.
        **options: Listed below.

    Example:
        >>> import numpy as np
        >>> round(srgauge.ssim(np.full((16, 16), 20.0), np.full((16, 16), 30.0), data_range=255), 3)
        0.923
    """
    score = _score(_prepare(reference, reconstruction, mask, protocol, options), [_BOTH]).values["ssim"]
    if score is None:
        raise PairError("the images are smaller than the window, so they have no SSIM; set a smaller window_size")
    return float(score)


def ms_ssim(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    *,
    protocol: str = "standard",
    mask: ArrayLike | None = None,
    **options: Unpack[ArrayOptions],
) -> float:
    """Multi-scale SSIM, as Wang, Simoncelli and Bovik (2003) define it, averaged over channels.

    It takes the protocol's colour, trim and crop. Its window and constants are always the paper's.

    Args:
        reference: ``(y, x)`` or ``(y, x, channel)``, as for ``measure``, and at least 161 pixels a side.
        reconstruction: Likewise.
        protocol: The scoring convention, such as ``sr``.
        mask: ``(y, x)``, and 0 where pixels are left out.
        **options: Listed below.

    Example:
        >>> import numpy as np
        >>> round(srgauge.ms_ssim(np.full((200, 200), 20, np.uint8), np.full((200, 200), 30, np.uint8)), 4)
        0.9894
    """
    measures = _further("ms-ssim")
    score = _score(_prepare(reference, reconstruction, mask, protocol, options), measures).values["ms_ssim"]
    if score is None:
        raise PairError("MS-SSIM needs a square of 161 pixels, or 176 beside a mask, and these images do not have one")
    return float(score)


@overload
def ssim_map(
    reference: "dask.array.Array",
    reconstruction: ArrayLike,
    *,
    protocol: str = ...,
    mask: ArrayLike | None = ...,
    component: str = ...,
    **options: Unpack[ArrayOptions],
) -> "dask.array.Array": ...
@overload
def ssim_map(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    *,
    protocol: str = ...,
    mask: ArrayLike | None = ...,
    component: str = ...,
    **options: Unpack[ArrayOptions],
) -> NDArray[np.float32]: ...
def ssim_map(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    *,
    protocol: str = "standard",
    mask: ArrayLike | None = None,
    component: str = "ssim",
    **options: Unpack[ArrayOptions],
) -> "NDArray[np.float32] | dask.array.Array":
    """Local SSIM as float32 ``(y, x)`` with the compared images' size, averaged over channels.

    Pixels that are not scored (crop, window border, mask) are NaN, so ``nanmean`` gives ``ssim``.

    Args:
        reference: ``(y, x)`` or ``(y, x, channel)``, as for ``measure``. Dask arrays give a lazy Dask array.
        reconstruction: Likewise.
        protocol: The scoring convention, such as ``sr``.
        mask: ``(y, x)``, and 0 where pixels are left out.
        component: ``ssim``, or one of its terms: ``luminance``, ``contrast`` or ``structure``.
        **options: Listed below.

    Example:
        >>> import numpy as np
        >>> local = srgauge.ssim_map(np.full((16, 16), 0.5), np.full((16, 16), 0.5))
        >>> local[8, 4:7].tolist()
        [nan, 1.0, 1.0]
    """
    terms = ("ssim", *COMPONENTS)
    term = terms.index(str(validated("component", Option(str, "", choices=terms), component)))
    pair = _prepare(reference, reconstruction, mask, protocol, options, components=term > 0)
    if any(is_lazy(image.array) for image in pair.images):
        from srgauge.engine.dask.lazy import lazy_map

        return lazy_map(pair.comparison, pair.images, term)
    maps = np.empty((len(terms) if term else 1, *pair.comparison.bounds.shape), np.float32)
    _score(pair, [_BOTH], maps)
    return np.array(maps[term], copy=True if term else None)


_FIELDS = frozenset(Scores.__dataclass_fields__)


class _Pair(NamedTuple):
    comparison: Comparison
    images: list[InMemory]


class _Measured(NamedTuple):
    comparison: Comparison
    values: Mapping[str, Any]  # each has the type of the field of its name in Scores
    flags: set[str]


def _further(metric: str | Metric | Sequence[str | Metric]) -> tuple[Measure, ...]:
    wanted = tuple(metric) if isinstance(metric, Iterator) else metric
    validated("metric", declared(RunOptions)["metric"], wanted)
    measures = choose_measures(wanted, os.getcwd())
    require_free_names(measures, _FIELDS)
    return measures


@lru_cache(maxsize=256, typed=True)
def _settle(name: str, /, **given: object) -> tuple[Protocol, Handling, int | None]:
    """Checking the options takes as long as scoring a small image, and a loop repeats the same ones."""
    options = checked(ArrayOptions, given)
    protocol = customise(str(validated("protocol", Option(str, "", choices=PROTOCOLS), name)), options)
    handling = Handling(
        scale=options["scale"],
        data_range=None if options["data_range"] is None else DataRange.parse(options["data_range"]),
        align=options["align"],
        transparency=options["transparency"],
    )
    return protocol, handling, options["channel_axis"]


def _is_constant(value: object) -> bool:
    """Being hashable is not enough, since a tensor is, and can be changed in place."""
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, str | int | float | np.number)


def _prepare(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    mask: ArrayLike | None,
    name: str,
    given: ArrayOptions,
    *,
    measures: Sequence[Measure] = (),
    components: bool = False,
) -> _Pair:
    cacheable = all(map(_is_constant, (name, *given.values())))
    protocol, handling, channel_axis = (_settle if cacheable else _settle.__wrapped__)(name, **given)
    if handling.scale is None:
        require_scale([protocol], measures)
    else:
        require_use_of_scale([protocol], measures)
    images = as_images(reference, reconstruction, mask, channel_axis=channel_axis, transparency=handling.transparency)
    handling = handling._replace(components=True) if components else handling
    return _Pair(compare(images[0].layout, images[1].layout, protocol, handling), images)


def _score(pair: _Pair, measures: Sequence[Measure], maps: Array | None = None) -> _Measured:
    comparison, bounds = pair.comparison, pair.comparison.bounds
    require_measurable(comparison, measures)
    images = Images(*[image._replace(array=np.asarray(image.array)) for image in pair.images])
    cores = list(bounds.split(block_shape(*bounds.shape)))
    if comparison.needs_maximum:
        survey = merge([measure_block(comparison, images, core, ()) for core in cores]).survey
        comparison = comparison.with_maximum(survey.reference.high)
    parts = []
    for core in cores:
        canvas = None if maps is None else Canvas(maps[:, *core.within(bounds)], core)
        parts.append(measure_block(comparison, images, core, measures, canvas))
    return _Measured(comparison, *finish(comparison, merge(parts), measures))


for _function in (measure, psnr, ssim, ms_ssim, ssim_map):
    document_options(_function, ArrayOptions)
