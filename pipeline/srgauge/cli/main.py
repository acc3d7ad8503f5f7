"""One ``srgauge`` command. Results go to standard output; progress and messages go to standard error."""

import contextlib
import logging
import sys
from argparse import Namespace
from collections.abc import Sequence

from srgauge.cli import commands
from srgauge.cli.parser import parse
from srgauge.core import shortage
from srgauge.core.errors import Interrupted, SrgaugeError, printable, redact
from srgauge.core.imports import without_pandas
from srgauge.core.keywords import keeping_flags
from srgauge.core.logs import Unrepeated
from srgauge.storage.paths import normalized

log = logging.getLogger("srgauge")

_USES_WORKERS = ("demo", "score", "run", "explain", "codecs")


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "error: " if record.levelno >= logging.ERROR else ""
        erase = "\r\x1b[K" if sys.stderr.isatty() else ""  # a progress bar may be on this line
        print(f"{erase}srgauge: {kind}{printable(redact(record.getMessage()))}", file=sys.stderr)


def _prepare_process(arguments: Namespace) -> None:
    if message := shortage.foreseen():
        raise Interrupted(message)
    elsewhere = any(getattr(arguments, name, None) for name in ("scheduler", "scheduler_file", "dry_run"))
    if arguments.command in _USES_WORKERS and not elsewhere:
        from srgauge.engine.dask import prefork

        with contextlib.suppress(OSError):  # the command may need no worker; if it does, the cluster reports this
            prefork.start_detached()
    import pyarrow as pa

    with without_pandas():
        pa.array([])  # Arrow looks for it on first use


def main(argv: Sequence[str], *, owns_process: bool = False) -> int:
    """Carry out one command within this process, and return its exit code."""
    handler = _Messages()
    handler.addFilter(Unrepeated())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        arguments = parse([normalized(argument) for argument in argv])  # messages may quote any of them
        if owns_process:
            _prepare_process(arguments)
        with keeping_flags():
            code: int = getattr(commands, arguments.command)(arguments)
        return code
    except SrgaugeError as error:
        log.error("%s", error)
        return error.exit_code
    finally:
        log.removeHandler(handler)
