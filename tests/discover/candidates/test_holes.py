"""Inserted atoms sit where crystallographers find them."""

import numpy as np
import pytest
from ase.build import bulk, make_supercell
from ase.neighborlist import neighbor_list
from ase.spacegroup import crystal

import orbifield as of
from orbifield.structures.composition import formulas


def shells(candidate, symbol, radius):
    """The distinct sets of neighbours of an element."""
    atoms = candidate.to_ase()[0]
    centres, neighbours = neighbor_list("ij", atoms, radius)
    chosen = np.flatnonzero(atoms.symbols == symbol)
    return {atoms[neighbours[centres == site]].get_chemical_formula() for site in chosen}


def test_nitrogen_takes_the_octahedra_of_sm2fe17(make, sm2fe17):
    found = make(sm2fe17, insert="N")
    assert formulas(found).tolist() == ["Sm2Fe17N3"]
    assert found.info["change"].tolist() == ["+N(9e)"]
    assert shells(found, "N", 2.7) == {"Fe4Sm2"}
    twice = 2 * found.to_ase()[0].get_scaled_positions()[-9:]
    assert np.abs(twice * 3 - np.rint(twice * 3)).max() < 1e-6  # (1/2, 0, 0) and its images


@pytest.mark.parametrize("noise", [0, 0.01, 0.06])
@pytest.mark.parametrize("matrix", [np.eye(3), [[1, 0, 0], [5, 2, 0], [-3, 1, 2]]])
def test_carbon_takes_the_octahedra_of_nickel_in_any_cell(make, matrix, noise):
    nickel = make_supercell(bulk("Ni", a=3.52), matrix)
    nickel.rattle(noise, seed=1)
    found = make(nickel, insert="C")
    assert shells(found, "C", 2.2) == {"Ni6"}
    assert found.sizes[0] == 2 * len(nickel) or noise > 0.05  # then the holes are of several kinds


def test_smaller_holes_come_next(make):
    found = make(bulk("Ti", a=2.95, c=4.68), insert="H", holes=2)
    assert found.info["change"].tolist() == ["+H(2a)", "+H(4f)"]
    assert shells(found[0], "H", 2.2) == {"Ti6"}
    assert formulas(make(bulk("Ni"), insert="H", holes=5)).tolist() == ["NiH", "NiH2"]


def test_the_cage_of_a_skutterudite(make):
    sites = [(0.25, 0.25, 0.25), (0, 0.335, 0.158)]
    cosb3 = crystal(["Co", "Sb"], sites, spacegroup=204, cellpar=[9.04] * 3 + [90] * 3)
    found = make(cosb3, insert="Yb", fraction="0.3,1")
    assert formulas(found).tolist() == ["Yb0.3Co4Sb12", "YbCo4Sb12"]
    assert shells(found[1], "Yb", 3.5) == {"Sb12"}


def test_the_empty_octahedra_of_a_spinel(make):
    sites, cell = [(0.125,) * 3, (0.5,) * 3, (0.255,) * 3], [8.39] * 3 + [90] * 3
    magnetite = crystal(["Fe", "Fe", "O"], sites, spacegroup=227, setting=2, cellpar=cell)
    found = make(magnetite, "Fe@16d=Mn", insert="Li")
    assert formulas(found).tolist() == ["Li2Fe3O4", "FeMn2O4", "Li2FeMn2O4"]
    assert found.info["change"][2] == "Fe(16d)→Mn; +Li(16c)"  # as the second origin names them


@pytest.mark.parametrize("cubic", [False, True])
def test_crowded_holes_are_not_all_filled(make, cubic):
    atoms = make(bulk("Fe", cubic=cubic), insert="H").to_ase()[0]
    assert atoms.get_chemical_formula(empirical=True) == "HFe"
    assert neighbor_list("d", atoms[atoms.symbols == "H"], 3).min() >= 1.8


def test_insertions_combine_with_replacements(make, sm2fe17):
    found = make(sm2fe17, "Sm=Y", insert="N,C")
    expected = ["Sm2Fe17N3", "Sm2Fe17C3", "Y2Fe17", "Y2Fe17N3", "Y2Fe17C3"]
    assert formulas(found).tolist() == expected


def test_a_formula_has_no_holes(make):
    with pytest.raises(of.StructureError, match="holes need a crystal"):
        make("Sm2Fe17", insert="N")
