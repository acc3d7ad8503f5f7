"""Expand a file, folder, Zarr array or template into named images."""

from collections.abc import Collection
from typing import NamedTuple

from srgauge.core.errors import RequestError
from srgauge.datasets import templates
from srgauge.datasets.listing import as_image, images_below, is_image_name, stem
from srgauge.datasets.templates import Fields
from srgauge.storage import files
from srgauge.storage.files import File


class Labels(NamedTuple):
    """The fields of a template other than the name. None means that the location does not say."""

    dataset: str | None = None
    method: str | None = None
    scale: int | None = None
    group: str | None = None

    def agrees(self, other: "Labels") -> bool:
        return all(a is None or b is None or a == b for a, b in zip(self, other, strict=True))


class Entry(NamedTuple):
    labels: Labels
    name: str
    file: File


class Listing(NamedTuple):
    """The images at one location.

    ``kind`` is "file", "template" if ``{name}`` gave the names, or "folder" if paths did. ``folder`` is the
    fixed folder that holds them all.
    """

    location: str
    kind: str
    folder: str
    entries: list[Entry]


def expand(location: str, role: str, skip: frozenset[str], known: Collection[str] = ()) -> Listing:
    """List a location. Where a path fits a template in several ways, the one with a ``known`` name is taken."""
    fields = templates.fields_of(location)
    if fields:
        entries = _from_template(location, skip, known)
        kind = "template" if "name" in fields or not any(entry.name for entry in entries) else "folder"
        listing = Listing(location, kind, templates.root_of(location)[0], entries)
        if not entries and files.find(listing.folder) is None:
            raise RequestError(f"the {role} folder {listing.folder} does not exist; check the path")
    else:
        found = files.find(location)
        if found is None:
            hint = "wildcards are not expanded, so use a template with {name}" if "*" in location else "check the path"
            raise RequestError(f"the {role} {location} does not exist; {hint}")
        if image := as_image(found):
            return Listing(
                location,
                "file",
                files.parent(location),
                [Entry(Labels(), stem(files.basename(location)), image)],
            )
        plain = Labels()
        listing = Listing(location, "folder", location, [Entry(plain, *one) for one in images_below(location, skip)])
    if not listing.entries:
        raise RequestError(f"no image matches the {role} {location}; check the path and the extension")
    return listing


def _labels(fields: Fields) -> Labels:
    scale = int(fields["scale"]) if "scale" in fields else None
    return Labels(fields.get("dataset"), fields.get("method"), scale, fields.get("group"))


def _from_template(template: str, skip: frozenset[str], known: Collection[str]) -> list[Entry]:
    entries = []
    open_ended = template.endswith("}")  # then the last field takes the extension with it
    for file, readings in templates.matches(template, skip):
        image = as_image(file)
        if image is None and "name" in readings[0]:
            continue
        if image and open_ended:
            if not (image.is_folder or is_image_name(file.url)):
                continue
            readings = [{field: stem(value) for field, value in fields.items()} for fields in readings]
        if len(readings) > 1:
            readings = _narrow(readings, known, file, template)
        labels = _labels(readings[0])
        if image:
            entries.append(Entry(labels, readings[0].get("name", ""), image))
        else:
            entries += [Entry(labels, *one) for one in images_below(file.url, skip)]
    return entries


def _narrow(readings: list[Fields], known: Collection[str], file: File, template: str) -> list[Fields]:
    likely = (
        [fields for fields in readings if fields.get("name") in known] if known and "name" in readings[0] else readings
    )
    if len(likely) > 1:
        ways = " or as ".join(", ".join(f"{field}={value}" for field, value in one.items()) for one in likely[:3])
        raise RequestError(
            f"{file.url} fits {template} in more than one way: as {ways}. "
            "Write one of those fields out in the template, or list the pairs in a --manifest"
        )
    return likely or readings[:1]  # with no known name it matches no reference, however it is read
