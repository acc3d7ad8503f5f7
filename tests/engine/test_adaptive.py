"""Clusters that size themselves by the tasks on their scheduler. Their workers are threads of this process."""

import asyncio
import contextlib
import logging
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster, Worker

import srgauge
from kit import dataset, rows, wait_for
from srgauge.engine import scoring
from srgauge.engine.dask import channel
from srgauge.engine.dask.channel import Channel


@contextlib.contextmanager
def empty_cluster(**options):
    with (
        LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield cluster, client


def test_a_cluster_starts_from_nothing_grows_and_loses_no_pair_as_it_shrinks(tmp_path, evaluate, monkeypatch):
    folders, plain, seconds = dataset(tmp_path, 60), scoring.Scorer.open, [0.5]
    expected = rows(evaluate(*folders, "unbroken"))
    monkeypatch.setattr(scoring.Scorer, "open", lambda self, pair: time.sleep(seconds[0]) or plain(self, pair))
    with empty_cluster() as (cluster, client), ThreadPoolExecutor(1) as driver:
        cluster.adapt(maximum=4, interval="100 ms")
        run = driver.submit(srgauge.evaluate, *folders, tmp_path / "run", client=client)
        wait_for(lambda: len(client.nthreads()) == 4 and all(client.processing().values()))
        client.retire_workers(list(client.nthreads())[:3])
        seconds[0] = 0
        assert rows(run.result(60)) == expected
        wait_for(lambda: not client.nthreads())


def test_the_scheduler_asks_for_workers_in_proportion_to_the_backlog():
    with empty_cluster() as (_, client), contextlib.closing(Channel(client, None)) as line:

        def asks_for(workers, *, backlog):
            line.backlog = backlog
            wait_for(lambda: not list(line.receive(0.05)) and client.sync(client.scheduler.adaptive_target) == workers)

        asks_for(1, backlog=0)
        asks_for(120, backlog=600)
        asks_for(10, backlog=50)


class Queued(Worker):
    """Like a job in a queue, it counts as started long before it joins."""

    def __await__(self):
        async def join():
            await asyncio.sleep(4)
            await self.start()

        async def submit():
            self.joining = getattr(self, "joining", None) or asyncio.ensure_future(join())
            return self

        return submit().__await__()


def test_workers_in_a_queue_are_waited_for_unless_the_user_sets_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(channel, "DEFAULT_WAIT", 1)
    folders = dataset(tmp_path, 1)
    with empty_cluster(worker_class=Queued) as (cluster, client):
        with pytest.raises(srgauge.Interrupted, match="no workers for 1 s"):
            srgauge.evaluate(*folders, tmp_path / "run", client=client)
        cluster.adapt(maximum=1, interval="100 ms", wait_count=100)
        with pytest.raises(srgauge.Interrupted, match="no workers for 1 s"):
            srgauge.evaluate(*folders, tmp_path / "run", client=client, wait=1)
        assert srgauge.evaluate(*folders, tmp_path / "run", client=client).complete
