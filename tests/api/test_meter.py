"""``Meter`` on NumPy arrays, and on a stand-in for tensors. The tests of learned metrics give it real ones."""

import math
import pickle
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import srgauge
from kit import dataset, image_pair, rows

PAIRS = [image_pair(seed=seed, noise=2 + 3 * seed) for seed in range(5)]
REFERENCES, OUTPUTS = (np.stack(side) for side in zip(*PAIRS, strict=True))
NAMES = [f"{index:03}" for index in range(len(PAIRS))]


def filled(chosen=slice(None), named=True, **options):
    meter = srgauge.Meter(**options)
    meter.update(REFERENCES[chosen], OUTPUTS[chosen], names=NAMES[chosen] if named else None)
    return meter


class OnAGpu:
    """Like a tensor with gradients on another device, it gives its values only after ``detach`` and ``cpu``."""

    def __init__(self, values, steps=frozenset()):
        self._values, self._steps, self.shape, self.ndim = values, steps, values.shape, values.ndim

    def detach(self):
        return OnAGpu(self._values, self._steps | {"detach"})

    def cpu(self):
        return OnAGpu(self._values, self._steps | {"cpu"})

    def is_floating_point(self):
        return False

    def __iter__(self):
        return (OnAGpu(one, self._steps) for one in self._values)

    def numpy(self):
        assert self._steps == {"detach", "cpu"}
        return self._values


def test_it_gives_the_rows_and_the_means_of_a_run(tmp_path, evaluate):
    options = {"protocol": "sr", "scale": 2, "metric": "mae"}
    run, meter = evaluate(*dataset(tmp_path, 3), **options), srgauge.Meter(method="sr", **options)
    for index in (2, 0, 1):
        meter.update(*image_pair(seed=index), names=f"{index:03}")
    saved = meter.save(tmp_path / "meter.parquet")
    for ours, theirs in zip(rows(saved), rows(run), strict=True):
        known = {name: value for name, value in ours.items() if value is not None}
        assert known == {name: theirs[name] for name in known}
        assert {"psnr", "mae", "ssim_channels", "reference_hash", "height", "measures"} <= known.keys()
    assert meter.compute() == {name: one.mean for name, one in run.summary().cells[0].statistics.items()}
    assert srgauge.check(saved, run).passed


@given(st.lists(st.integers(0, len(PAIRS)), max_size=4), st.booleans())
def test_neither_batches_nor_ranks_move_the_means(cuts, named):
    edges = [0, *sorted(cuts), len(PAIRS)]
    meters = [pickle.loads(pickle.dumps(filled(slice(*ends), named))) for ends in pairwise(edges)]
    total = meters[-1]
    for meter in meters:  # its own is among those that a rank gathers
        total.merge(pickle.loads(pickle.dumps(meter)))
    assert len(total) == len(PAIRS)
    assert total.compute()["psnr"] == pytest.approx(np.mean([srgauge.psnr(*pair) for pair in PAIRS]), abs=1e-12)


def test_an_image_that_two_ranks_were_given_counts_once():
    assert filled(slice(0, 3)).merge(filled(slice(2, 5))).compute() == filled().compute()


def test_copies_of_one_meter_keep_their_unnamed_images_apart():
    first = srgauge.Meter()
    second = pickle.loads(pickle.dumps(first))
    first.update(*PAIRS[0])
    second.update(*PAIRS[1])
    assert len(first.merge(second)) == 2


@pytest.mark.parametrize("other", [{"crop": 2}, {"metric": "mae"}, {"method": "other"}, {"data_range": 250}])
def test_unlike_meters_do_not_merge(other):
    with pytest.raises(srgauge.RequestError, match="differ in their settings"):
        filled().merge(filled(**other))


def test_one_name_for_two_images_is_refused():
    meter, other = filled(), srgauge.Meter()
    other.update(*PAIRS[1], names="000")
    with pytest.raises(srgauge.RequestError, match="different references"):
        meter.merge(other)
    with pytest.raises(srgauge.RequestError, match=r"'000' is scored twice; call reset\(\)"):
        meter.update(*PAIRS[0], names="000")
    meter.reset()
    meter.update(*PAIRS[0], names="000")
    assert len(meter) == 1


