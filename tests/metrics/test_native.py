import os
import platform
import subprocess
import sys

import pytest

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
