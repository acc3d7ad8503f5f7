"""Every file that may hold pixels is scored or named."""

import numpy as np
import pytest
import zarr

from kit import dataset, rows
from pairing import list_pairs
from srgauge import RequestError
from srgauge.datasets.pairs import Selection, Unscored

UNREADABLE = "hdr pfm npz h5 nii.gz dcm mp4 y4m mat fits dng pt heif nc czi CR2 mkv exr tif.gz"


@pytest.mark.parametrize("extension", UNREADABLE.split())
def test_an_unreadable_file_pairs_or_is_named(listed, extension):
    paths = "hr/a.png sr/a.png hr/a.E sr/a.E hr/b.E sr/b.E hr/c.png sr/c.E hr/stray.E sr/other.E sr/more/x.E"
    found = listed(paths.replace("E", extension))
    assert found.rows == {"sr a": "sr/a.png", "sr b": f"sr/b.{extension}", "sr c": f"sr/c.{extension}"}
    assert found.named == [f"{name}.{extension}" for name in ("hr/a", "hr/stray", "sr/a", "sr/more/x", "sr/other")]
    assert found.folders == []


def test_the_reader_explains_an_unreadable_pair(tmp_path, evaluate):
    folders = dataset(tmp_path, 1)
    for side in ("hr", "sr"):
        np.savez(tmp_path / side / "b.npz", np.zeros((16, 16)))
    found = rows(evaluate(*folders))
    assert [(row["name"], row["status"]) for row in found] == [("000", "ok"), ("b", "error")]
    assert "b.npz" in found[1]["error"]


def test_a_strays_row_says_how_to_leave_it_out(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 2)
    (hr / "001.png").write_bytes(b"no image")
    for side in (hr, sr):
        (side / "stats.mat").write_bytes(b"MATLAB 5.0")
    errors = {row["name"]: row["error"] for row in rows(evaluate(hr, sr))}
    assert "is a MATLAB file" in errors["stats"]
    assert "'FOLDER/{name}.png'" in errors["stats"]
    assert "template" not in errors["001"]
    (hr / "001.png").unlink()
    assert evaluate(hr / "{name}.png", sr, "chosen").complete


def test_strays_do_not_change_the_rule(listed):
    found = listed("hr/1.png hr/2.png hr/3.dcm hr/stats.mat sr/1_x4.png sr/2_x4.png sr/3_x4.dcm sr/stats.mat")
    assert found.rows == {"sr 1": "sr/1_x4.png", "sr 2": "sr/2_x4.png", "sr 3": "sr/3_x4.dcm"}
    assert found.named == ["hr/stats.mat", "sr/stats.mat"]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("hr/a.dcm hr/b.dcm sr/a.dcm", {"sr a": "sr/a.dcm", "sr b": None}),
        ("hr/a.nii.gz hr/b.nii.gz sr/a_x2.nii sr/b_x2.nii", {"sr a": "sr/a_x2.nii", "sr b": "sr/b_x2.nii"}),
        ("hr/IM1 hr/1.2.840.7 sr/IM1 sr/1.2.840.7", {"sr IM1": "sr/IM1", "sr 1.2.840.7": "sr/1.2.840.7"}),
        ("hr/a.hdr hr/a.img sr/a.hdr sr/a.img", {"sr a": "sr/a.hdr"}),
    ],
)
def test_a_folder_of_only_such_files_has_rows(listed, paths, expected):
    assert listed(paths).rows == expected


def test_a_refusal_names_them(listed):
    with pytest.raises(RequestError, match=r"no names match.*clip\.mp4"):
        listed("hr/a.png sr/clip.mp4")


def test_unknown_files_are_named_and_sidecars_are_not(listed):
    plain = "a.tif.aux.xml a.tfw a.tif.msk a.tif.ovr log.txt a.json log.txt.gz README Thumbs.db events.out.tfevents.1.x"
    names = f"a.tif all.zip meta.xyz {plain}".split()
    found = listed([f"{side}/{name}" for side in ("hr", "sr") for name in names])
    assert found.rows == {"sr a": "sr/a.tif"}
    assert found.named == ["hr/all.zip", "hr/meta.xyz", "sr/all.zip", "sr/meta.xyz"]


def test_a_folder_of_checkpoints_is_no_method(listed):
    found = listed("hr/a.png o/net/a.png o/checkpoints/best.pt o/summary.mat o/hdr/a.exr", "hr", "o/{method}")
    assert found.rows == {"net a": "o/net/a.png", "hdr a": "o/hdr/a.exr"}
    assert (found.named, found.folders) == (["o/checkpoints/best.pt", "o/summary.mat"], [])


