import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from images.reading import decoded, reader, written
from kit import image_pair, public_data
from srgauge import PairError
from srgauge.core.geometry import Region

X, Y = image_pair((70, 91, 3))
GREY, OPAQUE = X[:, :, 0], np.full(X.shape[:2], 255, np.uint8)
RGBN, RGBX = np.dstack([X, Y[:, :, 0]]), np.dstack([X, OPAQUE])


def overwrite(path, tag, change):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags[tag].overwrite(change(tiff.pages[0].tags[tag].value))


@pytest.mark.parametrize("storage", [{}, {"compression": "zlib"}, {"tile": (32, 32)}])
@pytest.mark.parametrize(
    ("pixels", "photometric", "extras", "expected"),
    [
        (RGBN, "rgb", ["unassalpha"], (3, "straight", True)),
        (RGBN, "rgb", ["assocalpha"], (3, "premultiplied", True)),
        (RGBN, "rgb", ["unspecified"], (4, None, False)),
        (RGBX, "rgb", ["unspecified"], (3, "straight", True)),
        (RGBX, "minisblack", ["unspecified"] * 3, (4, None, False)),
        (RGBX, "separated", None, (4, None, False)),
        (np.dstack([RGBN, OPAQUE]), "rgb", ["unspecified", "unassalpha"], (4, "straight", True)),
        (X[:, :, :2], "minisblack", ["unassalpha"], (1, "straight", False)),
        (X[:, :, :2], "minisblack", ["unspecified"], (2, None, False)),
    ],
)
def test_a_last_sample_is_a_band_or_alpha_or_in_doubt(tmp_path, pixels, photometric, extras, expected, storage):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pixels, photometric=photometric, extrasamples=extras, planarconfig="contig", **storage)
    layout = reader(path).layout
    assert (layout.channels, layout.alpha, layout.alpha_in_doubt) == expected
    np.testing.assert_array_equal(decoded(path), pixels)


def test_the_untagged_fourth_sample_of_opencv_is_in_doubt(tmp_path):
    cv2.imwrite(tmp_path / "a.tif", RGBX[:, :, [2, 1, 0, 3]])
    layout = reader(tmp_path / "a.tif").layout
    assert (layout.channels, layout.alpha, layout.alpha_in_doubt) == (3, "straight", True)


def test_alpha_is_not_inverted_with_grey(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", X[:, :, :2], photometric="miniswhite", extrasamples=["unassalpha"])
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif"), np.dstack([255 - GREY, X[:, :, 1]]))


@pytest.mark.parametrize(("bits", "peak"), [(12, 4095), (16, None), (None, None)])
def test_significant_bits_declare_the_peak(tmp_path, bits, peak):
    metadata = {"SignificantBits": bits} if bits else {}
    tifffile.imwrite(tmp_path / "a.ome.tif", GREY.astype("u2"), metadata=metadata)
    assert reader(tmp_path / "a.ome.tif").layout.peak == peak


@pytest.mark.parametrize("widening", [1, 256, 257])
def test_a_palette_has_eight_bits_however_it_was_widened(tmp_path, widening):
    palette = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", GREY, colormap=palette * widening)
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif"), palette.T[GREY].astype("u1"), strict=True)


def test_imagej_stores_signed_values_with_an_offset(tmp_path):
    values = GREY.astype("i2") * 10 - 1000
    stored = (values.astype(int) + 32768).astype("u2")
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0})
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif")[:, :, 0], values, strict=True)


@pytest.mark.parametrize("function", [0, 1])
def test_imagej_calibrations_must_agree(tmp_path, function):
    for name, offset in (("a.tif", -1024), ("b.tif", -1000)):
        tifffile.imwrite(tmp_path / name, GREY, imagej=True, metadata={"cf": function, "c0": offset, "c1": 1.0})
    with pytest.raises(PairError, match=r"-1024.*-1000"):
        reader(tmp_path / "a.tif").require_same_meaning(reader(tmp_path / "b.tif"))


@pytest.mark.parametrize("side", [8, 35])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("metadata", [None, {}])
def test_a_thumbnail_that_comes_first_is_passed_over(tmp_path, metadata, nested, side):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(X[:side, :side], subfiletype=1, subifds=1 if nested else None, metadata=metadata)
        tiff.write(X[:, :70], metadata=metadata)
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif"), X[:, :70])


@pytest.mark.parametrize(
    ("name", "tags", "sensor"),
    [("a.tif", [(50706, "B", 4, b"\1\4\0\0")], False), ("a.tif", [], True), ("a.NEF", [], False)],
)
def test_a_camera_raw_file_is_never_read_as_its_preview(tmp_path, name, tags, sensor):
    with tifffile.TiffWriter(tmp_path / name) as tiff:
        tiff.write(X, subifds=1 if sensor else None, extratags=tags, metadata=None)
        if sensor:
            tiff.write(GREY.astype("u2"), photometric="cfa", metadata=None)
    with pytest.raises(PairError, match="camera raw file, which is not supported; develop it"):
        decoded(tmp_path / name)


