"""Many small matrix products in one call, cut into tiles that stay in vector registers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.geometry.simd import LANES, load, load_splat, splat, store


class Product(NamedTuple):
    """out[r, c] = Σ_i a[r, i] b[i, c], for matrices that lie somewhere in three flat arrays.

    Rows of `b` and `out` are contiguous, and are read and written in whole vectors.
    """

    rows: int
    columns: int
    depth: int  # terms in the sum
    a_start: int
    a_row_stride: int
    a_term_stride: int
    b_start: int
    b_stride: int
    out_start: int
    out_stride: int


def plan_tiles(products: Iterable[Product]) -> np.ndarray:
    """The products as a table of smaller ones, each up to five rows by one vector."""
    tiles = []
    for product in products:
        for rows in np.array_split(np.arange(product.rows), -(-product.rows // 5)):
            tiles += [
                product._replace(
                    rows=len(rows),
                    columns=LANES,
                    a_start=product.a_start + rows[0] * product.a_row_stride,
                    b_start=product.b_start + column,
                    out_start=product.out_start + rows[0] * product.out_stride + column,
                )
                for column in range(0, product.columns, LANES)
            ]
    return np.array(tiles, np.int64)


@kernel(inline=True)
def _multiply_tile(
    rows: int,
    tile: np.ndarray,
    a: np.ndarray,
    a_at: int,
    b: np.ndarray,
    b_at: int,
    out: np.ndarray,
    out_at: int,
    depth: int,
    adds: bool,
) -> None:
    """Inlined with `rows` a constant, so that every test of it vanishes."""
    a_row, a_term, b_stride, stride = tile[4], tile[5], tile[7], tile[9]
    a_at, b_at, at = a_at + tile[3], b_at + tile[6], out_at + tile[8]
    sum0 = sum1 = sum2 = sum3 = sum4 = splat(0.0)
    if adds:
        sum0 = load(out, at)
        sum1 = load(out, at + stride) if rows > 1 else sum1
        sum2 = load(out, at + 2 * stride) if rows > 2 else sum2
        sum3 = load(out, at + 3 * stride) if rows > 3 else sum3
        sum4 = load(out, at + 4 * stride) if rows > 4 else sum4
    b_end = b_at + depth * b_stride
    while b_at != b_end:  # hides the count from LLVM, whose unrolling slows sums this short
        term = load(b, b_at)
        sum0 = sum0 + term * load_splat(a, a_at)
        if rows > 1:
            sum1 = sum1 + term * load_splat(a, a_at + a_row)
        if rows > 2:
            sum2 = sum2 + term * load_splat(a, a_at + 2 * a_row)
        if rows > 3:
            sum3 = sum3 + term * load_splat(a, a_at + 3 * a_row)
        if rows > 4:
            sum4 = sum4 + term * load_splat(a, a_at + 4 * a_row)
        a_at, b_at = a_at + a_term, b_at + b_stride
    store(out, at, sum0)
    if rows > 1:
        store(out, at + stride, sum1)
    if rows > 2:
        store(out, at + 2 * stride, sum2)
    if rows > 3:
        store(out, at + 3 * stride, sum3)
    if rows > 4:
        store(out, at + 4 * stride, sum4)


@kernel
def multiply(
    tiles: np.ndarray,
    a: np.ndarray,
    a_at: int,
    b: np.ndarray,
    b_at: int,
    out: np.ndarray,
    out_at: int,
    repeats: int,
    adds: bool,
) -> None:
    """Carry out planned products, with every start moved by the array's `_at`.

    Each sum runs to `repeats` times its planned depth. It `adds` to `out`, or overwrites it.
    """
    for index in range(np.uint64(len(tiles))):
        tile = tiles[index]
        rows, depth = tile[0], tile[2] * repeats
        if rows == 4:
            _multiply_tile(np.int64(4), tile, a, a_at, b, b_at, out, out_at, depth, adds)
        elif rows == 5:
            _multiply_tile(np.int64(5), tile, a, a_at, b, b_at, out, out_at, depth, adds)
        elif rows == 3:
            _multiply_tile(np.int64(3), tile, a, a_at, b, b_at, out, out_at, depth, adds)
        elif rows == 2:
            _multiply_tile(np.int64(2), tile, a, a_at, b, b_at, out, out_at, depth, adds)
        else:
            _multiply_tile(np.int64(1), tile, a, a_at, b, b_at, out, out_at, depth, adds)
