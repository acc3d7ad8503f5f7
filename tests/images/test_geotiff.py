import imagecodecs
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile

from images.reading import decoded, reader, validity
from kit import image_pair, save
from srgauge import PairError
from srgauge.core.geometry import Region
from srgauge.images.formats import tiff_pieces
from srgauge.images.sources import ImageFile

X = image_pair((70, 90, 3))[0].clip(1, 254)
KEPT = np.ones(X.shape[:2], bool)
KEPT[16:48, :32] = False
NORTH_UP = rasterio.Affine(10, 0, 0, 0, -10, 0)
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}
STORAGE = [
    {},
    {"compress": "deflate"},
    {"compress": "lzw", "blockysize": 8, "interleave": "band"},
    TILES,
    TILES | {"compress": "zstd", "interleave": "band", "bigtiff": "yes"},
]


def create(path, pixels, **options):
    """A GeoTIFF that is still open."""
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    dataset = rasterio.open(path, "w", driver="GTiff", dtype=bands.dtype, **shape, **{"transform": NORTH_UP} | options)
    dataset.write(bands)
    return dataset


def write(path, pixels, **options):
    create(path, pixels, **options).close()
    return path


def with_hole(pixels, value):
    return np.where(KEPT[:, :, None], np.atleast_3d(pixels), value).astype(pixels.dtype)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize(("dtype", "nodata"), [("u1", 0), ("u2", 65535), ("i2", -9999)])
def test_an_integer_pixel_is_invalid_if_every_band_is_nodata(tmp_path, storage, dtype, nodata):
    pixels = with_hole(X.astype(dtype), nodata)
    pixels[60:, :, 1] = nodata
    path = write(tmp_path / "a.tif", pixels, nodata=nodata, **storage)
    np.testing.assert_array_equal(decoded(path), pixels)
    np.testing.assert_array_equal(validity(path), KEPT)
    np.testing.assert_array_equal(reader(path).valid(Region(10, 20, 50, 60)), KEPT[10:50, 20:60])
    assert reader(path).valid(Region(50, 0, 70, 90)) is None


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("nodata", [-9999.9, 0, 1e20, np.nan, -np.inf, float(np.finfo("f4").min)])
def test_a_float_pixel_is_invalid_if_any_band_is_nodata(tmp_path, dtype, nodata):
    pixels = X.astype(dtype)
    pixels[~KEPT, 1] = nodata
    np.testing.assert_array_equal(validity(write(tmp_path / "a.tif", pixels, nodata=nodata)), KEPT)


@pytest.mark.parametrize(
    ("text", "value"),
    [("-3.40282e+38", np.finfo("f4").min), ("-3.4028235e+38", np.finfo("f4").min), ("0.1", 0.1), ("-99,5", -99.5)],
)
def test_the_text_of_nodata_may_be_rounded(tmp_path, text, value):
    tifffile.imwrite(tmp_path / "a.tif", with_hole(X[:, :, 0].astype("f4"), value), extratags=[(42113, "s", 0, text)])
    np.testing.assert_array_equal(validity(tmp_path / "a.tif"), KEPT)


@pytest.mark.parametrize("text", ["-9999", "0.5", "256", "nan", "none", ""])
def test_nodata_that_no_sample_can_hold_hides_nothing(tmp_path, text):
    tifffile.imwrite(tmp_path / "a.tif", with_hole(X, 0), extratags=[(42113, "s", 0, text)])
    assert validity(tmp_path / "a.tif") is None


def test_nodata_is_a_stored_value_and_not_a_colour(tmp_path):
    stored = with_hole(X[:, :, 0], 0)
    with create(tmp_path / "palette.tif", stored, nodata=0, photometric="palette") as dataset:
        dataset.write_colormap(1, dict.fromkeys(range(256), (7, 8, 9, 255)))
    write(tmp_path / "white.tif", stored, nodata=0, photometric="miniswhite")
    assert (decoded(tmp_path / "palette.tif") == (7, 8, 9)).all()
    np.testing.assert_array_equal(decoded(tmp_path / "white.tif"), 255 - stored)
    for name in ("palette.tif", "white.tif"):
        np.testing.assert_array_equal(validity(tmp_path / name), KEPT)


def test_a_fourth_sample_keeps_a_pixel_only_where_it_looks_like_a_band(tmp_path):
    pixels = with_hole(np.dstack([X, X[:, :, 0]]), 0)
    pixels[20, :, 3], pixels[0, :, :3] = 255, 0
    np.testing.assert_array_equal(validity(write(tmp_path / "a.tif", pixels, nodata=0)), KEPT)
    assert reader(tmp_path / "a.tif").layout.alpha_in_doubt


