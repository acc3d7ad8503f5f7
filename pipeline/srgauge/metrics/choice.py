"""From what the user asked for to the measures that give it."""

import importlib
from collections.abc import Collection, Iterable, Sequence

from srgauge.core.errors import RequestError
from srgauge.core.metric import Metric
from srgauge.core.options import refuse_unknown
from srgauge.metrics.functions import FunctionMeasure
from srgauge.metrics.learned import from_pyiqa
from srgauge.metrics.measure import Measure
from srgauge.metrics.measures import built_in
from srgauge.metrics.protocols import Protocol
from srgauge.metrics.psnr_ssim import PsnrSsim

_ALWAYS = [metric.name for metric in PsnrSsim.metrics]


def choose_measures(wanted: str | Metric | Iterable[str | Metric], folder: str) -> tuple[Measure, ...]:
    """The measures beside PSNR and SSIM, each once. ``folder`` is searched for ``MODULE:OBJECT``."""
    measures: dict[str, Measure] = {}
    seen: list[str | Metric] = [*_ALWAYS]  # not a set, since a user's function need not be hashable
    for one in map(_spelt, [wanted] if isinstance(wanted, str | Metric) else wanted):
        if one in seen:
            continue
        seen.append(one)
        measure = _measure(one, folder)
        if measure.name in measures or (
            isinstance(measure, FunctionMeasure) and measure.name.replace("_", "-") in (*_ALWAYS, *built_in())
        ):
            raise RequestError(f"there is already a metric named {measure.name}; give yours another name")
        measures[measure.name] = measure
    return tuple(measures.values())


def _spelt(wanted: str | Metric) -> str | Metric:
    return wanted.lower().replace("_", "-") if isinstance(wanted, str) and ":" not in wanted else wanted


def _measure(wanted: str | Metric, folder: str) -> Measure:
    if isinstance(wanted, Metric):
        return FunctionMeasure(wanted)
    if wanted.startswith(from_pyiqa.PREFIX):
        return from_pyiqa.PyiqaMeasure(wanted.removeprefix(from_pyiqa.PREFIX), taken=(*_ALWAYS, *built_in()))
    if ":" in wanted:
        return FunctionMeasure.named(wanted, folder)
    refuse_unknown([wanted], built_in(), "metric")
    measure: Measure = importlib.import_module(f"srgauge.metrics.measures.{wanted.replace('-', '_')}").MEASURE
    measure.require_installed()
    return measure


def require_free_names(measures: Sequence[Measure], taken: Collection[str]) -> None:
    for measure in measures:
        if measure.name in taken:
            raise RequestError(f"srgauge uses the name {measure.name!r} itself; give the metric another")


def require_scale(protocols: Sequence[Protocol], measures: Sequence[Measure]) -> None:
    """Call for a pair that has no scale."""
    needs = [f"the {one.label} protocol crops a border that depends on" for one in protocols if one.crop_scale]
    needs += [f"the metric {measure.name} depends on" for measure in measures if measure.needs_scale]
    if needs:
        raise RequestError(f"{needs[0]} the scale; give --scale, or for files put {{scale}} in a template")


def require_use_of_scale(protocols: Sequence[Protocol], measures: Sequence[Measure]) -> None:
    """Call if a scale was given. One that changes nothing means that the user had another protocol in mind."""
    if not any(protocol.trim for protocol in protocols) and not any(measure.needs_scale for measure in measures):
        labels = " or ".join(protocol.label for protocol in protocols)
        raise RequestError(
            f"--scale is not used by the {labels} protocol; "
            "choose --protocol sr, sr-rounded or div2k, or use --crop to leave out a border"
        )
