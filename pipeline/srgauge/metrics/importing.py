"""Find the ``Metric`` that ``MODULE:OBJECT`` names."""

import importlib
import importlib.util
import sys
import threading
from functools import reduce
from pathlib import Path
from types import ModuleType

import xxhash

from srgauge.core.metric import Metric

_lock = threading.RLock()


def import_metric(reference: str, folder: str) -> Metric:
    """A file in ``folder`` comes before a module of the same name on Python's path. This runs the user's code."""
    name, _, path = reference.partition(":")
    with _lock:
        module = _module(name.removesuffix(".py"), folder)
    found = reduce(getattr, path.split("."), module)
    if not isinstance(found, Metric):
        raise TypeError(f"it is a {type(found).__name__}")
    return found


def _module(name: str, folder: str) -> ModuleType:
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that no file there can stand in for a library
    if name not in sys.modules:
        importlib.invalidate_caches()  # the file may be newer than Python's listing of its folder
    file = Path(folder, f"{name}.py")
    if name.isidentifier() and file.is_file():
        spec = importlib.util.find_spec(name)
        if not (spec and spec.origin and Path(spec.origin).resolve() == file.resolve()):
            return _under_its_own_name(file)
    return importlib.import_module(name)


def _under_its_own_name(file: Path) -> ModuleType:
    """For a file whose name a library has taken, or another job's module."""
    name = f"{file.stem}_{xxhash.xxh3_64_hexdigest(bytes(file))}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
