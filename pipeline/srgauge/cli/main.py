"""The ``srgauge`` program. Results go to standard output; progress and messages go to standard error."""

import contextlib
import gc
import io
import logging
import os
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from typing import NoReturn

from srgauge.cli import commands
from srgauge.cli.parser import build_parser
from srgauge.core.errors import SrgaugeError, printable, redact

log = logging.getLogger("srgauge")

_USES_WORKERS = ("demo", "score", "run", "explain", "codecs")


class _Messages(logging.Handler):
    """Prints each message once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() in self._said:
            return
        self._said.add(record.getMessage())
        kind = "error: " if record.levelno >= logging.ERROR else ""
        erase = "\r\x1b[K" if sys.stderr.isatty() else ""  # a progress bar may be on this line
        print(f"{erase}srgauge: {kind}{printable(redact(record.getMessage()))}", file=sys.stderr)


def _parse(argv: Sequence[str]) -> Namespace:
    parser, subparsers = build_parser()
    if argv and argv[0] in subparsers:  # only a command's own parser lets options stand between locations
        return subparsers[argv[0]].parse_intermixed_args(argv[1:], Namespace(command=argv[0]))
    return parser.parse_args(argv or ["--help"])


def _execute(arguments: Namespace) -> int:
    handler = _Messages()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        code: int = getattr(commands, arguments.command)(arguments)
        return code
    except SrgaugeError as error:
        log.error("%s", error)
        return error.exit_code
    finally:
        log.removeHandler(handler)


def main(argv: Sequence[str]) -> int:
    """Carry out one command within this process, and return its exit code."""
    return _execute(_parse(argv))


def run() -> NoReturn:
    """The entry point. It owns the process, so it may tune it and leave it abruptly."""
    arguments = _parse(sys.argv[1:])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a scheduled job may have an ASCII locale
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses BLAS, whose threads slow start-up
    gc.set_threshold(200_000, 20, 20)  # imports and listings make many objects and little garbage
    # Libraries' failures reach users as our messages. Their own logs hold tracebacks, and may hold secrets.
    os.environ.update(DASK_LOGGING__VERSION="1", DASK_LOGGING__INCREMENTAL="True")  # Dask then adds no handler
    logging.getLogger().addHandler(logging.NullHandler())
    logging.captureWarnings(True)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    remote = any(getattr(arguments, name, None) for name in ("scheduler", "scheduler_file", "dry_run"))
    if arguments.command in _USES_WORKERS and not remote:
        from srgauge.engine import prefork

        prefork.start()
    try:
        code = _execute(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nsrgauge: interrupted; finished pairs are stored, and the same command resumes", file=sys.stderr)
        code = 128 + signal.SIGINT
    except BrokenPipeError:  # the reader, such as head, has had enough
        code = 128 + signal.SIGPIPE
    except Exception:
        print(
            f"{redact(traceback.format_exc())}srgauge: this is a bug in srgauge; please report it",
            file=sys.stderr,
        )
        code = 1
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    if "srgauge.engine.prefork" in sys.modules:
        sys.modules["srgauge.engine.prefork"].stop()
    os._exit(code)  # everything is written; unloading the libraries would take a fifth of a small job's time
