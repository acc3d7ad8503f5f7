import numpy as np
import pytest

from images.reading import decoded, reader, written
from srgauge import PairError
from srgauge.core.geometry import Region


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"P1 3 1\n# late\n1 0 # later\n1\n", [0, 255, 0]),
        (b"P2 3 1 255\n# late\n1 2 # 9 9\n3\n\n", [1, 2, 3]),
        (b"P2#early\n3 1 1000#late\n1 2 1000", [1, 2, 1000]),
        (b"P3 1 1 255\r\n1 2 3\r\n", [1, 2, 3]),
        (b"P4 3 1\n\xa0\n", [0, 255, 0]),
        (b"P5 3 1 15\n\0\5\17\n", [0, 85, 255]),
        (b"P5 3 1 255\n# late\n\1\2\3\n", [1, 2, 3]),
        (b"P5 3 1 255# late\n\1\2\3", [1, 2, 3]),
        (b"P5\r\n3 1\r\n255\r\n\1\2\3", [1, 2, 3]),
        (b"P5 3 1 255\r\n\1\2", [10, 1, 2]),
        (b"P5 3 1 255\n#\n\3\n", [35, 10, 3]),
        (b"P6 1 1 1000\n\0\1\0\2\x03\xe8\n", [1, 2, 1000]),
    ],
)
def test_comments_and_line_ends_are_never_samples(tmp_path, data, expected):
    assert decoded(written(tmp_path / "a.pnm", data)).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"P1 2 1\n12", "maximum"),
        (b"P2 2 1 255\n1 300", "maximum"),
        (b"P2 2 1 255\n1 -1", "maximum"),
        (b"P2 2 1 65535\n1 65536", "maximum"),
        (b"P3 1 1 15\n1 2 " + b"9" * 30, "maximum"),
        (b"P5 2 1 15\n\1\20", "maximum"),
        (b"P6 1 1 1023\n\0\0\0\0\4\0", "maximum"),
        (b"P5 2 1 255\n\0\1\0\2", "maximum"),
        (b"P5 2 1 255\n\1\2\nP5 1 1 255\n\1", "stack"),
        (b"P2 1 1 255\n1\nP2 1 1 255\n1", "stack"),
        (b"P2 2 1 255\n1", "cut short"),
        (b"P4 8 2\n\1", "cut short"),
    ],
)
def test_samples_that_contradict_the_header_are_errors(tmp_path, data, words):
    with pytest.raises(PairError, match=words):
        decoded(written(tmp_path / "a.pnm", data))


def test_each_region_is_checked_against_the_declared_peak(tmp_path):
    values = np.full((4, 4), 1023, ">u2")
    values[3, 3] = 1024
    image = reader(written(tmp_path / "a.pgm", b"P5 4 4 1023\n" + values.tobytes()))
    assert (image.layout.peak, image.read(Region(0, 0, 2, 4)).max()) == (1023, 1023)
    with pytest.raises(PairError, match="1024, above the maximum of 1023"):
        image.read(Region(2, 0, 4, 4))
