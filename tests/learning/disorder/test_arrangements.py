from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111
from ase.neighborlist import neighbor_list
from hypothesis import given
from hypothesis import strategies as st
from samples import smco5, water

from orbifield.learning.disorder.arrangements import arrange
from orbifield.structures import as_structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_amounts

shares = st.floats(1e-4, 1 - 1e-4)


@given(shares, shares, shares)
def test_the_weighted_mean_has_the_exact_composition(mixed, x, y, z):
    cobalt = {"Co": y * z, "Fe": (1 - y) * z}
    cell = mixed(smco5(), Sm={"Sm": x, "Y": 1 - x}, Co=cobalt)
    found = arrange(cell)
    assert not found.cells.is_disordered.any()
    assert len(found.cells) <= 8
    by_volume = found.weights @ (element_amounts(found.cells) / found.cells.volumes[:, None])
    np.testing.assert_allclose(by_volume, element_amounts(cell)[0] / cell.volumes, atol=1e-8)


def test_neighbours_are_alike_as_often_as_in_a_random_alloy(mixed):
    for atoms in arrange(mixed(bulk("Fe"), Fe={"Fe": 0.75, "Cr": 0.25})).cells.to_ase():
        i, j, distances = neighbor_list("ijd", atoms, 3.0)
        alike = atoms.numbers[i] == atoms.numbers[j]
        for shell in (distances < 2.6, distances > 2.6):
            assert alike[shell].mean() == pytest.approx(0.75**2 + 0.25**2, abs=0.025)


def test_arrangements_depend_on_neither_the_batch_nor_the_scale(mixed):
    alloy = mixed(smco5(), Co={"Co": 0.63, "Fe": 0.37})
    others = [as_structures(bulk("Cu")), mixed(bulk("Ni"), Ni={"Ni": 0.8, "Cu": 0.1})]
    larger = replace(alloy, positions=1.07 * alloy.positions, cells=1.07 * alloy.cells)
    alone, together = arrange(alloy), arrange(concatenate([*others, larger]))
    own = together.parents == 2
    np.testing.assert_array_equal(together.cells[own].numbers, alone.cells.numbers)
    np.testing.assert_array_equal(together.weights[own], alone.weights)


@pytest.mark.parametrize("share", [0.5, 0.7, 0.97])
def test_a_split_site_holds_exactly_one_atom(mixed, share):
    atoms = Atoms("CsClBr", [(0, 0, 0), (1.8, 2, 2), (2.2, 2, 2)], cell=[4, 4, 4], pbc=True)
    for each in arrange(mixed(atoms, Cl={"Cl": share}, Br={"Cl": 1 - share})).cells.to_ase():
        assert (each.symbols == "Cl").sum() == (each.symbols == "Cs").sum()
        assert len(neighbor_list("i", each, 2.5)) == 0


def test_only_periodic_directions_are_repeated(mixed):
    slab = fcc111("Pt", (1, 1, 3), vacuum=8.0)
    found = arrange(mixed(slab, Pt={"Pt": 0.5, "Au": 0.5})).cells
    assert set(found.positions[:, 2].round(6)) == set(slab.positions[:, 2].round(6))
    assert found.pbc.sum(axis=1).tolist() == [2, 2]
    assert set(arrange(mixed(water(), O={"O": 0.6, "S": 0.4})).cells.sizes) == {3}


def test_a_large_cell_gets_few_arrangements(mixed):
    found = arrange(mixed(bulk("Fe").repeat(12), Fe={"Fe": 0.61, "Cr": 0.2, "Ni": 0.19}))
    assert found.cells.sizes.tolist() == [12**3] * 2
    assert (found.cells.numbers == 24).mean() == pytest.approx(0.2, abs=1e-3)
