"""The failures that srgauge explains. Any other exception is a bug."""

from srgauge.core.urls import redact as redact


def printable(text: str) -> str:
    """Without line breaks and control characters, which would break a table or steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class SrgaugeError(Exception):
    """A failure whose message names the cause and the next step, and holds no secret. The other errors derive from it.

    Args:
        message: What went wrong. Logins and signed queries are removed from any URL in it.

    Attributes:
        exit_code: What the command line exits with.

    Example:
        >>> try:
        ...     srgauge.open_run("no-such-run")
        ... except srgauge.SrgaugeError as error:
        ...     print(type(error).__name__, error.exit_code)
        RequestError 2
    """

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class RequestError(SrgaugeError, ValueError):
    """The request cannot be used. Nothing was scored. It is also a ``ValueError``.

    Args:
        message: What is wrong, and what to give instead.

    Example:
        >>> try:
        ...     srgauge.evaluate("reference", "methods/lanczos/x2", "run", protocl="sr")
        ... except srgauge.RequestError as error:
        ...     print(error)
        unknown option 'protocl'; the nearest known one is 'protocol'
    """


class PairError(SrgaugeError, ValueError):
    """One pair cannot be scored. In a run it becomes a row, and the other pairs go on.

    The functions on arrays raise it. It is also a ``ValueError``.

    Args:
        message: Which side is at fault, and why.

    Example:
        >>> import numpy as np
        >>> try:
        ...     srgauge.psnr(np.zeros((8, 8), complex), np.zeros((8, 8)))
        ... except srgauge.PairError as error:
        ...     print(error)
        the reference holds complex128 values; save real numbers
    """


class Interrupted(SrgaugeError, RuntimeError):
    """Work stopped part way. What was finished is stored, and the same request resumes it.

    It is also raised where a complete run is needed and this one is not. It is a ``RuntimeError``.

    Args:
        message: What stopped the work.

    Example:
        >>> run = srgauge.evaluate("reference", "reference/city.png", "partial")  # the other references lack a partner
        >>> try:
        ...     srgauge.accept(run, "baseline.parquet")
        ... except srgauge.Interrupted as error:
        ...     print(error.exit_code, str(error).startswith("partial is incomplete"))
        3 True
    """

    exit_code = 3


class StorageError(SrgaugeError):
    """A file could not be read or written. Failures that may pass have already been retried.

    Args:
        message: What could not be done, and the store's reason.
        url: The file, as it was given. Unlike the message, it may hold a login or a signed query.
        inaccessible: Whether it is absent or forbidden, so that retrying cannot help.
        full: Whether the disk or the quota is full.

    Example:
        >>> try:
        ...     srgauge.accept("demo-run", "reference/city.png/baseline.parquet")  # a file is in the way
        ... except srgauge.StorageError as error:
        ...     print(str(error).startswith("cannot write"), error.full)
        True False
    """

    def __init__(self, message: str, url: str = "", inaccessible: bool = False, full: bool = False) -> None:
        super().__init__(message)
        self.url, self.inaccessible, self.full = url, inaccessible, full
