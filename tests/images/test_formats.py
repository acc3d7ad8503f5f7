import gzip
import io
import resource
import struct
import subprocess
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import png
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import srgauge
from images.reading import decoded, reader, written
from kit import image_pair, program, public_data, rows, save
from srgauge import PairError
from srgauge.core.geometry import Region
from srgauge.storage import files

X, Y = image_pair((300, 330, 3))


def ome(path, pixels, version):
    group = zarr.open_group(path, mode="w", zarr_format=version)
    full = pixels.transpose(2, 0, 1)[None, :, None]
    group.create_array("0", data=full, chunks=(1, 1, 1, 100, 64))
    group.create_array("1", data=full[..., ::2, ::2])
    scales = {
        "multiscales": [{"axes": [{"name": name} for name in "tczyx"], "datasets": [{"path": "0"}, {"path": "1"}]}]
    }
    group.attrs.update({"ome": scales} if version == 3 else scales)


def pnm(path, pixels):
    header = f"P6\n# a comment\n{pixels.shape[1]} {pixels.shape[0]}\n{np.iinfo(pixels.dtype).max}\n"
    path.write_bytes(header.encode() + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes())


def planar(path, pixels, **options):
    tifffile.imwrite(path, pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **options)


DEEP = {
    "a.png": save,
    "a.ppm": pnm,
    "a.npy": save,
    "fortran.npy": lambda path, a: save(path, np.asfortranarray(a)),
    "swapped.npy": lambda path, a: save(path, a.astype(a.dtype.newbyteorder(">"))),
    "plain.tif": tifffile.imwrite,
    "strips.tif": lambda path, a: tifffile.imwrite(
        path, a, rowsperstrip=7, compression="lzw", predictor=True, byteorder=">"
    ),
    "tiles.tif": lambda path, a: tifffile.imwrite(path, a, tile=(64, 48), compression="zlib", bigtiff=True),
    "planar.tif": planar,
    "planar-tiles.tif": lambda path, a: planar(path, a, tile=(32, 32), compression="zstd"),
    "pages.ome.tif": lambda path, a: tifffile.imwrite(
        path,
        a.transpose(2, 0, 1),
        photometric="minisblack",
        metadata={"axes": "CYX"},
        compression="zlib",
        rowsperstrip=50,
    ),
    "v2.zarr": lambda path, a: zarr.create_array(path, data=a, chunks=(70, 90, 3), zarr_format=2),
    "v3.zarr": lambda path, a: zarr.create_array(path, data=a, chunks=(64, 64, 1), shards=(128, 128, 3)),
    "named.zarr": lambda path, a: zarr.create_array(
        path, data=a.transpose(2, 1, 0), dimension_names=("band", "x", "y")
    ),
    "v2.ome.zarr": lambda path, a: ome(path, a, 2),
    "v3.ome.zarr": lambda path, a: ome(path, a, 3),
}
SHALLOW = {
    "a.bmp": lambda path, a: Image.fromarray(a).save(path),
    "a.webp": lambda path, a: Image.fromarray(a).save(path, lossless=True),
    "a.avif": lambda path, a: path.write_bytes(imagecodecs.avif_encode(a, level=100, speed=10)),
    "opaque.png": lambda path, a: save(path, np.dstack([a, np.full(a.shape[:2], 255, np.uint8)])),
    "really-png.jpg": save,
}


@pytest.mark.parametrize("tile", [None, 256])
@pytest.mark.parametrize("depth", [8, 16])
def test_the_same_pixels_give_the_same_row_in_every_format(tmp_path, evaluate, depth, tile):
    x, y = (X, Y) if depth == 8 else (X.astype("u2") * 256 + Y, Y.astype("u2") * 257)
    writers = DEEP | SHALLOW if depth == 8 else DEEP
    for name, write in writers.items():
        write(tmp_path / name, x)
    save(tmp_path / "y.npy", y)
    (tmp_path / "m.csv").write_text(
        "name,reference,reconstruction\n" + "".join(f"{name},{name},y.npy\n" for name in writers)
    )
    found = rows(evaluate(None, None, manifest=tmp_path / "m.csv", tile=tile))
    expected = srgauge.measure(x, y)
    assert [(row["name"], row["error"], row["flags"]) for row in found] == [
        (name, None, []) for name in sorted(writers)
    ]
    assert len({row["reference_hash"] for row in found}) == 1
    for row in found:
        assert (row["psnr"], row["ssim"]) == pytest.approx((expected.psnr, expected.ssim), abs=1e-7)


