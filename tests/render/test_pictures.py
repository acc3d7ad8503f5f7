import tracemalloc

import numpy as np
import pytest
from PIL import Image

import srgauge
from kit import image_pair, save
from srgauge.core.geometry import Region
from srgauge.render.pictures import reduce

X, Y = image_pair((60, 80))
Y[:30, :40], Y[30:, 40:] = 255 - X[:30, :40], X[30:, 40:]


@pytest.fixture
def draw(tmp_path, command, evaluate):
    evaluate(save(tmp_path / "x.png", X), save(tmp_path / "y.png", Y))

    def picture(*options, run="run"):
        done = command("map", run, "x", "-o", "map.png", *options)
        assert done.code == 0, done.err
        return np.asarray(Image.open("map.png")).astype(int)

    return picture


def test_the_scale_is_fixed_and_unscored_pixels_are_told_apart(draw):
    picture, local = draw(), srgauge.ssim_map(X, Y)
    scored = ~np.isnan(local)
    assert picture.shape == (60, 80, 3)
    assert np.abs(picture[scored] - 255 * local[scored, None].clip(0, 1)).max() < 0.52
    assert (picture[15, 15].tolist(), picture[45, 60].tolist()) == ([0] * 3, [255] * 3)
    assert (np.ptp(picture[~scored], axis=1) > 50).all()


def test_options(draw, evaluate, tmp_path, command):
    np.testing.assert_array_equal(draw("--region", 10, 20, 30, 15), draw()[20:35, 10:40])
    assert draw("--size", 20).shape == (15, 20, 3)
    assert draw("--colormap", "viridis")[45, 60].tolist() == [253, 231, 37]
    assert draw("--component", "contrast")[15, 15].tolist() == [255] * 3  # inverting keeps the contrast
    evaluate(tmp_path / "x.png", save(tmp_path / "old.png", image_pair((60, 80))[1]), "baseline")
    change = draw("--baseline", "baseline/scores.parquet")
    assert (change[15, 15].argmax(), change[45, 60].argmax(), change[45, 15].tolist()) == (
        0,
        2,
        pytest.approx([255] * 3, abs=3),
    )
    for arguments, words in ((["x", "--region", 70, 0, 20, 5], "80 x 60"), (["nope"], "it has x")):
        assert words in command("map", "run", *arguments, "-o", "map.png").err


def test_a_map_that_was_not_stored_needs_unchanged_inputs(draw, evaluate, tmp_path, command):
    evaluate(tmp_path / "x.png", tmp_path / "y.png", "bare", maps="none")
    save(tmp_path / "y.png", Y)  # saved again, with the same pixels
    np.testing.assert_array_equal(draw(run="bare"), draw())
    save(tmp_path / "y.png", X)
    done = command("map", "bare", "x", "-o", "other.png")
    assert (done.code, "have changed" in done.err, (tmp_path / "other.png").exists()) == (2, True, False)


def test_reducing_takes_bounded_memory_and_leaves_out_nan():
    def read(window):
        values = np.broadcast_to(np.arange(window.left, window.right, dtype="f4"), window.shape).copy()
        values[::2] = np.nan
        return values

    tracemalloc.start()
    reduced = reduce(read, Region(0, 0, 6000, 9000), (60, 90))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(reduced, np.broadcast_to(np.arange(90) * 100 + 49.5, (60, 90)), rtol=1e-5)
    assert peak < 30e6  # the whole would take 216 MB
