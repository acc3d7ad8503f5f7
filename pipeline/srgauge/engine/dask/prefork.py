"""Start importing what workers need, on another core, while the driver does its own imports.

Workers are forked from that process, so each is ready at once, and so is the successor of one that crashes.
"""

import contextlib
import gc
import multiprocessing
import multiprocessing.util
import os
import shutil
import signal
from collections.abc import Iterator
from importlib import import_module

from srgauge.core import shortage
from srgauge.core.logs import silence_libraries

METHOD = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"

_PRELOADED = ("distributed", "srgauge.engine.tasks", "srgauge.engine.batches", "srgauge.images.formats.png")


def start() -> None:
    """Call as early as it is known that the embedded cluster will use processes."""
    if METHOD != "forkserver":
        return
    from multiprocessing import forkserver

    # Python 3.11.0 would listen on an abstract socket, which any user can reach (CVE-2022-42919).
    multiprocessing.util.abstract_sockets_supported = False  # type: ignore[misc]
    forkserver.set_forkserver_preload(["srgauge.engine.dask.preload"])
    with _safe_path():
        forkserver.ensure_running()


def start_detached() -> None:
    """As ``start``, for a program that has no other thread yet. The workers get none of its output streams.

    Their failures reach the user through the driver, and a signal cannot make them print a traceback.
    """
    with open(os.devnull, "wb") as nowhere, _redirected(1, to=nowhere.fileno()), _redirected(2, to=nowhere.fileno()):
        start()


@contextlib.contextmanager
def _redirected(descriptor: int, *, to: int) -> Iterator[None]:
    original = os.dup(descriptor)
    try:
        os.dup2(to, descriptor)
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)


@contextlib.contextmanager
def _safe_path() -> Iterator[None]:
    """The server runs as ``python -c``, which would import from the working folder, where others may write."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = before


def prepare_server() -> None:
    """Runs in the process that workers are forked from."""
    # Ctrl-C reaches every process of the terminal. The driver handles it, and stops the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    silence_libraries(on_exception=_exit_if_starved)  # decoders warn about files that they read correctly
    gc.disable()  # imports make many objects and little garbage
    try:
        for name in _PRELOADED:
            import_module(name)
        import_module("srgauge.engine.dask.transport").build_id()
        gc.freeze()
    finally:
        gc.enable()


def _exit_if_starved(error: BaseException) -> None:
    """A worker that lacks a thread or memory for Dask's own work would hang. The driver notices a dead one."""
    if shortage.explain(error):
        os._exit(1)


def stop() -> None:
    """End the server and its workers, and no other child: a shell may have given this process some of its own."""
    if METHOD != "forkserver":
        return
    from multiprocessing import forkserver

    server_id = forkserver._forkserver._forkserver_pid  # type: ignore[attr-defined]
    if server_id is None:
        return
    import psutil

    with contextlib.suppress(psutil.Error):
        server = psutil.Process(server_id)
        server.suspend()  # so that it forks no worker meanwhile
        try:
            for worker in server.children():
                with contextlib.suppress(psutil.Error):
                    worker.kill()
        finally:
            server.kill()
    shutil.rmtree(multiprocessing.util.get_temp_dir(), ignore_errors=True)  # it holds the server's socket
