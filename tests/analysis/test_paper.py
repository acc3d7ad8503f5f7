"""The table of a paper: its layout, its order and its marks."""

import itertools
import re
import subprocess

import pytest

import srgauge
from kit import dataset
from srgauge.render import latex


def grid(text):
    """The typeset cells of each block."""
    blocks = "\n".join(line for line in text.splitlines() if not line.startswith("%")).split("\\hline")[1:-1]
    return [
        [[cell.strip() for cell in line[:-2].split("&")] for line in block.strip().splitlines()] for block in blocks
    ]


def benchmark(methods=("a", "b", "c")):
    labels = itertools.product(("Set14", "Set5", "BSD100", "Urban100"), enumerate(methods), (2, 3, 10))
    return [
        {"dataset": name, "method": method, "scale": scale, "psnr": 30 + place - scale, "ssim": 0.9, "mae": 1 + place}
        for name, (place, method), scale in labels
    ]


def test_a_block_for_each_scale_with_datasets_across(scored):
    text = scored(benchmark()).summary(metric=["psnr", "mae"]).format("latex")
    (across, headings), *blocks = grid(text)
    assert re.findall(r"multicolumn\{2\}\{c\}\{(\w+)\}", str(across)) == ["BSD100", "Set5", "Set14", "Urban100"]
    assert headings == ["Method", "Scale", *[r"PSNR$\uparrow$", r"MAE$\downarrow$"] * 4]
    assert [block[0][1] for block in blocks] == [r"$\times$2", r"$\times$3", r"$\times$10"]
    assert blocks[0] == [
        ["a", r"$\times$2", *["28.00", r"\textbf{1.000}"] * 4],
        ["b", r"$\times$2", *[r"\underline{29.00}", r"\underline{2.000}"] * 4],
        ["c", r"$\times$2", *[r"\textbf{30.00}", "3.000"] * 4],
    ]
    outside = re.sub(r"\\begin\{tabular\}.*\\end\{tabular\}", "", text, flags=re.DOTALL)
    assert all(line.startswith("%") for line in outside.splitlines())


def test_means_that_print_alike_share_a_place(scored):
    psnrs = {"a": 30.004, "b": 29.996, "c": 29.5, "d": 29.501, "e": 20}
    cells = scored([{"method": name, "psnr": psnr} for name, psnr in psnrs.items()]).summary().cells
    assert [(cell.best_psnr, cell.second_psnr) for cell in cells] == [
        *[(True, False)] * 2,
        *[(False, True)] * 2,
        (False, False),
    ]


def test_numbers_sort_as_numbers(scored):
    names = ["bicubic", "-2", "-1", "Alpha", "epoch2", "Epoch10", "lr1e-5", "lr1e-4", "lr0.25", "lr0.5", "zeta"]
    summary = scored([{"method": name} for name in sorted(names)]).summary()
    assert summary.methods == [cell.method for cell in summary.cells] == names


@pytest.mark.parametrize(
    ("locations", "methods"),
    [
        (["ours", "all/n10", "all/bicubic", "all/n2"], ["ours", "n10", "bicubic", "n2"]),
        ({"z": "ours", "y": "all/n2", "bicubic": "all/bicubic"}, ["z", "y", "bicubic"]),
        (["all/{method}/{name}.png", "a[1]"], ["bicubic", "n2", "n10", "a[1]"]),
        (["ours", "all/{method}", "a[1]"], ["bicubic", "ours", "n2", "n10", "a[1]"]),
    ],
)
def test_methods_keep_the_order_of_the_command(tmp_path, evaluate, monkeypatch, locations, methods):
    dataset(tmp_path, 2, [(name, 5) for name in ("ours", "a[1]", "all/n2", "all/n10", "all/bicubic")], (16, 16))
    (tmp_path / "ours/000.png").unlink()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("srgauge.storage.spool.ROWS", 1)
    summary = evaluate("hr", locations, maps="none").summary()
    assert summary.methods == [cell.method for cell in summary.cells] == methods
    assert [row[0].replace("{[}1{]}", "[1]") for row in grid(summary.format("latex"))[1]] == methods


def test_datasets_keep_the_order_of_a_job_and_of_the_runs(tmp_path, client, command, evaluate):
    names = ["Urban100", "Set14", "Set5"]
    for side, name in enumerate(names, 16):
        evaluate(*dataset(tmp_path / name, 1, shape=(side, side)), f"runs/{name}", maps="none")
    inputs = (
        f'[[inputs]]\ndataset = "{name}"\nreference = "{name}/hr"\nreconstruction = "{name}/sr"' for name in names
    )
    (tmp_path / "job.toml").write_text("\n".join(['output = "run"', *inputs]))
    assert srgauge.run_job(tmp_path / "job.toml", client=client).run.summary().datasets == names
    printed = command("summary", *(f"runs/{name}" for name in names), "--format", "markdown").out
    assert re.findall(r"(\w+) PSNR\W \|", printed) == names


def test_a_method_that_only_one_dataset_has_keeps_its_place(tmp_path, client):
    job = ['output = "run"']
    for name, methods in (("Set5", "zya"), ("B100", "zy")):
        hr, *folders = dataset(tmp_path / name, 1, [(method, 5) for method in methods], (16, 16))
        job.append(f"[[inputs]]\ndataset = '{name}'\nreference = '{hr}'\nreconstruction = {list(map(str, folders))}")
    (tmp_path / "job.toml").write_text("\n".join(job))
    assert srgauge.run_job(tmp_path / "job.toml", client=client).run.summary().methods == ["z", "y", "a"]