def make_group(path, zarr_format):
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    for name in "uv":
        group.create_array(name, shape=(4, 4), dtype="u1")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_zarr_group_is_one_file_among_images(listed, tmp_path, zarr_format):
    for path in ("hr/stats.zarr", "sr/b.zarr", "sr/features.zarr"):
        make_group(tmp_path / path, zarr_format)
    found = listed("hr/a.png hr/b.png sr/a.png")
    assert found.rows == {"sr a": "sr/a.png", "sr b": "sr/b.zarr"}
    assert (found.named, found.folders) == (["hr/stats.zarr", "sr/features.zarr"], [])
    assert listed("", "hr", "sr/{name}.zarr").rows == {"sr a": None, "sr b": "sr/b.zarr"}


def test_zarr_groups_on_both_sides_pair_their_arrays(listed, tmp_path):
    for path in ("hr/a.zarr", "hr/b.zarr", "sr/a.zarr"):
        make_group(tmp_path / path, 3)
    found = listed("")
    assert list(found.rows.values()) == ["sr/a.zarr/u", "sr/a.zarr/v", None, None]
    assert found.count == 0


def test_a_sub_folder_with_nothing_scored(listed):
    found = listed("hr/c1/f.png sr/c1/f.png sr/c1/g.png sr/old/c1/f.png sr/old/c2/f.png")
    assert (found.count, found.folders) == (3, ["sr/old"])


def test_examples_are_the_first_ten(listed):
    found = listed(["hr/a.png", "sr/a.png", *(f"sr/{number:02}.png" for number in range(12))])
    assert (found.count, found.named) == (12, [f"sr/{number:02}.png" for number in range(10)])


def test_unused_references_and_masks_are_named(listed):
    found = listed("d/A/a.png d/B/a.png o/A/a.png m/a.png m/z.png", "d/{dataset}", "o/{dataset}", mask="m")
    assert (found.named, found.folders) == (["d/B/a.png", "m/z.png"], [])


def test_what_another_selection_uses_is_scored(listed, tmp_path):
    assert listed("hr/a.png hr2/b.png sr/a.png sr/more/b.png").folders == ["sr/more"]
    selections = [
        Selection(f"{tmp_path}/hr", (f"{tmp_path}/sr",)),
        Selection(f"{tmp_path}/hr2", (f"{tmp_path}/sr/more",)),
    ]
    assert list_pairs(selections)[1] == Unscored()


def test_only_a_runs_own_files_are_passed_over(listed):
    run = ["run.json", "scores.parquet", "maps.zarr/k/.zarray", "encoded/e.jpg", "map.png"]
    found = listed(["hr/a.png", "sr/a.png", *(f"sr/old/{name}" for name in run)])
    assert (found.rows, found.named, found.folders) == ({"sr a": "sr/a.png"}, ["sr/old/map.png"], [])


@pytest.mark.parametrize("template", ["o/{method}", "o/{method}/{name}.png"])
def test_a_broken_link_to_a_method_is_reported(listed, tmp_path, template):
    (tmp_path / "o").mkdir()
    (tmp_path / "o/far").symlink_to("unmounted")
    found = listed("hr/a.png o/net/a.png", "hr", template)
    assert (found.rows, found.folders) == ({"net a": "o/net/a.png"}, ["o/far"])


@pytest.mark.parametrize(
    ("paths", "location", "folders"),
    [
        ("hr/a.png sr/log.txt", "sr", []),
        ("hr/a.png sr/log.txt", "sr/{method}/{name}.png", []),
        ("hr/a.png sr/z.png", "sr", ["sr"]),
        ("hr/log.txt sr/a.png", "sr", ["sr"]),
    ],
)
def test_a_known_location_may_have_become_empty(listed, paths, location, folders):
    found = listed(paths, "hr", location, may_be_empty=["hr", location])
    assert (found.pairs, found.folders) == ([], folders)
    with pytest.raises(RequestError, match=r"no image matches|no names match"):
        listed("", "hr", location)


@pytest.mark.parametrize("location", ["gone", "gone/{name}.png"])
def test_a_known_location_has_to_exist(listed, location):
    with pytest.raises(RequestError, match="does not exist"):
        listed("hr/a.png", "hr", location, may_be_empty=["hr", location])
