"""Start importing what workers need, on another core, while the driver does its own imports.

Workers are forked from that process, so each is ready at once, and so is the successor of one that crashes.
"""

import contextlib
import multiprocessing

METHOD = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"


def start() -> None:
    """Call as early as it is known that the embedded cluster will use processes."""
    if METHOD == "forkserver":
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["srgauge.engine.preload"])
        forkserver.ensure_running()


def stop() -> None:
    """End that process. It holds the command's output open, so a caller that reads it would wait."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "resource_tracker" not in " ".join(child.cmdline()):  # it removes the workers' semaphores
                child.kill()
