"""The secrets in URLs: logins, and signed queries.

``urlsplit`` decides whether a URL can be used. It cannot also find the secrets, because those of a malformed URL must
be hidden too, and it would take the start of ``me:pass/word@host`` for the host.
"""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

# All that follows these schemes is a path, or names a repository and a revision.
_ONLY_A_PATH = {"file", "git", "github", "libarchive", "local", "tar", "zip"}
# With these, a lone name before "@" is a container, a bucket or a repository.
_NO_USER = {"abfs", "abfss", "adl", "az", "hf", "memory", "oci", "ocilake", "wasb", "wasbs"}
# With these, "?" is part of an object's name or picks its version.
_NO_QUERY = {"gcs", "gs", "hf", "memory", "s3", "s3a"}
_HAS_A_PORT = {"ftp", "http", "https", "sftp", "smb", "ssh"}

_SCHEME = r"(?<![A-Za-z])[A-Za-z][A-Za-z0-9+_]{0,30}://"
_LOGIN = r"""
    (?! (?: \[[^\]/@]*\] | [^/:@?\s]* ) (?: :\d+ )? (?: / | \?[^/@]*= ) )  # not a host, as in host:8000/a@2x.png
    (?: [^/@\s]* : (?: [^@\s]* | (?![\d\s]) [^@\n]* ) @ )?                 # a password may hold a slash
    (?: [^/\n]* @ )?
"""
_UNTIL_THE_NEXT = rf"(?:(?!{_SCHEME}).)"
_LEADING_LOGIN = re.compile(_LOGIN, re.VERBOSE)
_LINK_START = re.compile(rf"(?<=::)(?={_SCHEME})")
# A path may hold spaces, so a URL in a message runs to the end of its query, or else to the next URL or line.
_IN_A_MESSAGE = re.compile(
    rf"{_SCHEME} (?:{_LOGIN})? (?: {_UNTIL_THE_NEXT}*? \?\S+ | {_UNTIL_THE_NEXT}*? \#\S+ | {_UNTIL_THE_NEXT}* )",
    re.VERBOSE,
)
_WEB_QUERY = re.compile(r"[?#]")
_KEYED_QUERY = re.compile(r"\?[^?/]*=")
_PUNCTUATION = "'\":,.;)]>"
_SHORTEST_SECRET = 4  # removing a shorter text wherever it occurs would garble a message


class Link(NamedTuple):
    """One URL of a ``::`` chain. ``login`` ends with its "@", and ``query`` starts with its "?" or "#"."""

    scheme: str
    login: str
    address: str
    query: str

    @property
    def is_web(self) -> bool:
        return self.scheme.lower().endswith(("http", "https"))


def split(url: str) -> Link:
    scheme, _, rest = url.partition("://")
    link, kind = Link(scheme=scheme, login="", address=rest, query=""), scheme.lower()
    if kind in _ONLY_A_PATH:
        return link
    if (login := _LEADING_LOGIN.match(rest)) and (kind not in _NO_USER or ":" in login[0]):
        link = link._replace(login=login[0], address=rest[login.end() :])
    if kind not in _NO_QUERY and (query := (_WEB_QUERY if link.is_web else _KEYED_QUERY).search(link.address)):
        link = link._replace(address=link.address[: query.start()], query=link.address[query.start() :])
    return link


def _chain(url: str) -> list[tuple[str, Link]]:
    """Each link of a chain, after any text that leads it, such as ``simplecache::``."""
    links, lead = [], ""
    for piece in _LINK_START.split(url):
        if start := re.search(_SCHEME, piece):
            links.append((lead + piece[: start.start()], split(piece[start.start() :])))
            lead = ""
        else:
            lead += piece
    return links


def _may_hold_secrets(text: str) -> bool:
    return "://" in text and ("@" in text or "?" in text or "#" in text)


def redact_url(url: str) -> str:
    """One location, whatever characters it holds, without its logins and queries."""
    if not _may_hold_secrets(url):
        return url
    return "".join(f"{lead}{link.scheme}://{link.address}" for lead, link in _chain(url)) or url


def redact(text: str) -> str:
    """Remove the login and the query from every URL in ``text``. A query ends at a space; see ``normalize``."""
    return _IN_A_MESSAGE.sub(_redact_match, text) if _may_hold_secrets(text) else text


def _redact_match(match: re.Match[str]) -> str:
    url = match[0] if match[0] == match.string else match[0].rstrip(_PUNCTUATION)
    return redact_url(url) + match[0][len(url) :]


def hide_secrets_of(url: str, *, text: str) -> str:
    """For a library's message about ``url``, which may quote its password or query without the rest."""
    text = redact(text)
    for _, link in _chain(url):
        for secret in (link.query[1:], link.login.removesuffix("@").partition(":")[2]):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "...").replace(unquote(secret), "...")
    return text


def normalize(url: str) -> str:
    """The same location with lower-case schemes, and escaped so that ``redact`` can tell where its secrets end.

    Raises a ``ValueError`` that quotes none of it, if it cannot be parsed.
    """
    return "".join(lead + _normalize_link(link) for lead, link in _chain(url)) or url


def _normalize_link(link: Link) -> str:
    scheme, login, query = link.scheme.lower(), link.login, link.query
    usable = not any(mark in login for mark in "/?#")
    if link.is_web and login:
        user, colon, password = login.removesuffix("@").partition(":")
        login = f"{_escape(user, keep='%')}{colon}{_escape(password, keep='%')}@"
    if query:
        query = _escape(query, keep="%!#$&()*+,/:;=?@[]").replace("::", "%3A%3A")
        if query[-1] in _PUNCTUATION:
            query = f"{query[:-1]}%{ord(query[-1]):02X}"
    url = f"{scheme}://{login}{link.address}{query}"
    if not usable or "::" in login or (scheme in _HAS_A_PORT and not _parses(url)):
        raise ValueError(
            f"a URL that starts with {scheme}:// cannot be parsed, and is not shown since it may hold a password; "
            "check its host and port, and percent-encode any / ? or # in its login"
        )
    return url


def _escape(text: str, *, keep: str) -> str:
    return quote(text, safe=keep, errors="surrogateescape")


def _parses(url: str) -> bool:
    try:
        parts = urlsplit(url.removesuffix("::"))
        _ = parts.port  # reading it checks it
    except ValueError:
        return False
    return "\n" not in url
