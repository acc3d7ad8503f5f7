"""PSNR and SSIM of arrays in memory.

Images are ``(y, x)`` or ``(y, x, channel)`` in RGB order; ``channel_axis`` says otherwise. The data range
is 255 for uint8, 65535 for uint16 and 1 for floats. Keywords are named as the command line's options are,
and an unknown one is refused. ``mask`` is an image that is 0 where pixels are left out.
"""

from collections.abc import Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from srgauge.core.errors import PairError
from srgauge.core.geometry import block_shape
from srgauge.core.layout import Array, Axes, Held, Layout, find_axes
from srgauge.core.options import COMPONENTS, PROTOCOLS, ArrayOptions, Option, checked, validated
from srgauge.metrics.blocks import score_block
from srgauge.metrics.comparison import Comparison, compare
from srgauge.metrics.protocols import Protocol, customise, refuse_unused_scale
from srgauge.metrics.totals import Scores, merge

if TYPE_CHECKING:
    import dask.array


def measure(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    *,
    protocol: str = "standard",
    mask: ArrayLike | None = None,
    components: bool = False,
    **options: Unpack[ArrayOptions],
) -> Scores:
    """PSNR, MSE and SSIM from one pass. ``components`` adds mean luminance, contrast and structure."""
    return _score(*_prepare(reference, reconstruction, mask, protocol, components, options))


def psnr(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    *,
    protocol: str = "standard",
    mask: ArrayLike | None = None,
    **options: Unpack[ArrayOptions],
) -> float:
    """Peak signal-to-noise ratio in dB, from one MSE over all channels. Identical images give infinity."""
    return _score(*_prepare(reference, reconstruction, mask, protocol, False, options), with_ssim=False).psnr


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
    """
    score = measure(reference, reconstruction, protocol=protocol, mask=mask, **options).ssim
    if score is None:
        raise PairError("the images are smaller than the window, so they have no SSIM; set a smaller window_size")
    return score


@overload
def ssim_map(
    reference: "dask.array.Array",
    reconstruction: ArrayLike,
    *,
    protocol: str = ...,
    mask: ArrayLike | None = ...,
    component: str = ...,
    **options: Unpack[ArrayOptions],
) -> Any: ...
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
) -> Any:
    """Local SSIM as float32 ``(y, x)`` with the compared images' size, averaged over channels.

    Pixels that are not scored (crop, window border, mask) are NaN, so ``nanmean`` gives ``ssim``.
    ``component`` may be luminance, contrast or structure instead. Dask arrays give a lazy Dask array.
    """
    terms = ("ssim", *COMPONENTS)
    term = terms.index(validated("component", Option(str, "", choices=terms), component))
    comparison, images = _prepare(reference, reconstruction, mask, protocol, term > 0, options)
    if any(_is_lazy(image.array) for image in images):
        from srgauge.engine.lazy import lazy_map

        return lazy_map(comparison, images, term)
    maps = np.empty((len(terms) if term else 1, *comparison.bounds.shape), np.float32)
    _score(comparison, images, maps)
    return maps[term].copy() if term else maps[0]


def _is_lazy(array: object) -> bool:
    return type(array).__module__.startswith("dask")


@lru_cache(maxsize=256)
def _describe(
    shape: tuple[int, ...], dtype: np.dtype[Any], names: Any, channel_axis: int | None
) -> tuple[Axes, Layout]:
    axes = find_axes(shape, names, channel_axis)
    return axes, axes.layout(shape, dtype)


def _hold(image: Any, side: str, channel_axis: int | None) -> Held:
    names = getattr(image, "dims", None)  # xarray names its axes
    array = image if names is None else image.data
    if np.ma.is_masked(array):
        raise PairError(f"the {side} is a masked array; pass its data, and its mask inverted as mask=")
    if getattr(image, "mode", None) in ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV"):
        raise PairError(f"the {side} is a Pillow image in mode {image.mode}; pass image.convert('RGB')")
    array = array if _is_lazy(array) else np.asarray(array)
    try:
        axes, layout = _describe(array.shape, array.dtype, names, channel_axis)
    except PairError as error:
        raise PairError(f"the {side} {error}") from None
    return Held(layout, layout.bounds, axes.arrange(array))


@lru_cache(maxsize=256, typed=True)
def _settle(name: str, /, **given: Any) -> tuple[Protocol, dict[str, Any]]:
    """Checking the options takes as long as scoring a small image, and a loop repeats the same ones."""
    options = checked(ArrayOptions, given)
    protocol = customise(validated("protocol", Option(str, "", choices=PROTOCOLS), name), options)
    refuse_unused_scale((protocol,), options["scale"])
    return protocol, options


def _prepare(
    reference: Any, reconstruction: Any, mask: Any, name: str, components: bool, given: ArrayOptions
) -> tuple[Comparison, list[Held]]:
    cacheable = all(isinstance(value, Hashable) for value in (name, *given.values()))  # or it is refused below
    protocol, options = (_settle if cacheable else _settle.__wrapped__)(name, **given)
    sides = {"reference": reference, "reconstruction": reconstruction}
    if mask is not None:
        sides["mask"] = mask
    images = [_hold(image, side, options["channel_axis"]) for side, image in sides.items()]
    handling = options["scale"], options["data_range"], options["align"], components
    return compare(images[0].layout, images[1].layout, protocol, *handling), images


def _score(comparison: Comparison, images: list[Held], maps: Array | None = None, *, with_ssim: bool = True) -> Scores:
    reference, reconstruction, *masks = (image._replace(array=np.asarray(image.array)) for image in images)
    mask, bounds = masks[0] if masks else None, comparison.bounds
    totals = merge(
        score_block(
            comparison,
            reference,
            reconstruction,
            mask,
            core,
            None if maps is None else maps[:, *core.within(bounds)],
            with_ssim=with_ssim,
        )
        for core in bounds.split(block_shape(*bounds.shape))
    )
    return comparison.scores(totals, with_ssim=with_ssim)
