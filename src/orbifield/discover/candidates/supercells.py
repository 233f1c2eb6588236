"""The distinct supercells of a crystal, and how its symmetry permutes their sites.

A supercell is a triangular matrix in Hermite normal form, whose rows are its vectors in those of
the primitive cell (Hart and Forcade, Phys. Rev. B 77, 224115).
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from orbifield.discover.candidates.crystal import Crystal, short_vectors

Form = tuple[int, ...]  # the nine entries


class Operations(NamedTuple):
    """Operation g takes site i to site `sites[g, i]` in the cell at `shifts[g, i]`."""

    rotations: np.ndarray  # they multiply rows of fractional coordinates from the right
    sites: np.ndarray
    shifts: np.ndarray


def operations_of(crystal: Crystal, symmetry: Any) -> Operations:
    rotations, sites, shifts = symmetry.rotations.transpose(0, 2, 1).astype(np.int64), [], []
    for images in crystal.fractions @ rotations + symmetry.translations[:, None]:
        steps = images[:, None] - crystal.fractions
        misses = np.linalg.norm(short_vectors(steps, crystal.cell), axis=2)
        sites.append(np.where(crystal.kinds[:, None] == crystal.kinds, misses, np.inf).argmin(1))
        shifts.append(np.rint(images - crystal.fractions[sites[-1]]))
    return Operations(rotations, np.array(sites), np.array(shifts, np.int64))


def distinct_supercells(size: int, rotations: np.ndarray) -> list[np.ndarray]:
    """One of each set of supercells of `size` cells that the rotations turn into each other."""
    seen: set[Form] = set()
    distinct = []
    for form in _all_forms(size):
        if form not in seen:
            distinct.append(np.reshape(form, (3, 3)))
            seen.update(map(_normal_form, (distinct[-1] @ rotations).tolist()))
    return distinct


def cells_in(matrix: np.ndarray) -> np.ndarray:
    """(size, 3): the primitive cells of a supercell, whose sites come cell by cell."""
    return np.indices(matrix.diagonal().tolist()).reshape(3, -1).T


def permutations(matrix: np.ndarray, operations: Operations) -> tuple[np.ndarray, np.ndarray]:
    """Where each site goes: under the translations but the zero one, and under all operations."""
    cells, n_sites = cells_in(matrix), operations.sites.shape[1]
    keeps_lattice = ~_cell_numbers(matrix @ operations.rotations, matrix).any(axis=1)
    rotations, sites, shifts = (array[keeps_lattice] for array in operations)
    turned = _cell_numbers((cells @ rotations)[:, :, None] + shifts[:, None], matrix)
    turned = (turned * n_sites + sites[:, None]).reshape(len(rotations), -1)
    moved = _cell_numbers(cells[:, None] + cells, matrix)[:, :, None] * n_sites + np.arange(n_sites)
    moved = moved.reshape(len(cells), -1)
    return moved[1:], moved[:, turned].reshape(-1, moved.shape[1])


def _cell_numbers(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Which of `cells_in` each lattice point is an image of."""
    for axis in range(3):
        points = points - points[..., axis, None] // matrix[axis, axis] * matrix[axis]
    return (points[..., 0] * matrix[1, 1] + points[..., 1]) * matrix[2, 2] + points[..., 2]


def _all_forms(size: int) -> Iterator[Form]:
    divisors = [n for n in range(1, size + 1) if size % n == 0]
    for a, b, c in product(divisors, repeat=3):
        if a * b * c == size:
            for ab, ac, bc in product(range(b), range(c), range(c)):
                yield a, ab, ac, 0, b, bc, 0, 0, c


def _normal_form(rows: list[list[int]]) -> Form:
    def reduce(row: int, by: int) -> None:
        times = rows[row][by] // rows[by][by]
        rows[row] = [x - times * y for x, y in zip(rows[row], rows[by], strict=True)]

    for axis in range(3):
        for below in range(axis + 1, 3):
            while rows[below][axis]:  # Euclid's algorithm
                rows[axis], rows[below] = rows[below], rows[axis]
                reduce(below, axis)
        if rows[axis][axis] < 0:
            rows[axis] = [-x for x in rows[axis]]
        for above in range(axis):
            reduce(above, axis)
    return *rows[0], *rows[1], *rows[2]
