"""What the Coulomb, sine and Ewald matrices share: their size, the order of atoms, and padding."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from orbifield._hashing import GOLDEN_STEP, scramble
from orbifield._jit import REORDER, kernel
from orbifield.descriptors.base import Descriptor
from orbifield.descriptors.matrices.spectra import fill_spectra
from orbifield.errors import OrbifieldError, StructureError, check_choice
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges, offsets_from_sizes
from orbifield.structures.primitive import primitive_cells

PERMUTATIONS = ("sorted_l2", "none", "random", "eigenspectrum")
MAX_ATOMS = 10_000  # one such matrix takes 800 MB
SELF_ENERGIES = 0.5 * np.arange(256) ** 2.4  # the diagonal of Rupp et al., by atomic number
ROUNDING = 1e-13  # norms that differ by less, relatively, are tied
SYMMETRY = 1e-7  # the same, where ties are settled by the entries


class PairMatrix(Descriptor):
    """A symmetric matrix over atoms, padded with zeros and flattened by rows, or its spectrum.

    A subclass gives `_matrices`.
    """

    _needs_crystal = False

    def __init__(
        self,
        n_atoms_max: int | None = None,
        permutation: str = "sorted_l2",
        *,
        primitive: bool = False,
        sigma: float | None = None,
        seed: int | None = None,
        sparse: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_atoms_max = n_atoms_max
        self.permutation = permutation
        self.primitive = primitive
        self.sigma = sigma
        self.seed = seed
        self.sparse = sparse
        self.n_jobs = n_jobs

    @property
    def learns_columns(self) -> bool:
        return self.n_atoms_max is None

    def fitted_params(self) -> dict[str, Any]:
        params = super().fitted_params() | {"n_atoms_max": self._size}
        return {k: v.item() if isinstance(v, np.generic) else v for k, v in params.items()}

    @property
    def _size(self) -> int:
        if self.n_atoms_max is None and not hasattr(self, "n_atoms_max_"):
            raise NotFittedError(f"{type(self).__name__} needs n_atoms_max, or a call to fit")
        return self.n_atoms_max_ if self.n_atoms_max is None else int(self.n_atoms_max)

    def _matrices(self, batch: Structures) -> np.ndarray:
        """Each structure's matrix, flattened, one after another."""
        raise NotImplementedError

    def _check_params(self) -> None:
        check_choice("permutation", self.permutation, PERMUTATIONS)
        size, seed = self.n_atoms_max, self.seed
        if size is not None and not (isinstance(size, int | np.integer) and 0 < size <= MAX_ATOMS):
            raise OrbifieldError(
                f"n_atoms_max must be a whole number from 1 to {MAX_ATOMS:,}, not {size!r}"
            )
        if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
            raise OrbifieldError(f"seed must be a whole number from 0, not {seed!r}")
        if self.permutation == "random":
            check_positive('sigma, which permutation="random" needs,', self.sigma)
        elif self.sigma is not None:
            raise OrbifieldError('sigma has no effect unless permutation="random"')

    def _learn(self, structures: Structures) -> None:
        sizes = (primitive_cells(structures) if self.primitive else structures).sizes
        self.n_atoms_max_ = int(sizes[sizes <= MAX_ATOMS].max(initial=1))

    def _n_columns(self) -> int:
        return self._size if self.permutation == "eigenspectrum" else self._size**2

    def _column_names(self) -> list[str]:
        atoms = range(1, self._size + 1)
        if self.permutation == "eigenspectrum":
            return [f"eigenvalue {i}" for i in atoms]
        return [f"M({i},{j})" for i in atoms for j in atoms]

    def _costs(self, structures: Structures) -> np.ndarray:
        return structures.sizes * (1 + structures.sizes / 64) + self._n_columns() / 256

    def _own_failures(self, batch: Structures) -> dict[int, str]:
        causes = {} if self.primitive else self._find_large(batch)
        if self._needs_crystal:
            cause = f"{type(self).__name__} needs a cell that is periodic in all three directions"
            causes |= dict.fromkeys((~batch.is_bulk).nonzero()[0].tolist(), cause)
        return causes | self._find_disorder(batch)

    def _find_large(self, batch: Structures) -> dict[int, str]:
        return {
            index: f"its {batch.sizes[index]:,} atoms are more than n_atoms_max = {self._size:,}"
            for index in (batch.sizes > self._size).nonzero()[0].tolist()
        }

    def _find_disorder(self, batch: Structures) -> dict[int, str]:
        cause = f"it has mixed or partly empty sites, which {type(self).__name__} cannot describe"
        return dict.fromkeys(batch.is_disordered.nonzero()[0].tolist(), cause)

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        if self.primitive:
            batch = primitive_cells(batch)
            if causes := self._find_large(batch):
                raise StructureError(batch.failures(causes))
        self._arrange(self._matrices(batch), batch.sizes, out)

    def _arrange(
        self, matrices: np.ndarray, sizes: np.ndarray, out: np.ndarray, centred: bool = False
    ) -> None:
        """Write a row for each matrix. If `centred`, atom 0 stays first and ties are settled."""
        if self.permutation == "eigenspectrum":
            fill_spectra(matrices, sizes, out)
            return
        size, noise = self._size, np.empty(0)
        if self.permutation == "random":
            noise = self.sigma * _draw_noise(matrices, sizes, self.seed)
        _sort_and_pad(
            matrices,
            sizes,
            self.permutation != "none",
            centred,
            noise,
            np.empty(size),
            np.empty(size, np.uint64),
            out.reshape(len(out), size, size),
        )


