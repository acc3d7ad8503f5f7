"""Compile Numba source to machine code once, and load it afterwards without importing Numba.

Importing Numba and filling its registries takes longer than scoring a small dataset, and every
worker would pay for it. So each variant is kept as a self-contained object file. Its name covers
the source and the processor, and it is written by rename, which makes one cache safe for many
workers and for unlike nodes. Nothing is written into the installation.
"""

import contextlib
import importlib
import importlib.util
import logging
import os
import threading
import uuid
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import platformdirs
import xxhash

log = logging.getLogger("srgauge.compiler")

_ENTRY = "entry"
_lock = threading.Lock()
_libraries: dict[str, Any] = {}  # machine code stays mapped only while its library is referenced


@cache
def address(module: str, *variant: object) -> int:
    """The address of the C function that ``module.build(*variant)`` describes.

    ``build`` returns a plain function and its Numba signature.
    """
    name = xxhash.xxh3_128_hexdigest(repr((_source_hash(module), variant, processor())).encode())
    with _lock:
        if name not in _libraries:
            code = _cached(name) or _store(name, _compile(module, variant))
            linker = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            _libraries[name] = linker.export_symbol(_ENTRY).link(_jit(), name)
    return int(_libraries[name][_ENTRY])


def cache_folder() -> Path:
    """Where machine code is kept."""
    return Path(os.environ.get("SRGAUGE_CACHE_DIR") or platformdirs.user_cache_dir("srgauge"))


@cache
def _source_hash(module: str) -> str:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    files = [Path(spec.origin), *sorted(Path(__file__).parent.glob("*.py"))]
    return xxhash.xxh3_128_hexdigest(b"".join(file.read_bytes() for file in files))


@cache
def processor() -> tuple[str, str, str]:
    """Triple, name and features. Numba's own variables select another processor, as they do for Numba."""
    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name else llvm.get_host_cpu_features().flatten())
    return llvm.get_process_triple(), name or llvm.get_host_cpu_name(), features


@cache
def _jit() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(suppress_errors=True)


def _cached(name: str) -> bytes | None:
    try:
        stored = (cache_folder() / name).read_bytes()
    except OSError:
        return None
    code, digest = stored[:-16], stored[-16:]
    return code if xxhash.xxh3_128_digest(code) == digest else None


def _store(name: str, code: bytes) -> bytes:
    with contextlib.suppress(OSError):  # without a writable cache, each process compiles for itself
        cache_folder().mkdir(parents=True, exist_ok=True)
        partial = cache_folder() / f"{uuid.uuid4().hex}.partial"
        partial.write_bytes(code + xxhash.xxh3_128_digest(code))
        partial.replace(cache_folder() / name)
    return code


@cache
def _announce() -> None:
    log.warning("compiling for this processor and this kind of image; it takes a few seconds, once")


def _compile(module: str, variant: tuple[object, ...]) -> bytes:
    _announce()
    import numba

    from srgauge.native.intrinsics import FLAGS

    function, signature = importlib.import_module(module).build(*variant)
    compiled = numba.cfunc(signature, **FLAGS)(function)
    code = llvm.parse_assembly(compiled.inspect_llvm())
    for value in (*code.functions, *code.global_variables):
        if value.name == compiled.native_name:
            value.name = _ENTRY
        elif not value.is_declaration:
            value.linkage = "internal"
    triple, name, features = processor()
    machine = llvm.Target.from_triple(triple).create_target_machine(name, features, opt=3, reloc="pic")
    # Numba's wrapper reports exceptions through Numba's own runtime. These functions raise none, and
    # once they are internal the optimiser can see that and drop the calls.
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(code, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(code))
