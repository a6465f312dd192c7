"""Eight single-precision numbers as one value in compiled code.

A line covers only tens of samples, and the compiler's own vectoriser leaves most of so short a loop to scalar code.
Arithmetic on `Float8` is vector code from the first sample, on any CPU. A square is eight rows of lanes.
"""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
SQUARE_SIZE = WIDTH * WIDTH
Float8: TypeAlias = Any
_INLINED: Any = {"forceinline": True, "_nrt": False}
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Float8{count}")

    @property
    def native(self) -> Any:
        return ir.VectorType(_FLOAT, self.count)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: VectorType) -> None:
        super().__init__(manager, lanes, lanes.native)


ROW, SQUARE = VectorType(WIDTH), VectorType(SQUARE_SIZE)


def _pick(builder: Any, value: Any, indices: Sequence[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INT, len(indices)), list(indices)))


def _widen(context: Any, builder: Any, value: Any, kind: Any, to: VectorType) -> Any:
    if isinstance(kind, VectorType):
        return value
    single = context.cast(builder, value, kind, types.float32)
    return _pick(builder, builder.insert_element(ir.Constant(to.native, None), single, _INT(0)), [0] * to.count)


def _elementwise(function: Any, emit: Any) -> None:
    @intrinsic
    def apply(context: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, VectorType) else right

        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pair = (_widen(context, builder, v, kind, result) for v, kind in zip(values, signature.args, strict=True))
            return emit(builder, *pair)

        return result(left, right), build

    @overload(function, jit_options=_INLINED)
    def _(left, right):  # type: ignore[no-untyped-def]  # numba wants this signature and the lambda's to be equal
        if isinstance(left, VectorType) or isinstance(right, VectorType):
            return lambda left, right: apply(left, right)


_FUSE = ("contract",)
_elementwise(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_elementwise(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_elementwise(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_elementwise(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_elementwise(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_elementwise(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: VectorType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), kind.native.as_pointer())


def _reader(kind: VectorType) -> Any:
    @intrinsic
    def read(context: Any, array: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, kind), align=4)

        return kind(array, types.int64), build

    return read


def _rearranger(source: VectorType, result: VectorType, indices: Sequence[int]) -> Any:
    @intrinsic
    def rearrange(context: Any, value: Any) -> Any:
        return result(source), lambda context, builder, signature, values: _pick(builder, values[0], indices)

    return rearrange


def _adder(source: VectorType, result: Any, stride: int) -> Any:
    """Add up the eight entries that lie `stride` apart, pair by pair."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        count = source.count
        for _ in range(3):
            even = [i for i in range(count) if (i // stride) % 2 == 0]
            odd = [i + stride for i in even]
            value = builder.fadd(_pick(builder, value, even), _pick(builder, value, odd), flags=_FUSE)
            count = len(even)
        return value if count > 1 else builder.extract_element(value, _INT(0))

    @intrinsic
    def add(context: Any, value: Any) -> Any:
        return result(source), build

    return add


load, load_square = _reader(ROW), _reader(SQUARE)  # (array, index); nothing checks the bounds
as_rows = _rearranger(ROW, SQUARE, [i % WIDTH for i in range(SQUARE.count)])
as_columns = _rearranger(ROW, SQUARE, [i // WIDTH for i in range(SQUARE.count)])
total, row_sums, column_sums = _adder(ROW, types.float32, 1), _adder(SQUARE, ROW, 1), _adder(SQUARE, ROW, WIDTH)


def _store(context: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, ROW), align=4)

    return types.void(array, types.int64, ROW), build


def _filled(context: Any, value: Any) -> Any:
    return ROW(value), lambda context, builder, signature, values: _widen(context, builder, values[0], value, ROW)


def _counting(context: Any) -> Any:
    return ROW(), lambda *_: ir.Constant(ROW.native, [float(i) for i in range(WIDTH)])


def _nearest(context: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = ir.FunctionType(ROW.native, [ROW.native])
        return builder.call(cgutils.get_or_insert_function(builder.module, function, "llvm.rint.v8f32"), values)

    return ROW(ROW), build


def _power_of_two(context: Any, exponent: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = ir.VectorType(_INT, WIDTH)
        biased = builder.add(builder.fptosi(values[0], whole), ir.Constant(whole, [127] * WIDTH))
        return builder.bitcast(builder.shl(biased, ir.Constant(whole, [23] * WIDTH)), ROW.native)

    return ROW(ROW), build


store: Any = intrinsic(_store)  # (array, index, lanes)
filled: Any = intrinsic(_filled)  # one number in every lane
counting: Any = intrinsic(_counting)  # 0, 1, ..., 7
nearest: Any = intrinsic(_nearest)
power_of_two: Any = intrinsic(_power_of_two)  # for whole exponents from -126 to 127
