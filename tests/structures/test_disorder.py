import numpy as np
import pytest

import orbifield as of
from orbifield.geometry.voronoi import MAX_SHARED_OCCUPANCY
from orbifield.structures.building import assemble
from orbifield.structures.validation import MAX_FILLING


def split_site(share, apart):
    positions = [[0, 0, 0], [2, 2, 2 - apart / 2], [2, 2, 2 + apart / 2]]
    return assemble(
        [3], [55, 17, 17], positions, 4 * np.eye(3), [True] * 3, occupancies=[1, share, share]
    )


@pytest.mark.parametrize("share", [0.52, 0.65])
@pytest.mark.parametrize("apart", [0.1, 0.5])
def test_near_atoms_are_alternatives_up_to_what_one_site_holds(share, apart):
    assert MAX_SHARED_OCCUPANCY == MAX_FILLING
    faces = of.voronoi(split_site(share, apart))
    assert np.linalg.norm(faces.vector, axis=1).min() > 3


def test_fuller_atoms_overlap():
    with pytest.raises(of.StructureError, match="overlap"):
        of.voronoi(split_site(0.7, 0.1))


@pytest.mark.parametrize(
    ("species", "occupancies", "expected"),
    [([26, 28], [1, 0.2], True), ([26], [1.1], True), ([1, 119], [0.5, 0.5], False)],
)
def test_an_overfull_site_is_disordered(species, occupancies, expected):
    cell = assemble([1], [species], [0, 0, 0], 3 * np.eye(3), [True] * 3, occupancies=occupancies)
    assert cell.is_disordered.tolist() == [expected]