def check_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise OrbifieldError(f"{name} must be a positive number, not {value!r}")


def _draw_noise(matrices: np.ndarray, sizes: np.ndarray, seed: int | None) -> np.ndarray:
    """A normal number for each atom, hashed from the seed and its matrix, whatever the batch."""
    from scipy.special import ndtri

    keys = np.add.reduceat(matrices.view(np.uint64), offsets_from_sizes(sizes**2)[:-1])
    keys += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    atoms = join_ranges(np.zeros_like(sizes), sizes)
    bits = scramble(np.repeat(keys, sizes) + atoms.astype(np.uint64) * GOLDEN_STEP)
    return ndtri(((bits >> np.uint64(12)) + 0.5) * 2.0**-52)


@kernel(fastmath=REORDER)
def _sort_and_pad(
    matrices: np.ndarray,
    sizes: np.ndarray,
    sort: bool,
    centred: bool,
    noise: np.ndarray,
    norms: np.ndarray,
    order: np.ndarray,
    out: np.ndarray,
) -> None:
    start = first_atom = 0
    for m in range(len(sizes)):
        n = sizes[m]
        matrix = matrices[start : start + n * n]
        for i in range(n):
            place = i
            if sort:
                row, squares = matrix[i * n : (i + 1) * n], 0.0
                for j in range(n):
                    squares += row[j] * row[j]
                norm = np.sqrt(squares) + (noise[first_atom + i] if len(noise) else 0.0)
                while place > int(centred) and norms[place - 1] < norm - ROUNDING * abs(norm):
                    norms[place], order[place] = norms[place - 1], order[place - 1]
                    place -= 1
                norms[place] = norm
            order[place] = i
        if sort and centred:
            _settle_ties(matrix, n, norms, order)
        for i in range(n):
            row = matrix[np.int64(order[i]) * n :]
            for j in range(n):
                out[m, i, j] = row[order[j]]
        start, first_atom = start + n * n, first_atom + n


@kernel
def _settle_ties(matrix: np.ndarray, n: int, norms: np.ndarray, order: np.ndarray) -> None:
    """Of atoms with equal norms, put next the one with the largest entries to those before it."""
    for place in range(1, n):
        for other in range(place + 1, n):
            if norms[place] - norms[other] > SYMMETRY * abs(norms[place]):
                break
            for placed in order[:place]:
                row = matrix[np.int64(placed) * n :]
                held, offered = row[order[place]], row[order[other]]
                if abs(offered - held) > SYMMETRY * held:
                    if offered > held:
                        order[place], order[other] = order[other], order[place]
                    break
