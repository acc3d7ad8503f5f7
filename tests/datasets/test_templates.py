import time

import pytest

from srgauge import RequestError


def test_fields_match_as_names_do(listed):
    paths = "d/Urban100/a.png d/Caf\u00e9/a.png o/A/urban100/a.png o/B/URBAN100/a.png o/B/cafe\u0301/a.png"
    found = listed(
        f"{paths} m/urban100/a.png m/CAF\u00c9/a.png", "d/{dataset}", "o/{method}/{dataset}", mask="m/{dataset}"
    )
    assert set(found.rows) == {"Urban100 A a", "Urban100 B a", "Caf\u00e9 B a"}
    assert [pair.mask.url.split("/")[-2] for pair in found.pairs] == ["CAF\u00c9", "urban100", "urban100"]
    assert found.count == 0


def test_groups_and_methods_take_the_references_spelling(listed):
    template = "/{method}/{group}/{name}.png"
    found = listed(
        "d/Net/City/f.png o/net/city/f.png m/NET/CITY/f.png", f"d{template}", f"o{template}", mask=f"m{template}"
    )
    assert found.rows == {"Net City f": "o/net/city/f.png"}
    assert found.pairs[0].mask.url.endswith("m/NET/CITY/f.png")


def test_a_field_that_occurs_twice(listed):
    found = listed("hr/a.png o/EDSR/a_edsr.png o/EDSR/a_bicubic.png", "hr", "o/{method}/{name}_{method}.png")
    assert (found.rows, found.count) == ({"EDSR a": "o/EDSR/a_edsr.png"}, 0)


@pytest.mark.parametrize(
    ("paths", "folders"),
    [
        ("o/set5/a.png", ["o/set5"]),
        ("d/AB/a.png d/Ab/a.png o/ab/a.png", ["o/ab"]),
        ("o/Set14/a.png", ["o/Set14"]),
    ],
)
def test_a_dataset_without_references_of_its_own(listed, paths, folders):
    found = listed(f"d/Set5/a.png o/Set5/a.png {paths}", "d/{dataset}", "o/{dataset}/{name}.png")
    assert (found.rows, found.folders) == ({"Set5 o a": "o/Set5/a.png"}, folders)


def test_a_series_without_a_folder_of_its_own(listed):
    found = listed("d/A/a.png o/A-a.png o/B-a.png", "d/{dataset}", "o/{dataset}-{name}.png")
    assert found.folders == ["o/B-{name}.png"]


@pytest.mark.parametrize("template", ["o/x{scale}", "o/x{scale}/{name}.png", "o/x{scale}*/{name}.png"])
def test_scales_that_do_not_fit(listed, template, caplog):
    found = listed("hr/a.png o/x2/a.png o/X2/a.png o/X4/a.png o/x2.5/a.png o/xyz/a.png", "hr", template)
    assert found.rows == {"o x2 a": "o/x2/a.png", "o x4 a": "o/X4/a.png"}
    assert (found.named, found.folders) == (["o/X2/a.png", "o/x2.5/a.png"], ["o/X2", "o/x2.5"])
    assert "takes a whole number" in caplog.text


def test_a_fraction_is_not_cut_to_find_a_scale(listed):
    found = listed("hr/a.png o/net2/a.png o/net2.5/a.png", "hr", "o/{method}{scale}")
    assert (found.rows, found.folders) == ({"net x2 a": "o/net2/a.png"}, ["o/net2.5"])


def test_a_method_that_wrote_another_format(listed):
    paths = "hr/a.png o/A/a.png o/A/a.jpg o/A/a_lr.bmp o/B/a.jpg o/C/a_x4.exr o/plots/loss.jpg"
    found = listed(paths, "hr", "o/{method}/{name}.png")
    assert found.rows == {"A a": "o/A/a.png"}
    assert (found.named, found.folders) == (["o/B/a.jpg", "o/C/a_x4.exr", "o/plots/loss.jpg"], ["o/B", "o/C"])
    with pytest.raises(RequestError, match=r"o/B/a\.jpg.*end the template with \.\*"):
        listed("", "hr", "o/B/{name}.png")
    assert listed("", "hr", "o/B/{name}.*").rows == {"B a": "o/B/a.jpg"}


