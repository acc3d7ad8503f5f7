"""From checked options to a request for the engine."""

import os
import pickle
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from srgauge.core.errors import RequestError
from srgauge.core.options import (
    ClusterOptions,
    CodecOptions,
    InputOptions,
    PathLike,
    PixelOptions,
    Reconstructions,
    ReferenceOptions,
    RequestOptions,
    ScoreOptions,
    each,
)
from srgauge.core.quantities import DataRange
from srgauge.datasets.pairs import Selection
from srgauge.engine.dask.cluster import Cluster
from srgauge.engine.request import Request
from srgauge.metrics.choice import choose_measures, require_free_names, require_use_of_scale
from srgauge.metrics.protocols import Protocol, customise
from srgauge.metrics.psnr_ssim import PsnrSsim
from srgauge.runs import history
from srgauge.runs.schema import COLUMNS
from srgauge.runs.settings import Settings
from srgauge.storage import files

if TYPE_CHECKING:
    from distributed import Client

# A metric's name becomes a column of the scores, the history and the summary, and part of --max-NAME.
RESERVED = {*COLUMNS, *history.COLUMNS, "cause", "age", "pair", "label", "column", "means", "changes", "record"}
RESERVED |= {"scored", "missing", "failed", "identical", "flagged", "partial", "worst", "statistics", "unscored"}
RESERVED |= {"by", "quoted", "waiting"}


def _place(location: PathLike | None, base: str) -> str | None:
    return None if location is None else files.absolute(location, base)


def _relative(locations: Iterable[PathLike | None], base: str) -> tuple[tuple[str, str], ...]:
    given = (os.path.expanduser(location) for location in locations if location)
    paths = [path for path in given if files.is_local(path) and not os.path.isabs(path)]
    return tuple((files.absolute(path, base), os.path.normpath(path)) for path in paths)


def _references(reference: PathLike | None, options: ReferenceOptions, base: str) -> Selection:
    return Selection(
        reference=_place(reference, base),
        mask=_place(options["mask"], base),
        dataset=options["dataset"],
        scale=options["scale"],
        relative=_relative((reference, options["mask"]), base),
    )


def make_selection(
    reference: PathLike | None, reconstructions: Reconstructions | None, options: InputOptions, base: str = ""
) -> Selection:
    """Relative locations start at ``base``."""
    methods = tuple(options["method"] or ())
    if isinstance(reconstructions, Mapping):
        methods, reconstructions = tuple(reconstructions), list(reconstructions.values())
    listed = [reconstructions] if isinstance(reconstructions, str | os.PathLike) else reconstructions or ()
    locations, manifest = tuple(files.absolute(one, base) for one in listed), options["manifest"]
    if manifest and (reference or locations):
        raise RequestError("--manifest lists the pairs itself; leave out REFERENCE and RECONSTRUCTION")
    if not manifest and not (reference and (locations or options["bicubic"])):
        raise RequestError("give a REFERENCE and at least one RECONSTRUCTION, or a --manifest")
    if methods and len(methods) != (1 if manifest else len(locations)):
        raise RequestError(
            f"there are {len(methods)} --method labels for {len(locations)} reconstructions; give one each"
        )
    for location, count in Counter(locations).items():
        if count > 1 and not methods:
            raise RequestError(f"{location} is given twice; give it once")
    selection = _references(reference, options, base)
    return replace(
        selection,
        reconstructions=locations,
        methods=methods,
        manifest=_place(manifest, base),
        bicubic=bool(options["bicubic"]),
        relative=selection.relative + _relative((*listed, manifest), base),
    )


def make_cluster(options: ClusterOptions, client: "Client | None", processes: bool) -> Cluster:
    return Cluster(
        client=client,
        scheduler=options["scheduler"],
        scheduler_file=os.fspath(options["scheduler_file"]) if options["scheduler_file"] else None,
        workers=options["workers"],
        processes=processes,
        wait=options["wait"] or Cluster.wait,
    )


def make_settings(
    protocols: tuple[Protocol, ...], options: PixelOptions, *, orientation: str | None = None, components: bool = False
) -> Settings:
    return Settings(
        protocols=protocols,
        data_range=None if options["data_range"] is None else DataRange.parse(options["data_range"]),
        transparency=options["transparency"],
        align=options["align"],
        channel_axis=options["channel_axis"],
        orientation=orientation,
        components=components,
    )


def make_request(
    selections: Sequence[Selection], output: PathLike, options: RequestOptions, cluster: Cluster, base: str = ""
) -> Request:
    """``base`` is the folder that is searched for the modules of metrics; by default the current one."""
    protocols = tuple(dict.fromkeys(customise(name, options) for name in options["protocol"] or ()))
    measures = choose_measures(options["metric"] or (), base if base and files.is_local(base) else os.getcwd())
    require_free_names(measures, RESERVED)
    pickle.dumps(measures)  # one that cannot be sent to workers is refused before the run is touched
    if any(selection.scale is not None and not selection.bicubic for selection in selections):
        require_use_of_scale(protocols, measures)
    choice = re.fullmatch(r"all|none|worst:([1-9]\d*)", options["maps"] or "")
    if not choice:
        raise RequestError(f"--maps takes all, none or worst:N with N at least 1, not {options['maps']!r}")
    return Request(
        selections=tuple(selections),
        run=files.absolute(output),
        settings=make_settings(
            protocols, options, orientation=options["orientation"], components=bool(options["components"])
        ),
        measures=(PsnrSsim(), *measures),
        cluster=cluster,
        worst=None if choice[0] == "all" else int(choice[1] or 0),
        tile=options["tile"],
        overwrite=bool(options["overwrite"]),
        prune=bool(options["prune"]),
    )


def score_request(
    reference: PathLike | None,
    reconstructions: Reconstructions | None,
    output: PathLike,
    options: ScoreOptions,
    *,
    client: "Client | None" = None,
    processes: bool = False,
) -> Request:
    selection = make_selection(reference, reconstructions, options)
    return make_request([selection], output, options, make_cluster(options, client, processes))


def codec_request(
    reference: PathLike, output: PathLike, options: CodecOptions, *, client: "Client | None", processes: bool
) -> Request:
    codecs = options["codec"] or ()
    sizes: tuple[float, ...] = each(options["bpp"])
    if not (reference and sizes):
        raise RequestError("give a REFERENCE and at least one --bpp")
    budgets = tuple(dict.fromkeys((codec, bpp) for codec in codecs for bpp in sizes))
    selection = replace(_references(reference, options, ""), budgets=budgets)
    return make_request([selection], output, options, make_cluster(options, client, processes))
