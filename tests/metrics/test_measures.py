"""The built-in metrics beside PSNR and SSIM."""

import json
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import oracle
import srgauge
from kit import dataset, image_pair, rows, save
from srgauge.images.formats import png
from srgauge.metrics import measures

ALL = ["ms-ssim", "mae", "nmse", "sam", "ergas"]
X, Y = image_pair((203, 229, 3))


def expected(x, y, *, scale=2, **options):
    return oracle.errors(x, y, scale=scale, **options) | {"ms_ssim": oracle.ms_ssim(x, y, **options)}


def assert_close(found, wanted):
    for name, value in wanted.items():
        tolerance = {"abs": 2e-6} if name == "ms_ssim" else {"rel": 1e-7, "abs": 0}
        assert found[name] == (None if value is None else pytest.approx(value, **tolerance)), name


def photographs(height, width):
    for name in ("astronaut", "camera", "hubble_deep_field", "moon"):
        x = getattr(data, name)()[:height, :width]
        yield x, ndimage.gaussian_filter(x, (1.5, 1.5, 0)[: x.ndim])
        yield x, (x.astype(int) + 45).clip(0, 255).astype(np.uint8)


def test_photographs():
    for x, y in photographs(241, 279):
        assert_close(srgauge.measure(x, y, metric=ALL, scale=2), expected(x, y))


@pytest.mark.parametrize("color", ["stored", "y", "y-rounded", "luma", "luma-rounded", "ycbcr"])
def test_colours_and_crops(color):
    assert_close(srgauge.measure(X, Y, metric=ALL, scale=2, color=color, crop=3), expected(X, Y, color=color, crop=3))


def test_the_protocol_trims_and_crops_but_leaves_the_window_of_ms_ssim():
    x, y = X[:200, :228], Y[:200, :228]
    assert_close(srgauge.measure(X, y, metric=ALL, protocol="sr", scale=4), expected(x, y, scale=4, color="y", crop=4))
    for protocol in ("skimage", "matlab"):
        assert srgauge.ms_ssim(X, Y, protocol=protocol) == srgauge.ms_ssim(X, Y)


@pytest.mark.parametrize("color", ["stored", "y"])
@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("f4", 1 / 255, 0), ("f8", 1e-6, 0), ("f8", 0.1, 3e4), ("u2", 257, 0), ("i2", 8, -500)],
)
def test_types_and_offsets(dtype, gain, offset, color):
    x, y = ((side * float(gain) + offset).astype(dtype) for side in (X, Y))
    options = {"data_range": 255 * gain, "color": color}
    assert_close(srgauge.measure(x, y, metric=ALL, scale=2, **options), expected(x, y, **options))


def test_both_ends_of_a_range_and_mixed_depths():
    wanted = expected(X, Y)
    assert_close(srgauge.measure(X - 100.0, Y - 100.0, metric=ALL, scale=2, data_range=(-100, 155)), wanted)
    assert_close(srgauge.measure(X, Y / 255, metric=ALL, scale=2), wanted)
    assert_close(srgauge.measure(X / 255, Y, metric=ALL, scale=2), wanted | {"mae": wanted["mae"] / 255})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hidden", [np.nan, np.inf, -1.7e308])
def test_what_a_mask_hides_does_not_count(hidden):
    mask = np.ones(X.shape[:2], bool)
    mask[:9, :40] = mask[:, -1] = mask[200, 100] = False
    x, y = (np.where(mask[:, :, None], side / 255, hidden) for side in (X, Y))
    wanted = expected(X / 255, Y / 255, data_range=1, mask=mask)
    assert wanted["ms_ssim"] is not None
    assert_close(srgauge.measure(x, y, mask=mask, metric=ALL, scale=2), wanted)


def test_ms_ssim_needs_161_pixels():
    assert srgauge.ms_ssim(X[:161], Y[:161]) == pytest.approx(oracle.ms_ssim(X[:161], Y[:161]), abs=2e-6)
    for part, crop in ((np.s_[:160], 0), (np.s_[:, :160], 0), (np.s_[:162], 1)):
        assert srgauge.measure(X[part], Y[part], metric="ms-ssim", crop=crop)["ms_ssim"] is None
        with pytest.raises(srgauge.PairError, match="161"):
            srgauge.ms_ssim(X[part], Y[part], crop=crop)


def test_a_negative_term_counts_as_zero_in_its_own_channel():
    y = np.dstack([255 - X[:, :, 0], X[:, :, 1:]])
    assert srgauge.ms_ssim(X, y) == pytest.approx(2 / 3) == oracle.ms_ssim(X, y)


def test_perfect_and_absent_values():
    same = srgauge.measure(X, X, metric=ALL, scale=2).metrics
    assert same == {"psnr": np.inf, "ssim": 1, "ms_ssim": 1, "mae": 0, "nmse": 0, "sam": 0, "ergas": 0}
    black = srgauge.measure(0 * X, Y, metric=ALL, scale=2)
    assert [black[name] for name in ("nmse", "sam", "ergas")] == [None] * 3
    with pytest.raises(srgauge.RequestError, match="ergas depends on the scale"):
        srgauge.measure(X, Y, metric="ergas")


def test_many_bands_with_zero_vectors():
    x, y = image_pair((170, 165, 13))
    x[:20], y[:, :30] = 0, 0
    assert_close(srgauge.measure(x, y, metric=ALL, scale=2, channel_axis=-1), expected(x, y))