def test_nodata_may_be_a_colour(tmp_path):
    with create(tmp_path / "a.tif", with_hole(X, (255, 0, 255))) as dataset:
        dataset.update_tags(NODATA_VALUES="255 0 255")
    np.testing.assert_array_equal(validity(tmp_path / "a.tif"), KEPT)


@pytest.mark.parametrize("storage", [*STORAGE, TILES | {"sparse_ok": True}])
@pytest.mark.parametrize("overviews", [[], [2, 4]])
@pytest.mark.parametrize("inside", [True, False])
def test_a_mask_band_inside_the_file_or_beside_it(tmp_path, storage, overviews, inside):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside), create(tmp_path / "a.tif", X, **storage) as dataset:
        dataset.write_mask(KEPT)
        dataset.build_overviews(overviews)
    assert (tmp_path / "a.tif.msk").exists() != inside
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif"), X)
    image = reader(tmp_path / "a.tif")
    for region in (Region(10, 20, 50, 60), Region(0, 0, 20, 90), image.layout.bounds):
        np.testing.assert_array_equal(image.valid(region), KEPT[region.within(image.layout.bounds)])


def test_a_cloud_optimized_file_with_jpeg_and_a_mask(tmp_path):
    with create(tmp_path / "a.tif", np.tile(X, (3, 3, 1))) as dataset:
        dataset.write_mask(np.tile(KEPT, (3, 3)))
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "cog.tif", driver="COG", blocksize=128, compress="jpeg")
    np.testing.assert_array_equal(validity(tmp_path / "cog.tif"), np.tile(KEPT, (3, 3)))
    np.testing.assert_array_equal(decoded(tmp_path / "cog.tif"), tifffile.imread(tmp_path / "cog.tif"))


def test_nodata_in_an_auxiliary_file(tmp_path):
    path = write(tmp_path / "a.tif", with_hole(X, 255), nodata=255, profile="BASELINE")
    assert (tmp_path / "a.tif.aux.xml").exists()
    np.testing.assert_array_equal(validity(path), KEPT)


def test_nothing_is_decoded_twice(tmp_path, monkeypatch):
    with create(tmp_path / "a.tif", with_hole(X, 0), nodata=0, compress="deflate", **TILES) as dataset:
        dataset.write_mask(KEPT[::-1])
    pieces, plain = [], tiff_pieces.decode_piece
    monkeypatch.setattr(tiff_pieces, "decode_piece", lambda *given: pieces.append(given[::2]) or plain(*given))
    image = reader(tmp_path / "a.tif")
    image.read(image.layout.bounds)
    for region in (Region(20, 0, 30, 9), Region(0, 0, 60, 60), image.layout.bounds):
        np.testing.assert_array_equal(image.valid(region), (KEPT & KEPT[::-1])[region.within(image.layout.bounds)])
    assert len(pieces) == len({(page.offset, index) for page, index in pieces}) == 2 * 5 * 6


@pytest.mark.parametrize("code", range(2, 9))
def test_validity_turns_with_the_image(tmp_path, code):
    pixels = with_hole(X, 0)
    pixels[:5, 70:] = 255
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(pixels, extratags=[(274, "H", 1, code), (42113, "s", 0, "0")], metadata=None)
        tiff.write(pixels[:, :, 0] != 255, photometric="mask", subfiletype=4, metadata=None)
    turned = decoded(tmp_path / "a.tif", upright=True)[:, :, 0]
    np.testing.assert_array_equal(validity(tmp_path / "a.tif", upright=True), (turned != 0) & (turned != 255))


@pytest.mark.parametrize("storage", [TILES, TILES | {"compress": "lzw", "interleave": "band"}, {"blockysize": 16}])
@pytest.mark.parametrize(("dtype", "nodata"), [("u1", None), ("u1", 255), ("f4", -9999), ("f4", np.nan)])
def test_sparse_files_read_as_gdal_reads_them(tmp_path, storage, dtype, nodata):
    pixels = X.astype(dtype)
    pixels[16:48] = nodata or 0
    path = write(tmp_path / "a.tif", pixels, nodata=nodata, sparse_ok=True, **storage)
    with tifffile.TiffFile(path) as tiff:
        assert 0 in tiff.pages[0].databytecounts
    np.testing.assert_array_equal(decoded(path), pixels)
    np.testing.assert_array_equal(validity(path), None if nodata is None else np.tile(KEPT[:, :1], 90))


