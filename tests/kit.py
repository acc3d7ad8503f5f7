"""What many tests need: images, datasets on disk, and the program as a process."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from scipy import ndimage

ROOT = Path(__file__).parent.parent
PROGRAM = [sys.executable, "-m", "srgauge"]


def public_data(name):
    """A folder of files that belong to others. Without it a test is skipped, except in CI."""
    folder = Path(os.environ.get("SRGAUGE_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is absent")
    return folder


def image_pair(shape=(48, 60, 3), seed=0, noise=6):
    """A smooth 8-bit image, and a noisy copy."""
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=shape), (2, 2, 0)[: len(shape)])
    reference = np.rint(255 * (field - field.min()) / max(np.ptp(field), 1e-9))
    return reference.astype(np.uint8), np.rint(reference + noise * random.normal(size=shape)).clip(0, 255).astype(
        np.uint8
    )


def save(path, pixels):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, pixels)
    else:
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))
    return path


def dataset(folder, count=4, methods=(("sr", 6),), shape=(48, 60, 3)):
    """``hr`` and a folder for each method, whose noise is given. Returns the folders."""
    for index in range(count):
        for method, noise in methods:
            reference, reconstruction = image_pair(shape, index, noise)
            save(folder / method / f"{index:03}.png", reconstruction)
        if not (folder / "hr" / f"{index:03}.png").exists():
            save(folder / "hr" / f"{index:03}.png", reference)
    return [folder / name for name in ("hr", *dict(methods))]


def rows(run):
    return run.scores.to_pylist()


def scores(run):
    return [(row["name"], row["psnr"], row["ssim"], row["reference_hash"]) for row in rows(run)]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def program(*arguments, **options):
    """Run srgauge to its end. Whatever happens, users must not see a traceback."""
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=45):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def with_hook(folder, source):
    """An environment in which every Python process runs ``source`` first. Tests script faults with it."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(source)
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))}


SLOW_PAIRS = """
import os, time
from srgauge.engine import scoring
plain = scoring.Scorer.open
def slow(self, pair):
    with open({log!r}, "a") as log:
        log.write(f"{{pair.name}} {{time.time()}} {{os.getpid()}}\\n")
    time.sleep({seconds})
    return plain(self, pair)
scoring.Scorer.open = slow
"""


def started(log):
    """What a ``SLOW_PAIRS`` log holds: each pair's name, start and process."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [(name, float(when), int(process)) for name, when, process in (line.rsplit(maxsplit=2) for line in lines)]
