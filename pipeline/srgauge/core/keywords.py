"""Errors are written with the command line's flags. On their way to a Python caller, those become keywords."""

import contextlib
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from srgauge.core import options
from srgauge.core.errors import SrgaugeError

# A command in backticks is meant for a shell, and dashes within a path are the user's own.
_SPELT_FOR_A_SHELL = re.compile(
    r"`[^`]*`|(?<![^\s(])(?:(?P<argument>REFERENCE|RECONSTRUCTION)|--(?P<flag>[a-z][a-z0-9-]*))(?![\w/=-]|\.\w)"
    r"(?P<value> (?!--|REFERENCE|RECONSTRUCTION)[\w:-]+(?:(?:,| or) (?!--)[\w-]+)*)?"
)
_RENAMED = {"format": "style"}
_FREE_VALUES = {"data_range": {"LOW:HIGH": "(low, high)"}, "maps": {"all": "'all'", "none": "'none'"}}

_keeps_flags = ContextVar("keeps_flags", default=False)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@contextlib.contextmanager
def keeping_flags() -> Iterator[None]:
    """For the command line, which calls the same functions."""
    token = _keeps_flags.set(True)
    try:
        yield
    finally:
        _keeps_flags.reset(token)


def names_keywords(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For each public function and method that can fail."""

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except SrgaugeError as error:
            if not _keeps_flags.get():
                error.args = (_SPELT_FOR_A_SHELL.sub(_as_keyword, str(error)),)
            raise

    return call


def _as_keyword(match: re.Match[str]) -> str:
    following = match["value"] or ""
    if not match["flag"]:
        return match["argument"].lower() + following if match["argument"] else match[0]
    name = match["flag"].replace("-", "_")
    option = (options.declared(options.ScoreOptions) | options.declared(options.GateOptions)).get(name)
    if option and option.kind is bool:
        return f"{name}=True{following}"
    values = {choice: repr(choice) for choice in option.choices} if option else {}
    values |= _FREE_VALUES.get(name, {})
    if following.strip().partition(" ")[0].rstrip(",") in values:
        following = re.sub(r"[\w:-]+", lambda word: values.get(word[0], word[0]), following.strip())
    return f"{_RENAMED.get(name, name)}={following}"
