"""Locations as text. A location is an absolute path, or a URL. Nothing here touches a store."""

import os

from srgauge.errors import RequestError, redact
from srgauge.options import PathLike


def is_local(url: str) -> bool:
    return "://" not in url


def absolute(location: PathLike, base: str = "") -> str:
    """A location as an absolute path or a URL. A relative one starts at the folder ``base``."""
    text = os.fspath(location).removeprefix("file://")
    if not text:
        raise RequestError("a location is empty; give a path or a URL")
    if not is_local(text):
        if text.startswith(("s3://", "gs://", "gcs://")) and redact(text) != text:
            raise RequestError(f"{text} holds credentials; put them in the environment or a profile instead")
        return text.rstrip("/")
    text = os.path.expanduser(text)
    if is_local(base) or os.path.isabs(text):
        return os.path.abspath(os.path.join(base, text))
    for part in text.split("/"):
        if part == "..":
            base = parent(base)
        elif part not in (".", ""):
            base = join(base, part)
    return base


def _split(url: str) -> tuple[str, str]:
    """In ``zip://a/b::s3://c/d.zip`` the path that grows and shrinks is the first one."""
    path, link, container = url.partition("::")
    return path, link + container


def join(folder: str, name: str) -> str:
    """A location within a folder. The parts of ``name`` are separated by ``/`` on every system."""
    if is_local(folder):
        return os.path.join(folder, *name.split("/"))
    path, container = _split(folder)
    return f"{path.removesuffix('/')}/{name}{container}"


def parent(url: str) -> str:
    if is_local(url):
        return os.path.dirname(url)
    path, container = _split(url)
    scheme, _, rest = path.partition("://")
    return f"{scheme}://{rest.rpartition('/')[0]}{container}"


def basename(url: str) -> str:
    if is_local(url):
        return os.path.basename(url)
    return _split(redact(url))[0].rpartition("/")[2]
