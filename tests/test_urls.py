"""Secrets in URLs reach no message, and all else in a URL is kept."""

import pytest
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import given
from hypothesis import strategies as st

from srgauge.core.errors import RequestError, StorageError, redact
from srgauge.core.urls import redact_url
from srgauge.storage import files

SECRET_AND_PUBLIC = {
    "http://me:hunter2@host:8000/a@2x.png?sig=hunter2": "http://host:8000/a@2x.png",
    "https://hunter2@host/a.png#token=hunter2": "https://host/a.png",
    "https://host/a b.png?sig=hunter2": "https://host/a b.png",
    "https://host/it's.png?a='b'&sig=\"hunter2": "https://host/it's.png",
    "https://host?mail=me@example&sig=hunter2": "https://host",
    "https://host/a?next=https://other/b&sig=hunter2": "https://host/a",
    "HTTPS://host/a.png?sig=hunter2": "HTTPS://host/a.png",
    "sftp://John Doe:my hunter2@host/a": "sftp://host/a",
    "ftp://me@example:p@ss'hunter2@host/a": "ftp://host/a",
    "ftp://me:123#hunter2@host/a": "ftp://host/a",
    "s3://key:a/b+hunter2@bucket/a": "s3://bucket/a",
    "ftp://me:a/b hunter2@host/a": "ftp://host/a",
    "abfs://container@account/a#1 b.png?sv=1&sig=hunter2": "abfs://container@account/a#1 b.png",
    "az://container:hunter2@account/a": "az://account/a",
    "zip://a@2x.png::simplecache::https://me:hunter2@host/a.zip?hunter2": "zip://a@2x.png::simplecache::https://host/a.zip",
}
PUBLIC = [
    "/data/a:b@c?d",
    "http://127.0.0.1:8000/a@2x.png",
    "http://[::1]:8000/a@2x.png",
    "s3://bucket/me@example/a?.png",
    "s3://bucket/a.png?versionId=3",
    "zip://a:b/c@2x.png::/data/a.zip",
    "github://org:repo@main/a.png",
    "hf://model@main/a.png",
    *(f"{scheme}://container@account/a?.png" for scheme in ("abfs", "abfss", "az", "wasb", "wasbs", "oci", "ABFS")),
]


@pytest.mark.parametrize(("url", "public"), [*SECRET_AND_PUBLIC.items(), *zip(PUBLIC, PUBLIC, strict=True)])
def test_a_url_loses_its_secrets_and_nothing_else(url, public):
    assert redact_url(url) == redact(url) == public
    for message in ("cannot read {0}: it does not exist", "{0} against {0}, which differs", "403, url=URL('{0}')"):
        assert redact(message.format(url)) == message.format(public)


@given(password=st.text(), query=st.text(), scheme=st.sampled_from(["http", "HTTPS", "sftp"]))
def test_any_secret_is_hidden_or_its_url_is_refused(password, query, scheme):
    try:
        url = files.absolute(f"{scheme}://me:x{password.replace('@', '')}hunter2@host/a b?k={query}hunter2.")
    except RequestError as error:
        assert "hunter2" not in str(error)
    else:
        assert files.absolute(url) == url
        assert redact(f"{url} is absent") == f"{scheme.lower()}://host/a b is absent"


@pytest.mark.parametrize("url", ["http://me:hunter2/a", "ftp://me:a/hunter2@host/a", "sftp://me:[hunter2@host/a"])
def test_a_url_that_cannot_be_parsed_is_refused_unseen(url):
    with pytest.raises(RequestError, match="cannot be parsed") as refusal:
        files.absolute(url)
    assert "hunter2" not in str(refusal.value)


def test_a_query_stays_at_the_end_and_is_no_part_of_a_name():
    folder = files.absolute("HTTP://host/hr?sig=a/b/")
    assert files.join(folder, "a.png") == "http://host/hr/a.png?sig=a/b/"
    assert (files.parent(folder), files.basename(folder)) == ("http://host", "hr")
    assert files.absolute("FILE:///data/hr/") == "/data/hr"


def test_a_library_that_quotes_a_password_is_not_repeated(monkeypatch):
    def refuse(self, path):
        raise PermissionError("the password 'my hunter2' is wrong")

    monkeypatch.setattr(MemoryFileSystem, "cat_file", refuse)
    with pytest.raises(StorageError, match="is wrong") as failure:
        files.read("memory://me:my hunter2@host/a")
    assert "hunter2" not in str(failure.value)
