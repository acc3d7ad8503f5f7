"""A run stored by any release must open whole. ``format1`` was written by 0.1.0: never regenerate it."""

from pathlib import Path

import numpy as np
import pytest

import srgauge
from kit import image_pair, rows, save


def test_format_1(tmp_path, evaluate):
    stored = srgauge.open_run(Path(__file__).with_name("format1"))
    assert [row["status"] for row in rows(stored)] == ["ok", "missing"]
    for component in ("ssim", "luminance", "contrast", "structure"):
        assert np.nanmean(stored.map("0", component=component)[:]) == pytest.approx(
            rows(stored)[0][component], abs=1e-5
        )

    for index in range(2):
        for side, pixels in zip(("hr", "sr"), image_pair((20, 24, 3), index), strict=True):
            save(tmp_path / side / f"{index}.npy", pixels)
    today = evaluate(tmp_path / "hr", tmp_path / "sr", protocol="sr", scale=2)
    assert srgauge.check(today, stored, max_psnr_drop=1e-9, max_ssim_drop=1e-6).passed  # so the hash is the same too
