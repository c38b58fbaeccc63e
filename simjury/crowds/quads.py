"""Four classes at a time, as one of the processor's vectors. A quad is a tuple of four doubles."""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from simjury.core.tables import Array
from simjury.latent.kernel.lanes import WIDTH, Buffer

QUAD = 4
ZEROS = (0.0,) * QUAD
ONES = (1.0,) * QUAD
Quad: TypeAlias = Any

_QUAD = types.UniTuple(types.float64, QUAD)
_INDEX = ir.IntType(32)
_DOUBLES = ir.VectorType(ir.DoubleType(), QUAD)
_ALIGNMENT = 8

inlined = njit(inline="always", error_model="numpy", _nrt=False)
"""For a step that is taken once a case, where a call would cost as much as the work."""


def padded_zeros(rows: int, columns: int) -> Array:
    """With further columns up to a whole number of quads, and aligned, which makes loads faster."""
    width = columns + -columns % QUAD
    aligned = Buffer.lanes(-(-rows * width // WIDTH)).array
    return aligned.ravel()[: rows * width].reshape(rows, width)


def padded(table: Array) -> Array:
    wider = padded_zeros(*table.shape)
    wider[:, : table.shape[1]] = table
    return wider


def _vector(builder: Any, kind: Any, value: Any) -> Any:
    """From a quad, or from one double for all four."""
    parts = cgutils.unpack_tuple(builder, value) if kind == _QUAD else [value] * QUAD
    vector = _DOUBLES(None)
    for place, part in enumerate(parts):
        vector = builder.insert_element(vector, part, _INDEX(place))
    return vector


def _quad(builder: Any, vector: Any) -> Any:
    parts = [builder.extract_element(vector, _INDEX(place)) for place in range(QUAD)]
    return cgutils.pack_array(builder, parts)


@intrinsic
def load(_: Any, pointer: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(values[0], _DOUBLES.as_pointer())
        return _quad(builder, builder.load(address, align=_ALIGNMENT))

    return _QUAD(pointer), build


@intrinsic
def store(_: Any, pointer: Any, quad: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(values[0], _DOUBLES.as_pointer())
        builder.store(_vector(builder, _QUAD, values[1]), address, align=_ALIGNMENT)
        return context.get_dummy_value()

    return types.none(pointer, quad), build


def _operation(instruction: Callable[..., Any]) -> Callable[[Quad, Quad | float], Quad]:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = (_vector(builder, *each) for each in zip(signature.args, values, strict=True))
        return _quad(builder, instruction(builder, *vectors))

    return intrinsic(lambda _, one, other: (_QUAD(one, other), build))


plus = _operation(ir.IRBuilder.fadd)
minus = _operation(ir.IRBuilder.fsub)
times = _operation(ir.IRBuilder.fmul)
over = _operation(ir.IRBuilder.fdiv)
larger = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
