import shlex

import numpy as np
import pytest
from PIL import Image
from skimage import data, metrics

import oracle
import srgauge
from kit import dataset, image_pair, rows, save
from srgauge.analysis.codecs import standings


def test_rcan_numbers_lead_to_sr_with_a_border_of_4(set5, command):
    done = command("explain", set5 / "original", set5 / "RCAN/x4", "--psnr", "32.63", "--ssim", "0.9002")
    assert done.code == 0
    assert "--protocol sr --scale 4" in done.out.splitlines()[3]
    assert "crop 4" in done.out


def test_the_numbers_of_recent_papers_lead_to_pyiqa_on_y(set5, client):
    for quoted in ({"psnr": "32.5298", "ssim": "0.89863"}, {"psnr": "32.5298"}):
        found = srgauge.explain(set5 / "original", set5 / "RCAN/x4", client=client, **quoted)
        assert found.matches[0].options == "--protocol pyiqa-y"


def test_rgb_psnr_with_grey_ssim(tmp_path, client, command):
    x, y = image_pair(noise=20)
    pair = save(tmp_path / "x.png", x), save(tmp_path / "y.png", y)
    psnr = metrics.peak_signal_noise_ratio(x, y)
    ssim = metrics.structural_similarity(*(np.asarray(Image.open(path).convert("L")) for path in pair))
    matches = srgauge.explain(*pair, psnr=f"{psnr:.4f}", ssim=f"{ssim:.3f}", client=client).matches
    match = next(one for one in matches if "luma-rounded" in one.options)  # Pillow's grey is within 1 of it
    assert match.options == "--protocol skimage --color luma-rounded --psnr-color stored"
    assert command("score", *pair, *shlex.split(match.options), "-o", "run").code == 0
    (row,) = rows(srgauge.open_run("run"))
    assert (row["psnr"], row["ssim"]) == pytest.approx((psnr, ssim), abs=5e-5)


def test_the_options_that_it_prints_reproduce_the_number(tmp_path, client, command):
    x, y = image_pair((51, 62, 3))
    pair = save(tmp_path / "x.png", x), save(tmp_path / "y.png", y[:48, :60])
    expected = oracle.score(x[:48, :60], y[:48, :60], color="luma", crop=6, border="nearest")
    explanation = srgauge.explain(*pair, psnr=f"{expected['psnr']:.4f}", ssim=f"{expected['ssim']:.6f}", client=client)
    (match,) = explanation.matches
    assert match.options == "--protocol matlab --color luma --crop 6 --align top-left"
    assert command("score", *pair, *shlex.split(match.options), "-o", "run").code == 0
    assert rows(srgauge.open_run("run"))[0]["ssim"] == pytest.approx(expected["ssim"], abs=1e-6)


def test_pooling_the_nearest_and_the_spread(tmp_path, client, evaluate):
    folders = dataset(tmp_path, 2)
    save(folders[1] / "000.png", image_pair(noise=30)[1])
    pooled = evaluate(*folders).summary().cells[0].pooled_psnr
    assert "pooled" in srgauge.explain(*folders, psnr=f"{pooled:.4f}", client=client).matches[0].average
    missed = srgauge.explain(*folders, psnr="99.00", client=client)
    assert (missed.matches, missed.nearest[0].psnr) == ([], max(one.psnr for one in missed.tried))
    assert "PSNR from" in str(srgauge.explain(*folders, client=client))
    with pytest.raises(srgauge.RequestError, match="as it was printed"):
        srgauge.explain(*folders, psnr="32,63")


@pytest.mark.parametrize("shape", [(24, 30, 3), (96, 120, 3)])
def test_explain_refuses_images_of_other_sizes(tmp_path, client, shape):
    pair = save(tmp_path / "x.png", image_pair()[0]), save(tmp_path / "y.png", image_pair(shape)[0])
    with pytest.raises(srgauge.RequestError, match="align="):
        srgauge.explain(*pair, psnr="30.0", client=client)


def test_codecs_at_equal_size(tmp_path, command):
    save(tmp_path / "hr/cat.png", data.chelsea()[60:220, 120:320])
    save(tmp_path / "hr/grey.png", data.camera()[100:260, 180:380])
    arguments = [
        "codecs",
        "hr",
        "--bpp",
        0.01,
        1.5,
        "--codec",
        "jpeg444",
        "jpeg420",
        "--codec",
        "webp",
        "avif",
        "-o",
        "run",
    ]
    done = command(*arguments)
    run = srgauge.open_run("run")
    assert (done.code, len(run.scores)) == (0, 16)
    for row in rows(run):
        assert row["reconstruction_bpp"] == 8 * (tmp_path / row["reconstruction"]).stat().st_size / (160 * 200)
        assert ("off_budget" in row["flags"]) == (not 0.9 <= row["reconstruction_bpp"] / row["budget"] <= 1)
        assert row["budget"] < 1 or row["reconstruction_bpp"] <= 1.5
        assert "gray_expanded" not in row["flags"]
    row = run.row("cat", method="jpeg420@1.5")
    assert row["reconstruction_subsampling"] == "4:2:0"
    assert row["psnr"] == pytest.approx(
        srgauge.psnr(np.asarray(Image.open(row["reference"])), np.asarray(Image.open(row["reconstruction"])))
    )

    impossible, possible = standings(run)
    assert [(one.compared, one.means["psnr"]) for one in impossible] == [(0, None)] * 4
    assert len({one.compared for one in possible}) == 1
    assert done.out.count("cannot come near") == 4
    assert "best PSNR" in done.out
    assert "0 of 16 pairs to score" in command(*arguments).err
    assert command("report", "run", "-o", "codecs.html").code == 0
    assert "bits per pixel reached" in (tmp_path / "codecs.html").read_text()