@pytest.mark.parametrize("axis", [0, 1, -3])
def test_channels_may_come_first(axis):
    first = [side.transpose(0, 3, 1, 2) for side in (REFERENCES, OUTPUTS)]
    meter = srgauge.Meter(channel_axis=axis)
    meter.update(first[0][:4], first[1][:4])
    meter.update(first[0][4], first[1][4])
    assert meter.compute() == pytest.approx(filled().compute(), abs=1e-7)
    alone = srgauge.measure(first[0][:1], first[1][:1], channel_axis=axis)
    assert alone.ssim_channels == pytest.approx(srgauge.measure(*PAIRS[0]).ssim_channels, abs=1e-7)


@pytest.mark.parametrize("axis", [None, 2, 3, -1])
def test_a_batch_of_one_may_have_channels_last(axis):
    assert srgauge.measure(REFERENCES[:1], OUTPUTS[:1], channel_axis=axis) == srgauge.measure(*PAIRS[0])


def test_tensors_are_brought_to_the_host_and_have_channels_first():
    meter = srgauge.Meter()
    meter.update(REFERENCES, OnAGpu(OUTPUTS.transpose(0, 3, 1, 2)))
    assert meter.compute() == pytest.approx(filled().compute(), abs=1e-7)
    assert srgauge.psnr(*map(OnAGpu, PAIRS[0])) == srgauge.psnr(*PAIRS[0])


def test_images_of_several_sizes_and_masks():
    pairs, meter = [image_pair((30, 40)), image_pair((50, 20))], srgauge.Meter()
    masks = [np.tri(*pair[0].shape) for pair in pairs]
    meter.update(*zip(*pairs, strict=True), names=np.array([7, 8]), mask=masks)
    expected = [srgauge.psnr(*pair, mask=mask) for pair, mask in zip(pairs, masks, strict=True)]
    assert meter.compute()["psnr"] == pytest.approx(np.mean(expected))


def test_a_refused_pair_is_named_and_leaves_its_batch_out():
    meter, outputs = srgauge.Meter(), OUTPUTS / 255
    outputs[3] *= 255
    with pytest.raises(srgauge.PairError, match=r"^003: .* different scales.* give data_range= "):
        meter.update(REFERENCES / 255, outputs, names=NAMES)
    with pytest.raises(srgauge.RequestError, match="no images"):
        meter.compute()


def test_counts_must_agree():
    with pytest.raises(srgauge.RequestError, match="5 references and 4 reconstructions"):
        srgauge.Meter().update(REFERENCES, OUTPUTS[:4])
    with pytest.raises(srgauge.RequestError, match="5 references and 1 names"):
        srgauge.Meter().update(REFERENCES, OUTPUTS, names="hello")
    with pytest.raises(srgauge.PairError, match=r"give it to a srgauge.Meter"):
        srgauge.psnr(REFERENCES, OUTPUTS)


def test_identical_and_tiny_images_count_as_in_a_summary():
    meter = filled(metric="ms-ssim")
    before = meter.compute()
    meter.update(REFERENCES[0], REFERENCES[0])
    assert meter.compute()["psnr"] == before["psnr"]
    assert math.isnan(before["ms_ssim"])


def test_it_keeps_no_pixels():
    meter = srgauge.Meter()
    meter.update(*image_pair((512, 512, 3)))
    assert len(pickle.dumps(meter)) < 5000


def test_commands_read_what_it_saves(tmp_path, command):
    filled(named=False).save(tmp_path / "before")
    worse = srgauge.Meter()
    worse.update(REFERENCES, OUTPUTS // 2)
    worse.save(tmp_path / "after.parquet")
    assert command("summary", tmp_path / "after.parquet").code == 0
    assert command("check", tmp_path / "after.parquet", "--baseline", tmp_path / "before").code == 4
    assert command("report", tmp_path / "after.parquet", "-o", tmp_path / "page.html").code == 0
    refused = command("map", tmp_path / "after.parquet", "000000", "-o", tmp_path / "map.png")
    assert (refused.code, "from arrays" in refused.err) == (2, True)


def test_saving_replaces_nothing_but_a_table_of_its_kind(tmp_path, evaluate):
    run, notes = evaluate(*dataset(tmp_path, 1)), tmp_path / "notes.parquet"
    notes.write_text("mine")
    for place in (run.folder, notes):
        with pytest.raises(srgauge.RequestError):
            filled().save(place)
    assert (notes.read_text(), len(srgauge.open_run(run.folder).scores)) == ("mine", 1)


def test_it_imports_neither_torch_nor_a_cluster():
    source = "import sys, srgauge; srgauge.Meter().update([[0.5]], [[0.6]])"
    source += "; print({'torch', 'distributed'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "set()\n"
