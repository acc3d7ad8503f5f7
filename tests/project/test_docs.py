"""The docs' examples are run, page by page, in a folder where the demo has been."""

import doctest
import re
import shlex
import shutil

import pytest

import srgauge
from kit import ROOT
from srgauge.core import options
from srgauge.runs.schema import COLUMNS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Blocks marked sh, toml or pycon are run. Blocks that need a cluster or other data are marked console or python.
BLOCK = re.compile(r"^```(sh|toml|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples(page, tmp_path, command):
    assert command("demo").code == 0
    shutil.copytree(tmp_path / "demo-run/images", tmp_path, dirs_exist_ok=True)
    names = {}
    for kind, text in BLOCK.findall(page.read_text()):
        if kind == "toml":
            (tmp_path / "job.toml").write_text(text)
        elif kind == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            names = example.globs
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                expected = re.search(r"# exits (\d)", line)
                done = command(*arguments)
                assert (program, done.code) == ("srgauge", int(expected[1]) if expected else 0), (line, done.err)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_every_option_column_and_public_name_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    groups = (options.ScoreOptions, options.CodecOptions, options.GateOptions, options.VerdictOptions)
    words = [
        *(f"`{options.flag(name)}" for group in groups for name in options.declared(group)),
        *(f"`{name}`" for name in COLUMNS),
    ]
    assert [word for word in (*words, *srgauge.__all__) if word not in text] == []
    assert all(hasattr(srgauge, name) for name in srgauge.__all__)
