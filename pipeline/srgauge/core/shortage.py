"""Running out of memory or threads, as under ``ulimit -v``: avoid it, foresee it, and recognise it."""

import errno
import os
import sys

_MIB = 2**20
# Below this, native libraries abort or spin while they load, where Python cannot catch it.
_LEAST_ADDRESS_SPACE = 768 * _MIB
_M_ARENA_MAX = -8
_SIGNS = (
    "can't start new thread",
    "cannot allocate memory",
    "cannot map zero-fill pages",
    "failed to launch worker thread",
    "failed to map segment",
    "out of memory",
    "std::bad_alloc",
)


def address_space() -> int | None:
    """The limit on this process's address space, in bytes."""
    if sys.platform == "win32":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit


def economize() -> None:
    """Under a limit, keep this process and its children from reserving space that they will not use."""
    if address_space() is None:
        return
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", ARROW_IO_THREADS="1")  # Arrow heeds OpenMP's
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own allocator reserves 1 GiB
    if "MALLOC_ARENA_MAX" not in os.environ:  # glibc reserves 64 MiB for each thread
        import ctypes

        os.environ["MALLOC_ARENA_MAX"] = "1"
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_ARENA_MAX, 1)


def foreseen() -> str | None:
    """A message, if the limit is too low to start."""
    limit = address_space()
    return _message("too little memory") if limit is not None and limit < _LEAST_ADDRESS_SPACE else None


def explain(error: BaseException) -> str | None:
    """A message, if this exception, or one that led to it, comes from a lack of memory or threads."""
    cause: BaseException | None = error
    seen = set()
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        if isinstance(cause, MemoryError) or getattr(cause, "errno", None) == errno.ENOMEM:
            return _message("out of memory")
        if any(sign in str(cause).lower() for sign in _SIGNS):
            return _message("out of memory or threads")
        cause = cause.__cause__ or cause.__context__
    return None


def _message(problem: str) -> str:
    limit = address_space()
    if limit is None:
        return f"{problem}; use fewer --workers or a smaller --tile, or raise the limit on processes (ulimit -u)"
    return (
        f"{problem}: each process is limited to {limit // _MIB:,} MiB of address space; raise that limit (ulimit -v). "
        f"srgauge needs {_LEAST_ADDRESS_SPACE // _MIB:,} MiB to start, and more for large images"
    )