@pytest.mark.parametrize(("tag", "value"), [("Compression", 32809), ("PhotometricInterpretation", 8)])
def test_rare_kinds_are_not_called_damaged(tmp_path, tag, value):
    tifffile.imwrite(tmp_path / "a.tif", X)
    overwrite(tmp_path / "a.tif", tag, lambda _: value)
    with pytest.raises(PairError, match="which is not supported; save it"):
        decoded(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("pixels", "compression", "arguments", "codec"),
    [
        (X, "jpeg2000", {"level": 30, "reversible": False}, "tiff-jpeg2000"),
        (X, "jpeg2000", {"level": 30, "reversible": True}, "tiff-jpeg2000"),
        (X, "jpegxl", {"level": 60}, "tiff-jpegxl"),
        (X, "jpegxr", {"level": 0.5}, "tiff-jpegxr"),
        (X, "webp", {"level": 60, "lossless": False}, "tiff-webp"),
        (X, "webp", {"lossless": True}, "tiff"),
        (X, "png", {}, "tiff"),
        (X, "lerc", {"level": 2}, "tiff-lerc"),
        (X, "lerc", {"level": 2, "compression": "deflate"}, "tiff-lerc"),
        (X, "lerc", {"compression": "zstd"}, "tiff"),
        (GREY / np.float32(255), "lerc", {"level": 0.01}, "tiff-lerc"),
        (GREY / np.float32(255), "lerc", {}, "tiff"),
    ],
)
def test_a_codec_is_lossless_only_if_the_pixels_are_exact(tmp_path, pixels, compression, arguments, codec):
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression=compression, compressionargs=arguments)
    exact = np.array_equal(decoded(tmp_path / "a.tif"), np.atleast_3d(pixels))
    assert reader(tmp_path / "a.tif").header[1:3] == (codec, not exact)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("storage", [{"tile": (32, 48)}, {"rowsperstrip": 9}])
@pytest.mark.parametrize("compression", ["lzw", "zlib", "zstd", "lzma", "packbits"])
@pytest.mark.parametrize(("dtype", "predictor"), [("u1", 2), ("i2", 1), ("u2", 2), ("f4", 1), ("f4", 3), ("f8", 3)])
def test_predictors_and_byte_orders(tmp_path, dtype, predictor, compression, storage, byteorder):
    pixels = (X * (1 if dtype == "u1" else 100.1)).astype(dtype)
    options = {"compression": compression, "predictor": predictor, "byteorder": byteorder}
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", **options, **storage)
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif"), pixels, strict=True)


def test_bits_may_be_filled_from_the_lowest(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.tif", compression="tiff_lzw", tiffinfo={266: 2})
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif")[:, :, 0], GREY)


FAXES = [
    ("group4", {}),
    ("group4", {266: 2}),
    ("group3", {}),
    ("group3", {292: 1}),
    ("group3", {292: 5}),
    ("tiff_ccitt", {}),
]


@pytest.mark.parametrize("width", [1, 2, 64, 91])
@pytest.mark.parametrize(("compression", "tags"), FAXES)
def test_faxes_read_as_they_were_written(tmp_path, compression, tags, width):
    bits = Y[:, :width, 0] > 128
    Image.fromarray(bits).save(tmp_path / "a.tif", compression=compression, tiffinfo=tags, strip_size=24)
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif")[:, :, 0], bits * 255)
    np.testing.assert_array_equal(reader(tmp_path / "a.tif").read(Region(9, 0, 30, 1))[:, 0, 0], bits[9:30, 0] * 255)


@pytest.mark.parametrize("last_row", range(60, 70))
@pytest.mark.parametrize("compression", ["group3", "group4"])
def test_the_end_of_a_fax_page_may_be_marked_or_not(tmp_path, compression, last_row):
    bits, end_of_line = Y[:last_row, :, 0] > 128, "000000000001"
    Image.fromarray(bits).save(tmp_path / "a.tif", compression=compression)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        (start,), (count,) = tiff.pages[0].dataoffsets, tiff.pages[0].databytecounts
    data = (tmp_path / "a.tif").read_bytes()
    codes = "".join(f"{byte:08b}" for byte in data[start : start + count])
    codes = codes + 6 * end_of_line if compression == "group3" else codes.rstrip("0").removesuffix(2 * end_of_line)
    strip = np.packbits([int(bit) for bit in codes]).tobytes()
    written(tmp_path / "a.tif", data + strip)
    overwrite(tmp_path / "a.tif", "StripOffsets", lambda _: len(data))
    overwrite(tmp_path / "a.tif", "StripByteCounts", lambda _: len(strip))
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif")[:, :, 0], bits * 255)


@pytest.mark.parametrize("zeroed", [False, True])
@pytest.mark.parametrize(
    ("compression", "tags"), [*FAXES, ("jpeg", {}), ("tiff_lzw", {}), ("packbits", {}), ("lzma", {})]
)
def test_a_strip_that_ends_early_is_never_filled_in(tmp_path, compression, tags, zeroed):
    path = tmp_path / "a.tif"
    Image.fromarray(Y if compression == "jpeg" else GREY > 128).save(path, compression=compression, tiffinfo=tags)
    if zeroed and compression not in ("packbits", "lzma"):
        with tifffile.TiffFile(path) as tiff:
            (start,), (count,) = tiff.pages[0].dataoffsets, tiff.pages[0].databytecounts
        data = path.read_bytes()
        path.write_bytes(data[: start + count // 2] + bytes(count - count // 2) + data[start + count :])
    else:
        overwrite(path, "StripByteCounts", lambda counts: counts[0] // 2)
    with pytest.raises(PairError, match="cut short"):
        decoded(path)


def test_an_old_style_jpeg_that_ends_early_is_never_filled_in(tmp_path):
    source = public_data("formats") / "ojpeg_zackthecat_subsamp22_single_strip.tiff"
    overwrite(written(tmp_path / "a.tif", source.read_bytes()), "TileByteCounts", lambda counts: counts[0] // 2)
    with pytest.raises(PairError, match="cut short"):
        decoded(tmp_path / "a.tif")


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_axes_that_are_not_those_of_the_pages(tmp_path, compression):
    stored = X.transpose(2, 1, 0)
    tifffile.imwrite(
        tmp_path / "a.tif", stored, photometric="minisblack", metadata={"axes": "CXY"}, compression=compression
    )
    np.testing.assert_array_equal(decoded(tmp_path / "a.tif"), X)
