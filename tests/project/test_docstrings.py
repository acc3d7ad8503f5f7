"""Every public name explains itself in ``help``, with an example that works."""

import doctest
import inspect
import re
import shutil

import pytest

import srgauge
from kit import program
from project.public import NAMES, members
from srgauge.core import options, result_options

MEMBERS = {f"{name}.{own}": member for name, value in NAMES.items() for own, member in members(value).items()}
PROPERTIES = {name: member for name, member in MEMBERS.items() if not inspect.isroutine(member)}
CALLABLES = NAMES | {name: member for name, member in MEMBERS.items() if name not in PROPERTIES}


def docstring(value):
    """Its own. ``help`` would fall back on a base class's, which is about something else."""
    return inspect.cleandoc(value.__doc__ or "")


def examples(value):
    return doctest.DocTestParser().get_examples(docstring(value))


def described(value):
    """The names that open an entry, as in ``name: ...``, or are quoted as code. An example describes nothing."""
    text = docstring(value).partition("Example:")[0]
    return {*re.findall(r"^ +\*{0,2}(\w+):", text, re.MULTILINE), *re.findall(r"``(\w+)``", text)}


def parameters(value):
    """Of a function, or of a class that users construct with arguments of srgauge's."""
    if inspect.isclass(value) and not (value is srgauge.Metric or issubclass(value, srgauge.SrgaugeError)):
        return set()
    return set(inspect.signature(value).parameters) - {"self", "cls"}


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert program("demo", cwd=folder).returncode == 0
    return folder / "demo-run"


@pytest.fixture
def after_demo(demo_run, tmp_path, monkeypatch):
    """The working folder is the test's own, with a copy of the demo's run and, beside that, of its images."""
    shutil.copytree(demo_run, tmp_path / "demo-run")
    shutil.copytree(demo_run / "images", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", [name for name, value in (CALLABLES | PROPERTIES).items() if examples(value)])
def test_the_example_works(name, after_demo):
    text = docstring((CALLABLES | PROPERTIES)[name])
    example = doctest.DocTestParser().get_doctest(text, {"srgauge": srgauge}, name, filename=None, lineno=None)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome.attempted
    assert not outcome.failed, "".join(report)


def test_every_name_and_method_has_an_example():
    assert [name for name, value in CALLABLES.items() if not examples(value)] == []


def test_every_property_has_a_docstring():
    assert [name for name, value in PROPERTIES.items() if not docstring(value)] == []


def test_every_parameter_is_described():
    lacking = {name: parameters(value) - described(value) for name, value in CALLABLES.items()}
    assert {name: names for name, names in lacking.items() if names} == {}


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("evaluate", options.ScoreOptions),
        ("compare_codecs", options.CodecOptions),
        ("explain", options.ExplainOptions),
        ("run_job", options.JobOptions),
        ("check", options.GateOptions),
        ("compare", result_options.CompareOptions),
        ("figure", result_options.FigureOptions),
        ("measure", options.ArrayOptions),
    ],
)
def test_help_lists_every_option(name, group):
    assert set(options.declared(group)) - described(NAMES[name]) == set()
