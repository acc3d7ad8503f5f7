"""What srgauge returns can be named by its users, and their editors and type checkers know it."""

import ast
import inspect
import re
import subprocess
import sys
import typing
from collections.abc import Mapping
from functools import cache

import pytest

import srgauge
from kit import dataset, image_pair
from project.public import NAMES, is_ours, members


@cache
def names_for_type_checkers(module_name):
    """A module's globals, with what it imports only under ``TYPE_CHECKING``."""
    module = sys.modules[module_name]
    names = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(node.body, []), module_name, "exec"), names)
    return names


def hints(value):
    return typing.get_type_hints(value, localns=names_for_type_checkers(value.__module__))


def declared_types():
    """The annotation of what each public function, method, property and field gives."""
    for name, value in NAMES.items():
        if not inspect.isclass(value):
            yield name, hints(value)["return"]
            continue
        yield from ((f"{name}.{field}", hint) for field, hint in hints(value).items() if not field.startswith("_"))
        for own, member in members(value).items():
            function = getattr(member, "fget", None) or getattr(member, "func", member)
            yield f"{name}.{own}", hints(function)["return"]


def classes_in(hint):
    yield typing.get_origin(hint) or hint
    for argument in typing.get_args(hint):
        yield from classes_in(argument)


def held_types(value, path):
    """The class of each public attribute of a real object, and so on down. Not every attribute is annotated."""
    yield path, type(value)
    if is_ours(type(value)):
        for name in dir(value) if type(value) in NAMES.values() else ():
            if not name.startswith("_") and not inspect.isroutine(attribute := getattr(value, name)):
                yield from held_types(attribute, f"{path}.{name}")
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from held_types(item, f"{path}[]")


def unexported(found):
    return {where: kind.__name__ for where, kind in found if is_ours(kind) and kind not in NAMES.values()}


def test_every_declared_type_is_exported():
    assert unexported((where, kind) for where, hint in declared_types() for kind in classes_in(hint)) == {}


def test_every_attribute_is_of_an_exported_type(tmp_path, evaluate):
    run = evaluate(*dataset(tmp_path, 2), metric="mae")
    srgauge.accept(run, tmp_path / "baseline.parquet")
    results = {
        "run": run,
        "summary": run.summary(),
        "verdict": srgauge.check(run, tmp_path / "baseline.parquet", min_psnr=99),
        "scores": srgauge.measure(*image_pair()),
    }
    assert unexported(found for name, value in results.items() for found in held_types(value, name)) == {}


def test_type_checkers_see_the_names_that_load_on_first_use():
    tree = ast.parse(inspect.getsource(srgauge))
    imported = [node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname]
    assert sorted(imported) == srgauge.__all__


SCRIPT = """\
import numpy as np
import srgauge

image = np.zeros((16, 16), np.uint8)
run = srgauge.evaluate("hr", "sr", "run", protocol="sr", scale=4, metric=["mae"])
reveal_type(run.scores)  # Table
reveal_type(run.summary().cells[0])  # Cell
reveal_type(run.summary().cells[0].statistics["psnr"].mean)  # float
reveal_type(srgauge.measure(image, image, crop=2))  # Scores
reveal_type(srgauge.measure(image, image).psnr)  # float
reveal_type(srgauge.check(run, min_psnr=30))  # Verdict
reveal_type(srgauge.check(run, min_psnr=30).passed)  # bool
srgauge.evaluate("hr", "sr", "run", protocl="sr")  # [call-arg]
srgauge.evaluate("hr", "sr", "run", scale="four")  # [arg-type]
srgauge.evaluat("hr", "sr", "run")  # [attr-defined]
"""


@pytest.mark.system
def test_a_users_script_gets_real_types(tmp_path):
    """mypy says what each line's comment does, and nothing about the other lines."""
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    found = re.findall(r"^script\.py:(\d+): (error: .*|note: Revealed .*)", done.stdout, re.MULTILINE)
    expected = [
        (str(number), line.partition("  # ")[2]) for number, line in enumerate(SCRIPT.splitlines(), 1) if "#" in line
    ]
    assert [number for number, _ in found] == [number for number, _ in expected], done.stdout + done.stderr
    for (_, message), (_, word) in zip(found, expected, strict=True):
        assert word in message
        assert not re.search(r"\bAny\b", message), message
