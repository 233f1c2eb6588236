from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import random_atoms

import orbifield as of
from orbifield.structures.building import concatenate


def variant(kind):
    """0 and 1 share a geometry. 2 has a shifted atom, 3 a vacancy, and 4 another size."""
    atoms = random_atoms(0, 5 if kind == 4 else 6)
    atoms.numbers[0] += kind
    atoms.positions[1] += 0.1 * (kind == 2)
    one = of.as_structures(atoms)
    return replace(one, occupancies=one.occupancies * (0.8 if kind == 3 else 1))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 4), min_size=2, max_size=7))
def test_candidates_that_share_a_geometry_get_their_own_faces(kinds):
    batch = concatenate(list(map(variant, kinds)))
    together = of.voronoi(batch)
    for index, one in enumerate(batch):
        alone, own = of.voronoi(one), batch.owners[together.centre] == index
        shifted = together.neighbour[own] - batch.offsets[index]
        for site in range(one.sizes[0]):
            np.testing.assert_allclose(
                np.bincount(
                    together.centre[own] - batch.offsets[index],
                    together.area[own] * (shifted == site),
                ),
                np.bincount(alone.centre, alone.area * (alone.neighbour == site)),
                atol=1e-9,
            )
