import logging
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import dataset, image_pair, rows, save
from srgauge import RequestError
from srgauge.datasets.names import match_by_rule


def partners(found):
    return [pair.reconstruction and os.path.basename(pair.reconstruction.url) for pair in found]


@pytest.mark.parametrize(
    ("references", "reconstructions"),
    [
        ("baby.BMP", "baby.png"),
        ("Baby.bmp bird.bmp", "baby.png bird.PNG"),
        ("0801.png", "0801x4_out.png"),
        ("0801.png 0802.png", "0801x4_out.png 0802x4_out.png"),
        ("baby.png", "babyx4.png"),
        ("img_001_SRF_4_HR.png", "img_001_SRF_4_SRCNN.png"),
        ("img_001_SRF_4_HR.png img_002_SRF_4_HR.png", "img_001_SRF_4_SRCNN.png img_002_SRF_4_SRCNN.png"),
        ("1.png 1000.png 4.png 999.png", "1_x4.png 1000_x4.png 4_x4.png 999_x4.png"),
        ("gt_1.png gt_2.png", "out-1.png out-2.png"),
        ("baby.png baby_2.png", "baby_x4.png baby_2_x4.png"),
        ("000/00.png 001/00.png", "000/00_EDVR.png 001/00_EDVR.png"),
        ("caf\u00e9.png", "cafe\u0301.png"),
    ],
)
def test_layouts_that_need_nothing(pairs, tmp_path, references, reconstructions):
    found = pairs([f"hr/{name}" for name in references.split()] + [f"sr/{name}" for name in reconstructions.split()])
    assert [pair.reconstruction.url for pair in found] == [f"{tmp_path}/sr/{name}" for name in reconstructions.split()]
    assert [pair.name for pair in found] == [name.rpartition(".")[0] for name in references.split()]
    assert [pair.group for pair in found] == [name.rpartition("/")[0] or None for name in references.split()]
    assert {pair.method for pair in found} == {"sr"}


@pytest.mark.parametrize(
    ("paths", "words"),
    [
        ("hr/0801.png sr/0001.png", "no names match"),
        ("hr/img_001.png sr/img_002.png", "no names match"),
        ("hr/1.png hr/2.png sr/11.png sr/12.png", "no names match"),
        ("hr/4.png sr/7_x4.png", "no names match"),
        ("hr/4.png sr/bird_x4.png", "no names match"),
        ("hr/cat.png sr/dog.png", "no names match"),
        ("hr/photo_cat.png sr/photo_dog.png", "no names match"),
        ("hr/cat.png hr/dog.png sr/catalog.png", "no names match"),
        ("hr/a.png hr/b.png sr/a_A.png sr/b_A.png sr/a_B.png", "more than one way.*template"),
        ("hr/a.png sr/a.png sr/a.jpg", "ambiguous"),
        ("hr/a.png", "does not exist"),
        ("hr/a.png sr/notes.txt", "no image matches"),
    ],
)
def test_guesswork_is_refused(pairs, paths, words):
    with pytest.raises(RequestError, match=words):
        pairs(paths)


affixes = st.sampled_from(["", "_HR", "_x4", "-out", "x2_SR", "_SRF_4_gt"])


@given(
    st.sets(st.integers(5, 2000), min_size=3, max_size=30),
    affixes,
    affixes,
    st.sampled_from(["", "img_", "0_"]),
    st.integers(0, 1),
)
def test_a_rule_pairs_each_number_with_itself(numbers, ours, theirs, prefix, absent):
    references = {f"{number}{ours}": number for number in sorted(numbers)}
    reconstructions = {f"{prefix}{number}{theirs}": number for number in sorted(numbers)[absent:]}
    _, matched = match_by_rule(references, reconstructions, "sr")
    assert sorted(references[name] for name in matched) == sorted(reconstructions.values())
    assert all(references[name] == reconstructions[other] for name, other in matched.items())


def test_missing_unmatched_and_clutter(pairs, caplog):
    caplog.set_level(logging.INFO, "srgauge")
    clutter = "hr/._1.png hr/.hidden.png hr/__MACOSX/1.png hr/Thumbs.db sr/.ipynb_checkpoints/1_x4.png sr/log.txt"
    found = pairs(f"hr/1.png hr/2.png hr/4.png sr/1_x4.png sr/4_x4.png sr/7_x4.png {clutter}")
    assert partners(found) == ["1_x4.png", None, "4_x4.png"]
    assert found[1].problem.status == "missing"
    assert "pairing {name} with {name}_x4" in caplog.text
    assert "7_x4.png" in caplog.text


