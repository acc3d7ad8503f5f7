"""Where S3 is and who we are to it, as s3fs would find out: from fsspec's configuration, and then from botocore.

Importing either takes longer than listing a small dataset, so each is left out when it has nothing to say.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from srgauge.storage.failures import Lasting

if TYPE_CHECKING:
    from obstore.store import S3Credential

_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_REGIONS = ("AWS_DEFAULT_REGION", "AWS_REGION")
_AUTHORITIES = ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE")
_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
_PLAIN_VARIABLES = {*_ENDPOINTS, *_KEYS, *_REGIONS, *_FILES, "AWS_CA_BUNDLE", "AWS_EC2_METADATA_DISABLED"}
_WATCHED = ("AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN")
_HONOURED = {"anon", "endpoint_url", "key", "secret", "token", "profile", "requester_pays", "region_name"}
# These tune s3fs's own caches and buffers.
_IRRELEVANT = {"default_block_size", "default_cache_type", "default_fill_cache", "max_concurrency", "cache_regions"}
_IRRELEVANT |= {"use_listings_cache", "listings_expiry_time", "max_paths", "skip_instance_cache", "version_aware"}
_ENDPOINT = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./-]*)?", re.ASCII)
_AMAZON = re.compile(r"https://s3([.-][a-z]{2}(-[a-z]+)+-\d)?\.amazonaws\.com")
# botocore renews what has less than ten minutes left, and obstore asks again when five of these are left.
_TRUSTED_FOR = timedelta(minutes=9)


class Settings(NamedTuple):
    """``endpoint`` is None for Amazon's own, and ``credentials`` is None for anonymous access.

    ``authorities`` is a file of certificates to trust.
    """

    endpoint: str | None
    region: str
    requester_pays: bool
    credentials: "Callable[[], S3Credential] | None"
    authorities: str | None


def fingerprint() -> tuple[object, ...]:
    """Changes when a program turns to another server or account."""
    configuration = getattr(sys.modules.get("fsspec.config"), "conf", {})
    return (*map(os.environ.get, _WATCHED), repr(configuration.get("s3")))


def s3fs_options() -> dict[str, object]:
    """What fsspec's files and ``FSSPEC_S3`` variables give to s3fs."""
    folder = os.environ.get("FSSPEC_CONFIG_DIR") or os.path.expanduser("~/.config/fsspec")
    if not ("fsspec" in sys.modules or os.path.isdir(folder) or any(name.startswith("FSSPEC") for name in os.environ)):
        return {}
    from fsspec.config import conf

    return {**conf.get("s3", {}), **conf.get("s3a", {})}


def for_obstore(options: Mapping[str, object]) -> Settings | None:
    """None if there is a setting that only s3fs can honour."""
    given = {name: value for name, value in options.items() if name not in _IRRELEVANT and value not in (None, {})}
    if isinstance(client := given.get("client_kwargs"), dict):
        del given["client_kwargs"]
        given |= client
    if not given.keys() <= _HONOURED:
        return None
    texts = {name: str(value) for name, value in given.items()}
    endpoints = set(filter(None, map(os.environ.get, _ENDPOINTS)))
    is_anonymous, pays = bool(given.get("anon")), bool(given.get("requester_pays"))
    keys = [texts.get(name) for name in ("key", "secret", "token")] if "key" in texts else [*map(os.environ.get, _KEYS)]
    if "profile" in texts or _is_configured() or not (is_anonymous or all(keys[:2])):
        from botocore.exceptions import BotoCoreError

        try:
            settings = _from_botocore(texts, is_anonymous=is_anonymous, pays=pays)
        except BotoCoreError as error:
            raise Lasting(f"{error}; check the AWS profile and its login") from None
    else:
        fixed: S3Credential = {
            "access_key_id": keys[0] or "",
            "secret_access_key": keys[1] or "",
            "token": keys[2] or None,
            "expires_at": None,
        }
        settings = Settings(
            endpoint=texts.get("endpoint_url") or _first_of(_ENDPOINTS),
            region=texts.get("region_name") or _first_of(_REGIONS) or "us-east-1",
            requester_pays=pays,
            credentials=None if is_anonymous else lambda: fixed,
            authorities=_first_of(_AUTHORITIES),
        )
    # obstore panics at what cannot go into a request, where botocore explains it.
    if settings is None or not _ENDPOINT.fullmatch(settings.endpoint or "https://amazon"):
        return None
    if not all(re.fullmatch("[!-~]+", text) for text in (settings.region, *keys) if text):
        return None
    # It reads these variables itself, and they may prevail over what it is given.
    return settings if endpoints <= {settings.endpoint} else None


def _first_of(variables: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def _is_configured() -> bool:
    paths = [os.path.expanduser(os.environ.get(name, default)) for name, default in _FILES.items()]
    variables = {name for name in os.environ if name.startswith("AWS_")}
    return any(map(os.path.isfile, paths)) or not variables <= _PLAIN_VARIABLES


def _from_botocore(given: Mapping[str, str], *, is_anonymous: bool, pays: bool) -> Settings | None:
    """It knows profiles, single sign-on, roles and the rest, and renews their credentials."""
    import botocore.config
    import botocore.session

    session = botocore.session.Session(profile=given.get("profile"))
    if "key" in given:
        session.set_credentials(given["key"], given.get("secret"), given.get("token"))
    client = session.create_client(
        "s3",
        region_name=given.get("region_name"),
        endpoint_url=given.get("endpoint_url"),
        config=botocore.config.Config(signature_version=botocore.UNSIGNED),
    )
    style, endpoint = client.meta.config.s3 or {}, client.meta.endpoint_url
    is_unusual = (
        style.get("addressing_style") == "virtual"
        or any(style.get(name) for name in ("use_accelerate_endpoint", "use_dualstack_endpoint"))
        or any(map(session.get_config_variable, ("use_fips_endpoint", "use_dualstack_endpoint")))
    )
    source = None if is_unusual or is_anonymous else session.get_credentials()
    if is_unusual or not (source or is_anonymous):
        return None

    def credentials() -> "S3Credential":
        assert source
        now = source.get_frozen_credentials()
        return {
            "access_key_id": now.access_key,
            "secret_access_key": now.secret_key,
            "token": now.token,
            "expires_at": datetime.now(UTC) + _TRUSTED_FOR,
        }

    if source:
        credentials()  # an expired login says so here, in botocore's words
    region = client.meta.region_name
    return Settings(
        endpoint=None if _AMAZON.fullmatch(endpoint) else endpoint,
        region="us-east-1" if region == "aws-global" else region,
        requester_pays=pays,
        credentials=credentials if source else None,
        authorities=session.get_config_variable("ca_bundle") or _first_of(_AUTHORITIES),
    )
