"""Very many files are paired in shards, with the result that they would have had at once."""

import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pairing import list_pairs
from srgauge import RequestError
from srgauge.datasets import inventory
from srgauge.datasets.pairs import Selection
from srgauge.datasets.shards import shards
from srgauge.storage import files, spool

NAMES = [
    f"{folder}{stem}" for folder in ("", "clip1/", "clip2/") for stem in ("img_1", "img_2", "img_10", "b\udce9", "Été")
]
SOME = st.sets(st.sampled_from(NAMES), min_size=1)


def touch(root, paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


def outcome(selection):
    try:
        pairs, unscored = list_pairs([selection])
    except RequestError as error:
        return str(error).split()[:3]  # the examples that follow may differ
    return sorted(pairs, key=repr), unscored


def in_shards(size):
    return (
        mock.patch.multiple(inventory, FEW=0),
        mock.patch.object(spool, "ROWS", size),
        mock.patch.object(files, "PAGE", 3),
    )


@settings(max_examples=60)
@given(
    SOME, SOME, SOME, st.sampled_from(["", "_HR"]), st.sampled_from(["", "_x4_out"]), st.booleans(), st.integers(1, 9)
)
@example({"img_1"}, {"img_2"}, {"img_1"}, "", "", False, 1)
def test_shards_pair_as_the_whole_does(references, first, second, ours, theirs, masked, size):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        touch(root, [f"hr/{name}{ours}.png" for name in references] + [f"mask/{name}.png" for name in first])
        touch(root, [f"out/a/{name}{theirs}.png" for name in first] + [f"out/b/{name}.tif" for name in second])
        mask = f"{root}/mask" if masked else None
        selection = Selection(reference=f"{root}/hr", reconstructions=(f"{root}/out/{{method}}",), mask=mask)
        whole = outcome(selection)
        few, rows, page = in_shards(size)
        with few, rows, page:
            assert outcome(selection) == whole


def test_a_sample_that_misses_the_few_references_is_not_taken_for_no_match(tmp_path, monkeypatch):
    touch(tmp_path, ["hr/0777.png", *(f"sr/{number:04}.png" for number in range(1000))])
    monkeypatch.setattr(inventory, "FEW", 100)
    monkeypatch.setattr(inventory, "_SAMPLE", 8)
    monkeypatch.setattr(spool, "ROWS", 100)
    pairs, unscored = list_pairs([Selection(reference=f"{tmp_path}/hr", reconstructions=(f"{tmp_path}/sr",))])
    assert ([pair.reconstruction.url for pair in pairs], unscored.files) == ([f"{tmp_path}/sr/0777.png"], 999)


@pytest.mark.parametrize("layout", ["{side}/{number:04}{mark}.png", "{side}/clip{number}/im4{mark}.png"])
def test_no_shard_grows_with_the_dataset(tmp_path, monkeypatch, layout):
    for side, mark in (("hr", ""), ("sr", "_x4")):
        touch(tmp_path, [layout.format(side=side, number=number, mark=mark) for number in range(600)])
    monkeypatch.setattr(inventory, "FEW", 100)
    monkeypatch.setattr(spool, "ROWS", 100)
    found = shards([Selection(reference=f"{tmp_path}/hr", reconstructions=(f"{tmp_path}/sr",))])
    counts = [sum(not pair.problem for pair in shard.pair().pairs) for shard in found]
    assert (sum(counts), max(counts) <= 100) == (600, True)
