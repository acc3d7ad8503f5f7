"""One S3 bucket through s3fs, which honours every setting."""

import contextlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypedDict, cast

from srgauge.storage import failures
from srgauge.storage.buckets import KEYS_A_REQUEST, Bucket, Key
from srgauge.storage.failures import within
from srgauge.storage.filesystems import FsspecStore
from srgauge.storage.fsspec_types import Filesystem, S3Filesystem
from srgauge.storage.versions import File, object_file


class _Object(TypedDict):
    Key: str
    Size: int
    ContentLength: int
    ETag: str
    LastModified: datetime


class _Listing(TypedDict, total=False):
    Contents: list[_Object]
    IsTruncated: bool
    NextContinuationToken: str


class S3fsBucket(Bucket, FsspecStore):
    def __init__(self, url: str, options: Mapping[str, object]) -> None:
        given = options.get("config_kwargs")
        # By default it would queue requests for ten connections, and ask for a file's size before reading it.
        tuning = {"max_pool_connections": self.at_once, **(given if isinstance(given, dict) else {})}
        super().__init__(url, config_kwargs=tuning, max_concurrency=1)
        self._bucket = url.partition("://")[2]

    def _call(self, url: str, method: str, **arguments: object) -> object:
        def request(system: Filesystem, path: str) -> object:
            s3 = cast(S3Filesystem, system)
            return s3.call_s3(method, s3.req_kw, Bucket=self._bucket, **arguments)

        return within(failures.SILENCE, url, lambda: self._now(url, request))

    def region(self, url: str) -> str | None:
        """Where the bucket is. botocore follows the server there."""
        answer = cast(Mapping[str, Mapping[str, Mapping[str, str]]], self._call(url, "head_bucket"))
        return answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")

    def find_file(self, url: str) -> File | None:
        with contextlib.suppress(FileNotFoundError):
            found = cast(_Object, self._call(url, "head_object", Key=_key(url)))
            return object_file(url, found["ContentLength"], found.get("ETag"), int(found["LastModified"].timestamp()))
        return None

    def keys(self, folder: str, after: str) -> list[Key]:
        prefix, keys = _key(f"{folder}/"), list[Key]()
        place = {"StartAfter": prefix + after} if after else {}
        while len(keys) < KEYS_A_REQUEST:
            most = KEYS_A_REQUEST - len(keys)
            answer = cast(_Listing, self._call(folder, "list_objects_v2", Prefix=prefix, MaxKeys=most, **place))
            for one in answer.get("Contents", ()):
                modified = int(one["LastModified"].timestamp())
                keys.append(Key(one["Key"][len(prefix) :], one["Size"], one.get("ETag"), modified))
            if not answer.get("IsTruncated"):
                break
            place = {"ContinuationToken": answer["NextContinuationToken"]}
        return keys

    def delete(self, urls: Sequence[str]) -> None:
        objects = {"Objects": [{"Key": _key(url)} for url in urls], "Quiet": True}
        try:
            answer = self._call(urls[0], "delete_objects", Delete=objects)
        except OSError:  # not every server has this request, or takes botocore's checksum of it
            answer = None
        if not isinstance(answer, dict) or answer.get("Errors"):
            super().delete(urls)


def _key(url: str) -> str:
    return url.partition("://")[2].partition("/")[2]