@pytest.fixture(scope="module")
def piecewise(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regions")
    for name, write in DEEP.items():
        write(folder / name, X)
    return [folder / name for name in DEEP]


@given(
    st.integers(0, 299), st.integers(0, 329), st.integers(1, 300), st.integers(1, 330), st.integers(0, len(DEEP) - 1)
)
def test_any_region_equals_that_part_of_the_image(piecewise, top, left, height, width, index):
    region = Region(top, left, min(top + height, 300), min(left + width, 330))
    np.testing.assert_array_equal(reader(piecewise[index]).read(region), X[top : top + height, left : left + width])


def test_large_files_are_fetched_by_region(tmp_path, monkeypatch):
    big = np.random.default_rng(0).integers(0, 255, (3000, 3000), np.uint8)
    save(tmp_path / "a.npy", big)
    tifffile.imwrite(tmp_path / "tiles.tif", big, tile=(128, 128), compression="zlib")
    tifffile.imwrite(tmp_path / "strips.tif", big, rowsperstrip=8, compression="zlib")
    tifffile.imwrite(tmp_path / "raw.tif", big)
    fetched, plain = [], files.read_ranges
    monkeypatch.setattr(files, "read", None)
    monkeypatch.setattr(files, "read_ranges", lambda url, spans: fetched.extend(spans) or plain(url, spans))
    for path in tmp_path.iterdir():
        fetched.clear()
        np.testing.assert_array_equal(reader(path).read(Region(900, 900, 1000, 1100))[:, :, 0], big[900:1000, 900:1100])
        assert sum(stop - start for start, stop in fetched) < 600_000


def test_the_header_says_whether_a_file_is_fetched_in_pieces(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=X)
    paths = save(tmp_path / "small.npy", X), save(tmp_path / "large.npy", np.zeros((3000, 3000), "u1"))
    assert [reader(path).header.piecewise for path in (*paths, tmp_path / "a.zarr")] == [False, True, True]


@pytest.mark.parametrize(
    "name",
    ["draw_points_idat.avif", "icc-after-SOF.jpg", "ojpeg_zackthecat_subsamp22_single_strip.tiff", "testfax4.tiff"],
)
def test_the_samples_of_other_libraries_read_as_pillow_reads_them(name):
    path = public_data("formats") / name
    np.testing.assert_array_equal(
        decoded(path), np.atleast_3d(Image.open(path.parent / "decoded" / f"{path.stem}.png"))
    )


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("exif", [b"", b"not exif at all", b"MM\0*", b"II*\0\xff\xff\0\0", b"II*\0\x08\0\0\0\x09\0"])
def test_malformed_exif_counts_as_upright(tmp_path, exif):
    data = imagecodecs.png_encode(X)
    written(tmp_path / "a.png", data[:33] + chunk(b"eXIf", exif) + data[33:])
    Image.fromarray(X).save(tmp_path / "a.webp", lossless=True, exif=exif)
    Image.fromarray(X).save(tmp_path / "a.jpg", exif=b"Exif\0\0" + exif)
    for name in ("a.png", "a.webp"):
        np.testing.assert_array_equal(decoded(tmp_path / name, upright=True), X)
    assert reader(tmp_path / "a.jpg").header.orientation == 1


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.hdr", imagecodecs.rgbe_encode(X.astype("f4")), "Radiance.*float TIFF"),
        ("a.pfm", b"Pf\n1 1\n-1.0\n" + bytes(4), "PFM.*float TIFF"),
        ("a.exr", b"v/1\x01" + bytes(9), "OpenEXR.*float TIFF"),
        ("a.npz", b"PK\x03\x04" + bytes(26) + b"arr_0.npy", "NPZ.*NPY"),
        ("a.h5", b"\x89HDF\r\n\x1a\n", "HDF.*NPY"),
        ("a.nii.gz", gzip.compress(bytes(400)), "NIfTI.*slice"),
        ("a.hdr", bytes(344) + b"ni1\0", "NIfTI"),
        ("a.dcm", bytes(128) + b"DICM", "DICOM.*slice"),
        ("a.mp4", b"\0\0\0\x18ftypisom" + bytes(20), "video.*ffmpeg"),
        ("a.y4m", b"YUV4MPEG2 W2 H2", "video.*ffmpeg"),
        ("a.mat", b"MATLAB 5.0 MAT-file", "MATLAB.*NPY"),
        ("a.fits", b"SIMPLE  =      T", "FITS.*NPY"),
        ("a.png", imagecodecs.jpeg2k_encode(X[:9, :9]), "JPEG 2000.*PNG"),
        ("a.jxl", imagecodecs.jpegxl_encode(X[:9, :9]), "JPEG XL.*PNG"),
        ("a.heic", b"\0\0\0\x18ftypheic" + bytes(20), "HEIF.*PNG"),
        ("a.orf", b"IIRO" + bytes(20), "camera raw.*develop"),
        ("a.jpg", imagecodecs.jpeg8_encode(X.astype("u2"), bitspersample=12), "12-bit JPEG.*PNG"),
        ("a.bmp", b"BM" + struct.pack("<3I3I2H6I", 60, 0, 54, 40, 1, 1, 1, 24, 5, *[0] * 5) + bytes(6), "BMP.*PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_supported_is_named_and_not_called_damaged(tmp_path, name, data, words):
    with pytest.raises(PairError, match=words) as caught:
        decoded(written(tmp_path / name, bytes(data)))
    assert "not supported" in str(caught.value)
    assert "damaged" not in str(caught.value).removeprefix(str(tmp_path))


def test_a_bmp_with_the_header_of_os2(tmp_path):
    header = b"BM" + struct.pack("<4I4H", 0, 0, 26, 12, 8, 5, 1, 24)
    np.testing.assert_array_equal(
        decoded(written(tmp_path / "a.bmp", header + X[4::-1, :8, ::-1].tobytes())), X[:5, :8]
    )


def gif_bytes(canvas, frame, pixels=X[:2, :2, 0]):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "GIF", interlace=False)
    data = bytearray(stream.getvalue())
    struct.pack_into("<HH", data, data.index(b",\0\0\0\0") + 5, frame, frame)
    struct.pack_into("<HH", data, 6, canvas, canvas)
    return data


@pytest.mark.parametrize("options", [{"lossless": True, "exact": True}, {"quality": 80}])
def test_webp_keeps_its_alpha(tmp_path, options):
    Image.fromarray(np.dstack([X, Y[:, :, 0]])).save(tmp_path / "a.webp", **options)
    np.testing.assert_array_equal(decoded(tmp_path / "a.webp"), Image.open(tmp_path / "a.webp"))
    assert reader(tmp_path / "a.webp").header.lossy == ("quality" in options)


def test_a_gif_must_fill_its_canvas(tmp_path):
    with pytest.raises(PairError, match="part of its canvas"):
        decoded(written(tmp_path / "a.gif", gif_bytes(canvas=9, frame=2)))
    with pytest.raises(PairError, match="cut short"):
        decoded(written(tmp_path / "a.gif", gif_bytes(canvas=9, frame=9)))


def test_a_flat_gif_is_not_taken_for_a_false_claim(tmp_path):
    Image.new("L", (4000, 3000)).save(tmp_path / "a.gif")
    assert decoded(tmp_path / "a.gif").shape[:2] == (3000, 4000)


def test_all_of_pngsuite_reads_as_pypng_reads_it():
    paths = sorted(public_data("pngsuite").glob("*.png"))
    assert len(paths) == 161
    for path in paths:
        width, height, lines, info = png.Reader(bytes=path.read_bytes()).read()
        expected = np.array([list(line) for line in lines]).reshape(height, width, -1)
        if not info["greyscale"] and info["planes"] == 1:
            expected = np.array(info["palette"])[expected[:, :, 0]]
        else:
            peak = 2 ** info["bitdepth"] - 1
            if "transparent" in info:
                expected = np.dstack([expected, peak * (expected != info["transparent"]).any(2)])
            expected = expected * max(255 // peak, 1)
        np.testing.assert_array_equal(decoded(path), expected, path.name)


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_bytes(width, height, depth, kind, stream):
    header = struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(stream)) + chunk(b"IEND", b"")


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([8, 16]),
    st.sampled_from([0, 2, 4, 6]),
    st.integers(0, 4),
    st.integers(0, 999),
)
def test_any_filtered_stream_decodes_as_libpng_decodes_it(tmp_path_factory, width, height, depth, kind, least, seed):
    random = np.random.default_rng(seed)
    stream = random.integers(0, 256, (height, 1 + width * {0: 1, 2: 3, 4: 2, 6: 4}[kind] * depth // 8), np.uint8)
    stream[:, 0] = random.integers(least, 5, height)
    path = tmp_path_factory.getbasetemp() / "filtered.png"
    path.write_bytes(png_bytes(width, height, depth, kind, stream.tobytes()))
    np.testing.assert_array_equal(decoded(path), np.atleast_3d(imagecodecs.png_decode(path.read_bytes())))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "a.gif"])
