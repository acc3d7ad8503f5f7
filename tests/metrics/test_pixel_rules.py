"""Ranges, nodata, transparency, grey and sizes mean the same in every interface."""

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray
from PIL import Image

import oracle
import srgauge
from kit import image_pair, rows, save
from srgauge import PairError

X, Y = image_pair((270, 280, 3))
GREY, GREY_OUT = X[:, :, 0], Y[:, :, 0]
CORNER = np.s_[260:, 262:]  # within the last of four tiles
KEPT = np.ones(GREY.shape, bool)
KEPT[CORNER] = False
ALPHA = np.where(KEPT, 255, 0).astype(np.uint8)
ALPHA[257:260, 262:] = 100


def with_corner(pixels, value):
    changed = pixels.copy()
    changed[CORNER] = value
    return changed


def twelve_bits(pixels):
    return pixels.astype("u2") * 16


@pytest.fixture(params=["arrays", "dask", "files", "tiles"])
def score(request, tmp_path, evaluate):
    """Scores two arrays through one interface. Gives SSIM and, except from a lazy map, PSNR."""

    def run(x, y, **options):
        if request.param == "arrays":
            scores = srgauge.measure(x, y, **options)
            return {"psnr": scores.psnr, "ssim": scores.ssim}
        if request.param == "dask":
            lazy = srgauge.ssim_map(da.from_array(x, 256), da.from_array(y, 200), **options)
            return {"ssim": np.nanmean(lazy.compute(scheduler="sync"), dtype="f8")}
        if x.ndim == 3:
            options["channel_axis"] = -1
        inputs = save(tmp_path / "x.npy", x), save(tmp_path / "y.npy", y)
        tile = 256 if request.param == "tiles" else None
        return outcome(evaluate(*inputs, tile=tile, maps="none", overwrite=True, **options))

    return run


def outcome(run):
    (row,) = rows(run)
    if row["status"] != "ok":
        raise PairError(row["error"])
    return {"psnr": row["psnr"], "ssim": row["ssim"]}


def assert_scores(found, x, y, **options):
    wanted = oracle.score(x, y, **options)
    assert found == pytest.approx({name: wanted[name] for name in found}, abs=1e-6)


def test_the_references_maximum_may_lie_in_another_tile(score):
    x, y = with_corner(GREY * 1e-6, 4e-4), GREY_OUT * 1e-6
    x[5:9, 5:9] = np.nan
    assert_scores(score(x, y, data_range="reference"), x, y, data_range=4e-4, mask=~np.isnan(x))


def test_both_ends_of_a_range(score):
    x, y = X / 127.5 - 1, Y / 127.5 - 1
    assert_scores(score(x, y, data_range=(-1, 1)), X, Y)
    assert_scores(score(x, y + 1e-3, data_range="-1:1", quantize=True), X, Y)
    assert_scores(score(X, y, data_range=(-1, 1), protocol="sr", scale=2), X, Y, color="y", crop=2)
    assert_scores(score(x, y, data_range=2), x, y, data_range=2)
    x, y = (side.astype("i2") * 4 - 1000 for side in (GREY, GREY_OUT))
    assert_scores(score(x, y, data_range=(-1000, 20)), GREY, GREY_OUT)


