"""Start importing what workers need, on another core, while the driver does its own imports.

Workers are forked from that process, so each is ready at once, and so is the successor of one that crashes.
"""

import multiprocessing

METHOD = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"


def start() -> None:
    """Call as early as it is known that the embedded cluster will use processes."""
    if METHOD == "forkserver":
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["srgauge.engine.preload"])
        forkserver.ensure_running()
