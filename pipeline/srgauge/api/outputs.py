"""Files that the user names as outputs. None may replace an input, a table or part of a run."""

import os
from collections.abc import Iterable, Iterator

import pyarrow.compute as pc

from srgauge.core.errors import RequestError
from srgauge.core.options import PathLike
from srgauge.core.run_folder import PARTS, SCORES
from srgauge.datasets.kinds import Kind, classify
from srgauge.render.frame import SIGNATURE
from srgauge.runs.columns import distinct
from srgauge.runs.folder import is_run, read_record
from srgauge.runs.schema import SIDES
from srgauge.runs.stored import StoredRun, table_of
from srgauge.storage import files
from srgauge.storage.text import location_of, storable

_ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")


def refuse_part_of_a_run(output: str, *, coming_run: str | None = None) -> None:
    """Whether it exists yet or not, and whichever links lead there. ``coming_run`` may not be a run yet."""
    for url in {output, files.resolved(output)}:
        for folder, name in _ancestors(url):
            if name in PARTS and (is_run(folder) or (coming_run and files.same_file(folder, coming_run))):
                raise RequestError(f"{output} belongs to a run, {folder}; choose another name")


def place_for_a_table(given: PathLike) -> str:
    """Where to write a table that stands alone, from a ``.parquet`` file or a folder. It may replace only its like."""
    target = files.absolute(given)
    existing = files.find(target)
    if existing.is_folder if existing else not target.endswith(".parquet"):
        target = files.join(target, SCORES)
    refuse_part_of_a_run(target)
    if files.is_stream(target):
        raise RequestError(f"{target} is not a file; give the table a name such as baseline.parquet")
    if files.find(target):
        StoredRun.open(target)
    return target


def refuse_others(output: str, others: Iterable[str | None]) -> None:
    for other in filter(None, others):
        if files.same_file(output, other):
            raise RequestError(f"{output} would replace {other}, which this command also uses; choose another name")


def _ancestors(url: str) -> list[tuple[str, str]]:
    """Each folder above a location, with the name in it that leads there."""
    found = []
    while (folder := files.parent(url)) != url and not folder.endswith("://"):
        found.append((folder, files.basename(url)))
        url = folder
    return found


def require_safe(output: str, *, runs: Iterable[StoredRun] = (), is_image: bool = False) -> None:
    """``runs`` are those whose inputs the output must spare.

    An image may replace an image that is no input. Nothing else may replace any image, and nothing a table.
    """
    if files.is_stream(output):
        return
    refuse_part_of_a_run(output)
    found, real = files.find(output), files.resolved(output)
    if found is None:
        return
    if found.is_folder:
        raise RequestError(f"{output} is a folder; give the name of a file")
    if found.size >= 4 and files.read_ranges(output, [(0, 4)])[0] == b"PAR1":
        raise RequestError(f"{output} is a Parquet table, which this would destroy; choose another name")
    if not is_image and (_has_image_name(output) or _has_image_name(real) or _is_in_zarr(real)):
        raise RequestError(f"{output} is an image, or part of one, which this would destroy; choose another name")
    is_linked = files.is_local(output) and os.stat(output).st_nlink > 1
    for run in runs:
        inputs = _possible_inputs(run, real, thorough=is_image or is_linked)
        if any(files.same_file(output, url) for url in (_files_of(inputs) if is_linked else inputs)):
            raise RequestError(f"{output} is an input of {run.name}, which this would destroy; choose another name")
        parts = [files.join(run.folder, name) for name in PARTS] if run.folder and is_linked else []
        if any(files.same_file(output, url) for url in _files_of(parts)):
            raise RequestError(f"{output} belongs to a run, {run.folder}; choose another name")


def is_our_page(url: str) -> bool:
    found = files.find(url)
    if found is None or found.is_folder or not found.size or files.is_stream(url):
        return False
    return SIGNATURE in files.read_ranges(url, [(0, min(found.size, 4096))])[0]


def _files_of(locations: Iterable[str]) -> Iterator[str]:
    """All that a hard link could share its bytes with."""
    for location in filter(files.is_local, locations):
        yield location
        yield from (file.url for file in files.descendants(location))


def _has_image_name(url: str) -> bool:
    name = files.basename(url).removesuffix(".aux.xml").removesuffix(".msk")  # where GDAL keeps nodata and masks
    return classify(name)[1] in (Kind.IMAGE, Kind.POSSIBLE)


def _is_in_zarr(url: str) -> bool:
    return any(files.find(files.join(folder, mark)) for folder, _ in _ancestors(url)[:7] for mark in _ZARR_MARKS)


def _possible_inputs(run: StoredRun, output: str, *, thorough: bool) -> Iterator[str]:
    """A link can give an input any name, but looking at every file is worth it only for an image or a hard link."""
    record = read_record(run.folder) if run.folder else None
    if record:
        yield from (one["manifest"] for one in record["inputs"] if one["manifest"])
    ending = "" if thorough else storable(files.basename(output))
    for piece in table_of(run).select(SIDES):
        for side in SIDES:
            yield from map(location_of, distinct(piece.select([side]).filter(pc.ends_with(piece[side], ending)), side))
