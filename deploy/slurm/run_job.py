"""Run a job file on workers that Slurm provides. Needs srgauge's slurm extra.

    python deploy/slurm/run_job.py workflows/cluster.toml --interface ib0 --jobs 8 --cores 16

The scheduler runs in this process. Connections use TLS with a certificate made for this one run, which
reaches the workers through a file in --shared.
"""

import argparse
import logging
import sys
import tempfile

from dask_jobqueue import SLURMCluster
from distributed import Client

import srgauge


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
    ):
        # Unlike scale(), adapt() replaces jobs that reach their walltime or are pre-empted.
        cluster.adapt(minimum_jobs=arguments.jobs, maximum_jobs=arguments.jobs)
        try:
            result = srgauge.run_job(arguments.job, client=client)
        except srgauge.SrgaugeError as error:
            print(f"srgauge: error: {error}", file=sys.stderr)
            return error.exit_code
    print(result)
    return result.exit_code


if __name__ == "__main__":
    sys.exit(main())