@pytest.mark.parametrize("mode", ["P", "1", "L"])
def test_palettes_and_low_depths(tmp_path, name, mode):
    image = Image.fromarray(X).convert(mode)
    image.save(tmp_path / name)
    np.testing.assert_array_equal(np.broadcast_to(decoded(tmp_path / name), X.shape), image.convert("RGB"))


def test_less_usual_kinds(tmp_path):
    tifffile.imwrite(tmp_path / "white.tif", X[:, :, 0], photometric="miniswhite")
    np.testing.assert_array_equal(decoded(tmp_path / "white.tif"), 255 - X[:, :, :1])
    for text, expected in (
        (b"P1 3 1\n101", [0, 255, 0]),
        (b"P2 3 1 15\n0 5 15", [0, 85, 255]),
        (b"P4 3 1\n\xa0", [0, 255, 0]),
    ):
        (tmp_path / "a.pnm").write_bytes(text)
        assert decoded(tmp_path / "a.pnm").ravel().tolist() == expected
    deep = X.astype("u2") * 4
    (tmp_path / "a.avif").write_bytes(imagecodecs.avif_encode(deep, level=100, speed=10, bitspersample=10))
    assert reader(tmp_path / "a.avif").layout.peak == 1023
    np.testing.assert_array_equal(decoded(tmp_path / "a.avif"), deep)


