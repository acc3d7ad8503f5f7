import io
import re

import cv2
import numpy as np
import pytest
from PIL import Image

from images.reading import decoded, written
from kit import image_pair
from srgauge import PairError

_, PIXELS = image_pair((96, 120, 3))
KINDS = {
    "baseline": {},
    "progressive": {"progressive": True},
    "restarts": {"restart_marker_rows": 1},
    "rgb": {"keep_rgb": True, "subsampling": 0},
}


def encoded(pixels=PIXELS, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90, **options)
    return stream.getvalue()


def with_phone_scan_header(data):
    start = data.index(b"\xff\xda") + 2
    end = start + int.from_bytes(data[start : start + 2])
    return data if b"\xff\xc2" in data else data[: end - 3] + bytes(3) + data[end:]


QUIRKS = {
    "zeros before the end": lambda data: data[:-2] + bytes(20) + data[-2:],
    "spaces before the end": lambda data: data[:-2] + b" " * 300 + data[-2:],
    "zeros before restarts": lambda data: re.sub(rb"(?=\xff[\xd0-\xd7])", bytes(12), data),
    "zeros before scans": lambda data: data.replace(b"\xff\xda", bytes(12) + b"\xff\xda"),
    "junk between headers": lambda data: data.replace(b"\xff\xdb", b"junk\xff\xdb", 1),
    "scan header": with_phone_scan_header,
    "revision": lambda data: data.replace(b"JFIF\0\1\1", b"JFIF\0\3\7"),
    "profile": lambda data: data[:2] + b"\xff\xe2\0\x11ICC_PROFILE\0\5\1x" + data[2:],
    "stub of a profile": lambda data: data[:2] + b"\xff\xe2\0\x0eICC_PROFILE\0" + data[2:],
    "trailer": lambda data: data + b"\xff\xd8 a phone's video",
}


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("kind", KINDS)
def test_irregular_files_give_the_pixels_of_regular_ones(tmp_path, kind, quirk):
    data = encoded(**KINDS[kind])
    np.testing.assert_array_equal(
        decoded(written(tmp_path / "a.jpg", QUIRKS[quirk](data))), Image.open(io.BytesIO(data))
    )


def test_all_irregularities_at_once_in_a_grey_file(tmp_path):
    data = plain = encoded(PIXELS[:, :, 0], restart_marker_rows=1)
    for quirk in (QUIRKS[name] for name in QUIRKS if name != "spaces before the end"):
        data = quirk(data)
    np.testing.assert_array_equal(decoded(written(tmp_path / "a.jpg", data))[:, :, 0], Image.open(io.BytesIO(plain)))


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("quirk", [name for name in QUIRKS if "the end" not in name and name != "trailer"])
@pytest.mark.parametrize("kind", KINDS)
def test_no_irregularity_hides_a_missing_end(tmp_path, kind, quirk, closed):
    data = QUIRKS[quirk](encoded(**KINDS[kind]))[:-150] + (b"\xff\xd9" if closed else b"")
    with pytest.raises(PairError, match="is cut short"):
        decoded(written(tmp_path / "a.jpg", data))


@pytest.mark.parametrize("stop", [b"\xff\xd3", b"\xff\xd9"])
def test_padding_does_not_hide_lost_intervals(tmp_path, stop):
    data = QUIRKS["zeros before restarts"](encoded(restart_marker_rows=1))
    with pytest.raises(PairError, match="is cut short"):
        decoded(written(tmp_path / "a.jpg", data[: data.index(b"\xff\xd2")] + data[data.index(stop) :]))


def test_coded_pixels_left_over_are_not_taken_for_padding(tmp_path):
    data = encoded()
    half = len(data) // 2
    with pytest.raises(PairError, match="is damaged"):
        decoded(written(tmp_path / "a.jpg", data[:half] + data[half - 500 :]))


def test_unusual_sampling_reads_as_opencv_reads_it(tmp_path):
    data = cv2.imencode(".jpg", PIXELS, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_411])[1]
    expected = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)
    np.testing.assert_array_equal(decoded(written(tmp_path / "a.jpg", data.tobytes())), expected)


def test_the_primary_image_of_an_mpo_is_read(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (9, 9))])
    np.testing.assert_array_equal(decoded(tmp_path / "a.jpg"), Image.open(tmp_path / "a.jpg"))


def test_cmyk_is_refused(tmp_path):
    Image.fromarray(PIXELS).convert("CMYK").save(tmp_path / "a.jpg")
    with pytest.raises(PairError, match="CMYK JPEG, which is not supported; convert it to RGB"):
        decoded(tmp_path / "a.jpg")
