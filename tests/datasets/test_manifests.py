from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kit import dataset, rows
from srgauge import RequestError
from srgauge.core.quantities import DataRange

CLEAN = (
    "reference,reconstruction,name,scale,camera\nhr/a.png,sr/00001_a.png,0801,4,007\nhr/b.png,sr/00002_b.png,0802,2,\n"
)
FILES = "hr/a.png hr/b.png sr/00001_a.png sr/00002_b.png"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=;\nMy pairs;;\n\n" + CLEAN.replace(",", ";").replace("reference", "Reference").replace("\n", ";\n;;;\n"),
        CLEAN.replace(",4,", ",4.0,").replace(",2,", ",x2,"),
        CLEAN.replace("/", "\\").replace(",4,", ",4E+00,"),
    ],
)
def test_a_manifest_from_a_spreadsheet_reads_like_a_clean_one(pairs, tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "m.csv").write_bytes(text.encode())
    clean = pairs(FILES, None, None, manifest="clean.csv")
    assert [(*pair.identity, pair.extras) for pair in clean] == [
        (None, "sr", 4, None, "0801", {"camera": "007"}),
        (None, "sr", 2, None, "0802", {"camera": None}),
    ]
    assert pairs("", None, None, manifest="m.csv") == clean


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"a,b\n1,2\n", "no header"),
        (b"reference,reconstruction,method\na,b,EDSR\nc,d,edsr\n", "'EDSR' and 'edsr'"),
        (b"reference,reconstruction\n", "no pairs"),
        (b"reference,reconstruction\na,b,c\n", "row 2 has more cells"),
        (b"reference,reconstruction,scale\na,b,2.5\n", "row 2 has the scale '2.5'"),
    ],
)
def test_unusable_manifests(pairs, tmp_path, data, words):
    (tmp_path / "m.csv").write_bytes(data)
    with pytest.raises(RequestError, match=words):
        pairs("", None, None, manifest="m.csv")


def test_a_pair_that_is_listed_twice_is_refused(tmp_path, evaluate):
    (tmp_path / "m.csv").write_text("reference,reconstruction\na.png,b.png\na.png,b.png\n")
    with pytest.raises(RequestError, match="would both be the row"):
        evaluate(None, None, manifest=tmp_path / "m.csv")


def test_a_parquet_manifest_carries_its_columns_into_the_scores(tmp_path, evaluate):
    dataset(tmp_path, 2)
    columns = {
        "reference": ["hr/000.png"] * 3,
        "reconstruction": ["sr/000.png", "sr/001.png", "sr/absent.png"],
        "iso": [100, 200, 400],
    }
    pq.write_table(pa.table(columns), tmp_path / "m.parquet")
    found = rows(evaluate(None, None, manifest=tmp_path / "m.parquet"))
    assert [(row["name"], row["status"], row["iso"]) for row in found] == [
        ("000", "ok", 100),
        ("001", "ok", 200),
        ("absent", "missing", 400),
    ]


@pytest.fixture
def data_range(pairs, tmp_path):
    def read(cell, delimiter=",", header="data_range"):
        lines = [["reference", "reconstruction", header], ["hr/a.png", "sr/a.png", f'"{cell}"']]
        (tmp_path / "m.csv").write_text("\n".join(delimiter.join(line) for line in lines))
        (pair,) = pairs("hr/a.png sr/a.png", None, None, manifest="m.csv")
        assert pair.extras == {}
        return pair.data_range

    return read


@pytest.mark.parametrize(
    ("cell", "delimiter", "expected"),
    [
        ("255", ",", DataRange(255)),
        ("255.0", ",", DataRange(255)),
        ("255,0", ";", DataRange(255)),
        ("2.345", ",", DataRange(2.345)),
        ("0,00021", ";", DataRange(0.00021)),
        ("0.255", ";", DataRange(0.255)),
        ("2,1E-04", "\t", DataRange(0.00021)),
        ("-1:1", ",", DataRange(1, -1)),
        ("-0,5:1,5", ";", DataRange(1.5, -0.5)),
        ("16:235", ",", DataRange(235, 16)),
        (" Reference ", ",", DataRange(None)),
        ("", ",", None),
    ],
)
def test_a_row_has_its_own_range(data_range, cell, delimiter, expected):
    assert data_range(cell, delimiter) == expected


