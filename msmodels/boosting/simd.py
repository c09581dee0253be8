"""Eight or sixteen floats (lanes) that a kernel handles as one number, in SIMD registers.

numba vectorises long loops but not short fixed ones, and tree kernels are made of short ones: the
classes of a leaf, the folds of a sample. LLVM lowers this type to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 8
WIDE = 16

# Callers leave out the first parameter, which is numba's, so the signatures must be hidden from mypy.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes{count}")
        self.count = count

    @property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType(), self.count)


_lanes, _wide = _LanesType(LANES), _LanesType(WIDE)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _address(context: Any, builder: Any, lanes: _LanesType, kind: Any, array: Any, index: Any) -> Any:
    start = builder.bitcast(context.make_array(kind)(context, builder, array).data, lanes.vector.as_pointer())
    return builder.gep(start, [index])


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


def _loader(lanes: _LanesType) -> Callable[..., Any]:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        """``array.reshape(-1, lanes)[index]`` of a contiguous float32 array, unchecked."""

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, lanes, array, *values), align=4)

        return (lanes(array, types.intp), generate) if _holds_lanes(array) else None

    return load


def _broadcaster(lanes: _LanesType) -> Callable[..., Any]:
    @intrinsic
    def broadcast(_: Any, value: Any) -> Any:
        """A number in every lane."""

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            vector = lanes.vector(ir.Undefined)
            for position in range(lanes.count):
                vector = builder.insert_element(vector, values[0], ir.IntType(32)(position))
            return vector

        return lanes(types.float32), generate

    return broadcast


load, load_wide = _loader(_lanes), _loader(_wide)
broadcast, broadcast_wide = _broadcaster(_lanes), _broadcaster(_wide)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The inverse of `load` or `load_wide`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, value, array, *values[:2]), align=4)

    return (types.void(array, types.intp, value), generate) if _holds_lanes(array) else None


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    """``left * right + total``, in one instruction where the processor has it."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(total.vector, [total.vector] * 3)
        name = f"llvm.fmuladd.v{total.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return total(total, total, total), generate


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
