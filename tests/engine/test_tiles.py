import itertools

import dask
import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
import srgauge
from kit import image_pair, rows, save
from srgauge.core.layout import Layout
from srgauge.engine import scoring
from srgauge.engine.tiles import choose_tiling
from srgauge.images.formats import png
from srgauge.images.reader import Header

borders = st.sampled_from(["valid", "nearest", "mirror", "reflect"])
lengths = st.one_of(
    st.integers(257, 262), st.integers(513, 516), st.integers(45, 600)
)  # last tiles narrower than the halo
numbers = itertools.count()


@settings(max_examples=40)
@given(
    lengths,
    lengths,
    st.sampled_from([1, 256, 300]),
    st.sampled_from([3, 11, 31]),
    borders,
    st.integers(0, 6),
    st.booleans(),
    st.booleans(),
)
def test_tiled_equals_whole(tmp_path_factory, client, height, width, tile, size, border, crop, masked, centred):
    folder, seed = tmp_path_factory.mktemp("tiles"), next(numbers)
    x, y = image_pair((height + 9 * centred, width + 4 * centred), seed)
    y = y[4:-5, 2:-2] if centred else y
    options = {"window_size": size, "border": border, "crop": crop, "align": "center"}
    mask = np.ones(x.shape, np.uint8)
    mask[250:258, 253:] = mask[0, 0] = 0
    inputs = save(folder / "x.npy", x), save(folder / "y.npy", y)
    stored = {"mask": save(folder / "m.npy", mask) if masked else None, "client": client, **options}
    whole, tiled = (srgauge.evaluate(*inputs, folder / str(side), tile=side, **stored) for side in (None, tile))
    (first,), (second,) = rows(whole), rows(tiled)
    for name in ("status", "pixels", "ssim_pixels", "reference_hash", "mask_hash", "flags", "mse", "map"):
        assert first[name] == second[name]
    assert second["ssim"] == pytest.approx(first["ssim"], abs=1e-9)
    expected = srgauge.ssim_map(x, y, mask=mask if masked else None, **options)
    np.testing.assert_allclose(tiled.map("x")[:], expected, atol=3.1e-5)


@settings(max_examples=60)
@given(
    st.integers(17, 60),
    st.integers(17, 60),
    st.integers(2, 40),
    st.integers(2, 40),
    st.sampled_from([3, 11]),
    borders,
    st.integers(0, 3),
)
def test_a_lazy_map_equals_the_eager_one(height, width, down, across, size, border, crop):
    x, y = image_pair((height, width, 3))
    options = {"window_size": size, "border": border, "crop": crop}
    lazy = srgauge.ssim_map(da.from_array(x, (down, across, 1)), y, **options)
    np.testing.assert_allclose(lazy.compute(scheduler="sync"), srgauge.ssim_map(x, y, **options), atol=1e-6)


def test_a_lazy_map_is_lazy_and_judges_the_whole_image():
    x, y = (side.astype("u2") * 16 for side in image_pair((60, 60)))

    def never(*_, **__):
        raise AssertionError("computed too early")

    with dask.config.set(scheduler=never):
        lazy = srgauge.ssim_map(da.from_array(x, 20), da.from_array(y, 30))
    with pytest.raises(srgauge.PairError, match="--data-range"):
        lazy.compute(scheduler="sync")
    x[58:, 58:] = 60000  # one chunk shows that the others are merely dark
    options = {"component": "contrast", "mask": x > 300}
    lazy = srgauge.ssim_map(da.from_array(x, 20), da.from_array(y, 30), **options)
    np.testing.assert_allclose(lazy.compute(scheduler="sync"), srgauge.ssim_map(x, y, **options), atol=1e-6)


def test_values_are_judged_over_the_whole_pair_and_not_by_tile(tmp_path, evaluate):
    x, y = (side.astype("u2") * 16 for side in image_pair((300, 300)))
    inputs = save(tmp_path / "x.npy", x), save(tmp_path / "y.npy", y)
    assert "--data-range" in rows(evaluate(*inputs, tile=256))[0]["error"]
    assert [path.name for path in (tmp_path / "run/maps.zarr").iterdir()] == ["zarr.json"]
    x[290:, 290:] = 65535
    save(inputs[0], x)
    assert rows(evaluate(*inputs, tile=256))[0]["ssim"] == pytest.approx(
        oracle.score(x, y, data_range=65535)["ssim"], abs=1e-6
    )
    y = y / 65535
    y[290, 10] = np.nan
    save(inputs[1], y)
    assert "NaN" in rows(evaluate(*inputs, tile=256))[0]["error"]


def test_a_large_pair_is_split_unasked(tmp_path, evaluate, monkeypatch):
    x, y = (np.tile(side, (14, 14)) for side in image_pair((300, 310)))
    zarr.create_array(tmp_path / "x.zarr", data=x, chunks=(1000, 1000))
    tifffile.imwrite(tmp_path / "y.tif", y, tile=(256, 256))
    scorers, plain = [], scoring.Scorer.score_tile
    monkeypatch.setattr(scoring.Scorer, "score_tile", lambda self, *rest: scorers.append(self) or plain(self, *rest))
    run = evaluate(tmp_path / "x.zarr", tmp_path / "y.tif", components=True)
    assert len(set(scorers)) == 4  # each tile was a task of its own
    assert rows(run)[0]["ssim"] == pytest.approx(srgauge.ssim(x, y), abs=1e-6)
    np.testing.assert_allclose(
        run.map("x", component="structure")[4000:], srgauge.ssim_map(x, y, component="structure")[4000:], atol=1e-4
    )


def test_a_png_is_decoded_once_for_all_tiles_protocols_and_methods(tmp_path, evaluate, monkeypatch):
    x, y = image_pair((600, 600))
    decodes, plain = [], png._decode
    monkeypatch.setattr(png, "_decode", lambda *arguments: decodes.append(1) or plain(*arguments))
    for name in "abcd":
        for side, pixels in (("hr", x), ("one", y), ("two", y)):
            save(tmp_path / side / f"{name}.png", pixels)
    run = evaluate(tmp_path / "hr", [tmp_path / "one", tmp_path / "two"], tile=256, protocol=["standard", "matlab"])
    assert run.complete
    assert len(decodes) <= 13  # twelve files; the last reference may be shared between the two workers


@pytest.mark.parametrize(
    ("piece_shape", "tile"), [((512, 512), (4096, 4096)), ((8, 50_000), (512, 50_176)), ((6000, 6000), (6144, 6144))]
)
def test_tiles_are_shaped_to_the_source(piece_shape, tile):
    header = Header(Layout(50_000, 50_000, 1, np.dtype("u1")), "tiff", False, None, 0, piece_shape, 1)
    assert choose_tiling([header, header], None).tile == tile


@pytest.mark.parametrize(("chunk", "channels", "side"), [(2048, 1, 8192), (512, 1, 4096), (2048, 4, 4096)])
def test_remote_tiles_span_several_large_chunks_where_memory_allows(chunk, channels, side):
    header = Header(Layout(50_000, 50_000, channels, np.dtype("u1")), "zarr", False, None, 1, (chunk, chunk), 1)
    assert choose_tiling([header, header], None, is_remote=True).tile == (side, side)