@pytest.mark.parametrize("listed", [0, 10])
def test_a_file_whose_writer_died_is_not_sparse(tmp_path, listed):
    path = write(tmp_path / "a.tif", X, nodata=0, **TILES)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in (tiff.pages[0].tags[name] for name in ("TileOffsets", "TileByteCounts")):
            tag.overwrite(tag.value[:listed] + (0,) * (tag.count - listed))
    with pytest.raises(PairError, match="never written"):
        decoded(path)


@pytest.mark.parametrize("compress", ["lerc", "lerc_zstd", "lerc_deflate"])
@pytest.mark.parametrize(("bands", "interleave"), [(1, "band"), (3, "band"), (3, "pixel")])
def test_lerc_keeps_nan(tmp_path, compress, bands, interleave):
    pixels = with_hole(X[:, :, :bands] / np.float32(255), np.nan)
    pixels[:3, :5] = np.nan
    path = write(tmp_path / "a.tif", pixels, compress=compress, interleave=interleave, **TILES)
    np.testing.assert_array_equal(decoded(path), pixels)
    assert not reader(path).header.lossy
    assert reader(write(path, pixels, compress=compress, max_z_error=0.01)).header.lossy


def test_lerc_with_a_mask_for_each_band(tmp_path):
    pixels = X.astype("f4")
    pixels[~KEPT, 1] = np.nan
    bands = pixels.transpose(2, 0, 1).copy()
    strip = imagecodecs.lerc_encode(np.nan_to_num(bands), masks=~np.isnan(bands), planar=True)
    tifffile.imwrite(
        tmp_path / "a.tif", iter([strip]), shape=X.shape, dtype="f4", compression="lerc", photometric="rgb"
    )
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif"), pixels)


@pytest.mark.parametrize("bands", [1, 4])
def test_nbits_declares_the_peak(tmp_path, bands):
    pixels = np.dstack([X, X])[:, :, :bands].astype("u2") * 16
    path = write(tmp_path / "a.tif", pixels, nbits=12, **({"photometric": "rgb", "alpha": "yes"} if bands > 1 else {}))
    assert (reader(path).layout.peak, reader(path).layout.alpha_in_doubt) == (4095, bands > 1)
    np.testing.assert_array_equal(decoded(path), pixels)


def scaled(path, scale, offset):
    with create(path, X.astype("u2")) as dataset:
        dataset.scales, dataset.offsets = [scale] * 3, [offset] * 3
    return reader(path)


def test_samples_are_compared_as_stored_only_if_they_have_the_same_units(tmp_path):
    reference = scaled(tmp_path / "a.tif", 2.75e-5, -0.2)
    np.testing.assert_array_equal(reference.read(reference.layout.bounds), X)
    reference.require_same_meaning(scaled(tmp_path / "same.tif", 2.75e-5, -0.2))
    reference.require_same_meaning(reader(save(tmp_path / "samples.png", X.astype("u2"))))
    for other in (scaled(tmp_path / "b.tif", 2.75e-5, 0), reader(save(tmp_path / "floats.npy", X * 2.75e-5 - 0.2))):
        with pytest.raises(PairError, match=r"scale 2.75e-05 and offset -0.2.*-unscale"):
            reference.require_same_meaning(other)
    with pytest.raises(PairError, match="offset -1024"):
        reader(tmp_path / "samples.png").require_same_meaning(scaled(tmp_path / "ct.tif", 1, -1024))


def test_south_up_is_not_compared_with_north_up(tmp_path):
    north = reader(write(tmp_path / "north.tif", X))
    south = reader(write(tmp_path / "south.tif", X[::-1], transform=rasterio.Affine(10, 0, 0, 0, 10, -700)))
    south.require_same_meaning(south)
    with pytest.raises(PairError, match=r"y coordinates.*opposite directions"):
        north.require_same_meaning(south)


@pytest.mark.parametrize("suffix", [".aux.xml", ".msk"])
def test_a_sidecar_is_part_of_the_images_state(tmp_path, suffix):
    image, sidecar = tmp_path / "a.tif", tmp_path / f"a.tif{suffix}"
    image.touch()
    states = {ImageFile.at(str(image)).state}
    for text in ("first", "the second"):
        sidecar.write_text(text)
        states.add(ImageFile.at(str(image)).state)
    assert len(states) == 3
