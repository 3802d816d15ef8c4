"""SIMD for numba kernels: vector operations that its compiler does not find by itself."""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# Floats in a register.
WIDTH = 16 if binding.get_host_cpu_features().get("avx512f") else 8
# Floats in an eighth of the registers that a kernel can spare for its running sums.
EIGHTH = 32 if WIDTH == 16 else 8

_LANE = ir.IntType(32)


def packed(builder: Any, items: list[Any]) -> Any:
    lanes = ir.Constant(ir.VectorType(items[0].type, len(items)), ir.Undefined)
    for lane, item in enumerate(items):
        lanes = builder.insert_element(lanes, item, _LANE(lane))
    return lanes


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def add_scaled(_: Any, array: Any, index: Any, outer: Any, inner: Any, values: Any) -> Any:
    """array[index : index + len(values)] += outer × (inner × values), as one vector.

    Checks no bounds.
    """
    real = array.dtype

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first, second = (packed(builder, [factor] * values.count) for factor in arguments[2:4])
        scaled = builder.fmul(second, packed(builder, cgutils.unpack_tuple(builder, arguments[4])))
        place = address(context, builder, array, arguments[0], arguments[1])
        place = builder.bitcast(place, scaled.type.as_pointer())
        # One operation, which the compiler cannot round differently from one call to another.
        name = f"llvm.fmuladd.v{values.count}f{real.bitwidth}"
        total = _call(builder, name, scaled.type, first, scaled, builder.load(place, align=4))
        builder.store(total, place, align=4)

    return types.void(array, types.intp, real, real, types.UniTuple(real, values.count)), generate


@intrinsic
def mix_rows(_: Any, array: Any, starts: Any, weights: Any) -> Any:
    """Σ weights[n] × array[starts[n] : starts[n] + 4], as a tuple. Checks no bounds."""
    result = types.UniTuple(array.dtype, 4)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, total = ir.VectorType(context.get_value_type(array.dtype), 4), None
        pairs = zip(*(cgutils.unpack_tuple(builder, part) for part in arguments[1:]), strict=True)
        for start, weight in pairs:
            place = address(context, builder, array, arguments[0], start)
            row = builder.load(builder.bitcast(place, vector.as_pointer()), align=4)
            term = builder.fmul(packed(builder, [weight] * 4), row, flags=["contract"])
            total = term if total is None else builder.fadd(total, term, flags=["contract"])
        lanes = [builder.extract_element(total, _LANE(lane)) for lane in range(4)]
        return context.make_tuple(builder, result, lanes)

    return result(array, starts, types.UniTuple(array.dtype, starts.count)), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = address(context, builder, array, *arguments)
        place, integer = builder.bitcast(place, cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [place.type, integer, integer, integer])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [place, integer(0), integer(3), integer(1)])

    return types.void(array, types.intp), generate


class Lanes(types.Type):
    """A vector of float32 that a kernel keeps in registers."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.count))


@intrinsic(prefer_literal=True)
def filled(_: Any, value: Any, count: Any) -> Any:
    """`count`, a constant, copies of a value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return packed(builder, [arguments[0]] * count.literal_value)

    return Lanes(count.literal_value)(types.float32, count), generate


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """array[index : index + count]. Checks no bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = address(context, builder, array, *arguments[:2])
        vector = context.get_value_type(signature.return_type)
        return builder.load(builder.bitcast(place, vector.as_pointer()), align=4)

    return Lanes(count.literal_value)(array, types.intp, count), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes from array[index] on. Checks no bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = address(context, builder, array, *arguments[:2])
        builder.store(arguments[2], builder.bitcast(place, arguments[2].type.as_pointer()), align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def add_product(_: Any, total: Any, first: Any, second: Any) -> Any:
    """total + first × second. Factors that are several times wider than the total are folded."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, *factors = arguments
        for start in range(0, first.count, total.count):
            lanes = list(range(start, start + total.count))
            part = ir.Constant(ir.VectorType(ir.IntType(32), total.count), lanes)
            pieces = [builder.shuffle_vector(factor, factor, part) for factor in factors]
            product = builder.fmul(*pieces, flags=["contract"])
            result = builder.fadd(result, product, flags=["contract"])
        return result

    return total(total, first, second), generate


@intrinsic
def clamped(_: Any, lanes: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, least, most = arguments
        value = builder.select(builder.fcmp_ordered(">", value, least), value, least)
        return builder.select(builder.fcmp_ordered("<", value, most), value, most)

    return lanes(lanes, low, high), generate


def _either(comparison: str) -> Any:
    """Of two vectors, the first in each lane where the comparison holds, and else the second."""

    def choose(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *arguments), *arguments)

        return first(first, second), generate

    return intrinsic(choose)


smaller, larger = _either("<"), _either(">")


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    """The square root of each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{lanes.count}f32", arguments[0].type, *arguments)

    return lanes(lanes), generate


@intrinsic
def rough_inverse_root(_: Any, lanes: Any) -> Any:
    """1/√x of each lane, to 1 part in 16,000 or better, and exact at x = 1."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (x,), kind = arguments, arguments[0].type
        if lanes.count == WIDTH == 16:
            every_lane = ir.IntType(16)(-1)
            return _call(builder, "llvm.x86.avx512.rsqrt14.ps.512", kind, x, x, every_lane)
        square_root = _call(builder, f"llvm.sqrt.v{lanes.count}f32", kind, x)
        return builder.fdiv(ir.Constant(kind, [1.0] * lanes.count), square_root)

    return lanes(lanes), generate


@intrinsic
def append_where_between(
    _: Any, indices: Any, length: Any, first: Any, lanes: Any, low: Any, high: Any
) -> Any:
    """Append first + n to uint32 indices[:length] for each lane n in [low, high).

    Gives the new length. Checks no bounds.
    """
    count = lanes.count

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, old_length, start, values, least, most = arguments
        inside = builder.and_(
            builder.fcmp_ordered(">=", values, least), builder.fcmp_ordered("<", values, most)
        )
        lane_numbers = ir.Constant(ir.VectorType(_LANE, count), list(range(count)))
        numbers = builder.add(packed(builder, [builder.trunc(start, _LANE)] * count), lane_numbers)
        place = address(context, builder, indices, array, old_length)
        _call(
            builder, f"llvm.masked.compressstore.v{count}i32", ir.VoidType(), numbers, place, inside
        )
        added = builder.ctpop(builder.bitcast(inside, ir.IntType(count)))
        return builder.add(old_length, builder.zext(added, old_length.type))

    return types.intp(indices, types.intp, types.intp, lanes, low, high), generate


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _define_operator(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return first(first, second), generate

    def between_lanes(first: Any, second: Any) -> Any:
        return apply(first, second)

    @overload(symbol, inline="always")
    def _(first: Any, second: Any) -> Any:
        return between_lanes if isinstance(first, Lanes) and first == second else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