@pytest.mark.parametrize("header", ["Data range", "data-range", "DataRange"])
def test_the_range_column_is_known_however_it_is_typed(data_range, header):
    assert data_range("4095", header=header) == DataRange(4095)


@pytest.mark.parametrize(
    ("cell", "delimiter", "words"),
    [
        ("65,535", ",", "write 65535 or 65.5350"),
        ("4.095", ";", "write 4095 or 4.0950"),
        ("-1,024:3071", ",", "thousands"),
        ("0,1", ";", "write 0.1 or 0:1"),
        ("0,255", ",", "0:255"),
        ("04:15:00", ",", "time of day"),
        ("0:01", ",", "time of day"),
        ("-1,1", ",", "LOW:HIGH"),
        ("0", ",", "above 0"),
        ("nan", ",", "above 0"),
        ("auto", ",", "or reference"),
    ],
)
def test_a_doubtful_range_is_refused_with_its_row(data_range, cell, delimiter, words):
    with pytest.raises(RequestError, match=f"row 2 has the data_range.*{words}"):
        data_range(cell, delimiter)


@pytest.mark.parametrize("cells", [[2.345, float("nan")], [Decimal("2.345"), None], ["2.345", ""]])
def test_ranges_in_parquet(pairs, tmp_path, cells):
    columns = {"reference": ["a.png", "b.png"], "reconstruction": ["c.png", "d.png"], "data_range": cells}
    pq.write_table(pa.table(columns), tmp_path / "m.parquet")
    assert [pair.data_range for pair in pairs("", None, None, manifest="m.parquet")] == [DataRange(2.345), None]


def test_default_names_follow_the_folders(pairs, tmp_path):
    (tmp_path / "m.csv").write_text("reference,reconstruction\nhr/c1/f.png,net/c1/f.png\nhr/c10/f.png,flat/g.png\n")
    assert [pair.identity for pair in pairs("", None, None, manifest="m.csv")] == [
        (None, "net", None, "c1", "c1/f"),
        (None, "flat", None, "c10", "c10/f"),
    ]


def test_a_zarr_group_is_not_called_absent(pairs, tmp_path):
    (tmp_path / "m.csv").write_text("reference,reconstruction\na.png,g.zarr\n")
    (pair,) = pairs("a.png g.zarr/.zgroup", None, None, manifest="m.csv")
    assert pair.problem.status == "error"
    assert "not one image" in pair.problem.error


def test_another_cell_shows_that_points_mark_fractions(pairs, tmp_path):
    (tmp_path / "m.csv").write_text("reference;reconstruction;data_range\na.png;c.png;2.345\nb.png;d.png;1.5\n")
    assert [pair.data_range for pair in pairs("", None, None, manifest="m.csv")] == [DataRange(2.345), DataRange(1.5)]


def test_a_stray_row_does_not_rename_the_others(pairs, tmp_path):
    (tmp_path / "m.csv").write_text("reference,reconstruction\nhr/a.png,sr/a.png\nTotal,\n")
    found = pairs("hr/a.png sr/a.png", None, None, manifest="m.csv")
    assert [(pair.name, pair.group, pair.problem is None) for pair in found] == [
        ("Total", None, False),
        ("a", None, True),
    ]


@pytest.mark.parametrize("column", ["psnr", "mae"])
def test_a_column_that_srgauge_writes_is_refused(tmp_path, evaluate, column):
    (tmp_path / "m.csv").write_text(f"reference,reconstruction,{column}\na.png,b.png,1\n")
    with pytest.raises(RequestError, match="writes itself"):
        evaluate(None, None, manifest=tmp_path / "m.csv", metric="mae")
