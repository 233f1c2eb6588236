"""Eight floats that kernels hold in vector registers and work on as one.

The compiler's own vectoriser gives up on short loops and on `exp`. Values from `load` and `splat`
add, subtract and multiply with each other and with floats; LLVM maps them to whatever vector
width the machine has. With the JIT off they are NumPy arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from orbifield._jit import kernel

LANES = 8
ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which ends up in the lowest bits
LEAST_EXPONENT = -200.0  # as good as zero, yet products stay clear of slow subnormal numbers

# The polynomial of degree 10 that meets 2^x at the Chebyshev points of [-1/2, 1/2].
_POWER_OF_TWO = (
    1.0,
    0.69314718055995,
    0.24022650695910097,
    0.05550410866444772,
    0.009618129107606888,
    0.0013333558230164974,
    0.0001540353044173605,
    1.5252657260200837e-05,
    1.321544258792169e-06,
    1.0208690299958306e-07,
    7.072585949269223e-09,
)
_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def aligned_zeros(count: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    block = np.zeros(count + LANES)
    first = -block.ctypes.data // 8 % LANES
    return block[first : first + count]


def load(array: np.ndarray, start: int) -> Any:
    return array[start : start + LANES].copy()


def store(array: np.ndarray, start: int, values: Any) -> None:
    array[start : start + LANES] = values


def splat(value: float) -> Any:
    return np.full(LANES, value)


def load_splat(array: np.ndarray, index: int) -> Any:
    """`splat(array[index])` with no check for a negative index."""
    return splat(array[index])


def _at_least(values: Any, floor: float) -> Any:
    return np.maximum(values, floor)


def _scale(values: Any, rounded: Any) -> Any:
    """Multiply by 2^n, where `rounded` is n + ROUNDER."""
    return np.ldexp(values, (rounded - ROUNDER).astype(np.int64))


@kernel(inline=True)
def exp2(x: Any) -> Any:
    """2^x to 5e-16, for x from `LEAST_EXPONENT`, where it levels off, to 1000."""
    c = _POWER_OF_TWO
    x = _at_least(x, LEAST_EXPONENT)
    rounded = x + ROUNDER
    f = x - (rounded - ROUNDER)
    g = f * f  # two short chains run side by side, where one long one would wait on itself
    even = ((((g * c[10] + c[8]) * g + c[6]) * g + c[4]) * g + c[2]) * g + c[0]
    odd = (((g * c[9] + c[7]) * g + c[5]) * g + c[3]) * g + c[1]
    return _scale(odd * f + even, rounded)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_LANES = _LanesType()
_ROW = types.Array(types.float64, 1, "C")


def _compiles(function: Any, result: Any, *arguments: Any) -> Callable[[Any], Any]:
    """Have kernels run the decorated code generator where they call `function`."""
    signature = result(*arguments)

    def typer(*given: Any) -> Any:
        fits = all(
            isinstance(found, types.Integer) if wanted == types.intp else found == wanted
            for found, wanted in zip(given, arguments, strict=True)
        )
        return signature if fits else None

    # Numba reads the number of arguments from the typer's own signature.
    by_count = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    type_callable(function)(lambda context: by_count[len(arguments) - 1])
    return lower_builtin(function, *arguments)


def _pointer(context: Any, builder: Any, array: Any, start: Any, count: int) -> Any:
    view = context.make_array(_ROW)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.gep(view.data, [start])


def _widen(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    single = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))


@_compiles(load, _LANES, _ROW, types.intp)
def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = _pointer(context, builder, args[0], args[1], LANES)
    return builder.load(builder.bitcast(pointer, _FLOATS.as_pointer()), align=8)


@_compiles(store, types.none, _ROW, types.intp, _LANES)
def _emit_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = _pointer(context, builder, args[0], args[1], LANES)
    builder.store(args[2], builder.bitcast(pointer, _FLOATS.as_pointer()), align=8)
    return context.get_dummy_value()


@_compiles(splat, _LANES, types.float64)
def _emit_splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _widen(builder, args[0])


@_compiles(load_splat, _LANES, _ROW, types.intp)
def _emit_load_splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _widen(builder, builder.load(_pointer(context, builder, args[0], args[1], 1)))


@_compiles(_at_least, _LANES, _LANES, types.float64)
def _emit_at_least(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    floor = _widen(builder, args[1])
    return builder.select(builder.fcmp_ordered(">", args[0], floor), args[0], floor)


@_compiles(_scale, _LANES, _LANES, _LANES)
def _emit_scale(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values, rounded = (builder.bitcast(arg, _INTEGERS) for arg in args)
    exponents = builder.shl(rounded, _INTEGERS([52] * LANES))
    return builder.bitcast(builder.add(values, exponents), _FLOATS)


def _compile_operator(function: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [_widen(builder, arg) for arg in args]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for right in (_LANES, types.float64):
        _compiles(function, _LANES, _LANES, right)(emit)


_compile_operator(operator.add, "fadd")
_compile_operator(operator.sub, "fsub")
_compile_operator(operator.mul, "fmul")
