"""The failures that srgauge explains. Any other exception is a bug."""

import re

# A password may hold a slash, so "host:8000/a@2x.png" has to be told from "user:pass/word@host".
_USER_INFO = re.compile(r"(?<=://)(?:[^/:@\s]*:(?!\d+/)[^@\s]*|[^/\s]*)@(?:[^/@\s]*@)*")
_QUERY = re.compile(r"(https?://[^?\s]*)\?[^\s'\"]*[^\s'\":,.]")


def redact(text: str) -> str:
    """Remove user names, passwords and signed query strings from every URL in ``text``."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text)) if "://" in text else text


def printable(text: str) -> str:
    """Without line breaks and control characters, which would break a table or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class SrgaugeError(Exception):
    """A failure whose message names the cause and the next step, and holds no secret."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class RequestError(SrgaugeError, ValueError):
    """The request cannot be used. Nothing was scored."""


class PairError(SrgaugeError, ValueError):
    """One pair cannot be scored. In a run it becomes a row, and the other pairs go on."""


class Interrupted(SrgaugeError, RuntimeError):
    """Work stopped part way. What was finished is stored, and the same request resumes it."""

    exit_code = 3


class StorageError(SrgaugeError):
    """A file could not be read or written. ``barred`` means absent or forbidden, so retrying cannot help."""

    def __init__(self, message: str, url: str = "", barred: bool = False) -> None:
        super().__init__(message)
        self.url, self.barred = url, barred
