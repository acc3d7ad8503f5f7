import contextlib
import os
import subprocess
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import HealthCheck, settings

import srgauge
from kit import public_data
from srgauge.cli.main import main

# No test may use real credentials, or let botocore look for them at a cloud's metadata address.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def client():
    """One cluster of threads on loopback, shared to spare each test its start-up."""
    from srgauge.engine.dask.cluster import Cluster

    with Cluster(workers=2).connect(0) as shared:
        yield shared


@pytest.fixture
def evaluate(client, tmp_path):
    def run(reference, reconstructions, output="run", **options):
        return srgauge.evaluate(reference, reconstructions, tmp_path / output, client=client, **options)

    return run


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """The command line within this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run


@pytest.fixture(scope="session")
def set5():
    return public_data("set5")


@pytest.fixture
def spawn():
    """Starts processes that end, with their children, when the test does."""
    processes = []

    def start(*arguments, **options):
        processes.append(subprocess.Popen(list(map(str, arguments)), text=True, start_new_session=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.communicate()
