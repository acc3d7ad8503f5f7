"""One S3 bucket through obstore, whose requests take a tenth of the processor time of s3fs's."""

import contextlib
import errno
import io
import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING

from obstore import exceptions
from obstore.store import S3Store

from srgauge.core import activity
from srgauge.storage import background, failures
from srgauge.storage.buckets import KEYS_A_REQUEST, Bucket, Key
from srgauge.storage.failures import Stalled, upload_seconds, within
from srgauge.storage.s3_settings import Settings
from srgauge.storage.store import Span, noted
from srgauge.storage.versions import File, object_file

if TYPE_CHECKING:
    from obstore.store import ClientConfig

_PIECE = 64 << 10
_SMALL_UPLOAD = 256 << 10
_PART = 16 << 20
_MOST_PARTS = 9000
_PARTS_AT_ONCE = 3
_NEVER = timedelta(days=365)


class Unspeakable(Exception):
    """obstore has no way to name a key with an empty part, a part such as ``..``, or a control character."""


class ObstoreBucket(Bucket):
    def __init__(self, bucket: str, settings: Settings) -> None:
        self._bucket, self.settings = bucket, settings
        self._client = self._connect(silence=timedelta(seconds=failures.SILENCE))

    @cached_property
    def _uploader(self) -> S3Store:
        """To obstore, all the time until the answer begins is silence, however much it is sending."""
        return self._connect(silence=timedelta(seconds=upload_seconds(_PART)))

    def _connect(self, *, silence: timedelta) -> S3Store:
        endpoint, authorities = self.settings.endpoint, self.settings.authorities
        is_plain = bool(endpoint and endpoint.startswith("http:"))
        options: ClientConfig = {
            "allow_http": is_plain,
            "connect_timeout": timedelta(seconds=failures.SILENCE),
            "read_timeout": silence,
            "timeout": _NEVER,
        }
        if authorities and not is_plain:
            options["root_certificate"] = Path(authorities).read_bytes()
        return S3Store(
            self._bucket,
            config={"endpoint": endpoint.rstrip("/")} if endpoint else {},
            region=self.settings.region,
            request_payer=self.settings.requester_pays,
            skip_signature=self.settings.credentials is None,
            credential_provider=self.settings.credentials,
            client_options=options,
            # These ride out a moment's throttling. A request that has stalled is too old for them.
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=failures.SILENCE / 2)},
        )

    def find_file(self, url: str) -> File | None:
        with contextlib.suppress(FileNotFoundError), _translated():
            found = self._client.head(_key(url))
            return object_file(url, found["size"], found["e_tag"], int(found["last_modified"].timestamp()))
        return None

    def keys(self, folder: str, after: str) -> list[Key]:
        prefix = _key(folder)
        start = len(prefix) + 1 if prefix else 0
        # obstore would drop the slash that ends a folder's mark, and so go back to the names before it.
        offset = _key(f"{folder}/{after}{' ' if after.endswith('/') else ''}") if after else None
        with _translated():
            listed = next(self._client.list(prefix or None, offset=offset, chunk_size=KEYS_A_REQUEST), ())
        keys = [
            Key(one["path"][start:], one["size"], one["e_tag"], int(one["last_modified"].timestamp())) for one in listed
        ]
        # It lists those marks without their slash too, which leaves them just like empty files.
        empty = [place for place, key in enumerate(keys) if key.name and not key.size]

        def is_file(place: int) -> bool:
            name = keys[place].name
            has_content = place + 1 < len(keys) and keys[place + 1].name.startswith(f"{name}/")
            return not has_content and self.find_file(f"{folder}/{name}") is not None

        for place, answer in zip(empty, list(background.each(is_file, empty)), strict=True):
            if not answer:
                keys[place] = keys[place]._replace(name=f"{keys[place].name}/")
        return keys

    def stream(self, url: str, span: Span | None = None) -> Iterator[bytes]:
        with contextlib.suppress(EOFError), _translated():
            yield from self._client.get(_key(url), options={"range": span} if span else None).stream(_PIECE)

    def read(self, url: str, span: Span | None = None) -> bytes:
        """What is small comes in one step, since a thread must wait for the interpreter after each."""
        with contextlib.suppress(EOFError), _translated():
            answer = self._client.get(_key(url), options={"range": span} if span else None)
            start, stop = answer.range
            return bytes(answer.bytes()) if stop - start <= _PIECE else b"".join(noted(url, answer.stream(_PIECE)))
        return b""

    def write(self, url: str, data: bytes | memoryview, *, exclusive: bool = False) -> None:
        def put(client: S3Store) -> None:
            with _translated():
                client.put(
                    _key(url),
                    memoryview(data).cast("B"),
                    mode="create" if exclusive else "overwrite",
                    use_multipart=False,
                )

        if len(data) <= _SMALL_UPLOAD and not exclusive:
            put(self._client)
        elif len(data) <= _PART:
            within(upload_seconds(len(data), exclusive=exclusive), url, lambda: put(self._uploader))
        else:
            self.upload(url, io.BytesIO(data), len(data))

    def upload(self, url: str, source: IO[bytes], size: int) -> None:
        source.seek(0)
        if size <= _PART:
            self.write(url, source.read())
            return
        part = max(_PART, size // _MOST_PARTS)

        def parts() -> Iterator[bytes]:
            while data := source.read(part):
                activity.moved(url)
                yield data

        with _translated():
            self._uploader.put(_key(url), parts(), chunk_size=part, max_concurrency=_PARTS_AT_ONCE)

    def delete(self, urls: Sequence[str]) -> None:
        with _translated():
            self._client.delete([_key(url) for url in urls])


def _key(url: str) -> str:
    key = url.partition("://")[2].partition("/")[2]
    if key.startswith("/") or key.endswith("/"):  # it would name another key without a word
        raise Unspeakable
    return key


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    """obstore has few kinds of exception. What happened is in their text, which ends with a dump of its sources."""
    try:
        yield
    except ValueError:
        raise Unspeakable from None
    except exceptions.BaseError as error:
        text, _, sources = str(error).partition("\n\nDebug source:")
        status = re.search(r"status: (\d{3})", sources)
        said = re.search(r"<Message>(.*?)</Message>|status code: (\d{3}[\w ]*)", text.rpartition("</Code>")[2])
        cause = re.search(r'message: "(.*)"', sources)
        reason = (said and (said[1] or said[2])) or (cause and cause[1]) or text.rpartition(" - ")[2]
        if isinstance(error, exceptions.InvalidPathError):
            raise Unspeakable from None
        if isinstance(error, exceptions.AlreadyExistsError | exceptions.PreconditionError):
            raise FileExistsError(reason) from None
        if isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError):
            raise PermissionError(reason) from None
        if re.search(r"\bTimedOut\b|kind: Timeout", sources):
            raise Stalled from None
        code = int(status[1]) if status else 0
        if code == 501:
            raise OSError(errno.ENOSYS, reason) from None
        if code >= 500 or code == 429 or "ConnectionRefused" in sources:
            raise ConnectionError(reason) from None
        kinds = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError, 416: EOFError}
        raise kinds.get(code, OSError)(reason) from None
