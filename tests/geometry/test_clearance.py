import numpy as np
from ase.build import bulk
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms

from orbifield import as_structures
from orbifield.geometry.clearance import MAX_SITES, find_suspects
from orbifield.geometry.neighbours import find_pairs


def arrays_of(atoms):
    batch = as_structures(atoms)
    return batch.positions, batch.cells, batch.pbc, batch.offsets


@given(
    seed=st.integers(0, 999),
    n_atoms=st.integers(1, 9),
    pbc=st.tuples(*[st.booleans()] * 3),
    radius=st.floats(0.1, 3),
)
def test_no_structure_with_a_close_pair_is_cleared(seed, n_atoms, pbc, radius):
    rng = np.random.default_rng(seed)
    atoms = random_atoms(seed, n_atoms, pbc)
    atoms.rattle(0.5, seed=seed)
    atoms.positions += (rng.integers(-4, 5, (n_atoms, 3)) * atoms.pbc) @ atoms.cell
    atoms.cell[0] += 5 * atoms.cell[1] * (pbc[0] and pbc[1])
    arrays = arrays_of([bulk("Cs"), atoms])
    if len(find_pairs(*arrays, radius).centre):
        assert 1 in find_suspects(*arrays, radius)


def test_sound_structures_are_cleared_unless_large():
    large = bulk("Fe").repeat((MAX_SITES + 1, 1, 1))
    structures = [random_atoms(seed, pbc=seed % 2) for seed in range(6)]
    assert find_suspects(*arrays_of([*structures, large]), 0.25).tolist() == [6]
