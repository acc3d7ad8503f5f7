"""A Numba type for consecutive numbers held in vector registers, with ``+``, ``-`` and ``*``.

The window's width is known only at run time. A compiler will not vectorise round such an inner loop by
itself, so the filter says outright that it works on whole vectors.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from srgauge.native.intrinsics import FLAGS, intrinsic


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Lanes({element}, {count})")


def _model(manager: Any, lanes: Lanes) -> Any:
    element = manager.lookup(lanes.element).get_value_type()
    return models.PrimitiveModel(manager, lanes, ir.VectorType(element, lanes.count))


register_model(Lanes)(_model)


@intrinsic
def repeat(typer: Any, value: Any, count: Any) -> Any:
    """``value`` in each of ``count`` lanes."""
    lanes = Lanes(value, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index = ir.IntType(32)
        first = builder.insert_element(ir.Constant(context.get_value_type(lanes), None), args[0], index(0))
        return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(index, lanes.count), None))

    return lanes(value, count), generate


@intrinsic
def load(typer: Any, source: Any, start: Any, count: Any) -> Any:
    """``source[start : start + count]``."""
    lanes = Lanes(source.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), context.get_value_type(lanes).as_pointer())
        return builder.load(address, align=1)

    return lanes(source, types.int64, count), generate


@intrinsic
def store(typer: Any, target: Any, start: Any, lanes: Any) -> Any:
    """``target[start : start + count] = lanes``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], builder.bitcast(builder.gep(args[0], [args[1]]), args[2].type.as_pointer()), align=1)

    return types.void(target, types.int64, lanes), generate


def _define(symbol: Any, in_place: Any, instruction: str) -> None:
    @intrinsic
    def apply(typer: Any, left: Any, right: Any) -> Any:
        # "contract" allows a fused multiply-add, and nothing else.
        return left(left, right), lambda c, b, _, args: getattr(b, instruction)(*args, flags=["contract"])

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) and left == right else None

    for spelling in (symbol, in_place):
        overload(spelling, jit_options={"forceinline": True, **FLAGS})(choose)


_define(operator.add, operator.iadd, "fadd")
_define(operator.sub, operator.isub, "fsub")
_define(operator.mul, operator.imul, "fmul")
