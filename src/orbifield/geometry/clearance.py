"""Clear small structures of having atoms very close together, without a neighbour search."""

import numpy as np

from orbifield._jit import kernel
from orbifield.geometry.lattice import dot_rows, reduce_lattice

MAX_SITES = 256  # every pair is tried, which beats building a grid up to about this size


def find_suspects(
    positions: np.ndarray, cells: np.ndarray, pbc: np.ndarray, offsets: np.ndarray, radius: float
) -> np.ndarray:
    """The structures in which `find_pairs` might find a pair within `radius`."""
    suspects = np.empty(len(cells), np.int64)
    scratch = np.empty((3, 3)), np.empty((3, 3)), np.empty(3), np.empty((3, MAX_SITES))
    return suspects[: _list_suspects(positions, cells, pbc, offsets, radius, *scratch, suspects)]


@kernel
def _list_suspects(
    positions: np.ndarray,
    cells: np.ndarray,
    pbc: np.ndarray,
    offsets: np.ndarray,
    radius: float,
    basis: np.ndarray,
    dual: np.ndarray,
    margins: np.ndarray,
    fractions: np.ndarray,
    suspects: np.ndarray,
) -> int:
    """Two close atoms differ little in every fractional coordinate, but for whole cells."""
    count = 0
    for s in range(len(cells)):
        rank = reduce_lattice(cells[s], pbc[s], basis, dual)
        size = offsets[s + 1] - offsets[s]
        n_close = int(size > MAX_SITES)
        for k in range(3):
            margins[k] = 1.001 * radius * np.sqrt(dot_rows(dual, k, dual, k))
            n_close += k < rank and margins[k] >= 1  # an atom and its own image
        for i in range(0 if n_close else size):
            for k in range(3):
                fractions[k, i] = dot_rows(dual, k, positions, offsets[s] + i)
            for j in range(np.uint64(i)):
                is_close = True
                for k in range(3):
                    apart = fractions[k, j] - fractions[k, i]
                    is_close &= abs(apart - (k < rank) * np.rint(apart)) <= margins[k]
                n_close += is_close
        suspects[count] = s
        count += n_close > 0
    return count
