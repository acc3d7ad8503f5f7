"""What reaches the user from the logs: each of our messages once, and none of the libraries'."""

import logging
import os
import threading
from collections.abc import Callable
from functools import cache


class Unrepeated(logging.Filter):
    """Passes each message once, unless its record is marked ``repeats``."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        return is_new or hasattr(record, "repeats")


class _Exceptions(logging.Handler):
    def __init__(self, on_exception: Callable[[BaseException], None]) -> None:
        super().__init__()
        self._on_exception = on_exception

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self._on_exception(record.exc_info[1])


@cache
def quieten_decoders() -> None:
    """They log about ordinary files, such as interlaced ones, and raise on real faults.

    This only keeps Python from printing those records where a program has set up no logging of its own.
    """
    for library in ("imagecodecs", "tifffile"):
        logging.getLogger(library).addHandler(logging.NullHandler())


def silence_libraries(on_exception: Callable[[BaseException], None]) -> None:
    """For a process of srgauge's own. Libraries' logs and warnings hold tracebacks, and may hold secrets.

    Their failures reach users as our messages. ``on_exception`` hears of each that is logged or that ends a thread.
    """

    def log_thread_failure(event: threading.ExceptHookArgs) -> None:
        logging.getLogger("threading").error("a thread failed", exc_info=event.exc_value)

    os.environ.update(DASK_LOGGING__VERSION="1", DASK_LOGGING__INCREMENTAL="True")  # Dask then adds no handler
    logging.getLogger().addHandler(_Exceptions(on_exception))
    logging.captureWarnings(True)
    threading.excepthook = log_thread_failure