def test_many_bands(tmp_path, evaluate):
    x, y = image_pair((40, 50, 7))
    tifffile.imwrite(tmp_path / "x.tif", x, photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(tmp_path / "y.tif", y.transpose(2, 0, 1), photometric="minisblack", planarconfig="separate")
    (row,) = rows(evaluate(tmp_path / "x.tif", tmp_path / "y.tif"))
    assert tuple(row["ssim_channels"]) == srgauge.measure(x, y, channel_axis=2).ssim_channels
    save(tmp_path / "x.npy", x)
    with pytest.raises(PairError, match="--channel-axis"):
        reader(tmp_path / "x.npy")
    np.testing.assert_array_equal(decoded(tmp_path / "x.npy", channel_axis=-1), x)


@pytest.mark.parametrize("tile", [None, 256])
def test_alpha_is_laid_over_mid_grey(tmp_path, evaluate, tile):
    alpha = np.full((300, 330, 1), 255, np.uint8)
    alpha[270:, 280:], alpha[280:, 300:] = 100, 0
    tifffile.imwrite(tmp_path / "x.tif", np.dstack([X, alpha]), tile=(64, 64))
    (row,) = rows(evaluate(tmp_path / "x.tif", save(tmp_path / "y.npy", Y), tile=tile, transparency="gray"))
    expected = srgauge.measure(X * (alpha / 255) + 127.5 * (1 - alpha / 255), Y, data_range=255)
    assert (row["psnr"], row["ssim"]) == pytest.approx((expected.psnr, expected.ssim), abs=1e-7)
    assert row["flags"] == ["alpha"]


@pytest.mark.parametrize(
    ("name", "options", "codec", "subsampling"),
    [
        ("a.jpg", {"subsampling": 0}, "jpeg", "4:4:4"),
        ("a.jpg", {"subsampling": 1, "progressive": True}, "jpeg", "4:2:2"),
        ("a.jpg", {}, "jpeg", "4:2:0"),
        ("a.webp", {"exif": Image.Exif().tobytes()}, "webp", "4:2:0"),
        ("a.avif", {"speed": 10}, "avif", "4:2:0"),
        ("a.avif", {"speed": 10, "subsampling": "4:4:4"}, "avif", "4:4:4"),
        ("a.tif", {"compression": "jpeg"}, "tiff-jpeg", None),
    ],
)
def test_lossy_codecs_are_recorded_and_flagged(tmp_path, evaluate, name, options, codec, subsampling):
    Image.fromarray(X).save(tmp_path / name, **options)
    run = evaluate(tmp_path / name, save(tmp_path / "y.png", np.asarray(Image.open(tmp_path / name))))
    (row,), size = rows(run), (tmp_path / name).stat().st_size
    assert (row["reference_codec"], row["reference_subsampling"], row["reference_bytes"]) == (codec, subsampling, size)
    assert row["reference_bpp"] == 8 * size / (300 * 330)
    assert set(row["flags"]) == {"identical", "lossy_reference"} | (
        {"chroma_subsampled"} if subsampling not in (None, "4:4:4") else set()
    )
    assert "Lossy references" in str(run.summary())


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.tif"])
@pytest.mark.parametrize("code", range(2, 9))
def test_orientations_are_applied_as_pillow_applies_them(tmp_path, name, code):
    exif = Image.Exif()
    exif[274] = code
    Image.fromarray(X[:20, :30]).save(tmp_path / name, exif=exif)
    np.testing.assert_array_equal(
        decoded(tmp_path / name, upright=True),
        ImageOps.exif_transpose(Image.open(io.BytesIO((tmp_path / name).read_bytes()))),
    )


def test_orientations_that_differ_need_a_choice(tmp_path, evaluate):
    exif = Image.Exif()
    exif[274] = 3
    Image.fromarray(X).save(tmp_path / "x.png", exif=exif)
    pair = tmp_path / "x.png", save(tmp_path / "y.png", X[::-1, ::-1])
    assert "--orientation apply" in rows(evaluate(*pair, "a"))[0]["error"]
    assert rows(evaluate(*pair, "b", orientation="apply"))[0]["ssim"] == 1
    assert rows(evaluate(*pair, "c", orientation="ignore"))[0]["ssim"] < 0.5


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.webp", "a.tif", "a.avif", "two.tif", "a.npy", "a.zarr"])
def test_stacks_are_never_read_as_their_first_frame(tmp_path, name):
    if name == "a.npy":
        save(tmp_path / name, np.stack([X, Y]))
    elif name == "a.zarr":
        zarr.create_array(tmp_path / name, data=X.transpose(2, 0, 1), dimension_names=tuple("zyx"))
    else:
        second = Y[:50] if name == "two.tif" else Y
        Image.fromarray(X).save(tmp_path / name, save_all=True, append_images=[Image.fromarray(second)], speed=10)
    with pytest.raises(PairError, match="stack"):
        decoded(tmp_path / name)


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.97])
@pytest.mark.parametrize("name", [*(name for name in DEEP | SHALLOW if "zarr" not in name), "a.jpg", "a.gif"])
def test_files_cut_short_are_errors(tmp_path, name, kept):
    path = tmp_path / name
    (DEEP | SHALLOW).get(name, lambda path, a: Image.fromarray(a).save(path))(path, X)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(PairError, match=name):
        decoded(path)


