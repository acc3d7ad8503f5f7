"""Locations as text. A location is an absolute path, or a URL. Nothing here touches a store."""

import os
import re
from urllib.parse import unquote

from srgauge.core import urls
from srgauge.core.errors import RequestError
from srgauge.core.options import PathLike

_CACHES = re.compile(r"(?:^|(?<=::))(?:simplecache|filecache|blockcache|cached)(?:://)?::")
_WEB = ("http://", "https://")
_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


def is_local(url: str) -> bool:
    return "://" not in url


def normalized(text: str) -> str:
    """With any URL in the one spelling whose secrets messages can hide. One that cannot be parsed is refused."""
    if is_local(text):
        return text
    try:
        return urls.normalize(text)
    except ValueError as error:
        raise RequestError(str(error)) from None


def without_caches(url: str) -> str:
    """fsspec's caches would go on giving a file's old bytes after it has changed."""
    return _CACHES.sub("", url) if "::" in url and not is_local(url) else url


def absolute(location: PathLike, base: str = "") -> str:
    """A location as an absolute path or a URL. A relative one starts at the folder ``base``."""
    text = without_caches(normalized(os.fspath(location))).removeprefix("file://")
    if not text:
        raise RequestError("a location is empty; give a path or a URL")
    if not is_local(text):
        if text.startswith(("s3://", "s3a://", "gs://", "gcs://")) and urls.split(text).login:
            raise RequestError(f"{text} holds credentials; put them in the environment or a profile instead")
        ends_in_query = urls.split(text.rpartition("::")[2]).query
        return text if ends_in_query else text.rstrip("/")
    text = os.path.expanduser(text)
    if is_local(base) or os.path.isabs(text):
        return os.path.abspath(os.path.join(base, text))
    for part in text.split("/"):
        if part == "..":
            base = parent(base)
        elif part not in (".", ""):
            base = join(base, part)
    return base


def _split(url: str) -> tuple[str, str, str]:
    """The part that grows and shrinks, its query, and what holds it. In ``zip://a/b::s3://c/d.zip`` that is ``a/b``."""
    first, link, container = url.partition("::")
    query = urls.split(first).query if "?" in first or "#" in first else ""
    return first.removesuffix(query), query, link + container


def join(folder: str, name: str) -> str:
    """A location within a folder. The parts of ``name`` are separated by ``/`` on every system."""
    if is_local(folder):
        return os.path.join(folder, *name.split("/"))
    path, query, container = _split(folder)
    if path.startswith(_WEB):
        name = name.translate(_ESCAPES)
    return f"{path.removesuffix('/')}/{name}{query}{container}"


def parent(url: str) -> str:
    if is_local(url):
        return os.path.dirname(url)
    path, _, container = _split(url)
    scheme, _, rest = path.partition("://")
    return f"{scheme}://{rest.rpartition('/')[0]}{container}"


def folder_of(url: str) -> str:
    """As ``parent``, but with any signed query, which an archive shares with its members."""
    if is_local(url) or not (query := _split(url)[1]):
        return parent(url)
    above, _, container = _split(parent(url))
    return above + query + container


def below(folder: str, url: str) -> str:
    """The name that ``join`` would put after ``folder`` to give ``url``."""
    if is_local(folder):
        return url[len(os.path.join(folder, "")) :].replace(os.sep, "/")
    return _as_name(url, _split(url)[0][len(_split(folder)[0].removesuffix("/")) + 1 :])


def basename(url: str) -> str:
    if is_local(url):
        return os.path.basename(url)
    return _as_name(url, _split(urls.redact_url(url))[0].rpartition("/")[2])


def _as_name(url: str, text: str) -> str:
    return unquote(text) if url.startswith(_WEB) else text
