"""The Ewald sum matrix of Faber et al. (2015), as corrected by Himanen et al. (2020)."""

import math

import numpy as np

from orbifield._jit import REORDER, kernel
from orbifield.descriptors.matrices.pair_matrix import PairMatrix, check_positive
from orbifield.errors import GeometryError, OrbifieldError
from orbifield.geometry.lattice import dot_rows
from orbifield.geometry.neighbours import Grid, build_grid, gather
from orbifield.geometry.simd import LANES
from orbifield.structures import Structures

# a³V. A pair's wave costs two multiplications and its image an erfc, so waves get most of the work.
SCREENING = 50.0
MARGIN = 30.0  # sharp screening leaves larger tails, so terms are kept this far below `accuracy`
MAX_WAVE_ENTRIES = 50_000_000  # atoms × waves in the box around the cutoff sphere


class EwaldMatrix(PairMatrix):
    """The electrostatic energy of each pair of nuclei with all their images, in e²/Å.

    A uniform background keeps each pair neutral. The entries with i ≤ j sum to the cell's energy.

    Parameters
    ----------
    n_atoms_max, permutation, primitive, sigma, seed, sparse, n_jobs
        As for `CoulombMatrix`.
    accuracy : float
        About the relative error that cutting off the sums may leave.
    a : float or None
        The screening parameter in 1/Å. It affects only speed, and is chosen for each cell.

    Examples
    --------
    >>> from ase import Atoms
    >>> print(EwaldMatrix().fit_transform(Atoms("H", cell=[1, 1, 1], pbc=True)).round(4))
    [[-1.4186]]
    """

    _needs_crystal = True

    def __init__(
        self,
        n_atoms_max: int | None = None,
        permutation: str = "sorted_l2",
        *,
        primitive: bool = False,
        accuracy: float = 1e-5,
        a: float | None = None,
        sigma: float | None = None,
        seed: int | None = None,
        sparse: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_atoms_max,
            permutation,
            primitive=primitive,
            sigma=sigma,
            seed=seed,
            sparse=sparse,
            n_jobs=n_jobs,
        )
        self.accuracy = accuracy
        self.a = a

    def _check_params(self) -> None:
        super()._check_params()
        check_positive("accuracy", self.accuracy)
        if self.accuracy >= 1:
            raise OrbifieldError(f"accuracy must be below 1, not {self.accuracy!r}")
        if self.a is not None:
            check_positive("a", self.a)

    def _costs(self, structures: Structures) -> np.ndarray:
        return super()._costs(structures) + structures.sizes**2 / 16

    def _matrices(self, batch: Structures) -> np.ndarray:
        volumes, sizes = batch.volumes, batch.sizes
        a = np.cbrt(SCREENING / volumes) if self.a is None else np.full(len(batch), float(self.a))
        depth = math.sqrt(-math.log(max(self.accuracy / MARGIN, 1e-18)))
        r_cuts, g_cuts = depth / a, 2 * depth * a
        grid = build_grid(
            batch.positions, batch.cells, batch.pbc, batch.offsets, r_cuts, r_cuts / 2
        )
        orders = np.floor(g_cuts[:, None] * np.linalg.norm(grid.bases, axis=2) / (2 * np.pi))
        n_waves = np.ceil((2 * orders + 1).prod(axis=1) / 2)
        if (too_many := n_waves * sizes > MAX_WAVE_ENTRIES).any():
            raise GeometryError(
                int(too_many.argmax()),
                f"its Ewald sum has more than {MAX_WAVE_ENTRIES:,} reciprocal terms: lower a",
            )
        out, n_points, most = np.zeros(sizes @ sizes), len(grid.sites) + LANES, int(n_waves.max())
        found, found_sites = np.empty((4, n_points)), np.empty(n_points, np.uint32)
        _add_images(grid, batch.offsets, a, r_cuts, found, found_sites, out)
        _add_waves(
            grid,
            batch.offsets,
            batch.numbers,
            volumes,
            a,
            g_cuts,
            orders.astype(np.int64),
            np.empty((most, 3), np.uint32),
            np.empty(most),
            np.empty((3, 2 * int(orders.max()) + 1), np.complex128),
            np.empty(2 * int((n_waves * sizes).max())),
            out,
        )
        return out