def test_a_manifest_gives_its_order(tmp_path, evaluate):
    dataset(tmp_path, 2, (("z", 3), ("a", 6)), (16, 16))
    lines = [f"hr/00{n}.png,{method}/00{n}.png,{name}" for n, name in ((1, "Set5"), (0, "B100")) for method in "za"]
    (tmp_path / "pairs.csv").write_text("\n".join(["reference,reconstruction,dataset", *lines]))
    summary = evaluate(None, None, manifest=tmp_path / "pairs.csv", maps="none").summary()
    assert (summary.methods, summary.datasets) == (["z", "a"], ["Set5", "B100"])


def test_choosing_what_is_shown(scored, command):
    scored(benchmark())
    chosen = "--method b --method a --dataset Set14 --dataset BSD100 --scale 10 --scale 2 --metric MAE --format latex"
    (across, _), *blocks = grid(command("summary", "scores.parquet", *chosen.split()).out)
    assert across[2:] == [r"\multicolumn{1}{c}{Set14}", r"\multicolumn{1}{c}{BSD100}"]
    assert blocks == [
        [["b", scale, *[r"\underline{2.000}"] * 2], ["a", scale, *[r"\textbf{1.000}"] * 2]]
        for scale in (r"$\times$10", r"$\times$2")
    ]
    scored([{"method": "a", "scale": 2}, {"method": "b", "scale": 4}], "sparse")
    for arguments, words in (
        ("scores.parquet --method a --method d", "no method 'd'; choose from a, b, c"),
        ("scores.parquet --scale 4", "choose from 2, 3, 10"),
        ("scores.parquet --protocol sr", "choose from standard"),
        ("scores.parquet --metric lpips", "choose from mae, psnr, ssim"),
        ("sparse.parquet --dataset Set5", "no pair has a dataset"),
        ("sparse.parquet --method a --scale 4", "no pair of the run fits --scale and --method"),
    ):
        done = command("summary", *arguments.split())
        assert (done.code, words in done.err) == (2, True), done.err


def test_flags_are_named_and_cautions_are_not_hidden(scored, command):
    flags = {"0": ["masked"], "1": ["masked", "out_of_range"], "2": []}
    rows = [{"method": "a", "name": name, "flags": own} for name, own in flags.items()]
    summary = scored([*rows, {"method": "b", "name": "0", "flags": ["alpha"]}]).summary()
    assert re.search(r"Worst by SSIM\n.* 2 \(masked 2, out_of_range 1\) .*\n.* 1 \(alpha\) ", str(summary))
    assert "% b (standard): of 1 pairs, 1 flagged (alpha)." in summary.format("latex")
    assert "cover different images" in command("summary", "scores.parquet", "--format", "latex").err


def test_a_flat_table_for_pandas(scored):
    frame = scored(benchmark()).summary().table.to_pandas()
    assert frame.pivot(index="method", columns=["scale", "dataset"], values="psnr").loc["b", (3, "Set5")] == 28
    assert [frame[name].dtype.kind for name in ("scale", "psnr_std", "best_mae", "scored")] == list("ifbi")


def test_a_notebook_shows_the_table_and_names_stay_text(scored):
    page = scored(benchmark(("<script>", "$x$", "c"))).summary()._repr_html_()
    assert (page.count("<tbody"), page.count("<b>"), page.count("<u>")) == (3, 12 * 5, 12 * 2)
    assert ("<script>" in page, "&lt;script&gt;" in page, "$x$" in page) == (False, True, False)


def test_names_in_latex():
    assert latex.text("\u03b1\u0394\u03a1\u00b5 e\u0301\u00b2 a--b \u4e2d") == (
        r"$\alpha$$\Delta$P$\mu$ \'{e}\textsuperscript{2} a-{}-b (U+4E2D)"
    )


def typeset(folder, table):
    (folder / "table.tex").write_text(table, encoding="utf-8")
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\pdfpagewidth=90cm\pagestyle{empty}\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Missing character" not in (folder / "paper.log").read_text(errors="replace")
    return subprocess.run(["pdftotext", "-raw", "paper.pdf", "-"], cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.system
def test_pdflatex_typesets_the_table_and_nothing_else(scored, tmp_path):
    methods = ["\u03b2-net \u03bb=0.5", r"[a]&50%#1{b}\input{x}$^~_<|>", "*^^M\n\\bye", "\u4e2d"]
    rows = [row | {"dataset": f"\u0393 {row['dataset']}&"} for row in benchmark(methods)]
    rows[0] |= {"psnr": float("inf"), "flags": ["identical"]}
    rows[1] |= {"status": "missing", "psnr": None, "ssim": None, "mae": None}
    (tmp_path / "quoted.csv").write_text("method,dataset,scale,psnr\nEDSR,\u0393 Set5&,2,38.11", encoding="utf-8")
    text = typeset(tmp_path, scored(rows).summary(quoted=tmp_path / "quoted.csv").format("latex"))
    for words in (
        "\u03b2-net \u03bb=0.5",
        r"[a]&50%#1{b}\input{x}$",
        "<|>",
        "\u0393 Set14&",
        "38.11",
        "\u2021",
        "U+4E2D",
    ):
        assert words in text
    assert not re.search("Protocol|Means|pairs|Quoted", text)


@pytest.mark.system
def test_pdflatex_typesets_any_character(tmp_path):
    codes = [*range(0x530), *range(0x1D00, 0x2300), *range(0xFB00, 0xFB10), *range(0xFF00, 0xFF60), 0x1D6FC, 0x1F600]
    lines = (rf"{latex.text(2 * chr(code))} \textbf{{{latex.text(chr(code))}}}\par" for code in codes)
    assert "(U+0416)" in typeset(tmp_path, "\n".join(lines))
