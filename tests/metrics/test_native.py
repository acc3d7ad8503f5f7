import os
import platform
import subprocess
import sys

import pytest

import srgauge
from kit import image_pair, save
from srgauge.metrics.kernel import launch
from srgauge.native import code, objects

SCRIPT = """
import sys, numpy as np, srgauge
x = (np.arange(1600).reshape(40, 40) % 251).astype("u1")
print(round(srgauge.ssim(x, x.T), 6), "numba" in sys.modules)
"""


def start(cache, **variables):
    environment = os.environ | {"SRGAUGE_CACHE_DIR": str(cache), **variables}
    return subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, stdout=-1, stderr=-1, text=True)


def test_one_cache_serves_racing_processes_damage_and_other_processors(tmp_path):
    first, second = (process.communicate() for process in [start(tmp_path), start(tmp_path)])
    score = first[0].split()[0]
    assert second[0].split()[0] == score
    assert "compiling" in first[1] + second[1]
    compiled = sorted(tmp_path.iterdir())
    assert len(compiled) == 3  # one kernel and a loader for each of two layouts, and nothing else

    assert start(tmp_path).communicate() == (f"{score} False\n", "")
    smallest = min(compiled, key=lambda path: path.stat().st_size)
    smallest.write_bytes(smallest.read_bytes()[:100])
    assert start(tmp_path).communicate()[0] == f"{score} True\n"

    if platform.machine() == "x86_64":
        older = start(tmp_path, NUMBA_CPU_NAME="x86-64").communicate()[0]
        assert float(older.split()[0]) == pytest.approx(float(score), abs=2e-6)
        assert len(list(tmp_path.iterdir())) == 6


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    process = start(tmp_path / "file" / "cache")
    assert process.communicate()[0].endswith("True\n")
    assert process.returncode == 0


EVERY_PASS = """
import platform, sys
if sys.argv[2:]:
    platform.machine = lambda: sys.argv[2]
import numpy as np, srgauge
from srgauge.images.reader import Reader
from srgauge.storage import files
reader = Reader(files.find(sys.argv[1]))
x = reader.read(reader.layout.bounds)
print(srgauge.measure(x, x[::-1].copy() // 8 + x // 2, metric=["ms-ssim", "mae"]).metrics)
print("srgauge.native.objects" in sys.modules, "srgauge.images.formats.png_filters" in sys.modules)
"""


def test_an_untested_platform_gives_the_same_scores_without_the_object_cache(tmp_path):
    script = [sys.executable, "-c", EVERY_PASS, save(tmp_path / "x.png", image_pair((400, 400, 3))[0])]
    environment = os.environ | {"SRGAUGE_CACHE_DIR": str(tmp_path / "cache")}
    plain = subprocess.check_output([*script, "aarch64"], env=environment, text=True).splitlines()
    assert (plain[1], (tmp_path / "cache").exists()) == ("False True", False)
    assert subprocess.check_output(script, text=True).splitlines()[0] == plain[0]


def test_the_cache_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("SRGAUGE_NO_CACHE", "1")
    assert not code.keeps_objects()


def test_the_caches_key_covers_the_compilers_and_the_window_limit(monkeypatch):
    class LookedUp(Exception):
        pass

    def look_up(name):
        raise LookedUp(name)

    def key():
        with pytest.raises(LookedUp) as caught:
            srgauge.ssim(*pair)
        return str(caught.value)

    pair = image_pair()
    srgauge.ssim(*pair)
    monkeypatch.setattr(objects, "_cached", look_up)
    monkeypatch.setattr(objects, "_compilers", objects._compilers.__wrapped__)
    monkeypatch.setattr(
        launch,
        "compiled",
        lambda name, *variant: objects.load(f"{launch.__package__}.{name}", variant, code.processor(), None),
    )
    keys = {key()}
    assert key() in keys
    for owner, name, value in (
        (objects.metadata, "version", lambda package: "0.0"),
        (objects.llvmlite, "__version__", "0.0"),
        (launch, "MAX_WINDOW", 127),
    ):
        monkeypatch.setattr(owner, name, value)
        keys.add(key())
    assert len(keys) == 4
