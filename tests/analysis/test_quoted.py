"""Rows that are quoted from other papers."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import srgauge
from srgauge.analysis.quoted import Quoted
from srgauge.core.metric import PSNR, SSIM

CLEAN = """\
method,dataset,scale,psnr,ssim
SRCNN,Set5,2,36.66,0.9542
SRCNN,Set14,2,32.45,0.9067
EDSR,Set5,2,38.11,0.9602
EDSR,Set14,2,33.92,
EDSR,Set5,4,32.46,0.8968
"""
ACROSS = """\
SRCNN,x2,36.66,0.9542,32.45,0.9067
EDSR,x2,38.11,0.9602,33.92,-
EDSR,x4,32.46,0.8968,,
"""
SAVED = {
    "excel": ("\ufeff" + CLEAN.replace("\n", ",,\r\n") + ",,,,,,\r\n").encode(),
    "decimal commas": ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "pandas": "".join(f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())).encode(),
    "typed": """\
From their papers

Model , Data set, Scale, PSNR (dB) \u2191, SSIM\u2191, Year
 SRCNN , set5, \u00d72, "36,66", .9542, 2014
, SET 14, , 32.45 dB, 0.9067
Model , Data set, Scale, PSNR (dB) \u2191, SSIM\u2191, Year
EDSR,Set5,2x,**38.11**,\\textbf{0.9602}
EDSR,Set14,2.0,33.92\u00b10.02,N/A
EDSR,Set5,X4,32.46\u00a0,0.8968
EDSR,Set14,4,\u2013,\u2014
""".encode(),
    "across": f"Method,Scale,Set5 PSNR,Set5_ssim,PSNR (Set14),Set14 SSIM\n{ACROSS}".encode(),
    "datasets above": f",,Set5,,Set14,\nMethod,Scale,PSNR,SSIM,PSNR,SSIM\n{ACROSS}".encode(),
    "metrics below": f"Method,Scale,Set5,,Set14,\n,,PSNR,SSIM,PSNR,SSIM\n{ACROSS}".encode(),
    "slashes": b"""\
| Scale | Method | Set5 | Set14 (PSNR/SSIM) |
|---|---|---|---|
| x2 | SRCNN | 36.66 / 0.9542 | 32.45/0.9067 |
|    | EDSR | 38.11/0.9602 | 33.92/- |
| x4 | EDSR | 32.46/0.8968 | -/- |
""",
    "scales across": b"""\
