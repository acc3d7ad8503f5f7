"""One reference against a folder or template."""

import pytest

from srgauge import RequestError


@pytest.mark.parametrize("location", ["v", "v/{name}.jpg", "v/*.jpg", "v/{method}.jpg", "v/{method}"])
@pytest.mark.parametrize("names", ["q10 q50", "photo_q10 photo_q50", "edsr photo_q10", "q10"])
def test_each_version_is_a_method(listed, location, names):
    found = listed(["photo.png", "other.png", *(f"v/{name}.jpg" for name in names.split())], "photo.png", location)
    assert found.rows == {f"{name} photo": f"v/{name}.jpg" for name in names.split()}
    assert found.count == 0


def test_it_is_the_same_as_naming_the_files(listed):
    by_folder = listed("ref.png v/a.png v/a.jpg v/b.png v/stats.mat", "ref.png", "v")
    assert by_folder.rows == {"a.jpg ref": "v/a.jpg", "a.png ref": "v/a.png", "b ref": "v/b.png"}
    assert by_folder.named == ["v/stats.mat"]
    assert listed("", "ref.png", ["v/a.jpg", "v/a.png", "v/b.png"]).pairs == by_folder.pairs


@pytest.mark.parametrize("location", ["v", "link"])
def test_the_reference_may_lie_among_them(listed, tmp_path, location):
    (tmp_path / "link").symlink_to("v")
    found = listed("v/photo.png v/photo.jpg v/edsr.png", "v/photo.png", location)
    assert found.rows == {"edsr photo": f"{location}/edsr.png", "photo photo": f"{location}/photo.jpg"}
    assert found.count == 0


def test_versions_in_several_folders(listed):
    found = listed("ref.png A/q1.png A/q2.png B/q1.png", "ref.png", ["A", "B"])
    assert set(found.rows) == {"A/q1 ref", "A/q2 ref", "B/q1 ref"}
    assert set(listed("C/q3.png", "ref.png", ["B", "C"]).rows) == {"q1 ref", "q3 ref"}
    assert set(listed("", "ref.png", {"jpeg": "B"}).rows) == {"jpeg/q1 ref"}


@pytest.mark.parametrize(
    ("paths", "reference", "partner"),
    [
        ("hr/a.png sr/a.png", "hr/a.png", "sr/a.png"),
        ("hr/a.png sr/a.png sr/b.png sr/more/c.png", "hr/a.png", "sr/a.png"),
        ("hr/baby.png sr/baby_x4.png", "hr/baby.png", "sr/baby_x4.png"),
        ("hr/baby.png sr/baby_x4.png sr/bird_x4.png sr/grid.png", "hr/baby.png", "sr/baby_x4.png"),
        ("hr/baby.png hr/baby_2.png sr/baby.png sr/baby_2.png", "hr/baby.png", "sr/baby.png"),
        ("sr/a_HR.png sr/a_SR.png sr/b_HR.png sr/b_SR.png", "sr/a_HR.png", "sr/a_SR.png"),
    ],
)
def test_a_namesake_among_other_outputs_is_the_only_partner(listed, paths, reference, partner):
    found = listed(paths, reference, "sr")
    assert ([pair.method for pair in found.pairs], list(found.rows.values())) == (["sr"], [partner])
    assert found.folders == []


@pytest.mark.parametrize(
    ("paths", "reference"),
    [
        ("hr/a.png hr/b.png sr/b.png", "hr/a.png"),
        ("hr/1.png hr/2.png hr/3.png sr/2_x4.png sr/3_x4.png", "hr/1.png"),
        ("sr/a_HR.png sr/b_HR.png sr/b_SR.png", "sr/a_HR.png"),
    ],
)
def test_the_outputs_of_other_images_are_no_versions(listed, paths, reference):
    with pytest.raises(RequestError, match=r"no names match.*sr/\{method\}"):
        listed(paths, reference, "sr")


def test_references_and_outputs_that_differ_in_extension_are_no_versions(listed):
    with pytest.raises(RequestError, match="ambiguous"):
        listed("all/a.png all/a.jpg all/b.png all/b.jpg", "all/a.png", "all")
    assert listed("", "all/a.png", "all/{name}.jpg").rows == {"all a": "all/a.jpg"}
