"""The Coulomb matrix of Rupp et al., Phys. Rev. Lett. 108, 058301 (2012)."""

import numpy as np

from orbifield._jit import kernel
from orbifield.descriptors.matrices.pair_matrix import SELF_ENERGIES, PairMatrix
from orbifield.structures import Structures


class CoulombMatrix(PairMatrix):
    """Z_i Z_j / r_ij, with r in Å, and Z_i^2.4 / 2 on the diagonal. Periodicity is ignored.

    Parameters
    ----------
    n_atoms_max : int or None
        The size that matrices are padded to; by default the largest that `fit` sees.
    permutation : "sorted_l2", "none", "random" or "eigenspectrum"
        Atoms by falling row norm, as given, or by norm plus noise; or the eigenvalues alone, by
        falling magnitude.
    primitive : bool
        Describe a crystal's standard primitive cell, so that all its cells get the same row.
    sigma : float or None
        The standard deviation of the noise for "random".
    seed : int or None
        With a seed, a structure always gets the same noise.
    sparse : bool
        Return a SciPy CSR array.
    n_jobs : int or None
        Threads; -1 is all cores.

    Examples
    --------
    >>> from ase import Atoms
    >>> CoulombMatrix().fit_transform(Atoms("H2", [(0, 0, 0), (0, 0, 0.8)])).tolist()
    [[0.5, 1.25, 1.25, 0.5]]
    """

    def _matrices(self, batch: Structures) -> np.ndarray:
        return coulomb_matrices(batch.numbers, batch.positions, batch.sizes)


def coulomb_matrices(numbers: np.ndarray, positions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The flattened matrices of consecutive sets of atoms, one after another."""
    out = np.empty(sizes.dot(sizes))
    _fill(numbers, SELF_ENERGIES, positions, sizes, out)
    return out


@kernel
def _fill(
    numbers: np.ndarray,
    self_energies: np.ndarray,
    xyz: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    start = first = np.uint64(0)
    for size in sizes:
        n = np.uint64(size)
        for i in range(n):
            x, y, z = xyz[first + i]
            for j in range(i):
                k = first + j
                squared = (xyz[k, 0] - x) ** 2 + (xyz[k, 1] - y) ** 2 + (xyz[k, 2] - z) ** 2
                entry = numbers[first + i] * numbers[k] / np.sqrt(squared)
                out[start + i * n + j] = out[start + j * n + i] = entry
            out[start + i * n + i] = self_energies[numbers[first + i]]
        start, first = start + n * n, first + n
