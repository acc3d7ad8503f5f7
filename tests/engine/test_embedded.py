"""The embedded cluster serves only the command that started it. Each test probes a cluster of its own."""

import asyncio
import http.client
import json
import os
import ssl
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Security
from distributed.comm import CommClosedError, connect

from kit import SLOW_PAIRS, dataset, wait_for, with_hook
from srgauge.engine.dask.cluster import Cluster


@pytest.fixture(scope="module", params=["threads", "processes"])
def embedded(request):
    with Cluster(workers=1, processes=request.param == "processes").connect(0) as client:
        yield client


def servers(client):
    """The addresses of the scheduler, the workers and their nannies."""
    workers = client.cluster.scheduler.workers.values()
    return [client.scheduler.address, *(address for one in workers for address in (one.address, one.nanny) if address)]


def answers(address, **options):
    async def ask():
        comm = await connect(address, timeout=1, **options)
        try:
            await comm.write({"op": "identity"})
            return "type" in await comm.read()
        finally:
            comm.abort()

    try:
        return asyncio.run(ask())
    except (OSError, CommClosedError):
        return False


def trusting(context):
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def test_only_the_commands_own_key_is_answered(embedded):
    no_key = trusting(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    another_key = trusting(Security.temporary().get_connection_args("client")["ssl_context"])
    assert len(servers(embedded)) == (3 if embedded.cluster.processes else 2)
    for address in servers(embedded):
        assert not answers(address.replace("tls://", "tcp://"))
        assert not answers(address, ssl_context=no_key)
        assert not answers(address, ssl_context=another_key)
        assert answers(address, **embedded.security.get_connection_args("client"))


def test_its_http_ports_offer_nothing(embedded):
    worker_ports = embedded.run(lambda dask_worker: dask_worker.http_server.port).values()
    for port in (embedded.cluster.scheduler.http_server.port, *worker_ports):
        for path in ("/", "/health", "/metrics", "/json/identity.json", "/info/main/logs.html", "/api/v1", "/status"):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", path)
            assert connection.getresponse().status == 404, path
            connection.close()


def test_its_key_is_in_no_command_line_environment_or_scratch_file(embedded):
    line = embedded.security.tls_worker_key.splitlines()[2]
    (worker_id,) = embedded.run(os.getpid).values()
    for process in (psutil.Process(), psutil.Process(worker_id), *psutil.Process().children()):
        if process.status() != psutil.STATUS_ZOMBIE:
            assert line not in json.dumps([process.cmdline(), process.environ()])
    scratch = Path(embedded.cluster.scheduler.local_directory).parents[1]
    assert not any(line.encode() in path.read_bytes() for path in scratch.rglob("*") if path.is_file())


@pytest.mark.parametrize("processes", [False, True])
def test_its_scratch_folder_is_private_and_leaves_the_import_path(processes):
    before = list(sys.path)
    with Cluster(workers=1, processes=processes).connect(0) as client:
        (on_worker,) = client.run(lambda: sys.path).values()
        added = {*on_worker, *sys.path} - {*before, os.getcwd()}
        (scratch,) = {entry.partition("/dask-scratch-space")[0] for entry in added}
        assert stat.S_IMODE(os.stat(scratch).st_mode) == 0o700
    assert sys.path == before
    assert not os.path.exists(scratch)


def test_workers_ignore_the_working_folder_and_the_temporary_folder_is_private_and_left_empty(tmp_path, spawn):
    folders = dataset(tmp_path)
    (tmp_path / "distributed.py").write_text("open('imported', 'w').close()")
    (tmp_path / "tmp").mkdir()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/program").write_text("from srgauge.cli.process import run\nif __name__ == '__main__': run()")
    log = tmp_path / "log"
    environment = with_hook(tmp_path / "hook", SLOW_PAIRS.format(log=str(log), seconds=0.5))
    process = spawn(
        *(sys.executable, "bin/program", "score", *folders, "-o", "run"),
        cwd=tmp_path,
        env=environment | {"TMPDIR": str(tmp_path / "tmp")},
        stdout=subprocess.DEVNULL,
    )
    wait_for(log.exists)
    # Workers are forked from a process that has a socket. Newer Pythons put it elsewhere if TMPDIR is long.
    children = psutil.Process(process.pid).children()
    (address,) = {one.laddr for child in children for one in child.net_connections("unix") if one.laddr}
    private = [Path(address).parent, *tmp_path.glob("tmp/*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in private} == {0o700}
    assert process.wait() == 0
    assert not (tmp_path / "imported").exists()
    assert not any(path.exists() for path in (*private, *tmp_path.glob("tmp/*")))
