"""A checked request to bring a run up to date, and whether an existing run can take it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from importlib import metadata

import srgauge
from srgauge.core.errors import RequestError, redact
from srgauge.core.metric import Description
from srgauge.core.options import flag
from srgauge.datasets import templates
from srgauge.datasets.pairs import Selection
from srgauge.engine.dask.cluster import Cluster
from srgauge.metrics.measure import Measure
from srgauge.runs.metadata import metrics_to_json
from srgauge.runs.schema import FORMAT
from srgauge.runs.settings import Record, Settings

_DECODERS = ("imagecodecs", "numpy", "pillow", "simplejpeg", "tifffile", "zarr")
_SINGLE = ("reference", "manifest", "mask")
_START_AGAIN = "choose another folder, or add --overwrite to start again"


@dataclass(frozen=True, kw_only=True)
class Request:
    """``measures`` starts with PSNR and SSIM. ``worst`` is how many maps to store for each protocol; None is all."""

    selections: tuple[Selection, ...]
    run: str
    settings: Settings
    measures: tuple[Measure, ...]
    cluster: Cluster
    worst: int | None = 0
    tile: int | None = None
    overwrite: bool = False
    prune: bool = False

    @property
    def metrics(self) -> tuple[Description, ...]:
        return tuple(metric for measure in self.measures for metric in measure.metrics)

    def record(self) -> Record:
        """The contents of ``run.json``."""
        return {
            "format_version": FORMAT,
            "settings": self.settings.to_json(),
            "metrics": metrics_to_json(self.metrics),
            "inputs": self._inputs(),
            "maps": {None: "all", 0: "none"}.get(self.worst, f"worst:{self.worst}"),
            "versions": {"srgauge": srgauge.__version__, **{name: metadata.version(name) for name in _DECODERS}},
        }

    def _inputs(self) -> list[Record]:
        return [
            {name: _without_secrets(value) for name, value in asdict(selection).items()}
            for selection in self.selections
        ]

    def followed(self, record: Record) -> list[Record]:
        """A run's inputs, with each that was given as a relative path moved to where this request has that path.

        One that this request gives by its old location stays, as when the command is typed in another folder.
        """
        inputs = self._inputs()
        given = {one[side] for one in inputs for side in _SINGLE} | {
            location for one in inputs for location in one["reconstructions"]
        }
        now = {path: location for one in inputs for location, path in one["relative"]}
        moved = {
            location: now[path]
            for one in record["inputs"]
            for location, path in one.get("relative", ())
            if path in now and location not in given
        }
        return [
            one
            | {side: moved.get(one[side], one[side]) for side in _SINGLE}
            | {"reconstructions": [moved.get(location, location) for location in one["reconstructions"]]}
            for one in record["inputs"]
        ]

    def require_fit(self, record: Record) -> None:
        """Refuse to change a run's settings or, without ``prune``, to drop anything from it."""
        if changes := self.changes(record):
            raise RequestError(f"{self.run} was scored with other settings ({'; '.join(changes[:3])}); {_START_AGAIN}")
        if (dropped := self._dropped(record)) and not self.prune:
            raise RequestError(
                f"{self.run} also holds {dropped[0]}, which this would drop; list it too, add --prune to drop it, "
                f"{_START_AGAIN}"
            )

    def repeats(self, record: Record) -> bool:
        """Whether this is a run's own command again. A shell's wildcard leaves out the locations that have gone."""
        if self.changes(record) or _locations(self._inputs()).keys() - _locations(self.followed(record)).keys():
            return False
        return self.prune or self.overwrite or all(map(_has_gone, self._dropped(record)))

    def changes(self, record: Record) -> list[str]:
        """The settings that differ from a run's, in words."""
        old, new = _locations(self.followed(record)), _locations(self._inputs())
        stored = Settings.from_json(record["settings"])  # with defaults for the settings that are newer than the run
        changes = _differences(stored.to_json(), self.settings.to_json())
        changes += (change for key in old if key in new for change in _differences(old[key], new[key]))
        return list(dict.fromkeys(changes))

    def _dropped(self, record: Record) -> list[str]:
        new = _locations(self._inputs())
        references, metrics = {reference for reference, _ in new}, {metric.name for metric in self.metrics}
        dropped = [
            reconstruction if reference in references else reference
            for reference, reconstruction in _locations(self.followed(record))
            if (reference, reconstruction) not in new
        ]
        return dropped + [f"the metric {one['name']}" for one in record["metrics"] if one["name"] not in metrics]


def _has_gone(location: str) -> bool:
    return os.path.isabs(location) and not templates.parse(location) and not os.path.exists(location)


def known_locations(request: Request, record: Record) -> set[str]:
    """The references and reconstructions that a run was scored from, where they are now."""
    return {location for key in _locations(request.followed(record)) for location in key}


def _without_secrets(value: object) -> object:
    if isinstance(value, tuple):
        return [_without_secrets(one) for one in value]
    return redact(value) if isinstance(value, str) else value


def _locations(inputs: list[Record]) -> dict[tuple[str, str], Record]:
    return {
        (selection["reference"] or selection["manifest"], location): {
            "mask": selection["mask"],
            "scale": selection["scale"],
        }
        for selection in inputs
        for location in _methods_of(selection)
    }


def _methods_of(selection: Record) -> Iterator[str]:
    """Where each comes from. A manifest names its own, so that it is one blank."""
    yield from [""] if selection["manifest"] else selection["reconstructions"]
    yield from (f"{codec}@{bpp:g}" for codec, bpp in selection["budgets"])
    if selection.get("bicubic"):
        yield f"--bicubic at x{selection['scale']}" if selection["scale"] else "--bicubic"


def _differences(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    def shown(value: object) -> str:
        if isinstance(value, dict):
            return " and ".join(value)
        return "unset" if value is None else str(value)

    return [
        f"{flag(name.replace('protocols', 'protocol'))} was {shown(old[name])}, now {shown(new[name])}"
        for name in old
        if old[name] != new[name]
    ]