@kernel
def _add_images(
    grid: Grid,
    offsets: np.ndarray,
    screenings: np.ndarray,
    r_cuts: np.ndarray,
    found: np.ndarray,
    found_sites: np.ndarray,
    out: np.ndarray,
) -> None:
    """The real-space sum of unit charges, in each lower triangle."""
    start = 0
    for s in range(len(screenings)):
        first, n = offsets[s], offsets[s + 1] - offsets[s]
        for i in range(n):
            kept = np.uint64(0)
            for k in range(gather(grid, s, first + i, r_cuts[s], found, found_sites)):
                site, squared = found_sites[k], found[3, k]
                found_sites[kept], found[3, kept] = site, squared
                kept += np.uint64((site <= first + i) & (squared > 1e-12))
            for image in range(kept):
                r = np.sqrt(found[3, image])
                out[start + i * n + found_sites[image] - first] += math.erfc(screenings[s] * r) / r
        start += n * n


@kernel
def _add_waves(
    grid: Grid,
    offsets: np.ndarray,
    numbers: np.ndarray,
    volumes: np.ndarray,
    screenings: np.ndarray,
    g_cuts: np.ndarray,
    orders: np.ndarray,
    indices: np.ndarray,
    amplitudes: np.ndarray,
    powers: np.ndarray,
    phases: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the reciprocal sum and the constants, scale by the charges, and mirror.

    With each atom's phases weighted by the waves' amplitudes, a pair's sum is one dot product.
    """
    start = 0
    for s in range(len(screenings)):
        first, n, a = offsets[s], offsets[s + 1] - offsets[s], screenings[s]
        dual, top = grid.duals[s], orders[s]
        count = _list_waves(dual, top, a, g_cuts[s], indices, amplitudes)
        for i in range(n):
            for axis in range(3):
                angle = 2 * np.pi * dot_rows(dual, axis, grid.wrapped, first + i)
                step, power = complex(np.cos(angle), np.sin(angle)), complex(1.0, 0.0)
                for m in range(top[axis] + 1):
                    powers[axis, top[axis] + m] = power
                    powers[axis, top[axis] - m] = power.conjugate()
                    power *= step
            own = phases[2 * count * i : 2 * count * (i + 1)]
            for g in range(count):
                phase = powers[0, indices[g, 0]] * powers[1, indices[g, 1]]
                phase *= powers[2, indices[g, 2]]
                own[2 * g], own[2 * g + 1] = amplitudes[g] * phase.real, amplitudes[g] * phase.imag
            for j in range(i + 1):
                waves = 8 * np.pi * _dot(own, phases[2 * count * j :])
                potential = out[start + i * n + j] + (waves - np.pi / (a * a)) / volumes[s]
                if i == j:
                    potential = potential / 2 - a / np.sqrt(np.pi)
                entry = numbers[first + i] * numbers[first + j] * potential
                out[start + i * n + j] = out[start + j * n + i] = entry
        start += n * n


@kernel
def _list_waves(
    dual: np.ndarray,
    top: np.ndarray,
    a: float,
    g_cut: float,
    indices: np.ndarray,
    amplitudes: np.ndarray,
) -> int:
    """One of each ±G within the cutoff: its indices, from -`top`, and √(exp(-G²/4a²) / G²)."""
    count = 0
    for h in range(top[0] + 1):
        for k in range(-top[1] if h else 0, top[1] + 1):
            for m in range(-top[2] if h or k else 1, top[2] + 1):
                squared = 0.0
                for c in range(3):
                    squared += (h * dual[0, c] + k * dual[1, c] + m * dual[2, c]) ** 2
                squared *= 4 * np.pi**2
                if squared <= g_cut * g_cut:
                    indices[count, 0], indices[count, 1] = h + top[0], k + top[1]
                    indices[count, 2] = m + top[2]
                    amplitudes[count] = np.exp(-squared / (8 * a * a)) / np.sqrt(squared)
                    count += 1
    return count


@kernel(fastmath=REORDER)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total
