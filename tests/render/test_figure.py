"""The visual comparison."""

import io
import re
import subprocess

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import srgauge
from kit import dataset, image_pair, save
from srgauge.core.geometry import Region
from srgauge.render import crops


def pixels_of(path):
    return np.asarray(Image.open(path).convert("RGB"))


def enlarged(pixels, x, y, width, height):
    zoom = -(-400 // max(width, height))
    return pixels[y : y + height, x : x + width].repeat(zoom, 0).repeat(zoom, 1)


def place_of(part, picture):
    """Where the picture holds this part, pixel for pixel."""
    for top, row in enumerate(picture):
        left = row.tobytes().find(part[0].tobytes()) // 3
        if left >= 0 and np.array_equal(picture[top : top + len(part), left : left + part.shape[1]], part):
            return top, left
    return None


@pytest.mark.parametrize("region", [(7, 11, 30, 30), (0, 0, 37, 19), (50, 3, 10, 41)])
def test_crops_are_unsmoothed_and_in_order(tmp_path, evaluate, command, region):
    folders = dataset(tmp_path, 1, (("z", 9), ("a", 3), ("m", 20)))
    evaluate(folders[0], folders[1:], maps="none")
    done = command("figure", "run", "000", "--region", *region, "-o", "figure.png")
    assert (done.code, done.out) == (0, "Figure of --region {} {} {} {}: figure.png\n".format(*region))
    picture = pixels_of(tmp_path / "figure.png")
    places = [place_of(enlarged(pixels_of(folder / "000.png"), *region), picture) for folder in folders]
    assert None not in places
    assert places == sorted(places)


def test_the_box_is_round_the_region(tmp_path, evaluate):
    reference = np.full((100, 150, 3), 128, np.uint8)
    reference[20:50, 90:130] = 0, 0, 255
    run = evaluate(save(tmp_path / "a.png", reference), save(tmp_path / "b/a.png", reference // 2), maps="none")
    srgauge.figure(run, "a", tmp_path / "figure.png", region=(90, 20, 40, 30))
    picture = pixels_of(tmp_path / "figure.png")
    overview = picture[:, : np.flatnonzero((picture[0] == 255).all(axis=1))[0]]
    red, blue = (np.argwhere((overview == colour).all(axis=2)) for colour in ((255, 0, 0), (0, 0, 255)))
    margins = [*(blue.min(0) - red.min(0)), *(red.max(0) - blue.max(0))]
    assert all(4 <= margin <= 8 for margin in margins), margins


def test_where_the_methods_differ_most(tmp_path, evaluate):
    reference, output = image_pair((150, 200, 3), noise=1)
    output[10:40, 10:40] = 0  # both are wrong here, alike
    other, mask = output.copy(), np.full((150, 200), 255, np.uint8)
    other[95:105, 125:135] //= 2
    other[100:140, 20:60] = mask[100:140, 20:60] = 0
    other[:, -4:] = 0  # the protocol crops these
    for name, pixels in {"hr": reference, "one": output, "other": other, "mask": mask}.items():
        save(tmp_path / name / "a.png", pixels)
    methods, options = [tmp_path / "one", tmp_path / "other"], {"protocol": "sr", "scale": 4, "maps": "none"}
    run = evaluate(tmp_path / "hr", methods, mask=tmp_path / "mask", **options)
    assert srgauge.figure(run, "a").region == pytest.approx((106, 76, 48, 48), abs=1)
    assert srgauge.figure(run, "a", region_size=20).region == pytest.approx((120, 90, 20, 20), abs=1)
    assert srgauge.figure(run, "a", method="one", region_size=30).region == pytest.approx((10, 10, 30, 30), abs=5)


@given(st.integers(1, 9), st.integers(1, 12), st.integers(0, 99))
def test_the_search_is_exact_whatever_its_step(monkeypatch, side, step, seed):
    images = np.random.default_rng(seed).integers(0, 256, (3, 14, 17, 3))
    monkeypatch.setattr(crops, "_STEP", step)
    whole = Region(0, 0, 14, 17)
    readers = [lambda part, image=image: image[part.within(whole)] / 255 for image in images]
    found = crops.most_different(readers, lambda part: np.ones(part.shape), whole.grow(-2), side)
    tent = np.minimum(np.arange(side), np.arange(side)[::-1]) + 1
    windows = np.lib.stride_tricks.sliding_window_view(images.var(axis=0).sum(axis=2)[2:-2, 2:-2], (side, side))
    sums = windows @ tent @ tent
    assert (found.shape, sums[found.top - 2, found.left - 2]) == ((side, side), pytest.approx(sums.max()))


def test_outputs_of_other_sizes_and_depths(tmp_path, evaluate):
    reference, output = image_pair((50, 62))
    save(tmp_path / "hr/a.png", reference)
    save(tmp_path / "whole/a.png", output)
    (tmp_path / "centre").mkdir()
    tifffile.imwrite(tmp_path / "centre/a.tif", np.float32(255 - output[3:-3, 5:-5]) / 255)
    run = evaluate(tmp_path / "hr", [tmp_path / "centre", tmp_path / "whole"], align="center", maps="none")
    picture = pixels_of(io.BytesIO(srgauge.figure(run, "a", region=(5, 3, 20, 20))._repr_png_()))
    for grey in (reference, 255 - output, output):
        assert place_of(enlarged(np.dstack([grey] * 3), 5, 3, 20, 20), picture)
    assert srgauge.figure(run, "a").region[1::2] == (3, 44)
    with pytest.raises(srgauge.RequestError, match="52 x 44 pixels from X 5 and Y 3"):
        srgauge.figure(run, "a", region=(4, 3, 20, 20))


def test_what_cannot_be_drawn(tmp_path, evaluate, command):
    hr, *methods = dataset(tmp_path, 3, (("a", 3), ("b", 6)))
    (methods[1] / "001.png").unlink()
    evaluate(hr, methods, protocol=["standard", "skimage"], maps="none")
    save(methods[1] / "002.png", image_pair(seed=9)[1])
    before = (hr / "000.png").read_bytes()
    for arguments, code, words in (
        ("001 -o f.png", 3, "b is left out"),
        ("001 --method b -o g.png", 2, "b has no score for 001"),
        ("002 -o g.png", 2, "have changed since"),
        ("003 -o g.png", 2, "it has 000, 001, 002"),
        ("000 --method c -o g.png", 2, "choose from a, b"),
        ("000 --region 50 0 20 20 -o g.png", 2, "must lie within"),
        ("000 --region 0 0 0 20 -o g.png", 2, "must lie within"),
        ("000 --region 0 0 2000 20 -o g.png", 2, "at most 1024"),
        ("000 --region 0 0 9 9 --region-size 9 -o g.png", 2, "leave out --region-size"),
        ("000 -o g.jpg", 2, ".png or .pdf"),
        ("000 -o hr/000.png", 2, "is an input"),
    ):
        done = command("figure", "run", "--protocol", "standard", *arguments.split())
        assert (done.code, words in done.err) == (code, True), done.err
    assert "choose one with --protocol" in command("figure", "run", "000", "-o", "g.png").err
    assert ((hr / "000.png").read_bytes(), [path.name for path in tmp_path.glob("?.*")]) == (before, ["f.png"])


def test_a_users_matplotlib_settings_do_not_matter(tmp_path, evaluate, caplog):
    import matplotlib

    hr, sr = dataset(tmp_path, 1)
    figure = srgauge.figure(evaluate(hr, {"$\\frac{ \u4e2d$": sr}, maps="none"), "000")
    plain = figure._repr_png_()
    settings = {"text.usetex": True, "image.origin": "lower", "savefig.bbox": "tight", "savefig.dpi": 50}
    with matplotlib.rc_context(settings):
        assert (figure._repr_png_() == plain, matplotlib.rcParams["text.usetex"]) == (True, True)
    assert "lack a character" in caplog.text


@pytest.mark.system
def test_the_pdf_has_exact_pixels_and_embedded_text(tmp_path, evaluate):
    hr, good, poor = dataset(tmp_path, 1, (("good", 3), ("poor", 9)))
    run = evaluate(hr, {"\u03b2-net $x_1$": good, "poor": poor}, metric="mae", maps="none")
    region = srgauge.figure(run, "000", tmp_path / "figure.pdf").region

    def poppler(*arguments):
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    poppler("pdfimages", "-png", "figure.pdf", "image")
    for path, folder in zip(sorted(tmp_path.glob("image-*"))[1:], (hr, good, poor), strict=True):
        assert np.array_equal(pixels_of(path), enlarged(pixels_of(folder / "000.png"), *region))
    fonts = poppler("pdffonts", "figure.pdf").splitlines()[2:]
    assert fonts and all(re.search(r"TrueType +\S+ +yes", line) for line in fonts)
    text, row = poppler("pdftotext", "figure.pdf", "-"), run.row("000", method="poor")
    assert "\u03b2-net $x_1$" in text
    assert f"{row['psnr']:.2f}/{row['ssim']:.4f}/{row['mae']:.3f}" in text
    poppler("pdftohtml", "-xml", "-i", "figure.pdf", "marked")
    best = run.row("000", method="\u03b2-net $x_1$")
    bold = "".join(re.findall("<b>(.*?)</b>", (tmp_path / "marked.xml").read_text())).replace("/", "")
    assert bold == f"{best['psnr']:.2f}{best['ssim']:.4f}{best['mae']:.3f}"
