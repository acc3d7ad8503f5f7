"""What ``import srgauge`` offers."""

import inspect
from functools import cached_property

import srgauge

NAMES = {name: getattr(srgauge, name) for name in srgauge.__all__}


def is_ours(kind):
    return inspect.isclass(kind) and kind.__module__.partition(".")[0] == "srgauge"


def members(value):
    """The public methods and properties of a class, with those that it inherits from srgauge's other classes."""
    owners = filter(is_ours, reversed(value.__mro__)) if inspect.isclass(value) else ()
    kinds = (property, cached_property, classmethod, staticmethod)
    return {
        name: getattr(value, name)
        for owner in owners
        for name, member in vars(owner).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, kinds))
    }