Method,Set5 x2,Set14 x2,Set5 x4
SRCNN,36.66/0.9542,32.45/0.9067,
EDSR,38.11/0.9602,33.92/n/a,32.46/0.8968
""",
}


@pytest.fixture
def run(scored):
    labels = [(dataset, scale) for dataset in ("Set5", "Set14") for scale in (2, 4)]
    return scored(
        [
            {"method": method, "dataset": dataset, "scale": scale, "psnr": psnr, "ssim": 0.95}
            for method, psnr in (("Ours", 37.0), ("bicubic", 28.0))
            for dataset, scale in labels
        ]
    )


@pytest.fixture
def quoting(tmp_path):
    def summary(run, data, **options):
        (tmp_path / "quoted.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        return run.summary(quoted=tmp_path / "quoted.csv", **options)

    return summary


def test_quoted_rows_are_marked_and_ranked(run, quoting):
    summary = quoting(run, CLEAN, metric=["psnr", "ssim"])
    assert summary.format("markdown").splitlines()[4:11] == [
        "| bicubic | \u00d72 | 28.00 | 0.9500 | 28.00 | **0.9500** |",
        "| SRCNN\u2021 | \u00d72 | 36.66 | *0.9542* | 32.45 | *0.9067* |",
        "| EDSR\u2021 | \u00d72 | **38.11** | **0.9602** | *33.92* | - |",
        "| Ours | \u00d72 | *37.00* | 0.9500 | **37.00** | **0.9500** |",
        "| bicubic | \u00d74 | 28.00 | **0.9500** | *28.00* | **0.9500** |",
        "| EDSR\u2021 | \u00d74 | *32.46* | *0.8968* | - | - |",
        "| Ours | \u00d74 | **37.00** | **0.9500** | **37.00** | **0.9500** |",
    ]
    assert all("\u2021 Quoted" in summary.format(style) for style in ("text", "markdown", "latex"))
    assert summary.table["quoted"].to_pylist()[:4] == [False, True, True, False]


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved(run, quoting, way):
    assert quoting(run, SAVED[way]).format("csv") == quoting(run, CLEAN).format("csv")


def test_a_summary_can_be_quoted(run, quoting):
    cells = quoting(run, run.summary().format("csv")).cells
    assert [cell.psnr for cell in cells if cell.quoted] == [cell.psnr for cell in cells if not cell.quoted]


def test_labels_that_are_left_out_or_unknown(run, quoting):
    summary = quoting(run, "method,psnr,lpips\nOurs,36.9,0.1", dataset="Set5", scale=4, method="Ours")
    assert [(cell.column, cell.quoted, cell.best_psnr) for cell in summary.cells] == [
        ("Set5 x4", True, False),
        ("Set5 x4", False, True),
    ]
    assert summary.notes == ["These columns of quoted.csv are no metric of the run, and are left out: lpips."]
    summary = quoting(run, "method,scale,B100 PSNR,Set5 MS-SSIM,Set5 PSNR/SSIM/LPIPS\nEDSR,2,32.32,0.99,1/1/1")
    assert (summary.datasets, summary.notes[1]) == (
        ["Set5", "Set14", "B100"],
        "There are only quoted scores for B100 x2.",
    )


def test_an_incomplete_mean_is_not_ranked_against_a_quoted_one(scored, quoting):
    run = scored([{"name": "a", "psnr": 40}, {"name": "b", "status": "missing", "psnr": None}])
    assert not run.summary().cells[0].partial
    own = quoting(run, "method,psnr\nEDSR,30").cells[1]
    assert (own.partial, own.best_psnr) == (True, False)
    with pytest.raises(srgauge.RequestError, match="score them with dataset="):
        quoting(run, "method,dataset,psnr\nEDSR,Set5,30")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", "has no header"),
        (CLEAN.partition("\n")[2], "has no header"),
        (CLEAN.partition("\n")[0], "holds no scores"),
        ("method,score\na,1", "no column for a metric"),
        ("method,model,psnr\na,b,1", "two columns for the method"),
        ("method,scale,psnr\na,2,30", "row 2 names no dataset, and the run has several"),
        (CLEAN + "EDSR,set5,x4,32.5,", "row 7 gives Set5 EDSR x4 a second PSNR"),
        (CLEAN + ",,,31.11,0.88", "row 7 names no method"),
        (CLEAN + "a,Set5,2,32,46,0,8968", "row 7 has more cells"),
        (CLEAN + "a,Set5,2,Mai 32,0.9", "row 7 has 'Mai 32' for PSNR"),
        (CLEAN + "a,Set5,2,30 31,0.9", "row 7 has '30 31' for PSNR"),
        (CLEAN + "a,Set5,2,0.9,32", "the SSIM 32, which is better than a perfect 1"),
        (CLEAN + "a,Set5,1.5,30,0.9", "the scale '1.5'"),
        ("method,dataset,scale,protocol,psnr\na,Set5,2,sr,30", "the protocol 'sr', which the run lacks"),
        (CLEAN.replace(",2,", ",\u00d72,").encode("cp1252"), "CSV UTF-8"),
        pytest.param(CLEAN * 9000, "at most 1 MiB", id="large"),
    ],
)
def test_what_is_doubtful_is_refused(run, quoting, data, words):
    with pytest.raises(srgauge.RequestError, match=words):
        quoting(run, data)


CELLS = st.sampled_from(["method", "scale", "PSNR", "Set5", "Set5 x2 SSIM", "", "2", "1/0.5", '"', "-", "\0", "x9/"])


@given(st.lists(st.lists(CELLS, max_size=5), max_size=5))
def test_any_table_is_read_or_refused(tmp_path, rows):
    (tmp_path / "any.csv").write_text("\n".join(map(",".join, rows)))
    with contextlib.suppress(srgauge.RequestError):
        scores = Quoted(str(tmp_path / "any.csv"), (PSNR, SSIM))._scores
        assert all(one.labels["method"] and one.value in (0.5, 1, 2) for one in scores)