def test_damage_inside_a_file_is_an_error(tmp_path):
    save(tmp_path / "a.png", X)
    (tmp_path / "a.jpg").write_bytes(cv2.imencode(".jpg", X)[1])
    DEEP["tiles.tif"](tmp_path / "a.tif", X)
    DEEP["v2.zarr"](tmp_path / "a.zarr", X)
    for name in ("a.png", "a.jpg", "a.tif", "a.zarr/1.1.0"):
        data = (tmp_path / name).read_bytes()
        half = len(data) // 2
        (tmp_path / name).write_bytes(
            data[:half] + bytes(600) + data[half + 600 :] if name == "a.png" else data[:half] + data[half + 600 :]
        )
        with pytest.raises(PairError, match=r"damaged|cut short"):
            decoded(tmp_path / name.partition("/")[0])


def test_small_files_that_claim_vast_sizes_are_refused_under_a_memory_cap(tmp_path):
    folder = tmp_path / "claims"
    folder.mkdir()
    for side in (20_000, 60_000):  # under and over the limit on a whole-image decode
        (folder / f"png{side}.png").write_bytes(png_bytes(side, side, 8, 2, bytes(1000)))
        jpeg = bytearray(cv2.imencode(".jpg", X[:16, :16])[1])
        struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
        (folder / f"jpeg{side}.jpg").write_bytes(jpeg)
        bitmap = bytearray(cv2.imencode(".bmp", X[:16, :16])[1])
        struct.pack_into("<ii", bitmap, 18, side, side)
        (folder / f"bmp{side}.bmp").write_bytes(bitmap)
        (folder / f"pnm{side}.ppm").write_bytes(f"P6 {side} {side} 255\n".encode() + bytes(99))
        with open(folder / f"npy{side}.npy", "wb") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (side, side)})
        tifffile.imwrite(folder / f"tiff{side}.tif", X[:16, :16], compression="zlib", metadata=None)
        with tifffile.TiffFile(folder / f"tiff{side}.tif", mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength"):
                tiff.pages[0].tags[tag].overwrite(side)
    zarr.create_array(folder / "wide.zarr", shape=(10**7, 10**7), chunks=(1000, 1000), dtype="u1")
    zarr.create_array(folder / "lump.zarr", shape=(10**5, 10**5), chunks=(10**5, 10**5), dtype="u1")

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    assert program("score", folder, folder, "-o", tmp_path / "run", preexec_fn=cap).returncode == 3
    errors = {row["name"]: row["error"] for row in rows(srgauge.open_run(tmp_path / "run"))}
    assert len(errors) == 14
    assert [
        error
        for error in errors.values()
        if not any(word in error for word in ("claims", "cut short", "never written"))
    ] == []
    assert "convert it to tiled TIFF or Zarr" in errors["png60000"]


PEAK_MEMORY = """
import re, sys
from pathlib import Path
from srgauge import PairError
from srgauge.storage import files
from srgauge.images.reader import Reader
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        image = Reader(files.find(str(path)))
        image.read(image.layout.bounds)
    except PairError as error:
        print(error)
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def test_tiny_files_that_claim_sizes_under_the_limit_are_refused_in_little_memory(tmp_path):
    for canvas, frame in ((22_000, 22_000), (22_000, 2), (2, 22_000), (13_000, 13_000)):
        written(tmp_path / f"{canvas}-{frame}.gif", gif_bytes(canvas, frame))
    header = b"BM" + struct.pack("<3I3I2H6I", 0, 0, 62, 40, 22_000, 22_000, 1, 8, 1, 0, 0, 0, 2, 0) + bytes(8)
    written(tmp_path / "rle.bmp", header + bytes(2) * 22_000)
    lossy = bytearray(imagecodecs.webp_encode(X[:16, :16].copy(), 50, lossless=False))
    struct.pack_into("<HH", lossy, 26, 16_383, 16_383)
    written(tmp_path / "lossy.webp", lossy)
    lossless = bytearray(imagecodecs.webp_encode(X[:16, :16].copy(), lossless=True))
    struct.pack_into("<I", lossless, 21, 16_382 | 16_382 << 14)
    written(tmp_path / "lossless.webp", lossless)
    avif = bytearray(imagecodecs.avif_encode(X[:16, :16].copy(), speed=10))
    struct.pack_into(">II", avif, avif.index(b"ispe") + 8, 16_000, 16_000)
    written(tmp_path / "a.avif", avif)
    written(tmp_path / "a.pbm", b"P4 22000 22000\n\0")
    written(tmp_path / "a.pgm", b"P2 22000 22000 255\n0")
    for name, compression in (("fax.tif", "group4"), ("jpeg.tif", "jpeg"), ("lzw.tif", "tiff_lzw")):
        Image.fromarray(X[:16, :16, 0]).convert("1" if name == "fax.tif" else "L").save(
            tmp_path / name, compression=compression
        )
        with tifffile.TiffFile(tmp_path / name, mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                tiff.pages[0].tags[tag].overwrite(22_000)
    done = subprocess.run([sys.executable, "-c", PEAK_MEMORY, tmp_path], capture_output=True, text=True, check=True)
    *errors, kibibytes = done.stdout.splitlines()
    assert len(errors) == len(list(tmp_path.iterdir()))
    assert [error for error in errors if "cut short" not in error and "claims" not in error] == []
    assert int(kibibytes) < 200_000