def test_templates(pairs):
    assert partners(pairs("all/baby_x4_HR.png all/baby_x4_SR.png", "all/{name}_HR.png", "all/{name}_SR.png")) == [
        "baby_x4_SR.png"
    ]
    paths = "d/A/hr/im_1.png d/A/hr/im_2.png d/B/hr/im_1.png "
    paths += "o/A/x2/im_1_my_net.png o/A/x4/im_2_my_net.png o/B/x2/im_1_other.PNG"
    found = pairs(paths, "d/{dataset}/hr", "o/{dataset}/x{scale}/{name}_{method}.png")
    assert sorted((pair.dataset, pair.method, pair.scale, pair.name, pair.problem is None) for pair in found) == [
        ("A", "my_net", 2, "im_1", True),
        ("A", "my_net", 2, "im_2", False),
        ("A", "my_net", 4, "im_1", False),
        ("A", "my_net", 4, "im_2", True),
        ("B", "other", 2, "im_1", True),
    ]
    found = pairs(
        "v/hr/c1/f.png v/hr/c2/f.png v/net/c1/f.png v/net/c2/f.png",
        "v/hr/{group}/{name}.png",
        "v/{method}/{group}/{name}.png",
    )
    assert [(pair.method, pair.group, pair.reconstruction.url[-8:]) for pair in found] == [
        ("net", "c1", "c1/f.png"),
        ("net", "c2", "c2/f.png"),
    ]
    with pytest.raises(RequestError, match="more than one way"):
        pairs("r/a.png r/a_b.png s/a_b_c.png", "r", "s/{name}_{method}.png")
    with pytest.raises(RequestError, match="nearest known one is 'name'"):
        pairs("", "r", "s/{nmae}.png")


def test_method_names_are_told_apart(pairs):
    found = pairs("hr/a.png one/out/a.png two/out/a.png", "hr", ["one/out", "two/out"])
    assert [pair.method for pair in found] == ["one/out", "two/out"]
    assert [pair.method for pair in pairs("", "hr", {"A": "one/out", "B": "two/out"})] == ["A", "B"]
    assert [pair.method for pair in pairs("x/p.png x/q.png", "hr/a.png", ["x/p.png", "x/q.png"])] == ["p", "q"]


def test_files_from_a_wildcard_are_one_method(pairs):
    found = pairs("hr/a.png hr/b.png sr/a_x4.png sr/b_x4.png sr/b_x2.png", "hr", ["sr/a_x4.png", "sr/b_x4.png"])
    assert ([pair.method for pair in found], partners(found)) == (["sr", "sr"], ["a_x4.png", "b_x4.png"])


def test_odd_names_and_links_are_scored(tmp_path, evaluate):
    names = [
        "a b.c",
        "a[1]",
        "a1",
        'it\'s "q"',
        "50%#?",
        "\u753b\u50cf",
        "zarr.json",
        "{name}",
        "x::y",
        "back\\slash",
        os.fsdecode(b"\xff"),
    ]
    for seed, name in enumerate(names):
        for side, pixels in zip(("real", "sr"), image_pair(seed=seed), strict=True):
            save(tmp_path / side / f"{name}.png", pixels)
    (tmp_path / "hr").symlink_to("real")
    (tmp_path / "real" / "loop").symlink_to(tmp_path / "real")
    run = evaluate(tmp_path / "hr", tmp_path / "sr")
    assert run.complete
    assert {row["name"] for row in rows(run)} == {*names[:-1], "\\udcff"}
    assert all(row["ssim"] > 0.9 and run.map(row["name"]).shape == (48, 60) for row in rows(run))


def test_masks_by_name(tmp_path, evaluate):
    folders = dataset(tmp_path, 3)
    for index in range(2):
        mask = image_pair((48, 60))[0] * 0 + 255
        mask[: 10 * index + 5] = 0
        save(tmp_path / "masks" / f"{index:03}_mask.png", mask)
    found = rows(evaluate(*folders, mask=tmp_path / "masks"))
    assert [row["pixels"] for row in found] == [43 * 60, 33 * 60, None]
    assert "has no mask" in found[2]["error"]
