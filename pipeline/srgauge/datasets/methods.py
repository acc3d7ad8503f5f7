"""Name a method after the location of its reconstructions."""

from srgauge.core.errors import redact
from srgauge.datasets import paths
from srgauge.datasets.entries import Listing
from srgauge.datasets.kinds import stem
from srgauge.storage import files
from srgauge.storage.archives import without_extension


def method_names(listings: list[Listing]) -> list[str]:
    """Each location's folder name, or as much more of its path as tells the locations apart."""
    folders = [redact(listing.folder) for listing in listings]
    locations = [redact(listing.location) for listing in listings]
    parts = _parts_of(folders)
    names = []
    for location, folder in zip(locations, folders, strict=True):
        if folders.count(folder) > 1:
            names.append(_within(folder, location, locations))
            continue
        own, depth = parts[folder], 1
        while any(other != folder and parts[other][-depth:] == own[-depth:] for other in parts) and depth <= len(own):
            depth += 1
        names.append("/".join(own[-depth:]) if depth > 1 or files.basename(folder) else "root")
    return names


def _parts_of(folders: list[str]) -> dict[str, list[str]]:
    """An archive goes by its name without ``.zip`` or the like, unless only that tells it from another."""
    whole = {folder: paths.parts(folder) for folder in folders}
    short = {folder: [*map(without_extension, parts)] for folder, parts in whole.items()}
    return {folder: parts if [*short.values()].count(parts) == 1 else whole[folder] for folder, parts in short.items()}


def _within(folder: str, location: str, locations: list[str]) -> str:
    """For one of several locations in a folder. It keeps its extension if only that tells it from another."""
    name = files.below(folder, location)
    for placeholder in ("{name}", "{scale}", "*"):
        name = name.replace(placeholder, "")
    if not any(other != location and stem(other) == stem(location) for other in locations):
        name = stem(name)
    return name.strip("/_-. ") or without_extension(files.basename(folder))
