"""Which store serves a URL. Each is made once in a process, with that process's own credentials."""

import os
import re
import threading

from srgauge.core import urls
from srgauge.core.errors import StorageError
from srgauge.storage import s3_settings
from srgauge.storage.failures import Lasting
from srgauge.storage.store import Store

_PLAIN_BUCKET = re.compile(r"(s3a?://[\w.-]+(?<!--x-s3))(?:/|$)")  # a directory bucket lists in no order
_EXTRAS = {"s3": "s3", "s3a": "s3", "http": "http", "https": "http"}

_stores: dict[object, Store] = {}
_making: dict[object, threading.Lock] = {}


def _forget() -> None:
    _stores.clear()
    _making.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)


def store_at(url: str) -> Store:
    bucket = _PLAIN_BUCKET.match(url) if "?versionId=" not in url else None
    key = (bucket[1], s3_settings.fingerprint()) if bucket else _server(url)
    if key not in _stores:
        with _making.setdefault(key, threading.Lock()):
            if key not in _stores:
                _stores[key] = _make(bucket[1] if bucket else url, is_bucket=bool(bucket))
    return _stores[key]


def _server(url: str) -> str:
    """All of a URL that may bear on how to connect."""
    first, link, container = url.partition("::")
    parts = urls.split(first)
    query = "?versionId" if "?versionId=" in url else "" if parts.is_web else parts.query
    host = "" if container else parts.address.partition("/")[0]
    return f"{parts.scheme}://{parts.login}{host}{query}{link}{container}"


def _make(url: str, *, is_bucket: bool) -> Store:
    """Each kind is imported only when it is needed, since its library may be slow to load, or absent."""
    scheme = url.partition("://")[0]
    try:
        if "::" in scheme:
            raise Lasting(f"srgauge does not read through {scheme.partition('::')[0]}::; give the URL without it")
        if is_bucket:
            from srgauge.storage.s3 import S3

            return S3(url)
        if scheme in ("http", "https"):
            from srgauge.storage.web import Web

            return Web(url)
        from srgauge.storage.filesystems import FsspecStore
        from srgauge.storage.hub import Hub

        return Hub(url) if scheme == "hf" else FsspecStore(url)
    except (ImportError, ValueError, Lasting) as error:
        is_missing = isinstance(error, ImportError) and scheme in _EXTRAS
        hint = f"; install srgauge with its {_EXTRAS[scheme]} extra" if is_missing else ""
        reason = urls.hide_secrets_of(url, text=str(error))
        raise StorageError(f"cannot use {urls.redact_url(url)}: {reason}{hint}", url, inaccessible=True) from None
