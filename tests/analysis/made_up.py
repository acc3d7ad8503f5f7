"""Small tables of made-up scores, in which everything that a summary or a check looks for happens now and then."""

import itertools
import math
import random
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

IDENTITY = ("dataset", "method", "scale", "group", "name", "protocol")
TONIGHT = datetime(2020, 1, 1, tzinfo=UTC)


def nights(real, seed):
    """The rows of a baseline and of a run, sorted as published ones are. ``real`` has two protocols and MAE."""
    chance = random.Random(seed)
    template, protocols = real.to_pylist()[0], real["protocol"].unique().to_pylist()
    groups = chance.choice([[None], [None, "a", "b"], ["a", "b", "c", "\u00e9"]])
    labels = itertools.product(
        chance.choice([[None], [None, "set"]]),
        ["net", "other", "third"][: chance.randint(1, 3)],
        chance.choice([[None], [2, 10]]),
        groups,
        [f"{number}" for number in range(chance.randint(1, 5))],
        protocols[: chance.randint(1, 2)],
    )
    base = [_scored(template, dict(zip(IDENTITY, one, strict=True)), chance) for one in labels]
    sides = []
    for _ in range(2):
        rate = chance.choice([0, 0.01, 0.06])
        rows = [_tonight(row, chance, rate) for row in base if chance.random() >= rate]
        if chance.random() < 0.15:
            rows = [row | {"method": "renamed"} if row["method"] == "net" else row for row in rows]
        if chance.random() < 0.15:
            rows = [_identical(row) if row["method"] == "other" and row["status"] == "ok" else row for row in rows]
        if chance.random() < 0.15:
            rows = [row | {"reference_hash": row["reference_hash"] and f"{row['reference_hash']}!"} for row in rows]
        sides.append(sorted(rows, key=lambda row: [(row[name] is None, row[name]) for name in IDENTITY]))
    return sides


def write(path, real, rows, **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows, real.schema), path, **options)
    return path


def _scored(template, labels, chance):
    """Scores repeat, so that there are ties."""
    return {
        **template,
        **labels,
        "psnr": chance.choice([25.0, 31.5, chance.uniform(20, 60)]),
        "ssim": chance.choice([0.7, chance.uniform(0.6, 1)]),
        "mae": chance.uniform(1, 9),
        "pixels": chance.randint(100, 999),
        "reference_hash": f"{labels['group']}/{labels['name']}",
        "reference": "/nowhere/reference.png",
        "reconstruction": "/nowhere/reconstruction.png",
    }


def _identical(row):
    return row | {"psnr": math.inf, "ssim": 1.0, "mae": 0.0, "psnr_channels": [math.inf], "flags": ["identical"]}


def _tonight(row, chance, rate):
    psnr, ssim = row["psnr"] + chance.choice([0, 0, -1, chance.gauss(0, 0.3)]), row["ssim"] + chance.choice([0, -0.004])
    row = row | {
        "psnr": psnr,
        "ssim": ssim,
        "mae": row["mae"] * chance.gauss(1, 0.04),
        "psnr_channels": [psnr + chance.gauss(0, 0.2) for _ in range(chance.choice([1, 3]))],
        "ssim_channels": [ssim] * 3,
        "reconstruction_modified": TONIGHT - timedelta(days=chance.choice([0, 0, 20_000, 30_000])),
    }
    unscored = {name: None for name in row if name not in IDENTITY} | {"flags": []}
    mishaps = [
        _identical(row),
        row | {"ssim": None, "ssim_channels": None},
        row | {"flags": ["lossy_reference"], "reference_codec": "jpeg"},
        row | {"flags": ["clipped"], "reconstruction_codec": "jpeg", "reconstruction_subsampling": "4:2:0"},
        row | {chance.choice(["reference_hash", "mask_hash", "color"]): "changed", "height": 7},
        row | {"reconstruction_modified": None},
        row | unscored | {"status": "missing", "error": "it is missing"},
        row | unscored | {"status": "error", "error": f"of fault {chance.random()}"},
    ]
    return chance.choice(mishaps) if chance.random() < 4 * rate else row
