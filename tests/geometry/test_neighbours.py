import numpy as np
import pytest
from ase import Atoms
from ase.neighborlist import neighbor_list
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms

from orbifield import as_structures
from orbifield.errors import GeometryError
from orbifield.geometry.neighbours import find_pairs


def pairs_of(atoms, radius):
    batch = as_structures(atoms)
    return find_pairs(batch.positions, batch.cells, batch.pbc, batch.offsets, radius)


def in_order(centre, neighbour, vector):
    rows = np.column_stack([centre, neighbour, vector])
    return rows[np.lexsort(rows.round(6).T)]


@given(
    seed=st.integers(0, 999),
    n_atoms=st.integers(1, 12),
    pbc=st.tuples(*[st.booleans()] * 3),
    radius=st.floats(0.5, 7),
)
def test_pairs_equal_ase_in_skewed_cells_with_unwrapped_atoms(seed, n_atoms, pbc, radius):
    atoms = random_atoms(seed, n_atoms, pbc)
    expected = in_order(*neighbor_list("ijD", atoms, radius))
    periodic = np.flatnonzero(pbc)
    shifts = np.random.default_rng(seed).integers(-4, 5, (n_atoms, 3)) * atoms.pbc
    atoms.positions += shifts @ atoms.cell
    if len(periodic) > 1:
        atoms.cell[periodic[0]] += 7 * atoms.cell[periodic[1]]
    both = pairs_of([random_atoms(1, 3), atoms], radius)
    own = both.centre >= 3
    found = in_order(both.centre[own] - 3, both.neighbour[own] - 3, both.vector[own])
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_too_many_images_are_refused():
    with pytest.raises(GeometryError, match="periodic images"):
        pairs_of(Atoms("H", cell=[1e-3, 1e-3, 1e6], pbc=True), 9.0)
