"""Compile Numba source to machine code, and give its address.

Importing Numba and filling its registries takes longer than scoring a small dataset, and every worker would
pay for it. So where it has been tested, each variant is kept as a self-contained object file and loaded without
Numba. llvmlite calls that loader experimental, so elsewhere the same source runs through Numba's own ``cfunc``.
"""

import ctypes
import importlib
import logging
import os
import platform
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import llvmlite.binding as llvm

if TYPE_CHECKING:
    from numba.core.ccallback import CFunc

log = logging.getLogger("srgauge.compiler")

_TESTED_PLATFORMS = {("linux", "x86_64")}
_lock = threading.Lock()
_loaded: dict[tuple[object, ...], tuple[int, object]] = {}  # machine code stays mapped only while its owner lives


@cache
def address(module: str, *variant: object) -> int:
    """The address of the C function that ``module.build(*variant)`` describes.

    ``build`` returns a plain function and its Numba signature. Whatever it takes from outside its own folder
    and this one must come through ``variant``, or the cache would not notice a change.
    """
    with _lock:
        if (module, *variant) not in _loaded:
            if keeps_objects():
                from srgauge.native import objects

                _loaded[module, *variant] = objects.load(module, variant, processor(), compile_source)
            else:
                compiled = compile_source(module, variant)
                _loaded[module, *variant] = compiled.address, compiled
        return _loaded[module, *variant][0]


@cache
def function(module: str, *variant: object) -> Callable[[int], None]:
    """Such a function that takes the address of one record. The GIL is released while it works."""
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address(module, *variant))


def keeps_objects() -> bool:
    """Whether machine code is kept on disk. Setting ``SRGAUGE_NO_CACHE`` turns that off."""
    return (sys.platform, platform.machine()) in _TESTED_PLATFORMS and not os.environ.get("SRGAUGE_NO_CACHE")


@cache
def processor() -> tuple[str, str, str]:
    """Triple, name and features. Numba's own variables select another processor, as they do for Numba."""
    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name else llvm.get_host_cpu_features().flatten())
    return llvm.get_process_triple(), name or llvm.get_host_cpu_name(), features


def compile_source(module: str, variant: tuple[object, ...]) -> "CFunc":
    _announce()
    import numba

    from srgauge.native.intrinsics import FLAGS

    function, signature = importlib.import_module(module).build(*variant)
    compiled: CFunc = numba.cfunc(signature, **FLAGS)(function)
    return compiled


@cache
def _announce() -> None:
    how_often = "once" if keeps_objects() else "in each process"
    log.warning("compiling for this processor and this kind of image; it takes a few seconds, %s", how_often)
