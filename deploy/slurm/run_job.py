"""Run a job file on workers that Slurm provides. Needs srgauge's slurm extra.

    python deploy/slurm/run_job.py workflows/cluster.toml --interface ib0 --jobs 8 --cores 16

The scheduler runs in this process. Connections use TLS with a certificate made for this one run, which
reaches the workers through a file in --shared.
"""

import argparse
import contextlib
import getpass
import logging
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator

from dask_jobqueue import SLURMCluster
from distributed import Client

import srgauge

log = logging.getLogger("slurm")

LOOK_EVERY = 10  # seconds; Slurm is only asked while workers are missing


def replace_ended_jobs(cluster: SLURMCluster, jobs: int) -> None:
    """Dask does not notice that a job of several processes has ended, even under ``adapt``. So ask Slurm."""
    submitted = {name: job.job_id for name, job in cluster.workers.copy().items()}
    ask = ["squeue", "--noheader", "--all", "--format=%A", f"--user={getpass.getuser()}"]
    alive = subprocess.run(ask, capture_output=True, text=True, check=True, timeout=60).stdout.split()
    if ended := [name for name, number in submitted.items() if number not in alive]:
        log.warning("replacing the ended jobs %s", ", ".join(submitted[name] for name in ended))
        cluster.sync(cluster.scale_down, ended)
    cluster.scale(jobs=jobs)


@contextlib.contextmanager
def keeping(cluster: SLURMCluster, jobs: int) -> Iterator[None]:
    """Keep that many jobs queued or running, as they reach their walltime or are pre-empted."""
    done = threading.Event()

    def keep() -> None:
        while not done.wait(LOOK_EVERY):
            try:
                if len(cluster.observed) < len(cluster.plan):
                    replace_ended_jobs(cluster, jobs)
            except (OSError, RuntimeError, subprocess.SubprocessError) as error:
                log.warning("cannot replace ended jobs just now: %s", error)

    cluster.scale(jobs=jobs)
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()  # or it might submit a job that nobody cancels


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job")
    parser.add_argument("--interface", default="lo", help="network that the nodes share (default: loopback only)")
    parser.add_argument("--jobs", type=int, default=4, help="Slurm jobs to keep running")
    parser.add_argument("--cores", type=int, default=8, help="cores, and so workers, in each")
    parser.add_argument("--gigabytes", type=float, default=2, help="memory for each core")
    parser.add_argument("--walltime", default="04:00:00")
    parser.add_argument("--partition")
    parser.add_argument("--account")
    parser.add_argument("--shared", default=".", help="a folder that every node sees, for certificates and logs")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(name)s: %(message)s")
    logging.getLogger("srgauge").setLevel(logging.INFO)  # progress

    with (
        tempfile.TemporaryDirectory(prefix=".srgauge-tls-", dir=arguments.shared) as private,
        SLURMCluster(
            cores=arguments.cores,
            processes=arguments.cores,
            memory=f"{arguments.gigabytes * arguments.cores}GiB",
            walltime=arguments.walltime,
            queue=arguments.partition,
            account=arguments.account,
            interface=arguments.interface,
            log_directory=f"{arguments.shared}/slurm-logs",
            security=True,
            shared_temp_directory=private,
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        ) as cluster,
        Client(cluster) as client,
        keeping(cluster, arguments.jobs),
    ):
        try:
            result = srgauge.run_job(arguments.job, client=client)
        except srgauge.SrgaugeError as error:
            print(f"srgauge: error: {error}", file=sys.stderr)
            return error.exit_code
    print(result)
    return result.exit_code


if __name__ == "__main__":
    sys.exit(main())
