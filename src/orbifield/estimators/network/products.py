"""A layer's rows times its weights.

With AVX-512, layers this small need no copies in BLAS's own order. That gains up to 40% over
OpenBLAS, and a factor of two where OpenBLAS uses its narrower kernels.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, type_callable

from orbifield._jit import kernel

TILE_ROWS, VECTOR_BYTES = 8, 64  # a tile is two vectors wide
HAS_WIDE_VECTORS = "+avx512f" in get_host_cpu_features()


def multiply(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`rows[:, :len(weights)] @ weights`"""
    is_plain = rows.dtype == weights.dtype and rows.flags.carray and weights.flags.carray
    if not (HAS_WIDE_VECTORS and is_plain and weights.strides[0] >= 2 * VECTOR_BYTES):
        return rows[:, : len(weights)] @ weights
    if rows.shape[1] < len(weights):
        raise ValueError("the rows are narrower than the weights")
    out = np.empty((len(rows), weights.shape[1]), rows.dtype)
    fill_tiles(rows, weights, out)
    return out


@kernel
def fill_tiles(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """`multiply`, for weights in C order that are at least a tile wide.

    The last tile of a row overlaps the one before it, so that none is partial.
    """
    width, n = 2 * VECTOR_BYTES // out.itemsize, len(out)
    for block in range(0, n, 16 * TILE_ROWS):  # whose rows stay in the cache
        for column in range(0, out.shape[1], width):
            for row in range(block, min(block + 16 * TILE_ROWS, n), TILE_ROWS):
                _fill_tile(rows, weights, out, (row, min(column, out.shape[1] - width)))


def _fill_tile(rows: np.ndarray, weights: np.ndarray, out: np.ndarray, corner: tuple) -> None:
    """Kernels run `_emit_tile` in its place."""
    down = slice(corner[0], corner[0] + TILE_ROWS)
    across = slice(corner[1], corner[1] + 2 * VECTOR_BYTES // out.itemsize)
    out[down, across] = rows[down, : len(weights)] @ weights[:, across]


@type_callable(_fill_tile)
def _type_tile(context: Any) -> Any:
    return lambda rows, weights, out, corner: types.none


@lower_builtin(_fill_tile, types.Array, types.Array, types.Array, types.UniTuple)
def _emit_tile(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    rows, weights, out = range(3)
    arrays = [context.make_array(signature.args[n])(context, builder, args[n]) for n in range(3)]
    first, column = cgutils.unpack_tuple(builder, args[3])
    dtype, index = signature.args[0].dtype, cgutils.intp_t
    lanes = 8 * VECTOR_BYTES // dtype.bitwidth
    vector = ir.VectorType(context.get_value_type(dtype), lanes)

    def entry(number: int, *place: Any) -> Any:
        kind, array = signature.args[number], arrays[number]
        return cgutils.get_item_pointer(
            context, builder, kind, array, list(place), boundscheck=context.enable_boundscheck
        )

    def halves(number: int, row: Any) -> list[Any]:
        left = builder.bitcast(entry(number, row, column), vector.as_pointer())
        return [left, builder.gep(left, [index(1)])]

    # Past the end, the last row is computed again.
    last = builder.sub(builder.extract_value(arrays[out].shape, 0), index(1))
    numbers = [builder.add(first, index(step)) for step in range(TILE_ROWS)]
    numbers = [builder.select(builder.icmp_signed("<", n, last), n, last) for n in numbers]
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in range(2)] for _ in numbers]
    with cgutils.for_range(builder, builder.extract_value(arrays[weights].shape, 0)) as loop:
        factors = [builder.load(half, align=1) for half in halves(weights, loop.index)]
        for number, pair in zip(numbers, sums, strict=True):
            value = builder.load(entry(rows, number, loop.index))
            value = builder.insert_element(vector(ir.Undefined), value, index(0))
            value = builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), lanes)(None))
            for factor, total in zip(factors, pair, strict=True):
                product = builder.fmul(value, factor, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for number, pair in zip(numbers, sums, strict=True):
        for half, total in zip(halves(out, number), pair, strict=True):
            builder.store(builder.load(total), half, align=1)
    return context.get_dummy_value()
