"""A Numba number type that holds one double for each of `WIDTH` separate fits.

Kernels read as scalar code, and LLVM turns each operation into the machine's vector instructions.
No operation mixes lanes, so a table's answer never depends on which tables it is fitted beside.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)

from simjury.core.tables import Array
from simjury.latent.kernel.compilation import compiled

WIDTH = 16
LOWEST = -1e300
"""Below any log-likelihood or logit, yet finite, so that sums with it are never NaN."""
LEAST_EXPONENT = -300.0
"""`exp` takes anything lower as this, which keeps probabilities and their squares positive."""
Lanes: TypeAlias = Any
Pointer: TypeAlias = Any
"""Inside a kernel, a `Buffer` is a bare pointer: `buffer[i]`, `buffer[i, lane]`, `buffer + i`."""

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023


class LanesType(types.Type):
    pass


class BufferType(types.CPointer):
    pass


_lanes = LanesType("lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))
register_model(BufferType)(models.PointerModel)


class Buffer:
    """Memory that a kernel indexes without bounds, shape or reference counts."""

    _INDEXES, _REALS, _LANES = map(BufferType, (types.int32, types.float64, _lanes))

    def __init__(self, array: Array, kind: BufferType) -> None:
        self.array = array
        self.kind = kind
        self.address = array.ctypes.data

    @classmethod
    def indexes(cls, values: Any) -> "Buffer":
        return cls(np.ascontiguousarray(values, np.int32), cls._INDEXES)

    @classmethod
    def reals(cls, values: Any) -> "Buffer":
        return cls(np.ascontiguousarray(values, float), cls._REALS)

    @classmethod
    def lanes(cls, size: int) -> "Buffer":
        """Zeroed lanes, aligned as vector loads require."""
        padded = np.zeros((size + 1) * WIDTH)
        bytes_to_boundary = -padded.ctypes.data % (padded.itemsize * WIDTH)
        skip = bytes_to_boundary // padded.itemsize
        return cls(padded[skip : skip + size * WIDTH].reshape(size, WIDTH), cls._LANES)


typeof_impl.register(Buffer)(lambda buffer, _: buffer.kind)


@unbox(BufferType)
def _unbox_buffer(kind: Any, buffer: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(buffer, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), c.context.get_value_type(kind))
    c.pyapi.decref(address)
    return NativeValue(pointer)


# Arithmetic on lanes. Numba needs each operator's type, and its lowering to LLVM instructions.


def _widened(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with plain numbers copied into every lane."""
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _lanes:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_DOUBLES(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
        vectors.append(value)
    return vectors


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: build(builder, *_widened(context, builder, *call))


def _define_binary(function: Any, build: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
    for operands in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *operands)(_lowering(build))


def _define_unary(function: Any, build: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a: _lanes if a == _lanes else None)
    lower_builtin(function, LanesType)(_lowering(build))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(relation: str) -> Callable[..., Any]:
    """Comparisons give 1.0 or 0.0, so that `*` is "and" and `where` takes them."""
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(relation, a, b), _DOUBLES)


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, value: Any) -> Any:
        signature = ir.FunctionType(_DOUBLES, [_DOUBLES])
        function = cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{WIDTH}f64")
        return builder.call(function, [value])

    return build


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define_binary(getattr(operator, _name), _arithmetic(_instruction))
    _define_binary(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _relation in ("lt", "<"), ("gt", ">"), ("ge", ">="), ("eq", "=="):
    _define_binary(getattr(operator, _name), _comparison(_relation))
_define_unary(operator.neg, lambda builder, value: builder.fneg(value))
_define_unary(abs, _llvm("llvm.fabs"))
_define_unary(math.sqrt, _llvm("llvm.sqrt"))
_define_unary(math.floor, _llvm("llvm.floor"))


# Addressing: `buffer + i`, and `buffer[i, lane]`.

type_callable(operator.add)(
    lambda _: lambda a, b: a if isinstance(a, BufferType) and b in types.integer_domain else None
)


@lower_builtin(operator.add, BufferType, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]])


