"""Each feature through the command line, Python and a separate cluster."""

import contextlib
import logging
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client

import srgauge
from inputs import DATA, FORMATS, METHODS, format_pairs, library_decode, png_pairs
from srgauge.core.options import flag
from srgauge.engine.dask.channel import Channel
from timing import PROGRAM, RUN, call, fresh, once, process, row, side_by_side, table, target, targets

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
logging.getLogger("srgauge").setLevel(logging.ERROR)


@contextlib.contextmanager
def server(*command):
    """A server on loopback. ``{port}`` in its command is a free port, which is yielded with its process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [sys.executable, "-m", *(part.format(port=port) for part in command)]
    started = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield port, started
    finally:
        started.kill()


@contextlib.contextmanager
def separate_cluster(workers):
    """A client of ``dask scheduler`` and ``dask worker`` processes, and the scheduler's process."""
    with contextlib.ExitStack() as stack:
        port, scheduler = stack.enter_context(server("dask", "scheduler", *LOOPBACK, "--port", "{port}"))
        for _ in range(workers):
            stack.enter_context(
                server("dask", "worker", f"tcp://127.0.0.1:{port}", *LOOPBACK, "--nthreads=1", "--no-nanny")
            )
        client = stack.enter_context(Client(f"tcp://127.0.0.1:{port}", set_as_default=False))
        client.wait_for_workers(workers)
        yield client, scheduler


def scaling():
    folders, seconds = png_pairs(200, methods=tuple(METHODS))[:2], {}
    for workers in (1, 2):
        with separate_cluster(workers) as (client, scheduler):
            work = partial(srgauge.evaluate, client=client, protocol="sr", scale=4, maps="none")
            work(*png_pairs(20), fresh())
            seconds[workers] = min(once(partial(work, *folders, fresh())) for _ in range(2))
            if workers == 2:
                costs = [_cost(work, inputs, client, scheduler) for inputs in (folders, png_pairs(20_000, (128, 128)))]
    targets("A separate cluster, start-up left out")
    target("200 2K pairs on two workers, against one", seconds[2], seconds[1], 1.8)
    table(
        "Processor time of the driver and the scheduler",
        "Tasks",
        "Pairs",
        "Driver (ms a task)",
        "Driver (ms a pair)",
        "Scheduler (ms a task)",
    )
    for count, pairs, driver, scheduling in costs:
        row(count, f"{pairs:,}", 1e3 * driver / count, 1e3 * driver / pairs, 1e3 * scheduling / count)


def _cost(work, inputs, client, scheduler):
    """Tasks, pairs, and the processor seconds of the driver and of the scheduler."""
    output = fresh()
    with mock.patch.object(Channel, "submit", autospec=True, side_effect=Channel.submit) as submit:
        before = time.process_time(), sum(scheduler.cpu_times()[:2])
        pairs = len(work(*inputs, output).scores)
        return submit.call_count, pairs, time.process_time() - before[0], sum(scheduler.cpu_times()[:2]) - before[1]


def three_ways(client, command, function, locations, options, output=True):
    """Seconds from the command line, from Python on its threads, and from Python on the separate cluster."""
    words = [
        word
        for name, value in options.items()
        for one in np.atleast_1d(value)
        for word in ([flag(name)] if one is np.True_ else [flag(name), one])
    ]

    def python(**where):
        place = [fresh()] * output
        return once(lambda: function(*locations, *place, **options, **where))

    python(client=client)  # compile
    return (
        process(PROGRAM, command, *locations, *words, *["-o", fresh()] * output).seconds,
        python(),
        python(client=client),
    )


def decoding(folders):
    with ThreadPoolExecutor(2) as pool:
        return once(
            lambda: sum(
                1
                for _ in pool.map(
                    lambda path: library_decode(path).shape, [path for one in folders for path in one.iterdir()]
                )
            )
        )


