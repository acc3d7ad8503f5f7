import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from images.reading import decoded, reader, written
from kit import image_pair
from srgauge import PairError

_, PIXELS = image_pair((140, 200, 3))
IDENTITY = {"matrix": 0, "pixelformat": imagecodecs.AVIF.PIXEL_FORMAT.YUV444}


@pytest.mark.parametrize(
    ("pixels", "options", "lossy"),
    [
        (PIXELS, {"level": 100}, False),
        (np.tile(PIXELS[:16], (1, 21, 1)), {"level": 100}, False),
        (PIXELS // 128 * 255, {"level": 100}, False),
        (PIXELS[:, :, 0].copy(), {"level": 100}, False),
        (PIXELS.astype("u2") * 16, {"level": 100, "bitspersample": 12}, False),
        (PIXELS, {"level": 60, **IDENTITY}, True),
        (PIXELS, {"level": 97, **IDENTITY}, True),
        (np.tile(PIXELS[:16], (1, 21, 1)), {"level": 97, **IDENTITY}, True),
    ],
)
def test_a_file_is_lossless_only_if_its_pixels_are_exact(tmp_path, pixels, options, lossy):
    path = written(tmp_path / "a.avif", imagecodecs.avif_encode(pixels, speed=10, **options))
    assert np.array_equal(decoded(path), np.atleast_3d(pixels)) != lossy
    assert reader(path).header[1:3] == ("avif" if lossy else "avif-lossless", lossy)


@pytest.mark.parametrize("quality", [97, 100])
def test_the_quantizer_is_found_after_tiles(tmp_path, quality):
    Image.fromarray(PIXELS[:, :, 0]).save(tmp_path / "a.avif", quality=quality, speed=10, tile_rows=1, tile_cols=1)
    assert reader(tmp_path / "a.avif").header.lossy == (quality < 100)


@pytest.mark.parametrize(("mode", "options"), [("RGB", {"subsampling": "4:4:4"}), ("L", {"range": "limited"})])
def test_a_conversion_of_colour_or_range_is_undone_and_counts_as_loss(tmp_path, mode, options):
    image = Image.fromarray(PIXELS).convert(mode)
    image.save(tmp_path / "a.avif", quality=100, speed=10, **options)
    np.testing.assert_allclose(decoded(tmp_path / "a.avif").astype(int), np.atleast_3d(image), atol=3)
    assert reader(tmp_path / "a.avif").header.lossy


def test_premultiplied_colour_becomes_straight(tmp_path):
    pixels = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 128, np.uint8)])
    Image.fromarray(pixels).save(
        tmp_path / "a.avif", quality=100, speed=10, subsampling="4:4:4", alpha_premultiplied=True
    )
    assert reader(tmp_path / "a.avif").layout.alpha == "straight"
    np.testing.assert_allclose(decoded(tmp_path / "a.avif").astype(int), pixels, atol=6)


@pytest.mark.parametrize("code", range(2, 9))
def test_rotation_and_mirroring_are_an_orientation(tmp_path, code):
    exif = Image.Exif()
    exif[274] = code
    Image.fromarray(PIXELS[:20, :30]).save(tmp_path / "a.avif", exif=exif, speed=10)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "a.avif"))
    assert reader(tmp_path / "a.avif").header.orientation == code
    np.testing.assert_array_equal(decoded(tmp_path / "a.avif", upright=True), expected)


def with_property(data, name, body):
    """Give the only item of a file one more essential property, and move what follows."""
    box, data = struct.pack(">I4s", 8 + len(body), name) + body, bytearray(data)

    def add(position, amount, form=">I"):
        struct.pack_into(form, data, position, struct.unpack_from(form, data, position)[0] + amount)

    links = data.index(b"ipma") - 4
    count = data[links + 18]
    add(links + 18, 1, "B")
    add(data.index(b"iloc") + 18, len(box) + 1)
    for parent, growth in ((b"meta", len(box) + 1), (b"iprp", len(box) + 1), (b"ipco", len(box)), (b"ipma", 1)):
        add(data.index(parent) - 4, growth)
    end = links + 19 + count
    return data[:links] + box + data[links:end] + bytes([0x80 | count + 1]) + data[end:]


def test_the_clean_aperture_is_the_image(tmp_path):
    aperture = struct.pack(">8i", 100, 1, 41, 1, -40, 1, 1, 2)
    data = with_property(imagecodecs.avif_encode(PIXELS, level=100, speed=10), b"clap", aperture)
    np.testing.assert_array_equal(decoded(written(tmp_path / "a.avif", data)), PIXELS[50:91, 10:110])


def test_a_picture_is_never_resized_to_the_size_that_is_claimed(tmp_path):
    data = bytearray(imagecodecs.avif_encode(PIXELS, speed=10))
    struct.pack_into(">II", data, data.index(b"ispe") + 8, 400, 280)
    with pytest.raises(PairError, match="claims 400 x 280 pixels and holds 200 x 140"):
        decoded(written(tmp_path / "a.avif", data))
