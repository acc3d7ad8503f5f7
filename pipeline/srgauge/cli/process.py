"""The entry point. It owns the process, so it may tune it and leave it abruptly.

It imports almost nothing until it can catch a signal or a lack of memory.
"""

import contextlib
import gc
import io
import os
import signal
import sys
from typing import NoReturn

from srgauge.cli.signals import Interruption
from srgauge.core import shortage

_BUG = 1
_INCOMPLETE = 3
_BROKEN_PIPE = 141  # as if by SIGPIPE


def run() -> NoReturn:
    """Carry out the command on the command line, and exit."""
    _Process().run()


class _Process:
    def __init__(self) -> None:
        self._interruption = Interruption(give_up=self._exit_interrupted)

    def run(self) -> NoReturn:
        try:
            try:
                sys.unraisablehook = self._on_unraisable
                self._interruption.listen()
                code = self._command()
            finally:
                self._interruption.ignore()
        except BaseException as error:
            try:
                self._exit_after(error)
            except MemoryError:
                _exit(_INCOMPLETE, "srgauge: error: out of memory; raise the limit (ulimit -v)")
        _exit(code)

    def _command(self) -> int:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a scheduled job may have an ASCII locale
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses BLAS, whose threads slow start-up
        gc.set_threshold(500_000, 20, 20)  # imports and listings make many objects and little garbage
        shortage.economize()

        from srgauge.cli.main import main
        from srgauge.core.logs import silence_libraries

        silence_libraries(on_exception=self._on_logged_exception)
        try:
            code = main(sys.argv[1:], owns_process=True)
        except SystemExit as request:  # from argparse
            code = int(request.code or 0)
        sys.stdout.flush()
        return code

    def _on_unraisable(self, event: "sys.UnraisableHookArgs") -> None:
        if isinstance(event.exc_value, KeyboardInterrupt):
            self._interruption.raise_again()

    def _on_logged_exception(self, error: BaseException) -> None:
        """Dask waits for ever for a thread or a coroutine that ran out of memory."""
        if message := shortage.explain(error):
            _exit(_INCOMPLETE, f"srgauge: error: {message}")

    def _exit_after(self, error: BaseException) -> NoReturn:
        if self._interruption.happened:  # an extension module may have turned it into an ImportError
            self._exit_interrupted()
        if isinstance(error, BrokenPipeError):  # the reader, such as head, has had enough
            _exit(_BROKEN_PIPE)
        if message := shortage.explain(error):
            _exit(_INCOMPLETE, f"srgauge: error: {message}")

        import traceback

        from srgauge.core.errors import redact

        trace = redact("".join(traceback.format_exception(error)))
        _exit(_BUG, f"{trace}srgauge: this is a bug in srgauge; please report it")

    def _exit_interrupted(self) -> NoReturn:
        _exit(128 + signal.SIGINT, "\nsrgauge: interrupted; finished pairs are stored, and the same command resumes")


def _exit(code: int, message: str = "") -> NoReturn:
    try:
        with contextlib.suppress(OSError):
            if message:
                print(message, file=sys.stderr)
            sys.stderr.flush()
        if prefork := sys.modules.get("srgauge.engine.dask.prefork"):
            prefork.stop()
    finally:
        os._exit(code)  # everything is written; unloading the libraries would take a fifth of a small job's time
