"""One crystal whose sites have kinds in place of elements, and its symmetry."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from orbifield._progress import tracking
from orbifield.structures import Structures
from orbifield.structures.building import PERIODIC, assemble
from orbifield.structures.symmetry import TOLERANCE, search_as_given, search_each


class Crystal(NamedTuple):
    cell: np.ndarray
    fractions: np.ndarray
    kinds: np.ndarray


def as_crystal(one: Structures, kinds: np.ndarray) -> Crystal:
    return Crystal(one.cells[0], one.positions @ np.linalg.inv(one.cells[0]), kinds)


def symmetry_of(crystal: Crystal) -> Any:
    """spglib's data set, or None if it finds none."""
    with tracking(None):
        return dict(search_each(_as_batch(crystal), crystal.kinds, TOLERANCE)).get(0)


def symmetry_as_given(crystal: Crystal) -> Any:
    """The same, with Wyckoff letters for the second choice of origin if the crystal uses it."""
    with tracking(None):
        return dict(search_as_given(_as_batch(crystal), crystal.kinds)).get(0)


def _as_batch(crystal: Crystal) -> Structures:
    size = len(crystal.kinds)
    return assemble([size], np.ones(size), crystal.fractions @ crystal.cell, crystal.cell, PERIODIC)


def primitive_cell(crystal: Crystal, symmetry: Any) -> Crystal:
    """A primitive cell of the shortest vectors, with the atoms where they were."""
    cell = reduce_cell(symmetry.primitive_lattice)
    sites = np.unique(symmetry.mapping_to_primitive, return_index=True)[1]
    fractions = crystal.fractions[sites] @ crystal.cell @ np.linalg.inv(cell)
    return Crystal(cell, wrap(fractions), crystal.kinds[sites])


def reduce_cell(cell: np.ndarray) -> np.ndarray:
    """The right-handed basis of the shortest vectors, the shortest first."""
    from ase.geometry import minkowski_reduce

    reduced = np.asarray(minkowski_reduce(cell)[0])
    return reduced * np.sign(np.linalg.det(reduced))


def wrap(fractions: np.ndarray) -> np.ndarray:
    """Into the cell, without sending a rounded 0 to its far side."""
    return fractions - np.floor(fractions + 1e-6)


def lattice_steps(reach: int) -> np.ndarray:
    """(n, 3): all steps of up to `reach` cells along each axis."""
    return np.indices([2 * reach + 1] * 3).reshape(3, -1).T - reach


def short_vectors(steps: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Fractional steps as vectors to the nearest image, which is exact for short ones."""
    return (steps - np.rint(steps)) @ cell


def add_sites(one: Structures, positions: np.ndarray) -> Structures:
    """A structure with empty sites after its own."""
    padding = ((0, len(positions)), (0, 0))
    return replace(
        one,
        offsets=one.offsets + np.array([0, len(positions)]),
        species=np.pad(one.species, padding),
        occupancies=np.pad(one.occupancies, padding),
        positions=np.vstack([one.positions, positions]),
    )
