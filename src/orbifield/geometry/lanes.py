"""Eight floats that kernels hold in vector registers and work on as one.

The compiler's own vectoriser does poorly on short loops. Values from `load` and `splat`
add, subtract and multiply with each other and with floats; LLVM maps them to whatever vector
width the machine has. With the JIT off they are NumPy arrays.
"""

import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def aligned_zeros(count: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    block = np.zeros(count + LANES)
    first = -addressof(c_char.from_buffer(block.data)) // 8 % LANES  # `block.ctypes` is slow
    return block[first : first + count]


def load(array: np.ndarray, start: int | np.integer) -> Any:
    return array[start : start + LANES].copy()


def store(array: np.ndarray, start: int | np.integer, values: Any) -> None:
    array[start : start + LANES] = values


def splat(value: float) -> Any:
    return np.full(LANES, value)


def load_splat(array: np.ndarray, index: int) -> Any:
    """`splat(array[index])` with no check for a negative index."""
    return splat(array[index])


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_LANES = _LanesType()
_ROW, _SINGLE_ROW = types.float64[::1], types.float32[::1]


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


def _pointer(context: Any, builder: Any, signature: Any, args: Any, count: int) -> Any:
    view, start = context.make_array(signature.args[0])(context, builder, args[0]), args[1]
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
    pointer = _pointer(context, builder, signature, args, LANES)
    return builder.load(builder.bitcast(pointer, _FLOATS.as_pointer()), align=8)


@_compiles(store, types.none, _ROW, types.intp, _LANES)
@_compiles(store, types.none, _SINGLE_ROW, types.intp, _LANES)
def _emit_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = _pointer(context, builder, signature, args, LANES)
    values = args[2]
    if signature.args[0] == _SINGLE_ROW:
        values = builder.fptrunc(values, ir.VectorType(ir.FloatType(), LANES))
    builder.store(values, builder.bitcast(pointer, values.type.as_pointer()), align=4)
    return context.get_dummy_value()


@_compiles(splat, _LANES, types.float64)
def _emit_splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _widen(builder, args[0])


@_compiles(load_splat, _LANES, _ROW, types.intp)
def _emit_load_splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _widen(builder, builder.load(_pointer(context, builder, signature, args, 1)))


def _compile_operator(function: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [_widen(builder, arg) for arg in args]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for right in (_LANES, types.float64):
        _compiles(function, _LANES, _LANES, right)(emit)


_compile_operator(operator.add, "fadd")
_compile_operator(operator.sub, "fsub")
_compile_operator(operator.mul, "fmul")
