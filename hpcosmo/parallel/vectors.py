"""Machine operations that numba's compiler does not find by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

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
        product = builder.fmul(first, scaled, flags=["contract"])
        total = builder.fadd(builder.load(place, align=4), product, flags=["contract"])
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
