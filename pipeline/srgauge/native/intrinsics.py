"""The few operations that the kernels need and Numba lacks: raw pointers and calls by address."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

# No fast-math: sums keep their order and NaN keeps its meaning. No runtime: nothing here allocates.
FLAGS = {"error_model": "numpy", "_nrt": False}

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
inline: _Decorator = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **FLAGS)
intrinsic: _Decorator = numba_intrinsic(prefer_literal=True)


@intrinsic
def pointer(typer: Any, address: Any, kind: Any) -> Any:
    """An integer address as a pointer to ``kind``."""
    result = types.CPointer(kind.dtype)
    return result(address, kind), lambda c, b, _, args: b.inttoptr(args[0], c.get_value_type(result))


@intrinsic
def shift(typer: Any, base: Any, count: Any) -> Any:
    """The pointer ``count`` elements after ``base``."""
    return base(base, types.int64), lambda c, b, _, args: b.gep(args[0], [args[1]])


@intrinsic
def retype(typer: Any, base: Any, kind: Any) -> Any:
    """The same address as a pointer to ``kind``."""
    result = types.CPointer(kind.dtype)
    return result(base, kind), lambda c, b, _, args: b.bitcast(args[0], c.get_value_type(result))


@intrinsic
def load_unaligned(typer: Any, address: Any, kind: Any) -> Any:
    """The value at any integer address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], context.get_value_type(kind.dtype).as_pointer()), align=1)

    return kind.dtype(address, kind), generate


@intrinsic
def store_unaligned(typer: Any, address: Any, value: Any) -> Any:
    """Put a value at any integer address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], builder.inttoptr(args[0], args[1].type.as_pointer()), align=1)

    return types.void(address, value), generate


@intrinsic
def prefetch(typer: Any, base: Any) -> Any:
    """Start bringing what a pointer points to into the cache. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_keep, data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [builder.bitcast(args[0], cgutils.voidptr_t), to_read, to_keep, data])

    return types.void(base), generate


@intrinsic
def local(typer: Any, kind: Any, count: Any) -> Any:
    """A buffer on the stack, aligned to a cache line. The compiler knows that no two of them overlap."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        buffer = cgutils.alloca_once(builder, context.get_value_type(kind.dtype), size=count.literal_value)
        buffer.align = 64
        return buffer

    return types.CPointer(kind.dtype)(kind, count), generate


@intrinsic
def call(typer: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at ``address`` with a tuple of arguments."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = cgutils.unpack_tuple(builder, args[1])
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], function.as_pointer()), values)

    return types.void(address, types.unliteral(arguments)), generate


@intrinsic
def reinterpret(typer: Any, value: Any, kind: Any) -> Any:
    """The bits of ``value`` as another type of the same width."""
    return kind.dtype(value, kind), lambda c, b, _, args: b.bitcast(args[0], c.get_value_type(kind.dtype))
