"""Errors name keywords in Python, and flags on the command line."""

import numpy as np
import pytest

import srgauge
from kit import dataset

GREY = np.full((16, 16), 100, np.uint8)


@pytest.mark.parametrize(
    ("images", "options", "words"),
    [
        ((GREY * 2.0, GREY * 2.0), {}, "needs data_range=$"),
        ((GREY, GREY), {"protocol": "sr"}, "give scale=,"),
        ((GREY, GREY), {"scale": 2}, "scale= is not used .* protocol='sr', 'sr-rounded' or 'div2k', or use crop= to"),
        ((GREY, GREY), {"crop": -1}, "^crop= must lie between"),
        ((GREY - 200.0, GREY), {"data_range": 255, "quantize": True}, r"quantize=True would .*=\(low, high\)"),
    ],
)
def test_functions_on_arrays(images, options, words):
    with pytest.raises(srgauge.SrgaugeError, match=words):
        srgauge.measure(*images, **options)


def test_runs_and_the_same_mistake_on_the_command_line(tmp_path, evaluate, command):
    folders = dataset(tmp_path, 1)
    run = evaluate(*folders, maps="none")
    with pytest.raises(srgauge.RequestError, match=r"crop= was|protocol= was") as refusal:
        evaluate(*folders, crop=2)
    assert str(refusal.value).endswith("add overwrite=True to start again")
    assert "add --overwrite to start" in command("score", *folders, "--crop", 2, "-o", run.folder).err
    with pytest.raises(srgauge.RequestError, match=r"give baseline=, or a floor such as min_mean_psnr=$"):
        srgauge.check(run)
    with pytest.raises(srgauge.RequestError, match=r"score it with maps='all'$"):
        run.map("000")
    with pytest.raises(srgauge.RequestError, match=r"^style= takes"):
        run.summary().format("pdf")


def test_paths_and_commands_stay_as_they_are(tmp_path, evaluate):
    run = evaluate(*dataset(tmp_path, 1))
    with pytest.raises(srgauge.RequestError, match=r"a --b.parquet; `srgauge check --history` makes"):
        srgauge.write_report(run, tmp_path / "page.html", history=tmp_path / "a --b.parquet")
