"""exp(-γ r²) for many fixed γ at once, to rounding, in six vector operations.

r² is split into a coarse step, a fine step and a rest. Two small tables hold the first two
factors, and the rest is so small that a polynomial of degree four gives the third.
"""

import math
from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.geometry.simd import LANES, aligned_zeros, load, load_splat, padded, store

MAX_REST = 2.5e-3  # of γ r²; the first term left out is then under 1e-15
FLOOR = 1e-70  # as good as zero, yet products stay clear of slow subnormal numbers


class Gaussians(NamedTuple):
    decays: np.ndarray  # γ, padded to whole vectors
    coarse: np.ndarray  # a row of `decays`' length for each step
    fine: np.ndarray
    step: float  # a power of two, so that the split is exact
    fine_bits: int


def tabulate_gaussians(decays: np.ndarray, reach: float) -> Gaussians:
    """Prepare for distances up to `reach`."""
    row = aligned_zeros(padded(len(decays)))
    row[: len(decays)] = decays
    step = 2.0 ** math.floor(math.log2(2 * MAX_REST / decays.max()))
    n_steps = int(reach**2 / step) + 2
    bits = n_steps.bit_length() // 2

    def table(steps: np.ndarray) -> np.ndarray:
        values = aligned_zeros(len(steps) * len(row))
        values[:] = np.exp(np.maximum(-np.outer(step * steps, row), math.log(FLOOR))).ravel()
        return values

    coarse, fine = np.arange(0, n_steps, 1 << bits), np.arange(1 << bits)
    return Gaussians(row, table(coarse), table(fine), step, bits)


@kernel
def evaluate_gaussians(
    gaussians: Gaussians, squares: np.ndarray, rests: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Write a row of `out`, which is flat, for each r² in `squares`.

    `rests` (n,) and `rows` (2, n) of int32 are scratch space.
    """
    decays, coarse, fine, step, bits = gaussians
    width, per_step = len(decays), 1 / step
    for i in range(len(squares)):
        steps = np.int32(squares[i] * per_step + 0.5)
        rests[i] = steps * step - squares[i]
        rows[0, i], rows[1, i] = (steps >> bits) * width, (steps & ((1 << bits) - 1)) * width
    for k in range(0, width, LANES):
        c1 = load(decays, k)
        c2 = c1 * c1 * 0.5
        c3, c4 = c2 * c1 * (1 / 3), c2 * c2 * (1 / 6)
        for i in range(len(squares)):
            rest = load_splat(rests, i)
            series = (((c4 * rest + c3) * rest + c2) * rest + c1) * rest + 1.0
            tabled = load(coarse, rows[0, i] + k) * load(fine, rows[1, i] + k)
            store(out, i * width + k, tabled * series)
