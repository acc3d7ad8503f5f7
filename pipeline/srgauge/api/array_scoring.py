"""Score one pair of arrays in memory, for the functions on arrays and for ``Meter``."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from srgauge.api.array_inputs import as_images
from srgauge.core.geometry import block_shape
from srgauge.core.layout import Array, InMemory
from srgauge.core.metric import Metric
from srgauge.core.options import (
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
from srgauge.metrics.psnr_ssim import Canvas
from srgauge.metrics.totals import finish, measure_block, merge, require_measurable


class ArrayPair(NamedTuple):
    comparison: Comparison
    images: list[InMemory]


class Measured(NamedTuple):
    comparison: Comparison
    values: Mapping[str, Any]  # each has the type of the field of its name in Scores
    flags: set[str]


def further_measures(metric: str | Metric | Sequence[str | Metric], taken: Collection[str]) -> tuple[Measure, ...]:
    """None may have a name that is ``taken``."""
    wanted = tuple(metric) if isinstance(metric, Iterator) else metric
    validated("metric", declared(RunOptions)["metric"], wanted)
    measures = choose_measures(wanted, os.getcwd())
    require_free_names(measures, taken)
    return measures


@lru_cache(maxsize=256, typed=True)
def _checked(name: str, /, **given: object) -> tuple[Protocol, Handling, int | None]:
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


def settle(name: str, given: ArrayOptions, measures: Sequence[Measure]) -> tuple[Protocol, Handling, int | None]:
    """The protocol of that name with its overrides, how to handle pixels, and the channel axis."""
    cacheable = all(map(_is_constant, (name, *given.values())))
    protocol, handling, channel_axis = (_checked if cacheable else _checked.__wrapped__)(name, **given)
    if handling.scale is None:
        require_scale([protocol], measures)
    else:
        require_use_of_scale([protocol], measures)
    return protocol, handling, channel_axis


def prepare(
    reference: ArrayLike,
    reconstruction: ArrayLike,
    mask: ArrayLike | None,
    name: str,
    given: ArrayOptions,
    *,
    measures: Sequence[Measure] = (),
    components: bool = False,
) -> ArrayPair:
    protocol, handling, channel_axis = settle(name, given, measures)
    images = as_images(reference, reconstruction, mask, channel_axis=channel_axis, transparency=handling.transparency)
    handling = handling._replace(components=True) if components else handling
    return ArrayPair(compare(images[0].layout, images[1].layout, protocol, handling), images)


def score(pair: ArrayPair, measures: Sequence[Measure], maps: Array | None = None) -> Measured:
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
    return Measured(comparison, *finish(comparison, merge(parts), measures))
