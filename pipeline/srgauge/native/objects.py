"""Keep machine code as object files, and load them with llvmlite alone.

A file's name covers the source, the compilers and the processor, and it is written by rename. That makes one
cache safe for many workers and for unlike nodes. Nothing is written into the installation.
"""

import contextlib
import importlib.util
import os
import uuid
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import llvmlite
import llvmlite.binding as llvm
import platformdirs
import xxhash

if TYPE_CHECKING:
    from numba.core.ccallback import CFunc

_ENTRY = "entry"

Variant = tuple[object, ...]
Processor = tuple[str, str, str]


def load(
    module: str, variant: Variant, processor: Processor, compile_source: Callable[[str, Variant], "CFunc"]
) -> tuple[int, object]:
    """A variant's address, and the library that keeps it mapped."""
    identity = _source_hash(module), _compilers(), module, variant, processor
    name = xxhash.xxh3_128_hexdigest(repr(identity).encode())
    code = _cached(name) or _store(name, _as_object(compile_source(module, variant), processor))
    linker = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    library = linker.export_symbol(_ENTRY).link(_jit(), name)
    return int(library[_ENTRY]), library


def cache_folder() -> Path:
    return Path(os.environ.get("SRGAUGE_CACHE_DIR") or platformdirs.user_cache_dir("srgauge"))


@cache
def _source_hash(module: str) -> str:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    sources = [file for folder in (spec.origin, __file__) for file in sorted(Path(folder).parent.glob("*.py"))]
    return xxhash.xxh3_128_hexdigest(b"".join(file.read_bytes() for file in sources))


@cache
def _compilers() -> tuple[str, str]:
    return metadata.version("numba"), llvmlite.__version__


@cache
def _jit() -> llvm.LLJIT:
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


def _as_object(compiled: "CFunc", processor: Processor) -> bytes:
    code = llvm.parse_assembly(compiled.inspect_llvm())
    for value in (*code.functions, *code.global_variables):
        if value.name == compiled.native_name:
            value.name = _ENTRY
        elif not value.is_declaration:
            value.linkage = "internal"
    triple, name, features = processor
    machine = llvm.Target.from_triple(triple).create_target_machine(name, features, opt=3, reloc="pic")
    # Numba's wrapper reports exceptions through Numba's own runtime. These functions raise none, and
    # once they are internal the optimiser can see that and drop the calls.
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(code, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(code))
