"""A checked request to bring a run up to date, and whether an existing run can take it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Any

import srgauge
from srgauge.core.errors import RequestError, redact
from srgauge.core.options import PathLike, flag
from srgauge.datasets.pairs import Source
from srgauge.engine.cluster import Cluster
from srgauge.metrics.protocols import customise, refuse_unused_scale
from srgauge.runs.results import FORMAT, Settings
from srgauge.storage import files

_DECODERS = ("imagecodecs", "numpy", "pillow", "simplejpeg", "tifffile", "zarr")


@dataclass(frozen=True)
class Request:
    """``worst`` is how many maps to store for each protocol, lowest SSIM first. None means all."""

    sources: tuple[Source, ...]
    run: str
    settings: Settings
    cluster: Cluster
    worst: int | None = 0
    tile: int | None = None
    overwrite: bool = False

    def record(self) -> dict[str, Any]:
        """The contents of ``run.json``."""
        return {
            "format_version": FORMAT,
            "settings": self.settings.to_json(),
            "inputs": self._inputs(),
            "maps": {None: "all", 0: "none"}.get(self.worst, f"worst:{self.worst}"),
            "versions": {
                "srgauge": srgauge.__version__,
                **{name: metadata.version(name) for name in _DECODERS},
            },
        }

    def _inputs(self) -> list[dict[str, Any]]:
        def public(value: Any) -> Any:
            return (
                redact(value)
                if isinstance(value, str)
                else list(map(public, value))
                if isinstance(value, tuple)
                else value
            )

        return [{name: public(value) for name, value in asdict(source).items()} for source in self.sources]

    def extends(self, record: dict[str, Any]) -> bool:
        """Refuse to change a run's scoring settings or drop its inputs. Return whether any input is new."""
        old, new = _locations(record["inputs"]), _locations(self._inputs())
        changes = _differences(record["settings"], self.settings.to_json())
        changes += [change for key in old if key in new for change in _differences(old[key], new[key])]
        remedy = "choose another folder, or add --overwrite to start again"
        if changes:
            raise RequestError(f"{self.run} was scored with other settings ({'; '.join(changes[:3])}); {remedy}")
        for reference, reconstruction in old:
            if (reference, reconstruction) not in new:
                dropped = reconstruction if any(key[0] == reference for key in new) else reference
                raise RequestError(f"{self.run} also holds {dropped}, which this would drop; list it too, {remedy}")
        return len(new) > len(old)


def _locations(inputs: list[dict[str, Any]]) -> dict[tuple[str, str], dict[str, Any]]:
    return {
        (source["reference"] or source["manifest"], location): {
            "mask": source["mask"],
            "scale": source["scale"],
        }
        for source in inputs
        for location in source["reconstructions"] or [f"{codec}@{bpp:g}" for codec, bpp in source["budgets"]] or [""]
    }


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def shown(value: Any) -> str:
        return "unset" if value is None else " and ".join(value) if isinstance(value, dict) else str(value)

    return [
        f"{flag(name.replace('protocols', 'protocol'))} was {shown(old[name])}, now {shown(new[name])}"
        for name in old
        if old[name] != new[name]
    ]


def make_source(
    reference: PathLike | None,
    reconstructions: PathLike | Sequence[PathLike] | Mapping[str, PathLike] | None,
    options: Mapping[str, Any],
    base: str = "",
) -> Source:
    """A source from checked options. Relative locations start at ``base``."""

    def place(location: PathLike | None) -> str | None:
        return None if location is None else files.absolute(location, base)

    methods = tuple(options.get("method", ()))
    if isinstance(reconstructions, Mapping):
        methods, reconstructions = tuple(reconstructions), list(reconstructions.values())
    listed = reconstructions if isinstance(reconstructions, list | tuple) else [reconstructions]
    locations = tuple(filter(None, map(place, listed)))  # type: ignore[arg-type]
    budgets = tuple(dict.fromkeys((codec, bpp) for codec in options.get("codec", ()) for bpp in options["bpp"]))
    manifest = options.get("manifest")
    if manifest and (reference or locations):
        raise RequestError("--manifest lists the pairs itself; leave out REFERENCE and RECONSTRUCTION")
    if not manifest and not (reference and (locations or budgets)):
        needed = "at least one --bpp" if "bpp" in options else "at least one RECONSTRUCTION, or a --manifest"
        raise RequestError(f"give a REFERENCE and {needed}")
    if methods and len(methods) != max(len(locations), 1):
        raise RequestError(
            f"there are {len(methods)} --method labels for {len(locations)} reconstructions; give one each"
        )
    for location in locations:
        if locations.count(location) > 1 and not methods:
            raise RequestError(f"{location} is given twice; give it once")
    labels = options["dataset"], options["scale"]
    return Source(place(reference), locations, methods, place(manifest), place(options["mask"]), *labels, budgets)


def make_cluster(options: Mapping[str, Any], client: Any, processes: bool) -> Cluster:
    return Cluster(
        client,
        options["scheduler"],
        options["scheduler_file"],
        options["workers"],
        processes,
        options["wait"],
    )


def make_request(sources: Sequence[Source], output: PathLike, options: Mapping[str, Any], cluster: Cluster) -> Request:
    """A request from checked options."""
    protocols = tuple(dict.fromkeys(customise(name, options) for name in options["protocol"]))
    for source in sources:
        refuse_unused_scale(protocols, source.scale)
    choice = re.fullmatch(r"all|none|worst:([1-9]\d*)", options["maps"])
    if not choice:
        raise RequestError(f"--maps takes all, none or worst:N with N at least 1, not {options['maps']!r}")
    handling = (options[name] for name in ("data_range", "align", "channel_axis", "orientation", "components"))
    worst = None if choice[0] == "all" else int(choice[1] or 0)
    settings = Settings(protocols, *handling)
    return Request(
        tuple(sources),
        files.absolute(output),
        settings,
        cluster,
        worst,
        options["tile"],
        options["overwrite"],
    )


def request_for(
    reference: PathLike | None,
    reconstructions: PathLike | Sequence[PathLike] | Mapping[str, PathLike] | None,
    output: PathLike,
    options: Mapping[str, Any],
    client: Any,
    processes: bool,
) -> Request:
    """The request of a single command, from checked options."""
    source = make_source(reference, reconstructions, options)
    return make_request([source], output, options, make_cluster(options, client, processes))
