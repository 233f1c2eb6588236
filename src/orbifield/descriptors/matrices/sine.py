"""The sine matrix of Faber et al., Int. J. Quantum Chem. 115, 1094 (2015)."""

import numpy as np

from orbifield._jit import kernel
from orbifield.descriptors.matrices.pair_matrix import SELF_ENERGIES, PairMatrix
from orbifield.structures import Structures


class SineMatrix(PairMatrix):
    """Z_i Z_j / |Σ_k sin²(π Δf_k) a_k|, and Z_i^2.4 / 2 on the diagonal.

    Δf is the difference of fractional coordinates and a_k are the cell vectors, so the matrix
    depends on the choice of cell. The parameters are those of `CoulombMatrix`.
    """

    _needs_crystal = True

    def _matrices(self, batch: Structures) -> np.ndarray:
        out, waves = np.empty(batch.sizes @ batch.sizes), np.empty((batch.sizes.max(), 2, 3))
        _fill(
            batch.numbers,
            SELF_ENERGIES,
            batch.positions,
            batch.cells,
            np.linalg.inv(batch.cells),
            batch.sizes,
            waves,
            out,
        )
        return out


@kernel
def _fill(
    numbers: np.ndarray,
    self_energies: np.ndarray,
    positions: np.ndarray,
    cells: np.ndarray,
    inverses: np.ndarray,
    sizes: np.ndarray,
    waves: np.ndarray,
    out: np.ndarray,
) -> None:
    """The sine of a difference comes from each atom's own sine and cosine, kept in `waves`."""
    start = first = np.uint64(0)
    for s in range(len(sizes)):
        n, cell, inverse = np.uint64(sizes[s]), cells[s], inverses[s]
        for i in range(n):
            x, y, z = positions[first + i]
            for k in range(3):
                angle = np.pi * (x * inverse[0, k] + y * inverse[1, k] + z * inverse[2, k])
                waves[i, 0, k], waves[i, 1, k] = np.sin(angle), np.cos(angle)
            for j in range(i):
                x = y = z = 0.0
                for k in range(3):
                    share = (waves[i, 0, k] * waves[j, 1, k] - waves[i, 1, k] * waves[j, 0, k]) ** 2
                    x, y, z = x + share * cell[k, 0], y + share * cell[k, 1], z + share * cell[k, 2]
                entry = numbers[first + i] * numbers[first + j] / np.sqrt(x * x + y * y + z * z)
                out[start + i * n + j] = out[start + j * n + i] = entry
            out[start + i * n + i] = self_energies[numbers[first + i]]
        start, first = start + n * n, first + n
