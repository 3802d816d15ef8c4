"""Vectors of float32 that numba kernels keep in registers, and the few operations on them."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, models, register_model

from hpcosmo.parallel.vectors import address, packed

# Floats that an accumulator can hold, if a kernel is to keep 8 of them and their inputs.
EIGHTH = 32 if binding.get_host_cpu_features().get("avx512f") else 8


class Lanes(types.Type):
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
    """total + first × second."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[1:], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return total(total, first, second), generate