def features():
    small, large = (300, (97, 141)), (16, (1511, 1999))
    ways = "Command", "Python", "Cluster"
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
    }.items():
        os.environ[name] = value
    with server("moto.server", "-H", "127.0.0.1", "-p", "{port}") as (port, _):
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        with separate_cluster(2) as (client, _):
            for count, shape in (small, large):
                table(
                    f"{count} pairs of {shape[1]} x {shape[0]}, in seconds; no maps unless said",
                    "Case",
                    *ways,
                    "Decoding alone, usual library",
                )
                for kind in FORMATS:
                    folders = format_pairs(kind, count, shape)
                    row(
                        kind,
                        *three_ways(client, "score", srgauge.evaluate, folders, {"maps": "none"}),
                        decoding(folders),
                    )
                folders = format_pairs("PNG", count, shape)
                variants = {
                    "every protocol": {"protocol": list(srgauge.core.options.PROTOCOLS), "scale": 3},
                    "sigma 3 and exponents": {"sigma": 3, "alpha": 0.5, "gamma": 2},
                    "mask": {"mask": str(format_pairs("PNG, grey", count, shape)[0])},
                    "all five further metrics": {"metric": ["ms-ssim", "mae", "nmse", "sam", "ergas"], "scale": 3},
                    "range of each reference": {"data_range": "reference"},
                    "maps": {"maps": "all"},
                    "maps and components": {"maps": "all", "components": True},
                }
                for name, options in variants.items():
                    row(
                        f"PNG, {name}",
                        *three_ways(client, "score", srgauge.evaluate, folders, {"maps": "none"} | options),
                        "",
                    )
                remote = _uploaded(folders, count)
                row(
                    "PNG on S3 (moto, on the same cores)",
                    *three_ways(client, "score", srgauge.evaluate, remote, {"maps": "none"}),
                    "",
                )
                few = format_pairs("PNG", 8 if shape[0] < 500 else 2, shape)
                quoted = {"psnr": "30.00", "ssim": "0.9000"}
                row(
                    f"`explain`, {len(os.listdir(few[0]))} pairs",
                    *three_ways(client, "explain", srgauge.explain, few, quoted, output=False),
                    "",
                )
                budgets = {"bpp": 1.0, "codec": ["jpeg420", "webp"]}
                row(
                    "`codecs`, those references, JPEG and WebP",
                    *three_ways(client, "codecs", srgauge.compare_codecs, few[:1], budgets),
                    "",
                )


def _uploaded(folders, count):
    import s3fs

    system = s3fs.S3FileSystem()
    system.mkdir(f"pairs{count}")
    for folder in folders:
        system.put(str(folder), f"pairs{count}/{folder.name}", recursive=True)
    return [f"s3://pairs{count}/{folder.name}" for folder in folders]


def analysis():
    """200,000 rows: 50,000 names by four methods, with random scores on a real row."""
    real, count = srgauge.evaluate(*png_pairs(2), fresh(), maps="none").scores, 200_000
    random, names = np.random.default_rng(0), [f"{index // 4:06}" for index in range(count)]
    psnr, ssim = random.normal(30, 3, count), random.uniform(0.7, 0.99, count)
    shared = {
        "name": names,
        "method": [f"method{index % 4}" for index in range(count)],
        "reference_hash": np.repeat([random.bytes(16).hex() for _ in range(count // 4)], 4),
        "key": [random.bytes(16).hex() for _ in range(count)],
        "reference": [f"/data/hr/{name}.png" for name in names],
        "reconstruction": [f"/data/method{index % 4}/{name}.png" for index, name in enumerate(names)],
    }
    now, then = DATA / "now.parquet", DATA / "then.parquet"
    for path in (now, then):
        rows = real.take([0] * count)
        for name, values in (
            shared | {"psnr": psnr + random.normal(0, 0.02, count), "ssim": ssim + random.normal(0, 1e-4, count)}
        ).items():
            rows = rows.set_column(rows.schema.get_field_index(name), name, pa.array(values, rows[name].type))
        pq.write_table(rows, path)
    timed = side_by_side(
        5,
        read=lambda: process(
            sys.executable, "-c", f"import pyarrow.parquet as pq; pq.ParquetFile({str(now)!r}).read()"
        ),
        summary=lambda: process(PROGRAM, "summary", now),
        check=lambda: process(PROGRAM, "check", now, "--baseline", then),
    )
    targets("200,000 rows, against a process that imports pyarrow and reads the file")
    for name in ("summary", "check"):
        target(f"`srgauge {name}`", timed[name].seconds, timed["read"].seconds, 5, at_least=False)

    srgauge.evaluate(*png_pairs(20), fresh())
    srgauge.accept(RUN, copy := DATA / "baseline.parquet")
    page = DATA / "report.html"
    table("Commands that need no cluster, in seconds", "Case", "Command", "Python")
    for size, run, baseline in (("20 2K pairs", RUN, copy), ("200,000 rows", now, then)):
        row(
            f"`summary`, {size}",
            process(PROGRAM, "summary", run).seconds,
            call(lambda run=run: srgauge.open_run(run).summary(), 3),
        )
        row(
            f"`check`, {size}",
            process(PROGRAM, "check", run, "--baseline", baseline).seconds,
            call(lambda pair=(run, baseline): srgauge.check(*pair), 3),
        )
        seconds = (
            process(PROGRAM, "report", run, "--baseline", baseline, "-o", page).seconds,
            once(lambda run=run, baseline=baseline: srgauge.write_report(run, page, baseline=baseline)),
        )
        row(f"`report`, {size} ({page.stat().st_size / 1e6:.1f} MB)", *seconds)
    row("`map`, one 2K pair", process(PROGRAM, "map", RUN, "000000", "-o", DATA / "map.png").seconds, "")
