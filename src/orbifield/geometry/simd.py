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
TAG_BITS = (1 << 20) - 1
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_BITS = np.arange(1 << LANES)[:, None] >> np.arange(LANES) & 1
_SET_BITS = np.argsort(-_BITS, kind="stable").astype(np.uint8)  # by mask, those lanes come first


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


def maximum(a: Any, b: Any) -> Any:
    """The larger in each lane. Neither may be NaN."""
    return np.maximum(a, b)


def largest(values: Any) -> float:
    return values.max()


def tagged(values: Any, first: int | np.integer) -> Any:
    """Each value with `first` plus its lane in its lowest bits, to tell later where it was."""
    return (values.view(np.int64) & ~TAG_BITS | np.arange(first, first + LANES)).view(np.float64)


def at_most(values: Any, limit: float) -> int:
    """A bit for each lane, the first lowest, that is set where the value is within the limit."""
    return int(np.packbits(values <= limit, bitorder="little")[0])


def store_chosen(array: np.ndarray, start: int | np.integer, bits: int, first: int) -> int:
    """Store `first` plus each lane whose bit is set, and count them. Junk fills up the vector."""
    array[start : start + LANES] = first + _SET_BITS[bits].astype(int)
    return int(bits).bit_count()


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
    by_count = (
        lambda a: typer(a),
        lambda a, b: typer(a, b),
        lambda a, b, c: typer(a, b, c),
        lambda a, b, c, d: typer(a, b, c, d),
    )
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
    blank = ir.VectorType(value.type, LANES)(ir.Undefined)
    single = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, _INDICES(None))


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


@_compiles(maximum, _LANES, _LANES, _LANES)
def _emit_maximum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", *args), *args)


@_compiles(largest, types.float64, _LANES)
def _emit_largest(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [_FLOATS])
    name = f"llvm.vector.reduce.fmax.v{LANES}f64"
    reduce = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(reduce, args, fastmath=("nnan",))


@_compiles(tagged, _LANES, _LANES, types.intp)
def _emit_tagged(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    bits = builder.and_(builder.bitcast(args[0], _INTEGERS), _INTEGERS([~TAG_BITS] * LANES))
    tags = builder.add(_widen(builder, args[1]), _INTEGERS(list(range(LANES))))
    return builder.bitcast(builder.or_(bits, tags), _FLOATS)


@_compiles(at_most, types.intp, _LANES, types.float64)
def _emit_at_most(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    within = builder.fcmp_ordered("<=", args[0], _widen(builder, args[1]))
    return builder.zext(builder.bitcast(within, ir.IntType(LANES)), cgutils.intp_t)


@_compiles(store_chosen, types.intp, types.uint32[::1], types.intp, types.intp, types.intp)
def _emit_store_chosen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    table = context.insert_const_bytes(builder.module, _SET_BITS.tobytes(), "set_bits")
    rows = builder.bitcast(table, ir.VectorType(ir.IntType(8), LANES).as_pointer())
    lanes = builder.zext(builder.load(builder.gep(rows, [args[2]]), align=1), _INDICES)
    indices = builder.add(lanes, _widen(builder, builder.trunc(args[3], _INDICES.element)))
    pointer = _pointer(context, builder, signature, args, LANES)
    builder.store(indices, builder.bitcast(pointer, _INDICES.as_pointer()), align=4)
    return builder.ctpop(args[2])


def _compile_operator(function: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [_widen(builder, arg) for arg in args]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for right in (_LANES, types.float64):
        _compiles(function, _LANES, _LANES, right)(emit)


_compile_operator(operator.add, "fadd")
_compile_operator(operator.sub, "fsub")
_compile_operator(operator.mul, "fmul")