def test_an_array_of_several_blocks():
    x, y = (np.tile(side[:, :, 0], (1, 25))[:190] for side in (X, Y))
    assert_close(srgauge.measure(x, y, metric=ALL, scale=2, crop=5), expected(x, y, crop=5))


lengths = st.one_of(st.integers(257, 275), st.integers(200, 560))


@settings(max_examples=12)
@given(lengths, lengths, st.integers(0, 17), st.booleans(), st.booleans(), st.sampled_from([".png", ".npy"]))
@example(513, 258, 3, True, True, ".npy")
def test_any_tile_size_gives_the_same(tmp_path_factory, client, height, width, crop, masked, centred, suffix):
    folder = tmp_path_factory.mktemp("tiles")
    x, y = image_pair((height + 9 * centred, width + 4 * centred, 3), crop)
    overlap = np.s_[4:-5, 2:-2] if centred else np.s_[:]
    mask = np.ones(x.shape[:2], np.uint8)
    mask[250:258, 253:] = mask[0, 0] = not masked
    inputs = save(folder / f"x{suffix}", x), save(folder / f"y{suffix}", y[overlap])
    options = {"metric": ALL, "scale": 2, "crop": crop, "color": "y", "align": "center"}
    whole = srgauge.measure(x, y[overlap], mask=mask, **options).metrics
    assert_close(whole, expected(x[overlap], y[overlap], crop=crop, color="y", mask=mask[overlap]))
    options |= {"mask": save(folder / f"m{suffix}", mask) if masked else None, "maps": "none", "client": client}
    for tile in (256, 512):
        (row,) = rows(srgauge.evaluate(*inputs, folder / str(tile), tile=tile, **options))
        assert {name: row[name] for name in whole} == pytest.approx(whole, rel=1e-8)


def test_all_metrics_share_one_decoding(tmp_path, evaluate, monkeypatch):
    decodes, plain = [], png._decode
    monkeypatch.setattr(png, "_decode", lambda *arguments: decodes.append(1) or plain(*arguments))
    own = srgauge.Metric("own", lambda x, y: 1, higher_is_better=True)
    assert evaluate(*dataset(tmp_path, 1, shape=(300, 300, 3)), metric=[*ALL, own], scale=2, tile=256).complete
    assert len(decodes) == 2


NEW_METRIC = """
from srgauge.core.metric import Description
from srgauge.metrics.kernel.planes import pixel_sums
from srgauge.metrics.measure import Measure

class RootError(Measure):
    metrics = (Description(name="root_error", title="RootErr", higher_is_better=False, mean_limit=0.1, image_limit=1),)

    def sums(self, comparison, block):
        planes = [pixel_sums(block, plane) for plane in comparison.psnr_planes]
        return sum(plane.squared_error for plane in planes), sum(plane.pixels for plane in planes)

    def finish(self, comparison, sums):
        return {"root_error": (sums[0] / sums[1]) ** 0.5}

MEASURE = RootError()
"""


def test_a_new_metric_is_one_file(tmp_path, evaluate, command, monkeypatch):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/root_error.py").write_text(NEW_METRIC)
    with monkeypatch.context() as patch:
        patch.setattr(measures, "__path__", [*measures.__path__, str(tmp_path / "more")])
        row = rows(evaluate(*dataset(tmp_path), "before", metric="root-error"))[0]
        evaluate(*dataset(tmp_path, methods=[("sr", 9)]), metric="root-error")
    del sys.modules[f"{measures.__name__}.root_error"]
    assert row["root_error"] == pytest.approx(row["mse"] ** 0.5)

    assert "RootErr" in command("summary", "run").out
    for style in ("csv", "json"):
        assert "root_error" in command("summary", "run", "--format", style).out
    worse = command("check", "run", "--baseline", "before", "--history", "history.parquet", "--format", "json")
    assert worse.code == 4
    assert "RootErr" in json.dumps(json.loads(worse.out)["findings"])
    assert command("check", "run", "--max-root-error", 20).code == 0
    assert command("check", "run", "--max-root-error", 1).code == 4
    assert "root_error" in pq.read_schema(tmp_path / "history.parquet").names
    assert command("report", "run", "-o", "page.html", "--history", "history.parquet").code == 0
    assert "RootErr" in (tmp_path / "page.html").read_text()


@pytest.mark.heavy
@pytest.mark.parametrize("shape", [(176, 192), (512, 512)])
def test_against_pytorch_msssim_where_sizes_halve_evenly(shape):
    import pytorch_msssim
    import torch

    taps = torch.exp(-((torch.arange(11, dtype=torch.float64) - 5) ** 2) / (2 * 1.5**2))
    for x, y in photographs(*shape):
        tensors = [torch.tensor(np.atleast_3d(side), dtype=torch.float64).permute(2, 0, 1)[None] for side in (x, y)]
        # Its own window is float32, and does not add up to exactly 1.
        window = (taps / taps.sum()).repeat(tensors[0].shape[1], 1, 1, 1)
        assert srgauge.ms_ssim(x, y) == pytest.approx(pytorch_msssim.ms_ssim(*tensors, win=window).item(), abs=2e-6)
        assert srgauge.ms_ssim(x, y) == pytest.approx(pytorch_msssim.ms_ssim(*tensors).item(), abs=1e-5)
