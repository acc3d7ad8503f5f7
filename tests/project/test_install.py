import os
import subprocess
import sys

import pytest

from kit import ROOT


def test_help_imports_no_library():
    script = "import sys, srgauge.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "dask", "pyarrow", "numba"} & set(loaded)


@pytest.mark.system
def test_a_wheel_and_a_git_url_each_install_and_run(tmp_path):
    def run(*command):
        subprocess.run(
            command, cwd=tmp_path, check=True, env=os.environ | {"SRGAUGE_CACHE_DIR": str(tmp_path / "cache")}
        )

    run(sys.executable, "-m", "venv", "venv")
    pip = [tmp_path / "venv/bin/python", "-m", "pip", "--quiet"]
    run(*pip, "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
    for name, source in (("wheel", next(tmp_path.glob("dist/*.whl"))), ("git", f"git+{ROOT.as_uri()}")):
        run(*pip, "install", source)
        run(tmp_path / "venv/bin/srgauge", "demo", "-o", name)
        assert "Worst pairs" in (tmp_path / name / "report.html").read_text()
        run(*pip, "uninstall", "--yes", "srgauge")
