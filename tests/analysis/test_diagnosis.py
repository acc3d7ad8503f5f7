"""``explain`` on files that were spoilt as users spoil them, with OpenCV and Pillow."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageChops, ImageFilter
from skimage import data

import srgauge
from kit import contents, save

PHOTOS = {"cat": data.chelsea()[40:232, 100:340], "cup": data.coffee()[60:252, 160:400], "face": data.astronaut()[:192]}


def moved(right, down):
    matrix = np.float32([[1, 0, right], [0, 1, down]])
    return lambda pixels: cv2.warpAffine(pixels, matrix, pixels.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def limited(pixels):
    return cv2.convertScaleAbs(pixels, alpha=219 / 255, beta=16)


def stretched(pixels):
    return cv2.addWeighted(pixels, 255 / 219, pixels, 0, -16 * 255 / 219)


def swapped(pixels):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)


def restored(pixels, scale=2):
    image = Image.fromarray(pixels)
    return np.asarray(image.resize((image.width // scale, image.height // scale)).resize(image.size))


def noisy(pixels, sigma=20):
    return np.rint(np.random.default_rng(0).normal(pixels, sigma)).clip(0, 255).astype(np.uint8)


def written(folder, images, change=lambda pixels: pixels):
    for name, pixels in images.items():
        save(folder / f"{name}.png", change(pixels))
    return folder


@pytest.fixture
def explain(client):
    """A quoted PSNR spares the conventions that differ only in SSIM."""
    return lambda *locations, **options: srgauge.explain(*locations, client=client, **{"psnr": "99"} | options)


@pytest.fixture
def hr(tmp_path):
    return written(tmp_path / "hr", PHOTOS)


def rcan(set5, folder, change):
    outputs = {path.stem: np.asarray(Image.open(path)) for path in (set5 / "RCAN/x4").iterdir()}
    return written(folder, outputs, change)


@pytest.mark.parametrize(
    ("change", "kind", "words", "before", "after"),
    [
        (moved(0.5, 0.5), "shift", "0.5 pixels to the right and 0.5 pixels down", 29.8, 32.2),
        (moved(-1, 0), "shift", "shifted 1 pixel to the left.", 27.7, 32.6),
        (limited, "levels", "has limited range", 27.8, 32.6),
        (stretched, "levels", "is stretched", 28.3, 31.2),
        (swapped, "channel_order", "Red and blue", 26.4, 32.6),
        (lambda pixels: cv2.convertScaleAbs(pixels / 255), "levels", "0 to 1", 7.7, 14.5),
        (lambda pixels: (pixels / 255).astype(np.uint8), "levels", "0 to 1", 7.6, 7.7),
    ],
)
def test_each_fault_in_rcan(set5, tmp_path, explain, change, kind, words, before, after):
    (fault,) = explain(set5 / "original", rcan(set5, tmp_path, change), scale=4).faults
    assert (fault.kind, len(fault.names), fault.options) == (kind, 5, "--protocol sr --scale 4")
    assert (words in fault.description, "differs" in fault.description) == (True, False)
    assert (fault.psnr_before, fault.psnr) == pytest.approx((before, after), abs=0.15)


def test_nothing_is_found_in_any_of_the_forty_outputs(set5, explain, tmp_path):
    lines = [
        f"{set5}/original/{path.name.partition('_')[0]}.bmp,{path},{path.stem}" for path in set5.glob("RCAN*/*/*.png")
    ]
    (tmp_path / "each.csv").write_text("\n".join(["reference,reconstruction,method", *lines]))  # each is judged alone
    found = explain(None, None, manifest=tmp_path / "each.csv")
    assert (len({one.series for one in found.tried}), found.faults) == (40, [])


def test_the_command_leads_with_the_fault_and_changes_nothing(set5, tmp_path, command):
    before = contents(rcan(set5, tmp_path / "bgr", swapped))
    done = command("explain", set5 / "original", "bgr", "--psnr", "32.63", "--ssim", "0.9002")
    assert (done.code, done.out.splitlines()[0]) == (0, "Fault in bgr, in 5 of 5 pairs: channel_order")
    assert "32.6336 without it (--protocol sr --scale 4), which matches 32.63." in done.out
    assert ("nearest" in done.out, contents(tmp_path / "bgr")) == (False, before)


def test_nothing_is_found_in_ordinary_outputs(hr, tmp_path, explain):
    changes = {
        "same": lambda pixels: pixels,
        "bicubic4": lambda pixels: restored(pixels, 4),
        "bicubic8": lambda pixels: restored(pixels, 8),
        "blurred": lambda pixels: np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(5))),
        "sharpened": lambda pixels: np.asarray(Image.fromarray(pixels).filter(ImageFilter.UnsharpMask())),
        "noisy": lambda pixels: noisy(pixels, 50),
        "jpeg": lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 8])[1], -1),
        "hazy": lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.7, beta=60),
        "blue": lambda pixels: (pixels * [0.6, 0.8, 1]).astype(np.uint8),
        "grey": lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY),
        "flat": lambda pixels: np.full_like(pixels, 128),
    }
    for method, change in changes.items():
        written(tmp_path / "out" / method, PHOTOS, change)
    found = explain(hr, tmp_path / "out/{method}")
    assert (found.faults, "No fault was found" in str(found)) == ([], True)


def test_without_a_number_and_with_the_number_that_the_files_give(hr, tmp_path, explain, evaluate):
    def offset(pixels):
        return np.asarray(ImageChops.offset(Image.fromarray(noisy(pixels)), 0, -3))

    found = explain(hr, written(tmp_path / "sr", PHOTOS, offset), psnr=None)
    (fault,) = found.faults
    sound = evaluate(hr, written(tmp_path / "sound", PHOTOS, noisy)).summary().cells[0].psnr
    assert (fault.options, fault.psnr) == ("--protocol standard", pytest.approx(sound, abs=0.02))
    assert str(found).index("shifted 3 pixels up") < str(found).index("Spread")

    low = evaluate(hr, tmp_path / "sr", "low", color="luma", crop=6).summary().cells[0].psnr
    found = explain(hr, tmp_path / "sr", psnr=f"{low:.4f}")
    assert (found.faults[0].options, found.faults[0].psnr_before) == (found.matches[0].options, pytest.approx(low))
    assert "conventions match" in str(found)
    by_chance = explain(hr, tmp_path / "sr", psnr=f"{low:.2f}")
    assert (bool(by_chance.matches), "conventions match" in str(by_chance)) == (True, False)
    assert "luma" not in by_chance.faults[0].options


def test_several_faults_add_up(hr, tmp_path, explain, evaluate):
    written(tmp_path / "sr", PHOTOS, lambda pixels: swapped(limited(moved(0, 2)(restored(pixels)))))
    faults = explain(hr, tmp_path / "sr", psnr=None).faults
    assert [fault.kind for fault in faults] == ["channel_order", "shift", "levels"]
    assert [fault.psnr for fault in faults[:-1]] == [fault.psnr_before for fault in faults[1:]]
    sound = evaluate(hr, written(tmp_path / "sound", PHOTOS, restored)).summary().cells[0].psnr
    assert faults[-1].psnr == pytest.approx(sound, abs=0.1)


def test_one_bad_file_among_good_ones_and_a_copy(hr, tmp_path, explain):
    sr = written(tmp_path / "sr", PHOTOS, restored)
    cv2.imwrite(str(sr / "cup.png"), restored(PHOTOS["cup"]))
    found = explain(hr, sr)
    assert [(fault.kind, fault.names) for fault in found.faults] == [("channel_order", ("cup",))]
    assert "1 of 3 pairs (cup)" in str(found)
    rolled = save(tmp_path / "rolled.png", PHOTOS["cat"][:, :, [1, 2, 0]])
    (fault,) = explain(hr / "cat.png", rolled).faults
    assert ("order G, B, R" in fault.description, fault.psnr) == (True, np.inf)


def clip(step, count=12):
    """A camera that pans by ``step`` pixels a frame, over a scene in which something else moves."""
    frames = [moved(-step * number, 0)(data.astronaut())[:120, 100:260].copy() for number in range(count)]
    for number, frame in enumerate(frames):
        cv2.circle(frame, (20 + 8 * number, 80), 12, (250, 220, 20), -1)
    return frames


@pytest.mark.parametrize(("step", "offset"), [(0, 1), (1, -1), (2.5, 1), (1, 2)])
def test_frames_that_are_off(tmp_path, explain, evaluate, step, offset):
    frames = clip(step)
    for name, wrong in (("good", 0), ("bad", offset)):
        written(tmp_path / "hr" / name, {f"f{number}": frame for number, frame in enumerate(frames)})
        written(tmp_path / "sound" / name, {f"f{number}": frame for number, frame in enumerate(frames)}, restored)
        outputs = {f"f{number - wrong}": frame for number, frame in enumerate(frames) if number >= wrong}
        written(tmp_path / "sr" / name, outputs, restored)  # as when one side counts from 1
    (fault,) = explain(tmp_path / "hr", tmp_path / "sr", psnr=None).faults
    assert (fault.kind, len(fault.names)) == ("frame_offset", len(frames) - abs(offset))
    assert all(name.startswith("bad/f") for name in fault.names)
    assert {1: "one frame after", -1: "one frame before", 2: "2 frames after"}[offset] in fault.description
    sound = evaluate(tmp_path / "hr", tmp_path / "sound").summary().cells[0].psnr
    assert fault.psnr_before + 1 < fault.psnr == pytest.approx(sound, abs=0.1)


@pytest.mark.parametrize("shift", [1.5, 2])
def test_a_shift_in_a_panning_clip_is_no_frame_offset(tmp_path, explain, shift):
    frames = dict(enumerate(clip(2)))
    folders = (
        written(tmp_path / "hr", frames),
        written(tmp_path / "sr", frames, lambda one: moved(shift, 0)(noisy(one, 5))),
    )
    assert [fault.kind for fault in explain(*folders).faults] == ["shift"]


def test_tiles_holes_and_other_depths(tmp_path, explain):
    reference = cv2.resize(data.camera(), (900, 800)).astype(np.float32) * 16
    output = moved(2, -1)(reference + np.random.default_rng(0).normal(0, 40, reference.shape).astype(np.float32))
    reference[300:400, 350:500] = np.nan
    output[320:380, 370:480] = np.nan
    for name, pixels in (("x", reference), ("y", output)):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, tile=(256, 256))
    (fault,) = explain(tmp_path / "x.tif", tmp_path / "y.tif", data_range="reference", tile=256, psnr=None).faults
    assert "2 pixels to the right and 1 pixel up" in fault.description
    assert fault.psnr == pytest.approx(20 * np.log10(np.nanmax(reference) / 40), abs=0.05)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_images_with_nothing_to_go_by(tmp_path, explain):
    stripes = np.repeat((np.arange(64) // 5 % 2 * 200).astype(np.uint8)[:, None], 64, 1)
    images = {"tiny": PHOTOS["cat"][:9, :9], "black": np.zeros((40, 40), np.uint8), "stripes": stripes}
    folders = written(tmp_path / "hr", images), written(tmp_path / "sr", images, lambda one: cv2.blur(one, (3, 3)))
    (folders[1] / "broken.png").write_bytes(b"broken")
    save(folders[0] / "broken.png", stripes)
    found = explain(*folders)
    assert (found.faults, found.left_out) == ([], 1)


def test_the_bicubic_row_of_the_papers(set5, explain):
    found = explain(set5 / "original", None, bicubic=True, scale=4, psnr="28.429")
    assert (found.matches[0].options, found.faults) == ("--protocol sr --scale 4", [])
