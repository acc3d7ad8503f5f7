import contextlib
import os

import fsspec.config
import pytest

from servers import S3Site, Site
from srgauge.storage import failures


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """An S3 server, to which ``s3://`` now leads."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        if name not in ("AWS_EC2_METADATA_DISABLED", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            monkeypatch.delenv(name)
    with contextlib.closing(S3Site(tmp_path / "objects")) as site:
        for name, value in {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "ENDPOINT_URL": site.url}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        yield site


@pytest.fixture(params=["obstore", "s3fs"])
def either(request, bucket, monkeypatch):
    """Likewise, through each library."""
    if request.param == "s3fs":
        monkeypatch.setitem(fsspec.config.conf, "s3", {"config_kwargs": {"retries": {"max_attempts": 0}}})
    yield bucket
    agents = {headers["User-Agent"].partition("/")[0] for _, _, headers in bucket.requests}
    assert ("object_store" in agents) == (request.param == "obstore")


@pytest.fixture
def site(tmp_path):
    """The test's folder on a web server."""
    with contextlib.closing(Site(tmp_path)) as site:
        yield site


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(failures, "_PAUSES", (0, 0, 0))
