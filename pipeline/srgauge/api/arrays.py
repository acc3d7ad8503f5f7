"""Metrics of arrays in memory. They use one thread, and release the GIL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from srgauge.api.array_inputs import is_lazy
from srgauge.api.array_scoring import further_measures, prepare, score
from srgauge.api.documenting import document_options
from srgauge.core.errors import PairError
from srgauge.core.keywords import names_keywords
from srgauge.core.metric import Metric
from srgauge.core.options import (
    COMPONENTS,
    ArrayOptions,
    Option,
    validated,
)
from srgauge.metrics.psnr_ssim import PsnrSsim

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


@names_keywords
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
            A PyTorch tensor is ``(channel, y, x)``.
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
    further = () if metric is None else further_measures(metric, _FIELDS)
    pair = prepare(reference, reconstruction, mask, protocol, options, measures=further, components=components)
    comparison, values, flags = score(pair, (_BOTH, *further))
    metrics = {one.name: values[one.name] for measure in (_BOTH, *further) for one in measure.metrics}
    return Scores(
        **{name: value for name, value in values.items() if name in _FIELDS},
        color=comparison.color,
        data_range=comparison.ranges.reference.span,
        flags=tuple(sorted(flags)),
        metrics=metrics,
    )


@names_keywords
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
    return float(score(prepare(reference, reconstruction, mask, protocol, options), [_PSNR_ALONE]).values["psnr"])


@names_keywords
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
    value = score(prepare(reference, reconstruction, mask, protocol, options), [_BOTH]).values["ssim"]
    if value is None:
        raise PairError("the images are smaller than the window, so they have no SSIM; set a smaller window_size")
    return float(value)


@names_keywords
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
    measures = further_measures("ms-ssim", _FIELDS)
    value = score(prepare(reference, reconstruction, mask, protocol, options), measures).values["ms_ssim"]
    if value is None:
        raise PairError("MS-SSIM needs a square of 161 pixels, or 176 beside a mask, and these images do not have one")
    return float(value)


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
@names_keywords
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
    pair = prepare(reference, reconstruction, mask, protocol, options, components=term > 0)
    if any(is_lazy(image.array) for image in pair.images):
        from srgauge.engine.dask.lazy import lazy_map

        return lazy_map(pair.comparison, pair.images, term)
    maps = np.empty((len(terms) if term else 1, *pair.comparison.bounds.shape), np.float32)
    score(pair, [_BOTH], maps)
    return np.array(maps[term], copy=True if term else None)


_FIELDS = frozenset(Scores.__dataclass_fields__)


for _function in (measure, psnr, ssim, ms_ssim, ssim_map):
    document_options(_function, ArrayOptions)
