"""The docs' examples work, their links lead somewhere, and they name all that exists and no flag that does not."""

import ast
import doctest
import re
import shlex
import shutil
from collections import Counter
from importlib import import_module

import pytest

import srgauge
from kit import ROOT
from srgauge.analysis.limits import OptionNames
from srgauge.cli.parser import build_parser
from srgauge.core.metric import PSNR, SSIM
from srgauge.core.options import flag
from srgauge.metrics.measures import built_in
from srgauge.runs.history import read_history
from srgauge.runs.schema import table_schema

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Blocks marked sh or pycon are run, and toml and csv are saved for them.
# Blocks that need a cluster or other data are marked console or python.
BLOCK = re.compile(r"^```(sh|toml|csv|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
# A command line that starts with one of these takes flags of its own.
OTHER_PROGRAMS = re.compile(
    r"(\S*/)?(dask|docker|kubectl|pip|python[\d.]*|pytest|make|git|sbatch|srun|systemctl|micromamba|ffmpeg|gdal\w+|vips)\s"
)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples(page, tmp_path, command):
    assert command("demo").code == 0
    shutil.copytree(tmp_path / "demo-run/images", tmp_path, dirs_exist_ok=True)
    names = {}
    for kind, text in BLOCK.findall(page.read_text()):
        if kind in ("toml", "csv"):
            (tmp_path / ("job.toml" if kind == "toml" else "quoted.csv")).write_text(text)
        elif kind == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            names = example.globs
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
                expected = re.search(r"# exits (\d)", line)
                done = command(*arguments)
                assert (program, done.code) == ("srgauge", int(expected[1]) if expected else 0), (line, done.err)


def prose(page):
    return FENCE.sub("", page.read_text())


def spans(page):
    """The code within sentences and tables."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def block_lines(page):
    return [line for _, text in FENCE.findall(page.read_text()) for line in text.replace("\\\n", " ").splitlines()]


def anchors(page):
    """As GitHub makes them from headings. A repeated one is numbered."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in slugs.items() for repeat in range(count)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert list(filter(is_broken, re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)))) == []


def undocumented(names):
    """Those that are not a whole code span. A span may go on with a value or arguments, as in ``--tile N``."""
    documented = {re.split(r"[ (=]", span)[0].removeprefix("srgauge.") for page in PAGES for span in spans(page)}
    return sorted(set(names) - documented)


def flags_of(parser):
    return {spelling for action in parser._actions for spelling in action.option_strings if spelling.startswith("--")}


def all_flags():
    parser, commands = build_parser()
    return flags_of(parser).union(*map(flags_of, commands.values()))


def built_in_metrics():
    measures = (import_module(f"srgauge.metrics.measures.{name.replace('-', '_')}").MEASURE for name in built_in())
    return [PSNR, SSIM, *(metric for measure in measures for metric in measure.metrics)]


def limits_of(metrics):
    return {flag(name) for metric in metrics for name in OptionNames.of(metric)}


def row_flags():
    """The flags that a row can get. Each is set where its cause is found, so they are gathered from the source."""

    def is_flags(node):
        return ast.unparse(node).removeprefix("self.") == "flags"

    def setting_flags(tree):
        for node in ast.walk(tree):
            match node:
                case ast.Call(func=ast.Attribute(value=target, attr="add" | "append")) if is_flags(target):
                    yield from node.args
                case ast.FunctionDef(name=name) if name == "flags" or name.endswith("_flags"):
                    yield from (step for step in node.body if not isinstance(step, ast.Expr))
                case ast.FunctionDef(name="judge"):
                    yield from (key for part in ast.walk(node) if isinstance(part, ast.Dict) for key in part.keys)

    trees = (ast.parse(path.read_text()) for path in (ROOT / "pipeline").rglob("*.py") if path.parent.name != "cli")
    parts = (part for tree in trees for node in setting_flags(tree) for part in ast.walk(node))
    texts = {part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)}
    return {text for text in texts if re.fullmatch(r"[a-z_]+", text)}


def test_every_command_and_flag_is_documented():
    commands = build_parser()[1]
    words = [span.removeprefix("srgauge ").split()[0] for page in PAGES for span in spans(page) if span]
    assert sorted(set(commands) - set(words)) == []
    named = {spelling for page in PAGES for span in spans(page) for spelling in FLAG.findall(span)}
    assert sorted((all_flags() | limits_of([PSNR, SSIM])) - named - {"--help"}) == []


def test_every_column_is_documented(tmp_path):
    history = read_history(str(tmp_path / "none.parquet")).table
    assert undocumented([*table_schema().names, *history.column_names]) == []


def test_every_built_in_metric_is_documented():
    assert undocumented(built_in()) == []


def test_every_flag_of_a_row_is_documented():
    flags = row_flags()
    assert flags >= {"identical", "masked", "too_small", "lossy_reference", "off_budget"}  # one from each place
    assert undocumented(flags) == []


def test_every_public_name_is_documented():
    assert undocumented(srgauge.__all__) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_flag_in_the_docs_exists(page):
    """A limit is named after a built-in metric, after ``NAME``, or after a metric that the page itself defines."""
    text = page.read_text()
    own = ["NAME", *re.findall(r"""Metric\(\s*(?:name=)?["'](\w+)""", text)]
    limits = {limit.replace("psnr", name.replace("_", "-")) for limit in limits_of([PSNR]) for name in own}
    limits |= {limit.replace("--min-", "--max-").replace("-drop", "-rise") for limit in limits}
    known = all_flags() | limits_of(built_in_metrics()) | limits

    sentences = re.sub(r"`[^`]+`|\]\([^)]+\)", "", prose(page))
    found = set(FLAG.findall(sentences))
    for line in (*spans(page), *block_lines(page)):
        for step in re.split(r" (?:&&|\|) ", line.strip().removeprefix("$ ")):
            if OTHER_PROGRAMS.match(step):  # it may go on to run srgauge, as docker does
                step = step.partition(" srgauge ")[2]
            found.update(FLAG.findall(step))
    assert sorted(found - known) == []
