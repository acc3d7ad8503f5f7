"""Each deployment file, checked by its own tool. Slurm is really run, on one node and on loopback."""

import getpass
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import psutil
import pytest
import yaml

import srgauge
from kit import ROOT, SLOW_PAIRS, dataset, free_port, rows, started, wait_for, with_hook
from srgauge.cli.parser import parse

DEPLOY = ROOT / "deploy"
system = pytest.mark.system


def succeeds(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def commands(node):
    """Every container command in a YAML document."""
    if isinstance(node, dict):
        yield from [node["command"]] if "command" in node else commands(list(node.values()))
    elif isinstance(node, list):
        for child in node:
            yield from commands(child)


def test_container_commands_are_ones_that_the_programs_accept():
    from distributed.cli import dask_scheduler, dask_worker

    found = [one for path in DEPLOY.rglob("*.yaml") for one in commands(list(yaml.safe_load_all(path.read_text())))]
    assert len(found) == 7
    for name, *arguments in found:
        if name == "srgauge":
            parse(arguments)
        else:
            program = {"scheduler": dask_scheduler, "worker": dask_worker}[arguments[0]].main
            assert program.make_context(name, arguments[1:]).params["preload_argv"] == ()  # where unknown options land


def test_no_pod_changes_the_owner_of_its_files_at_each_mount():
    pods = [text for path in DEPLOY.glob("kubernetes/*") if "fsGroup:" in (text := path.read_text())]
    assert [text.count("fsGroupChangePolicy: OnRootMismatch") for text in pods] == [1] * 4


def test_the_github_workflow_keeps_the_history_that_its_job_writes():
    history = tomllib.loads((ROOT / "workflows/nightly.toml").read_text())["check"]["history"]
    steps = yaml.safe_load((DEPLOY / "github/srgauge-nightly.yml").read_text())["jobs"]["check"]["steps"]
    restore, check, save = (
        step for step in steps if "cache" in step.get("uses", "") or "srgauge run" in step.get("run", "")
    )
    assert "workflows/nightly.toml" in check["run"]
    assert restore["with"]["path"] == save["with"]["path"] == f"workflows/{history}"
    assert save["with"]["key"].startswith(restore["with"]["restore-keys"])
    assert "!cancelled()" in save["if"]  # a night that fails is history too


@system
def test_kubernetes():
    validator = Path(sys.executable).with_name("kubernetes-validate")
    assert succeeds(validator, "--strict", *DEPLOY.glob("kubernetes/*.yaml")).count("passed for resource") == 6


@system
def test_compose():
    resolved = succeeds("docker-compose", "-f", DEPLOY / "compose.yaml", "config", env=os.environ | {"DATA": "/srv"})
    services = yaml.safe_load(resolved)["services"].values()
    assert [service.get("ports") for service in services] == [None] * 3
    assert sum("build" in service for service in services) == 1


@system
def test_github_workflow():
    succeeds("actionlint", DEPLOY / "github/srgauge-nightly.yml")


@system
def test_systemd_units(tmp_path):
    for unit in DEPLOY.glob("systemd/*"):
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("/opt/srgauge/bin", str(Path(sys.executable).parent))
        )
    assert "srgauge-nightly" not in succeeds("systemd-analyze", "verify", *tmp_path.iterdir())


@system
def test_dockerfile():
    succeeds(Path(sys.executable).with_name("hadolint"), DEPLOY / "Dockerfile")


@pytest.fixture
def slurm(tmp_path, spawn):
    """The environment of a Slurm cluster of this one machine."""
    host, user, munge = "localhost", getpass.getuser(), tmp_path / "munge.socket"
    (tmp_path / "munge.key").write_bytes(os.urandom(64))
    (tmp_path / "munge.key").chmod(0o600)
    places = [f"--{kind}-file={tmp_path}/munge.{kind}" for kind in ("key", "pid", "seed")]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    spawn("munged", "--foreground", "--force", f"--socket={munge}", *places, **quiet)
    wait_for(munge.exists)
    (tmp_path / "slurm.conf").write_text(f"""
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={munge}
StateSaveLocation={tmp_path}/state
SlurmdSpoolDir={tmp_path}/spool
SlurmctldPidFile={tmp_path}/slurmctld.pid
SlurmdPidFile={tmp_path}/slurmd.pid
SlurmctldLogFile={tmp_path}/slurmctld.log
SlurmdLogFile={tmp_path}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096
PartitionName=all Nodes=ALL Default=YES
""")
    environment = os.environ | {"SLURM_CONF": str(tmp_path / "slurm.conf")}
    # Slurm listens at the address of its host name, so the daemons get a host name that is loopback.
    renamed = ["unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$0" -D']
    daemons = [spawn(*renamed, daemon, env=environment, **quiet) for daemon in ("slurmctld", "slurmd")]
    wait_for(lambda: "idle" in subprocess.run(["sinfo"], env=environment, capture_output=True, text=True).stdout)
    assert {link.laddr.ip for daemon in daemons for link in psutil.Process(daemon.pid).net_connections()} == {
        "127.0.0.1"
    }
    yield environment
    subprocess.run(["scancel", "--user", user], env=environment, check=False)


@system
def test_the_cluster_workflow_on_slurm(tmp_path, slurm, command):
    assert command("demo").code == 0
    job = (
        shutil.copytree(ROOT / "workflows", tmp_path / "workflows", ignore=shutil.ignore_patterns("out"))
        / "cluster.toml"
    )
    succeeds(sys.executable, DEPLOY / "slurm/run_job.py", job, "--jobs", 2, "--cores", 1, "--gigabytes", 1, env=slurm)
    on_slurm, embedded = (srgauge.open_run(folder).scores["ssim"] for folder in ("workflows/out/cluster", "demo-run"))
    assert on_slurm == embedded
    assert any("tls://127.0.0.1" in log.read_text() for log in (tmp_path / "slurm-logs").glob("*.err"))


@system
def test_a_slurm_job_of_several_processes_is_replaced_when_it_ends(tmp_path, slurm, spawn, evaluate):
    folders, log = dataset(tmp_path, 30), tmp_path / "log"
    (tmp_path / "job.toml").write_text('reference = "hr"\nreconstruction = "sr"\noutput = "run"')
    environment = slurm | with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=0.4))
    options = ["--jobs", 1, "--cores", 2, "--gigabytes", 1]
    script = [sys.executable, DEPLOY / "slurm/run_job.py", "job.toml", *options]
    driver = spawn(*script, cwd=tmp_path, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    wait_for(lambda: started(log), 90)
    succeeds("scancel", "--user", getpass.getuser(), env=slurm)  # the signals of a walltime, which is at least a minute
    messages = driver.communicate(timeout=120)[1]
    assert (driver.returncode, "replacing the ended jobs 1" in messages) == (0, True), messages
    assert len(list((tmp_path / "slurm-logs").glob("*.err"))) == 2
    assert rows(srgauge.open_run(tmp_path / "run")) == rows(evaluate(*folders, "unbroken"))
    wait_for(lambda: not succeeds("squeue", "--noheader", env=slurm))
