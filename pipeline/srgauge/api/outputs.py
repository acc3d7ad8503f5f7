"""Files that the user names as outputs. None may replace an input, a table or part of a run."""

from collections.abc import Iterable

import pyarrow.compute as pc

from srgauge.core.errors import RequestError
from srgauge.core.run_folder import PARTS
from srgauge.datasets.kinds import Kind, classify
from srgauge.runs.columns import distinct
from srgauge.runs.folder import is_run, read_record
from srgauge.runs.schema import SIDES
from srgauge.runs.stored import StoredRun
from srgauge.storage import files

_ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")


def refuse_part_of_a_run(output: str) -> None:
    """Whether it exists yet or not, and whichever links lead there."""
    for url in {output, files.resolved(output)}:
        for folder, name in _ancestors(url):
            if name in PARTS and is_run(folder):
                raise RequestError(f"{output} belongs to a run, {folder}; choose another name")


def _ancestors(url: str) -> list[tuple[str, str]]:
    """Each folder above a location, with the name in it that leads there."""
    found = []
    while (folder := files.parent(url)) != url and not folder.endswith("://"):
        found.append((folder, files.basename(url)))
        url = folder
    return found


def require_safe(
    output: str, *, others: Iterable[str | None] = (), runs: Iterable[StoredRun] = (), is_image: bool = False
) -> None:
    """``others`` are the command's other files, and ``runs`` those whose inputs it must spare.

    An image may replace an image that is no input. Nothing else may replace any image, and nothing a table.
    """
    if files.is_stream(output):
        return
    refuse_part_of_a_run(output)
    for other in filter(None, others):
        if files.same_file(output, other):
            raise RequestError(f"{output} would replace {other}, which this command also uses; choose another name")
    found, real = files.find(output), files.resolved(output)
    if found is None:
        return
    if found.is_folder:
        raise RequestError(f"{output} is a folder; give the name of a file")
    if found.size >= 4 and files.read_ranges(output, [(0, 4)])[0] == b"PAR1":
        raise RequestError(f"{output} is a Parquet table, which this would destroy; choose another name")
    if not is_image and (_has_image_name(output) or _has_image_name(real) or _is_in_zarr(real)):
        raise RequestError(f"{output} is an image, or part of one, which this would destroy; choose another name")
    for run in runs:
        if any(files.same_file(output, url) for url in _possible_inputs(run, real, thorough=is_image)):
            raise RequestError(f"{output} is an input of {run.name}, which this would destroy; choose another name")


def _has_image_name(url: str) -> bool:
    return classify(files.basename(url))[1] in (Kind.IMAGE, Kind.POSSIBLE)


def _is_in_zarr(url: str) -> bool:
    return any(files.find(files.join(folder, mark)) for folder, _ in _ancestors(url)[:7] for mark in _ZARR_MARKS)


def _possible_inputs(run: StoredRun, output: str, *, thorough: bool) -> list[str]:
    """A link can give an input any name, but looking at every file is worth it only for an image."""
    record = read_record(run.folder) if run.folder else None
    inputs = [one["manifest"] for one in record["inputs"] if one["manifest"]] if record else []
    for side in SIDES:
        rows = run.scores.select([side])
        inputs += distinct(rows if thorough else rows.filter(pc.ends_with(rows[side], files.basename(output))), side)
    return inputs