def test_a_field_may_be_the_extension(listed):
    found = listed("hr/a.png o/a.jpg o/a.webp", "hr", "o/{name}.{method}")
    assert found.rows == {"jpg a": "o/a.jpg", "webp a": "o/a.webp"}


@pytest.mark.parametrize("template", ["hazy/{name}_*.png", "hazy/{name}_*", "hazy/{name}_*.*"])
def test_a_star_gives_each_file_a_row(listed, template):
    first = listed("hr/0001.png hr/1400.png hr/9.png hazy/0001_0.8_0.2.png hazy/1400_1.png", "hr", template)
    assert first.rows == {
        "hazy 0001_0.8_0.2": "hazy/0001_0.8_0.2.png",
        "hazy 1400_1": "hazy/1400_1.png",
        "hazy 9": None,
    }
    later = listed("hazy/1400_10.png hazy/1400_2.png m/0001.png m/1400.png", "hr", template, mask="m")
    assert later.rows == first.rows | {"hazy 1400_10": "hazy/1400_10.png", "hazy 1400_2": "hazy/1400_2.png"}
    assert [pair.mask.url[-8:] for pair in later.pairs[:4]] == ["0001.png", *["1400.png"] * 3]


def test_a_star_does_not_cut_a_number(listed):
    found = listed("hr/1.png hr/12.png sr/1.png sr/12b.png sr/13.png", "hr", "sr/{name}*.png")
    assert (found.rows, found.named) == ({"sr 1": "sr/1.png", "sr 12_b": "sr/12b.png"}, ["sr/13.png"])


def test_a_star_as_a_folder(listed):
    found = listed("hr/a.png o/A/monday/a.png o/B/friday/a.png", "hr", "o/{method}/*/{name}.png")
    assert found.rows == {"A a": "o/A/monday/a.png", "B a": "o/B/friday/a.png"}
    with pytest.raises(RequestError, match=r"ambiguous.*field such as"):
        listed("o/A/sunday/a.png", "hr", "o/{method}/*/{name}.png")


def test_a_star_alone_selects_as_in_a_shell(listed):
    found = listed("hr/a.png hr/a.bmp sr/a_x4.png sr/a_x2.png", "hr/*.png", "sr/*_x4.png")
    assert (found.rows, found.count) == ({"sr a": "sr/a_x4.png"}, 0)


@pytest.mark.parametrize("location", ["o/s*r", "o/s*r/a*.png", "o/s*r/{name}*.png", "{method}/s*r/{name}*.png"])
def test_a_star_in_a_real_name(listed, location):
    found = listed("hr/a.png o/s*r/a*.png o/star/a*.png", "hr", location)
    assert [(pair.name, pair.reconstruction.url[-12:]) for pair in found.pairs] == [("a", "o/s*r/a*.png")]


def test_many_stars_are_quick(listed):
    start = time.process_time()
    found = listed(["hr/b.png", f"sr/{'a' * 200}-b.png", f"sr/{'a' * 200}.png"], "hr", f"sr/{'*a' * 30}-{{name}}.png")
    assert [pair.reconstruction.url[-7:] for pair in found.pairs] == ["a-b.png"]
    assert time.process_time() - start < 5
    with pytest.raises(RequestError, match="too many ways"):
        listed("", "hr", "sr/*{name}*{method}*{dataset}*{group}*.png")


@pytest.mark.parametrize(
    ("paths", "reference", "reconstruction"),
    [
        ("hr/0001.png hr/0002.png sr/0001_0.8_0.2.png sr/0002_0.9_0.1.png", "hr", "sr"),
        ("hr/1400.png sr/1400_1.png sr/1400_2.png", "hr", "sr"),
        ("hr/0001.png sr/0001_0.8_0.2.png", "hr/{name}.png", "sr/{name}.png"),
    ],
)
def test_a_refusal_suggests_a_star(listed, paths, reference, reconstruction):
    with pytest.raises(RequestError, match=r"\{name\}_\*\.png"):
        listed(paths, reference, reconstruction)


def test_no_star_is_suggested_where_it_cannot_help(listed):
    with pytest.raises(RequestError, match=r"^no names match[^*]*$"):
        listed("hr/cat.png sr/dog_1.png")
