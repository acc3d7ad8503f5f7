"""A method that lacks a variant which another has."""

import pytest

TEMPLATE = "o/{method}/{name}_*.png"


def paths(**methods):
    outputs = [f"o/{method}/{name}.png" for method, names in methods.items() for name in names.split()]
    return ["hr/7.png", "hr/8.png", *outputs]


def missing(found):
    assert all(pair.problem.status == "missing" for pair in found.pairs if not pair.reconstruction)
    return sorted(row for row, file in found.rows.items() if file is None)


@pytest.mark.parametrize("locations", [TEMPLATE, ["o/A/{name}_*.png", "o/B/{name}_*.png"]])
def test_each_method_lacks_what_the_other_has(listed, locations):
    found = listed(paths(A="7_1 7_2 8_1 8_2 8_3", B="7_1 7_2 7_3 8_1 8_2"), "hr", locations)
    assert missing(found) == ["A 7_3", "B 8_3"]
    assert len(found.rows) == 12
    (pair,) = (pair for pair in found.pairs if pair.identity.label == "B 8_3")
    assert "hr/8.png has no reconstruction 8_3 by B" in pair.problem.error


def test_a_reference_without_any_file_lacks_each_variant(listed):
    assert missing(listed(paths(A="7_1 7_2 8_1 8_2", B="7_1 7_2"), "hr", TEMPLATE)) == ["B 8_1", "B 8_2"]


def test_a_reference_that_no_method_has_keeps_its_one_row(listed):
    assert missing(listed(paths(A="7_1 7_2", B="7_1 7_2"), "hr", TEMPLATE)) == ["A 8", "B 8"]


@pytest.mark.parametrize(
    "methods",
    [
        {"A": "7_edsr 8_edsr", "B": "7_rcan 8_rcan"},
        {"A": "7_31.2 8_28.4", "B": "7_31.2 8_29.0"},
        {"A": "7_a 7_b 8_a 8_B", "B": "7_a 7_b 8_a 8_b"},
    ],
)
def test_a_methods_own_words_are_not_expected_of_others(listed, methods):
    assert missing(listed(paths(**methods), "hr", TEMPLATE)) == []


def test_scales_need_not_share_variants(listed):
    found = listed(paths(x2="7_1 7_2 8_1 8_2", x4="7_1 8_1"), "hr", "o/x{scale}/{name}_*.png")
    assert (len(found.rows), missing(found)) == (6, [])


def test_one_reference_has_variants_but_its_versions_are_free(listed):
    assert missing(listed(paths(A="7_1 7_2", B="7_1"), "hr/7.png", TEMPLATE)) == ["B 7_2"]
    found = listed("v/jpeg_10.png v/jpeg_50.png v/webp_10.png", "hr/7.png", "v/{method}_*.png")
    assert (len(found.rows), missing(found)) == (3, [])
