"""``summary``, ``compare`` and ``check`` on tables that are too large to load."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import srgauge
from inputs import DATA, png_pairs
from timing import PROGRAM, fresh, process, row, table

METHODS = 4
PIECE = 62_500
LIMIT = 2048  # MiB


def score_table(rows, *, frames, night):
    """Four methods, in the order of a published table, with ``frames`` in each group. It is made once.

    Each ``night`` has slightly other scores, and lacks another few images. The files that it names do not exist.
    """
    path = DATA / f"tables/{rows}-{frames}-{night}.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        real = srgauge.evaluate(*png_pairs(2, (128, 128)), fresh(), maps="none").scores
        partial = path.with_suffix(".partial")
        with pq.ParquetWriter(partial, real.schema) as writer:
            for method in range(METHODS):
                for start in range(0, rows // METHODS, PIECE):
                    images = np.arange(start, min(start + PIECE, rows // METHODS))
                    writer.write_table(piece(real, images, method=method, frames=frames, night=night))
        partial.rename(path)
    return path


def piece(real, images, *, method, frames, night):
    """A real row, with the labels, scores and hashes of many images."""
    count, first = len(images), int(images[0])
    scenes, tonight = np.random.default_rng(first), np.random.default_rng([first, method, night])
    group = pa.array([f"clip{image // frames:07}" for image in images])
    name = joined(group, [f"/{image % frames:07}" for image in images])
    psnr = scenes.normal(30 + method / 2, 3, (count, 3)) + tonight.normal(0, 0.05, (count, 3))
    ssim = scenes.uniform(0.7, 0.99, (count, 3)) + tonight.normal(0, 1e-3, (count, 3))
    columns = {
        "method": [f"method{method}"] * count,
        "group": group,
        "name": name,
        "psnr": psnr.mean(axis=1),
        "mse": 255**2 / 10 ** (psnr.mean(axis=1) / 10),
        "ssim": ssim.mean(axis=1),
        "psnr_channels": pa.FixedSizeListArray.from_arrays(psnr.ravel(), 3),
        "ssim_channels": pa.FixedSizeListArray.from_arrays(ssim.ravel(), 3),
        "reference": joined("/data/hr/", name, ".png"),
        "reconstruction": joined(f"/data/method{method}/", name, ".png"),
        "reconstruction_bytes": tonight.integers(20_000, 40_000, count),
        "reference_hash": digests(scenes, count),
        "key": digests(tonight, count),
        "files_hash": digests(tonight, count),
    }
    rows = real.take(np.zeros(count, int))
    for column, values in columns.items():
        field = rows.schema.field(column)
        rows = rows.set_column(rows.schema.get_field_index(column), field, pa.array(values).cast(field.type))
    return rows.filter(tonight.random(count) > 1e-5)


def joined(*texts):
    return pc.binary_join_element_wise(*texts, "")


def digests(random, count):
    return pa.array(np.frombuffer(random.bytes(16 * count).hex().encode(), "S32"))


def tables(sizes=(1_000_000, 10_000_000)):
    title = f"Large tables of four methods, whole process; the target is under {LIMIT:,} MiB"
    table(title, "Command", "Rows", "Frames in a group", "Seconds", "µs a row", "Peak (MiB)")
    for frames in (100_000, 2):
        for rows in sizes:
            now, then = (score_table(rows, frames=frames, night=night) for night in (1, 0))
            commands = {
                "`summary`": ("summary", now),
                "`summary` of two runs, by group": ("summary", now, then, "--average", "group"),
                "`summary --by channel`": ("summary", now, "--by", "channel"),
                "`compare`": ("compare", now, "method0", "method3"),
                "`check`, with a baseline as large": ("check", now, "--baseline", then, "--min-psnr", 20),
            }
            for name, arguments in commands.items():
                timed = process(PROGRAM, *arguments, codes=(0, 3, 4))
                peak = f"{timed.driver:,.0f}{'' if timed.driver < LIMIT else ' **missed**'}"
                row(name, f"{rows:,}", f"{frames:,}", timed.seconds, 1e6 * timed.seconds / rows, peak)
