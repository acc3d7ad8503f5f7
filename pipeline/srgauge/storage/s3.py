"""One S3 bucket: through obstore where that can do what s3fs would, and otherwise through s3fs."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import IO, TypeVar

from obstore.exceptions import BaseError

from srgauge.storage import s3_settings
from srgauge.storage.buckets import Bucket, Key
from srgauge.storage.failures import Stalled
from srgauge.storage.s3_obstore import ObstoreBucket, Unspeakable
from srgauge.storage.s3_s3fs import S3fsBucket
from srgauge.storage.store import Span
from srgauge.storage.versions import File

T = TypeVar("T")

_HOME = os.getpid()  # obstore's threads do not follow a fork, and its requests would then wait for ever


class S3(Bucket):
    def __init__(self, url: str) -> None:
        self._url, self._options = url, s3_settings.s3fs_options()
        self._name = url.partition("://")[2]
        settings = s3_settings.for_obstore(self._options) if os.getpid() == _HOME else None
        self._quick: ObstoreBucket | None = None
        with contextlib.suppress(OSError, BaseError):  # such as certificates in a form that it does not take
            self._quick = ObstoreBucket(self._name, settings) if settings else None
        self._has_worked: ObstoreBucket | None = None
        self._replacing = threading.Lock()

    @cached_property
    def _general(self) -> S3fsBucket:
        return S3fsBucket(self._url, self._options)

    def _attempt(self, request: Callable[[Bucket], T]) -> T:
        """Until obstore has reached the bucket, a refusal may be its own fault, so s3fs is asked too."""
        if (quick := self._quick) is None:
            return request(self._general)
        try:
            result = request(quick)
        except Unspeakable:
            return request(self._general)
        except (FileNotFoundError, FileExistsError, ConnectionError):
            raise
        except OSError:
            if self._has_worked is quick:
                raise
            result = request(self._general)
            self._replace(quick)
        else:
            self._has_worked = quick
        return result

    def _replace(self, failed: ObstoreBucket) -> None:
        """The usual cause is a bucket in another region, to which only botocore follows the server."""
        with self._replacing:
            if self._quick is failed and self._has_worked is not failed:
                self._quick = None
                with contextlib.suppress(OSError, Stalled):
                    region = self._general.region(self._url)
                    if region and region != failed.settings.region:
                        self._quick = ObstoreBucket(self._name, failed.settings._replace(region=region))

    def find_file(self, url: str) -> File | None:
        return None if url == self._url else self._attempt(lambda bucket: bucket.find_file(url))

    def keys(self, folder: str, after: str) -> list[Key]:
        return self._attempt(lambda bucket: bucket.keys(folder, after))

    def stream(self, url: str, span: Span | None = None) -> Iterator[bytes]:
        def begin(bucket: Bucket) -> tuple[bytes, Iterator[bytes]]:
            pieces = bucket.stream(url, span)
            return next(pieces, b""), pieces

        first, rest = self._attempt(begin)
        yield first
        yield from rest

    def read(self, url: str, span: Span | None = None) -> bytes:
        return self._attempt(lambda bucket: bucket.read(url, span))

    def write(self, url: str, data: bytes | memoryview, *, exclusive: bool = False) -> None:
        self._change(lambda bucket: bucket.write(url, data, exclusive=exclusive))

    def upload(self, url: str, source: IO[bytes], size: int) -> None:
        self._change(lambda bucket: bucket.upload(url, source, size))

    def delete(self, urls: Sequence[str]) -> None:
        self._change(lambda bucket: bucket.delete(urls))

    def _change(self, request: Callable[[Bucket], None]) -> None:
        """A server that obstore can read may yet want a checksum with each write, or have no deletion in bulk."""
        try:
            self._attempt(request)
        except OSError as error:
            if type(error) is not OSError or self._has_worked is not self._quick or self._quick is None:
                raise
            request(self._general)
