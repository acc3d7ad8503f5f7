"""Files on a web server, with its index pages as folders.

fsspec gives the session, and so the user's headers and logins. Its own requests are not used: they take every
failure for absence, and the whole file for a range.
"""

import contextlib
import html
import re
import threading
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from email.utils import parsedate_to_datetime
from functools import partial
from typing import TypeVar
from urllib.parse import unquote, urljoin, urlsplit

import aiohttp
import fsspec
from fsspec.asyn import sync

from srgauge.storage import background, failures
from srgauge.storage.copies import Copy
from srgauge.storage.failures import Lasting, Stalled, retried, with_retries
from srgauge.storage.paths import join
from srgauge.storage.store import Span, Store
from srgauge.storage.versions import File, object_file

_PIECE = 1 << 20
_COPIES = 8
_LINK = re.compile(r"""<a\s[^>]*?href\s*=\s*(?:"([^"]*)"|'([^']*)')""", re.IGNORECASE)
_NO_HEAD = {400, 401, 403, 405, 501}  # a signed URL is signed for GET only

T = TypeVar("T")


class Web(Store):
    at_once = 16  # many a server is one small machine

    def __init__(self, url: str) -> None:
        self._system = fsspec.filesystem(url.partition("://")[0], skip_instance_cache=True)
        self._session: aiohttp.ClientSession = self._await(self._system.set_session)
        self._copies: dict[str, tuple[str, Copy]] = {}
        self._copying = threading.Lock()

    def _await(self, request: Callable[[], Awaitable[T]]) -> T:
        async def run() -> T:
            return await request()

        try:
            result: T = sync(self._system.loop, run)
        except TimeoutError:
            raise Stalled from None
        return result

    @contextlib.contextmanager
    def _request(self, method: str, url: str, span: Span | None = None) -> Iterator[aiohttp.ClientResponse]:
        options = dict(self._system.kwargs)
        headers = {**options.pop("headers", {}), "Accept-Encoding": "identity"}
        if span:
            headers["Range"] = f"bytes={span[0]}-{span[1] - 1}"
        limits = aiohttp.ClientTimeout(total=None, sock_connect=failures.SILENCE, sock_read=failures.SILENCE)
        options |= {"headers": headers, "timeout": limits}
        response = self._await(lambda: self._session.request(method, self._system.encode_url(url), **options))
        try:
            yield response
        finally:
            self._system.loop.call_soon_threadsafe(response.release)

    def _body(self, response: aiohttp.ClientResponse) -> Iterator[bytes]:
        return iter(lambda: self._await(partial(response.content.read, _PIECE)), b"")

    def find(self, url: str) -> File | None:
        with contextlib.suppress(FileNotFoundError):
            with self._request("HEAD", url) as response:
                if response.status not in _NO_HEAD and (found := _described(url, response)):
                    return found
            with self._request("GET", url) as response:
                return _described(url, response) or _described(url, response, size=sum(map(len, self._body(response))))
        return None

    def find_in(self, folder: str, names: Collection[str]) -> Iterator[File]:
        return filter(None, self._find_each(join(folder, name) for name in names))

    def _find_each(self, urls: Iterable[str]) -> Iterator[File | None]:
        return background.each(retried("find")(self.find), urls, at_once=self.at_once)

    def children(self, folder: str) -> Iterator[tuple[str, File]]:
        names = with_retries("list", folder, lambda: self._index(folder))
        urls = [join(folder, name) for name in names]
        found = self._find_each(urls)
        return ((name, file or File(url)) for name, url, file in zip(names, urls, found, strict=True))

    def _index(self, folder: str) -> list[str]:
        """The names that the folder's page links to."""
        with self._request("GET", join(folder, "")) as response:
            try:
                _require_success(response)
            except FileNotFoundError:
                return []
            page = b"".join(self._body(response)).decode(errors="replace") if _is_page(response) else ""
        here, names = urlsplit(str(response.url)), set()
        prefix = unquote(here.path).rstrip("/") + "/"
        for link in _LINK.findall(page):
            with contextlib.suppress(ValueError):
                target = urlsplit(urljoin(here.geturl(), html.unescape("".join(link))))
                if target.netloc == here.netloc and (path := unquote(target.path)).startswith(prefix):
                    names.add(path[len(prefix) :].removesuffix("/"))
        return sorted(name for name in names if name and "/" not in name)

    def stream(self, url: str, span: Span | None = None) -> Iterator[bytes]:
        if span is None or url not in self._copies:
            with self._request("GET", url, span) as response:
                if span and response.status == 416:
                    return
                _require_success(response)
                if span is None or _is_exactly(span, response):
                    yield from self._body(response)
                    return
        yield self._copy(url).read(*span)

    def _copy(self, url: str) -> Copy:
        """For a server that ignores ranges, so that the file is fetched once and not for each."""
        if (found := self.find(url)) is None:
            raise FileNotFoundError(url)
        if not found.versioned:
            raise Lasting("its server neither sends ranges nor says when it changes, so download it first")
        with self._copying:
            state, copy = self._copies.get(url, (None, None))
            if copy is None or state != found.state:
                copy = Copy(url, self.stream(url))
                self._copies = dict([*self._copies.items()][-_COPIES:]) | {url: (found.state, copy)}
            return copy


def _require_success(response: aiohttp.ClientResponse) -> None:
    status, said = response.status, f"the server answers {response.status} {response.reason or ''}".rstrip()
    if status in (404, 410):
        raise FileNotFoundError(said)
    if status in (401, 403):
        raise PermissionError(said)
    if status >= 500 or status in (408, 429):
        raise OSError(said)
    if status not in (200, 203, 206):
        raise Lasting(said)


def _is_page(response: aiohttp.ClientResponse) -> bool:
    return response.content_type == "text/html"


def _is_exactly(span: Span, response: aiohttp.ClientResponse) -> bool:
    given = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", response.headers.get("Content-Range", ""))
    if response.status != 206 or not given:
        return False
    first, last, size = map(int, given.groups())
    return (first, last + 1) == (span[0], min(span[1], size))


def _described(url: str, response: aiohttp.ClientResponse, *, size: int | None = None) -> File | None:
    """None if the headers do not give its size."""
    _require_success(response)
    if _is_page(response) and (response.url.path.endswith("/") or "." not in response.url.name):
        return File(url, state="folder", is_folder=True)
    if size is None and response.headers.get("Content-Encoding", "identity") == "identity":
        size = response.content_length
    modified = None
    with contextlib.suppress(KeyError, ValueError):
        modified = int(parsedate_to_datetime(response.headers["Last-Modified"]).timestamp())
    return None if size is None else object_file(url, size, response.headers.get("ETag"), modified)
