"""Reach a Dask cluster: the user's client, a running scheduler, or one embedded on loopback behind a key of its own."""

import contextlib
import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from srgauge.core import shortage
from srgauge.core.errors import Interrupted, RequestError
from srgauge.core.imports import without_pandas
from srgauge.engine.dask import prefork
from srgauge.engine.stalls import stall_seconds

if TYPE_CHECKING:
    from distributed import Client, LocalCluster

DEFAULT_WAIT = 30

_NAME = "srgauge-embedded"
_LOOPBACK = "127.0.0.1"
_WEIGHT_PER_WORKER = 250_000  # less work than this does not repay starting another worker
_START_SECONDS = 60  # imports from a cold network filesystem are slow
_EMBEDDED = {
    "distributed.worker.multiprocessing-method": prefork.METHOD,
    "distributed.scheduler.allowed-failures": 0,  # the driver finds the pair that kills workers
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",  # nobody sees these measurements, and they take time
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.low-level-log-length": 1,  # events hold rows, and nobody reads them again
    # Dask holds no data of ours that it could spill, so a paused worker would never resume.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@dataclass(frozen=True)
class Cluster:
    """Where tasks run. With no client or scheduler, on an embedded cluster of threads or of processes."""

    client: "Client | None" = None
    scheduler: str | None = None
    scheduler_file: str | None = None
    workers: int | None = None
    processes: bool = False
    wait: float | None = None

    def __post_init__(self) -> None:
        choices = {
            "client": self.client,
            "--scheduler": self.scheduler,
            "--scheduler-file": self.scheduler_file,
            "--workers": self.workers,
        }
        given = [name for name, value in choices.items() if value is not None]
        if len(given) > 1:
            raise RequestError(f"{given[0]} and {given[1]} each choose a cluster; give one of them")
        stall_seconds()  # refuse a faulty one before the run is touched

    @contextlib.contextmanager
    def connect(self, weight: int) -> Iterator["Client"]:
        """``weight`` is the work to be done, which bounds the embedded workers."""
        if self.client is not None:
            yield self.client
        elif self.scheduler or self.scheduler_file:
            with _closing(self._remote()) as client:
                yield client
        else:
            with self._embedded(weight) as client:
                yield client

    def _remote(self) -> "Client":
        from distributed import Client

        wait = self.wait or DEFAULT_WAIT
        deadline = time.monotonic() + wait
        while self.scheduler_file and not os.path.exists(self.scheduler_file):
            if time.monotonic() > deadline:
                raise RequestError(f"the scheduler file {self.scheduler_file} does not exist; start the scheduler")
            time.sleep(0.1)
        try:
            return Client(self.scheduler, scheduler_file=self.scheduler_file, timeout=wait, set_as_default=False)
        except Exception as error:  # sockets, TLS and Dask's address parser each have their own
            raise RequestError(
                f"cannot reach the scheduler at {self.scheduler or self.scheduler_file} ({str(error) or 'no answer'}); "
                "check that it is running, its address, and Dask's TLS settings"
            ) from None

    @contextlib.contextmanager
    def _embedded(self, weight: int) -> Iterator["Client"]:
        import dask.config
        from dask.system import CPU_COUNT
        from distributed import Client

        count = self.workers or min(CPU_COUNT, weight // _WEIGHT_PER_WORKER + 1)
        with contextlib.ExitStack() as stack:
            try:
                scratch = stack.enter_context(_private_folder(within=dask.config.get("temporary-directory", None)))
                stack.enter_context(dask.config.set({**_EMBEDDED, "temporary-directory": scratch}))
                cluster = stack.enter_context(_closing(self._local_cluster(count)))
                client = stack.enter_context(_closing(Client(cluster, set_as_default=False)))
            except Exception as error:  # a failed start surfaces from Dask as almost any exception
                raise Interrupted(f"cannot start the workers: {_why_not(error)}") from None
            if self.processes:
                stack.callback(_kill_workers, cluster)
            yield client

    def _local_cluster(self, count: int) -> "LocalCluster":
        from distributed import LocalCluster
        from distributed.utils import get_mp_context

        from srgauge.engine.dask.credentials import make_security

        if self.processes:
            prefork.start()
            with without_pandas():
                get_mp_context()  # Dask looks for it on first use
        # Whoever reaches a scheduler or a worker can run code, and every user of this machine can reach loopback.
        return LocalCluster(
            name=_NAME,
            n_workers=count if self.processes else 1,
            threads_per_worker=1 if self.processes else count,
            processes=self.processes,
            memory_limit=0,
            death_timeout=max(self.wait or 0, _START_SECONDS),  # a worker can hang as it starts
            security=make_security(),
            protocol="tls://",
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )


def is_embedded(client: "Client") -> bool:
    return getattr(client.cluster, "name", None) == _NAME


@contextlib.contextmanager
def _private_folder(within: str | None) -> Iterator[str]:
    """Dask puts its scratch folder first on ``sys.path``, and its default one may belong to another user."""
    if within:
        os.makedirs(within, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="srgauge-", dir=within, ignore_cleanup_errors=True) as folder:
        try:
            yield folder
        finally:  # once it is removed, anyone can make a folder of that name
            sys.path[:] = [entry for entry in sys.path if not str(entry).startswith(folder)]


def _why_not(error: Exception) -> str:
    cause = error.__cause__ or error
    return shortage.explain(error) or (
        f"{type(cause).__name__}: {cause}; check that the temporary folder (TMPDIR) has room, "
        "and the limits on memory and threads (ulimit)"
    )


def _kill_workers(cluster: "LocalCluster") -> None:
    """Every write is atomic, so nothing is gained by waiting for workers to wind down."""
    import psutil
    from distributed.core import Status

    for nanny in cluster.workers.values():
        nanny.status = Status.closing_gracefully  # or it would start another
        with contextlib.suppress(psutil.Error):
            if nanny.pid:
                psutil.Process(nanny.pid).kill()


Resource = TypeVar("Resource", "Client", "LocalCluster")


@contextlib.contextmanager
def _closing(resource: Resource) -> Iterator[Resource]:
    try:
        yield resource
    finally:
        with contextlib.suppress(Exception):  # a lost scheduler cannot be told goodbye
            resource.close(timeout=3)
