"""The finished tiles of a large pair survive an interruption."""

import shutil
import subprocess
import time

import numpy as np
import pytest

import srgauge
from kit import PROGRAM, image_pair, rows, save, wait_for, with_hook
from srgauge.core.errors import Interrupted
from srgauge.engine import scoring

X, Y = image_pair((700, 1000))
TILES = 12


@pytest.fixture
def pair(tmp_path):
    return save(tmp_path / "x.npy", X), save(tmp_path / "y.npy", Y)


@pytest.fixture
def tiles(monkeypatch):
    """The tiles that are scored. Those after the first ``limit`` stop the command."""

    class Watched(list):
        limit = 10**6

    watched, plain = Watched(), scoring.Scorer.score_tile

    def score_tile(self, plan, readers, tile):
        watched.append(tile)
        if len(watched) > watched.limit:
            time.sleep(0.3)  # so that the others are in first
            raise Interrupted("stop")
        return plain(self, plan, readers, tile)

    monkeypatch.setattr(scoring.Scorer, "score_tile", score_tile)
    return watched


@pytest.fixture
def interrupt(evaluate, pair, tiles, client):
    def run(after, **options):
        tiles.limit = after
        with pytest.raises(Interrupted, match="stop"):
            evaluate(*pair, tile=256, **options)
        wait_for(lambda: not any(client.processing().values()))
        time.sleep(0.4)
        tiles.limit = 10**6
        tiles.clear()

    return run


@pytest.mark.parametrize(
    ("options", "after", "left"),
    [({"metric": "ms-ssim", "components": True}, 7, 5), ({"data_range": "reference"}, TILES + 7, 5)],
)
def test_only_the_rest_is_scored(tmp_path, evaluate, pair, tiles, interrupt, options, after, left):
    interrupt(after, **options)
    run = evaluate(*pair, tile=256, **options)
    assert len(tiles) == left
    unbroken = evaluate(*pair, "unbroken", tile=256, **options)
    assert rows(run) == rows(unbroken)
    np.testing.assert_array_equal(run.map("x")[:], unbroken.map("x")[:])
    assert not (tmp_path / "run/_srgauge").exists()


@pytest.mark.parametrize("event", ["a changed file", "removed maps", "another metric", "--overwrite"])
def test_tiles_that_no_longer_hold_are_scored_again(tmp_path, evaluate, pair, tiles, interrupt, event):
    interrupt(7)
    if event == "a changed file":
        save(pair[1], Y[::-1])
    elif event == "removed maps":
        shutil.rmtree(tmp_path / "run/maps.zarr")
    options = {"metric": "mae" if event == "another metric" else None, "overwrite": event == "--overwrite"}
    run = evaluate(*pair, tile=256, **options)
    assert len(tiles) == TILES
    assert np.nanmean(run.map("x")[:]) == pytest.approx(run.row("x")["ssim"], abs=1e-5)
    assert len(list(tmp_path.glob("run/maps.zarr/*/*/ssim"))) == 1


SLOW_TILES = """
import time
from srgauge.engine import scoring
plain = scoring.Scorer.score_tile
def slow(self, plan, readers, tile):
    with open({log!r}, "a") as log:
        log.write("tile\\n")
    if open({log!r}).read().count("tile") > 8:
        time.sleep(100)
    return plain(self, plan, readers, tile)
scoring.Scorer.score_tile = slow
"""


def test_after_a_kill(tmp_path, spawn, evaluate, pair, tiles):
    log = tmp_path / "log"
    hook = with_hook(tmp_path / "hook", SLOW_TILES.format(log=str(log)))
    arguments = ["score", *pair, "-o", tmp_path / "run", "--tile", 256, "--workers", 1]
    process = spawn(*PROGRAM, *arguments, env=hook, stderr=subprocess.DEVNULL)
    wait_for(lambda: log.exists() and log.read_text().count("tile") > 8)
    time.sleep(2)
    process.kill()
    process.wait()
    run = evaluate(*pair, tile=256)
    assert len(tiles) == TILES - 8
    assert run.row("x")["ssim"] == pytest.approx(srgauge.ssim(X, Y), abs=1e-9)


def test_a_vast_map_has_a_folder_for_each_row_of_chunks(tmp_path, evaluate, pair, tiles, interrupt, monkeypatch):
    monkeypatch.setattr("srgauge.runs.maps._MOST_IN_A_FOLDER", TILES - 1)
    interrupt(7)
    run = evaluate(*pair, tile=256)
    assert len(tiles) == TILES - 7
    chunks = tmp_path / "run" / rows(run)[0]["map"] / "c"
    assert [len(list(row.iterdir())) for row in chunks.iterdir()] == [4, 4, 4]
    np.testing.assert_allclose(run.map(rows(run)[0]["name"])[:], srgauge.ssim_map(X, Y), atol=1e-4)
    evaluate(*pair, maps="none")
    assert not chunks.exists()
