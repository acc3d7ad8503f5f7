"""What a run's folder tells without any table being read."""

import contextlib
import json

from srgauge.core.errors import RequestError, StorageError
from srgauge.core.run_folder import ENCODED, HELD, LOCK, MAPS, RECORD, SCORES, UNFINISHED, WORK
from srgauge.runs.settings import Record
from srgauge.runs.upgrade import OLD_UNFINISHED, upgrade_record
from srgauge.storage import files


def is_unfinished(run: str) -> bool:
    """Whether an update of the run is in progress, or stopped before its end."""
    # Files, not the work folder: some object stores keep a folder after its last file has gone.
    return any(files.each(files.find, [files.join(run, name) for name in (LOCK, UNFINISHED, OLD_UNFINISHED)]))


def why_unfinished(run: str) -> str | None:
    """The error that stopped the latest update, if it could be written down."""
    with contextlib.suppress(StorageError):
        return files.read(files.join(run, UNFINISHED)).decode(errors="replace") or None
    return None


def flush_products(run: str) -> None:
    """Wait until the maps and encoded files that this machine has written would survive a power cut."""
    for name in (MAPS, ENCODED):  # either may be a link to another disk
        files.flush(files.join(run, name))


def refuse_foreign_work(run: str) -> None:
    """An update ends by removing its work folder. So if a finished run has one, someone else put it there."""
    work = files.find(files.join(run, WORK))
    if work and not is_unfinished(run) and (not work.is_folder or files.descendants(work.url)):
        raise RequestError(
            f"{work.url} is in the place of srgauge's work folder, but srgauge did not leave it; move it"
        )


def is_run(folder: str) -> bool:
    return _record(folder) is not None


def _record(folder: str) -> Record | None:
    found, record = files.find_file(files.join(folder, RECORD)), None
    with contextlib.suppress(ValueError):
        record = json.loads(files.read(found.url)) if found else None
    return record if isinstance(record, dict) and record.get("tool") == "srgauge" else None


def read_record(run: str) -> Record | None:
    """A run's ``run.json``, or None if the folder is free to become a run."""
    place = files.find(run)
    if place is None:
        return None
    if not place.is_folder:
        raise RequestError(f"{run} is a file; give a folder for the run")
    if record := _record(run):
        return upgrade_record(record, run)
    names = files.children(run)
    taken = [name for name in (RECORD, SCORES, MAPS, HELD) if name in names]
    if WORK in names and not any(files.find(files.join(run, name)) for name in (UNFINISHED, OLD_UNFINISHED)):
        taken.append(WORK)
    if taken:
        raise RequestError(f"{run} holds a {taken[0]} but is not an srgauge run; choose another folder")
    return None
