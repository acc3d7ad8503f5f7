"""Find the images in a folder. A Zarr array is a folder too, and counts as one image."""

import json
import os
import re
from collections.abc import Iterator

import xxhash

from srgauge.storage import files
from srgauge.storage.files import File

# The last few cannot be read. They are listed so that their pairs get an error and are not passed over.
_EXTENSION = re.compile(
    r"\.(png|apng|bmp|dib|jpe?g|jpe|jfif|webp|avif|gif|p[bgpn]m|(ome\.)?(tiff?|btf|zarr)|tf8|svs|npy"
    r"|jp2|jxl|exr|heic|tga)$",
    re.IGNORECASE,
)
_CLUTTER = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN")


def stem(name: str) -> str:
    """A file name or path without its image extension."""
    return _EXTENSION.sub("", name)


def visible(folder: str) -> dict[str, File]:
    """What a folder holds, in order, without hidden files and the clutter of other programs."""
    return _without_clutter(files.children(folder))


def _without_clutter(found: dict[str, File]) -> dict[str, File]:
    return {name: found[name] for name in sorted(found) if name[0] != "." and name not in _CLUTTER}


def as_image(file: File, inside: dict[str, File] | None = None) -> File | None:
    """``file`` if it is one image, or None if it is a folder of other things.

    A Zarr array gets the total size and state of its chunks. ``inside`` is the folder's listing, if it is at hand.
    """
    if not file.is_folder:
        return file
    find = (lambda name: files.find(files.join(file.url, name))) if inside is None else inside.get
    if not (find(".zarray") or _says_image(find("zarr.json")) or _says_image(find(".zattrs"))):
        return None
    parts = files.descendants(file.url)
    state = repr([(part.url[len(file.url) :], part.state) for part in parts])
    return File(
        file.url,
        size=sum(part.size for part in parts),
        state=xxhash.xxh3_128_hexdigest(state.encode()),
        is_folder=True,
        modified=max((part.modified for part in parts if part.modified is not None), default=None),
    )


def _says_image(metadata: File | None) -> bool:
    if metadata is None:
        return False
    try:
        record = json.loads(files.read(metadata.url))
        attributes = record.get("attributes", record)
        return record.get("node_type") == "array" or "multiscales" in attributes.get("ome", attributes)
    except (ValueError, AttributeError):
        return True  # reading it will report the damage


def images_below(folder: str, skip: frozenset[str]) -> Iterator[tuple[str, File]]:
    """Each image with its path below ``folder``, less the extension. Folders in ``skip`` are not entered."""
    return _walk(files.children(folder), "", skip, frozenset({_real(folder)}))


def _real(url: str) -> str:
    return os.path.realpath(url) if files.is_local(url) else url


def _walk(
    found: dict[str, File], prefix: str, skip: frozenset[str], above: frozenset[str]
) -> Iterator[tuple[str, File]]:
    for name, file in _without_clutter(found).items():
        if not file.is_folder:
            if extension := _EXTENSION.search(name):
                yield prefix + name[: extension.start()], file
        elif file.url not in skip and (real := _real(file.url)) not in above:  # a link may lead back up
            inside = files.children(file.url)
            if image := as_image(file, inside):
                yield prefix + stem(name), image
            elif not {"run.json", "scores.parquet"} <= inside.keys():  # a run's maps are not inputs
                yield from _walk(inside, f"{prefix}{name}/", skip, above | {real})


def is_image_name(name: str) -> bool:
    return bool(_EXTENSION.search(name))