LOW_RESOLUTION = {"align": "top-left"}
REFUSED = {
    "faint floats": (GREY * 1e-6, 0.0 * GREY, {}, "data.range"),
    "a few hot pixels": (
        np.where(np.eye(270, 280, 250), 65535, twelve_bits(GREY)).astype("u2"),
        GREY_OUT.astype("u2"),
        {},
        "14-bit",
    ),
    "12 bits against floats": (twelve_bits(GREY), twelve_bits(GREY_OUT) / 65535, {}, "14-bit"),
    "12 bits against black": (twelve_bits(GREY), 0 * GREY, {}, "14-bit"),
    "0 to 1 called 255": (GREY / 255, GREY_OUT / 255, {"data_range": 255}, "too wide"),
    "0 to 255 called 1": (GREY, GREY_OUT, {"data_range": 1}, "too narrow"),
    "8 bits called 16": (GREY, GREY_OUT, {"data_range": 65535}, "8 bits"),
    "negative and quantized": (GREY / 127.5 - 1, GREY / 127.5 - 1, {"data_range": 2, "quantize": True}, "both ends"),
    "a maximum that 8 bits lack": (twelve_bits(GREY), GREY_OUT, {"data_range": "reference"}, "different scales"),
    "one range on two scales": (GREY / 255, twelve_bits(GREY_OUT), {"data_range": 1}, "different scales"),
    "0 to 1 against -1 to 1": (GREY / 127.5 - 1, GREY_OUT / 255, {"data_range": (-1, 1)}, "different scales"),
    "no maximum": (0.0 * GREY, GREY_OUT / 255, {"data_range": "reference"}, "no value above 0"),
    "a small reconstruction": (GREY, GREY_OUT[::4, ::4], LOW_RESOLUTION, "reconstruction looks like a low-res"),
    "a small reference": (GREY[::3, ::3], GREY_OUT, LOW_RESOLUTION, "reference looks like a low-res"),
    "trimmed to 12 and shrunk": (GREY, GREY_OUT[:264:2, :276:2], LOW_RESOLUTION, "2 times too small"),
    "alpha to 255 in floats": (
        np.dstack([X, ALPHA]) * 1.0,
        Y * 1.0,
        {"data_range": 255, "transparency": "white"},
        "from 0 to 1",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(score, name):
    x, y, options, words = REFUSED[name]
    with pytest.raises(PairError, match=words):
        score(x, y, **options)


ORDINARY = {
    "dark": (GREY // 40, GREY_OUT // 40, {}, 255),
    "dark floats from 8 bits": ((GREY // 40 / 255).astype("f4"), GREY_OUT / 40 / 255, {}, 1),
    "dark floats called dark": (GREY * 1e-5, GREY_OUT * 1e-5, {"data_range": 1}, 1),
    "dark floats to 255": (GREY // 40 * 1.0, GREY_OUT / 40, {"data_range": 255}, 255),
    "dark but for one tile": (with_corner(GREY * 1e-5, 0.5), GREY_OUT * 1e-5, {}, 1),
    "16 bits, bright in one tile": (with_corner(twelve_bits(GREY), 60000), twelve_bits(GREY_OUT), {}, 65535),
    "a black reference": (0.0 * GREY, GREY_OUT / 2550, {}, 1),
    "a black reconstruction": (GREY * 1.0, 0.0 * GREY, {"data_range": 255}, 255),
    "both black in 16 bits": (twelve_bits(0 * GREY), twelve_bits(0 * GREY), {}, 65535),
    "zeros against -1 to 1": (GREY // 8 / 127.5 - 1, 0.0 * GREY, {"data_range": 2}, 2),
    "booleans": (GREY > 128, GREY_OUT > 128, {}, 1),
    "binary floats": (1.0 * (GREY > 128), GREY_OUT / 255, {}, 1),
    "binary bytes": ((GREY > 128).astype("u1"), (GREY_OUT > 128).astype("u1"), {"data_range": 1}, 1),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_not_refused(score, name):
    x, y, options, span = ORDINARY[name]
    assert_scores(score(x, y, **options), x, y, data_range=span)


def test_eight_bits_vouch_for_a_dark_sixteen(score):
    x, y = GREY // 8, GREY_OUT // 8
    assert_scores(score(x.astype("u2") * 257, y), x, y)
    assert_scores(score(x, y.astype("u2") * 257), x, y)


def over(pixels, background):
    cover = ALPHA[:, :, None] / 255
    return np.atleast_3d(pixels) * cover + background * (1 - cover)


BACKGROUNDS = {"white": 255, "black": 0, "gray": 127.5}


def test_a_choice_of_transparency_marks_an_arrays_alpha(score):
    x, y = np.dstack([X, ALPHA]), np.dstack([Y, ALPHA])
    assert_scores(score(x, Y, transparency="white"), over(X, 255), Y)
    assert_scores(score(x / 255, y, transparency="black"), over(X, 0), over(Y, 0))
    assert_scores(score(np.dstack([GREY, ALPHA]), GREY_OUT, transparency="mask"), GREY, GREY_OUT, mask=ALPHA)
    assert_scores(score(x, y, transparency="band"), x, y)
    x[:, :, 3] = y[:, :, 3] = 255
    assert_scores(score(x, y, transparency="gray"), X, Y)
    with pytest.raises(PairError, match="like opaque alpha"):
        score(x, y, channel_axis=-1)


@pytest.mark.parametrize("form", ["pillow", ".png", ".tif"])
def test_marked_transparency_in_one_tile(tmp_path, evaluate, form):
    def score(x, y, **options):
        if form == "pillow":
            return {"ssim": srgauge.ssim(Image.fromarray(x), Image.fromarray(y), **options)}
        inputs = tmp_path / f"x{form}", tmp_path / f"y{form}"
        for path, pixels in zip(inputs, (x, y), strict=True):
            Image.fromarray(pixels).save(path)
        return outcome(evaluate(*inputs, tile=256, overwrite=True, **options))

    x, y = np.dstack([X, ALPHA]), np.dstack([Y, ALPHA])
    for pair in ((x, Y), (X, y)):
        with pytest.raises(PairError, match=r"transparency.+gray"):
            score(*pair)
    for name, level in BACKGROUNDS.items():
        assert_scores(score(x, Y, transparency=name), over(X, level), Y)
    assert_scores(score(x, Y, transparency="mask"), X, Y, mask=ALPHA)
    assert_scores(score(X, y, transparency="mask"), X, Y)
    assert_scores(score(x, y, transparency="band"), x, y)
    assert_scores(score(np.dstack([X, ALPHA | 255]), Y), X, Y)
    if form == ".tif":
        with pytest.raises(PairError, match="near-infrared"):
            score(x, y)
    else:
        assert_scores(score(x, y), over(X, 127.5), over(Y, 127.5))


def test_a_float_band_above_one_is_not_taken_for_opaque_alpha(tmp_path, evaluate):
    x, y = (side.astype("f4") * 30 + 100 for side in image_pair((40, 50, 4)))
    inputs = tmp_path / "x.tif", tmp_path / "y.tif"
    for path, pixels in zip(inputs, (x, y), strict=True):
        tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=["unassalpha"])
    with pytest.raises(PairError, match="--transparency band"):
        outcome(evaluate(*inputs, data_range=10000))
    assert_scores(outcome(evaluate(*inputs, "bands", data_range=10000, transparency="band")), x, y, data_range=10000)


def test_an_untagged_opaque_band_is_not_scored_under_a_background(tmp_path, evaluate):
    inputs = tmp_path / "x.tif", tmp_path / "y.tif"
    for path, pixels in zip(inputs, (X, Y), strict=True):
        tifffile.imwrite(path, np.dstack([pixels, ALPHA | 255]), photometric="minisblack", planarconfig="contig")
    with pytest.raises(PairError, match="like opaque alpha"):
        outcome(evaluate(*inputs, transparency="white"))


def test_pillow_keeps_what_a_tiff_declares(tmp_path):
    x = with_corner(GREY.clip(1), 0)
    tifffile.imwrite(tmp_path / "nodata.tif", x, extratags=[(42113, "s", 0, "0")])
    tifffile.imwrite(tmp_path / "bands.tif", np.dstack([X, GREY]), photometric="rgb", extrasamples=["unassalpha"])
    with Image.open(tmp_path / "nodata.tif") as nodata, Image.open(tmp_path / "bands.tif") as bands:
        assert_scores({"psnr": srgauge.psnr(nodata, GREY_OUT)}, x, GREY_OUT, mask=KEPT)
        with pytest.raises(PairError, match="near-infrared"):
            srgauge.psnr(bands, bands)


@pytest.mark.parametrize("protocol", oracle.PROTOCOLS)
def test_grey_scores_the_same_however_the_output_was_saved(score, protocol):
    options = {"protocol": protocol, "scale": 2 if protocol in ("sr", "sr-rounded", "div2k") else None}
    for y in (GREY_OUT, np.dstack([GREY_OUT] * 3)):
        assert_scores(score(GREY, y, **options), GREY, GREY_OUT, **oracle.PROTOCOLS[protocol](2))


@pytest.mark.parametrize("tile", [None, 256])
def test_nodata_in_one_tile_hides_pixels_only_in_the_reference(tmp_path, evaluate, tile):
    x, y = with_corner(X.clip(1), 0), Y.clip(1)
    x[:9, :, 0] = y[20:30] = 0
    inputs = tmp_path / "x.tif", tmp_path / "y.tif"
    for path, pixels in zip(inputs, (x, y), strict=True):
        tifffile.imwrite(path, pixels, tile=(64, 64), extratags=[(42113, "s", 0, "0")])
    run = evaluate(*inputs, tile=tile, metric="mae")
    assert_scores(outcome(run), x, y, mask=KEPT)
    assert rows(run)[0]["mae"] == pytest.approx(oracle.errors(x, y, mask=KEPT)["mae"])
    assert rows(run)[0]["flags"] == ["masked"]


def labelled(pixels, dims=("y", "x"), **attributes):
    coordinates = {name: np.arange(length) for name, length in zip(dims, pixels.shape, strict=True)}
    return xarray.DataArray(pixels, coordinates, dims, attrs=attributes)


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("attributes", "y", "span"),
    [
        ({"_FillValue": -9}, GREY_OUT, 255),
        ({"nodata": -9}, GREY_OUT, 255),
        ({"_FillValue": -9, "missing_value": -9, "scale_factor": 1.0, "add_offset": 0.0}, GREY_OUT, 255),
        ({"_FillValue": -9, "scale_factor": 1 / 255}, GREY_OUT / 255, None),
        ({"missing_value": -9, "scale_factor": 2.0, "add_offset": 10.0}, GREY_OUT * 2.0 + 10, (10, 520)),
    ],
)
def test_an_xarray_that_was_not_decoded(attributes, y, span, chunked):
    x = labelled(with_corner(GREY.astype("i2"), -9), **attributes)
    x = x.chunk(100) if chunked else x
    local = np.asarray(srgauge.ssim_map(x, y, data_range=span))
    found = {"psnr": srgauge.psnr(x, y, data_range=span), "ssim": np.nanmean(local, dtype="f8")}
    assert_scores(found, GREY, GREY_OUT, mask=KEPT)


def test_xarrays_must_run_the_same_way():
    x, y = labelled(X, ("y", "x", "band")), labelled(Y, ("y", "x", "band"))
    backwards = slice(None, None, -1)
    for other in (y[backwards], y[:, backwards], y[backwards].rename(y="lat"), y[:, :, [1, 0, 2]]):
        with pytest.raises(PairError, match="sortby"):
            srgauge.psnr(x, other)
    with pytest.raises(PairError, match="sortby"):
        srgauge.psnr(x, y, mask=labelled(KEPT)[backwards])
    assert srgauge.psnr(x[backwards], y[backwards]) == pytest.approx(srgauge.psnr(X, Y))


def test_xarrays_are_matched_by_the_names_of_their_axes():
    x, y = (labelled(side[:, :270], ("northing", "easting")) for side in (GREY, GREY_OUT))
    assert srgauge.psnr(x, y.T) == srgauge.psnr(x, y)
