"""The failures that srgauge explains. Any other exception is a bug."""

from srgauge.core.urls import redact as redact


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
    """A file could not be read or written.

    ``inaccessible`` means absent or forbidden, so retrying cannot help. ``full`` means that the disk or the quota is.
    """

    def __init__(self, message: str, url: str = "", inaccessible: bool = False, full: bool = False) -> None:
        super().__init__(message)
        self.url, self.inaccessible, self.full = url, inaccessible, full
