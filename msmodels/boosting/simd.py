"""Eight floats (lanes) that a kernel handles as one number, in a SIMD register.

numba vectorises long loops but not short fixed ones, and tree kernels are made of short ones: the
classes of a leaf, the folds of a sample. LLVM lowers this type to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

LANES = 8

# Callers leave out the first parameter, which is numba's, so the signatures must be hidden from mypy.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    start = builder.bitcast(context.make_array(kind)(context, builder, array).data, _VECTOR.as_pointer())
    return builder.gep(start, [index])


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """``array.reshape(-1, LANES)[index]`` of a contiguous float32 array, unchecked."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return (_lanes(array, types.intp), generate) if _holds_lanes(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return (types.void(array, types.intp, _lanes), generate) if _holds_lanes(array) else None


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """A number in every lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = _VECTOR(ir.Undefined)
        for position in range(LANES):
            vector = builder.insert_element(vector, values[0], ir.IntType(32)(position))
        return vector

    return _lanes(types.float32), generate


@intrinsic
def first(_: Any, vector: Any) -> Any:
    """The number in lane 0."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.extract_element(values[0], ir.IntType(32)(0))

    return types.float32(_lanes), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda _, builder, __, values: getattr(builder, instruction)(*values)

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants both signatures alike.
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
