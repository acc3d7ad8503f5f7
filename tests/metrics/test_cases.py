"""Small real files whose right answers are known, scored with the command line's options."""

import csv
import shlex

import pytest

from kit import public_data, rows
from srgauge.cli.parser import parse
from srgauge.core.options import ScoreOptions, only


@pytest.mark.parametrize("number", range(27))
def test_case(number, evaluate):
    folder = public_data("cases")
    case = list(csv.DictReader((folder / "cases.csv").read_text().splitlines()))[number]
    inputs = [str(folder / case[side]) for side in ("reference", "reconstruction")]
    arguments = parse(["score", *inputs, "-o", "run", *shlex.split(case["options"])])
    (row,) = rows(evaluate(*inputs, **only(ScoreOptions, vars(arguments))))
    if case["error names"]:
        assert row["status"] == "error"
        assert case["error names"] in row["error"]
    else:
        assert row["psnr"] == pytest.approx(float(case["psnr"]), abs=1e-5)
        assert row["ssim"] == pytest.approx(float(case["ssim"]), abs=1e-6)