def _lane_address(builder: Any, buffer: Any, place: Any) -> Any:
    index, lane = cgutils.unpack_tuple(builder, place)
    first = builder.bitcast(builder.gep(buffer, [index]), ir.DoubleType().as_pointer())
    return builder.gep(first, [lane])


def _is_one_lane(buffer: Any, place: Any) -> bool:
    return isinstance(buffer, BufferType) and isinstance(place, types.BaseTuple)


type_callable(operator.getitem)(
    lambda _: lambda buffer, place: types.float64 if _is_one_lane(buffer, place) else None
)
type_callable(operator.setitem)(
    lambda _: lambda buffer, place, value: types.none if _is_one_lane(buffer, place) else None
)


@lower_builtin(operator.getitem, BufferType, types.BaseTuple)
def _get_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_lane_address(builder, *values))


@lower_builtin(operator.setitem, BufferType, types.BaseTuple, types.Number)
def _set_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    number = context.cast(builder, values[2], signature.args[2], types.float64)
    builder.store(number, _lane_address(builder, *values[:2]))
    return context.get_dummy_value()


# Functions on lanes.


def _nonzero(builder: Any, value: Any) -> Any:
    return builder.fcmp_unordered("!=", value, _DOUBLES(None))


@intrinsic
def full(_: Any, value: Any) -> Any:
    """A number in every lane."""
    return _lanes(value), _lowering(lambda builder, widened: widened)


@intrinsic
def where(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if the condition is not zero."""

    def build(builder: Any, flag: Any, *choices: Any) -> Any:
        return builder.select(_nonzero(builder, flag), *choices)

    return _lanes(condition, then, otherwise), _lowering(build)


@intrinsic
def anywhere(_: Any, value: Any) -> Any:
    """Whether any lane is not zero."""

    def build(builder: Any, vector: Any) -> Any:
        bits = builder.bitcast(_nonzero(builder, vector), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(value), _lowering(build)


@intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    """2 to a whole power, written straight into a double's exponent bits."""

    def build(builder: Any, vector: Any) -> Any:
        biased = builder.add(builder.fptosi(vector, _INTEGERS), _INTEGERS(_EXPONENT_BIAS))
        return builder.bitcast(builder.shl(biased, _INTEGERS(_MANTISSA_BITS)), _DOUBLES)

    return _lanes(exponent), _lowering(build)


@intrinsic
def _exponent(_: Any, value: Any) -> Any:
    """The whole part of a positive value's logarithm to base 2, read from those bits."""

    def build(builder: Any, vector: Any) -> Any:
        biased = builder.lshr(builder.bitcast(vector, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
        return builder.sitofp(builder.sub(biased, _INTEGERS(_EXPONENT_BIAS)), _DOUBLES)

    return _lanes(value), _lowering(build)


@compiled
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@compiled
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)


# LLVM has no vector exp or log of its own: it would call the scalar one for each lane.
# Each series has the terms that a double's precision needs on its reduced range, highest first.
_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(k) for k in reversed(range(13)))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in reversed(range(10)))


@compiled
def exp(x: Lanes) -> Lanes:
    """For x up to 700, as 2^twos * exp(rest), where rest is within log(2) / 2 of zero."""
    x = maximum(x, LEAST_EXPONENT)
    twos = math.floor(x * (1 / _LN2) + 0.5)
    rest = x - twos * _LN2
    series = full(0.0)
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * _power_of_two(twos)


@compiled
def log(x: Lanes) -> Lanes:
    """For x from 1e-300 to 1e300, as twos * log(2) + 2 atanh(ratio), where |ratio| < 0.18."""
    twos = _exponent(x * math.sqrt(2.0))
    near_one = x * _power_of_two(-twos)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    square = ratio * ratio
    series = full(0.0)
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return twos * _LN2 + ratio * series
