"""The counts of orderings against published tables, and against pymatgen's matcher.

The tables are Hart and Forcade's, for enumlib (Phys. Rev. B 77, 224115).
"""

from itertools import combinations

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from samples import smco5

import orbifield as of
from orbifield.discover.candidates.crystal import as_crystal, symmetry_of
from orbifield.discover.candidates.supercells import distinct_supercells, operations_of
from orbifield.structures.building import PERIODIC, assemble
from orbifield.structures.composition import formulas

LATTICES = {"fcc": bulk("Ni"), "hcp": bulk("Mg"), "sc": bulk("Po", "sc", a=3.0)}


@pytest.mark.parametrize(
    ("name", "counts"),
    [("fcc", [2, 3, 7, 5, 10, 7, 20, 14, 18]), ("sc", [3, 3, 9, 5, 13, 7, 24, 14, 23])],
)
def test_supercells_of_2_to_10_cells(name, counts):
    crystal = as_crystal(of.as_structures(LATTICES[name]), np.zeros(1, int))
    rotations = operations_of(crystal, symmetry_of(crystal)).rotations
    assert [len(distinct_supercells(size, rotations)) for size in range(2, 11)] == counts


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("fcc", {2: 2, 3: 6, 4: 19, 5: 28, 6: 80, 7: 104, 8: 390, 9: 504, 10: 1211}),
        ("hcp", {2: 1, 4: 10, 6: 50, 8: 270}),
    ],
)
def test_binary_structures_of_all_compositions(make, name, counts):
    parent = LATTICES[name]
    for n_sites, count in counts.items():
        found = make(
            parent,
            f"{parent[0].symbol}=Al",
            fraction=[k / n_sites for k in range(1, n_sites)],
            max_cells=n_sites // len(parent),
        )
        assert np.count_nonzero(found.sizes == n_sites) == count


@pytest.mark.parametrize(("n_sites", "count"), [(5, 14), (7, 52), (11, 682), (13, 2624)])
def test_the_table_that_counts_an_exchange_of_elements_as_the_same(make, n_sites, count):
    fractions = np.arange(1, n_sites / 2) / n_sites
    assert len(make(bulk("Ni"), "Ni=Al", fraction=fractions, orderings=True)) == count


def test_pymatgen_finds_the_same_orderings(make):
    matcher = pytest.importorskip("pymatgen.analysis.structure_matcher").StructureMatcher(
        ltol=0.01, stol=0.02, angle_tol=1
    )
    ours = make(smco5(), "Co=Fe", fraction=0.4, orderings=True)
    every = []
    for pair in combinations(range(1, 6), 2):
        every.append(smco5())
        every[-1].symbols[list(pair)] = "Fe"
    groups = matcher.group_structures(of.as_structures(every).to_pymatgen())
    assert len(ours) == len(groups) == 3
    assert all(sum(matcher.fit(g[0], one) for one in ours.to_pymatgen()) == 1 for g in groups)


def test_orderings_are_whole_and_keep_the_density(make, example):
    parent = example("SmCo5")
    found = make(parent, ["Sm=Y,Ce", "Co@2c=Fe"], fraction="0.5,1", orderings=True)
    assert not found.is_disordered.any()
    assert len(set(found.ids)) == len(found)
    assert found.volumes / found.n_atoms == pytest.approx(parent.volumes[0] / 6)
    assert set(formulas(found[found.info["change"] == "Sm→Ce 0.5; Co(2c)→Fe 0.5"])) == {
        "CeSmFe2Co8"
    }


def test_the_cell_of_the_parent_does_not_matter(make):
    cells = bulk("Ni"), bulk("Ni", cubic=True), bulk("Ni").repeat((3, 1, 2))
    assert [len(make(c, "Ni=Al", fraction=0.25, orderings=True)) for c in cells] == [7] * 3


def test_a_rounded_third_and_vacancies(make):
    found = make(bulk("NaCl", "rocksalt", a=5.6), "Cl=vacancy", fraction=0.33, orderings=True)
    assert formulas(found).tolist() == ["Na3Cl2"] * 3


@pytest.mark.parametrize("third", [0.33, 0.333, 0.3333])
def test_three_rounded_thirds_fill_a_site(make, third):
    alloy = bulk("Ni")
    alloy.info["occupancy"] = {"0": dict.fromkeys(["Ni", "Co", "Cr"], third)}
    assert set(formulas(make(alloy, orderings=True))) == {"CrCoNi"}


def test_a_disordered_parent_is_ordered_with_no_change(make):
    alloy = make(bulk("Cu"), "Cu=Au", fraction=0.5)
    found = make(alloy, orderings=True)
    assert formulas(found).tolist() == ["CuAu"] * 2
    assert found.info["change"].tolist() == ["none"] * 2


def test_both_halves_of_a_split_site_are_never_filled(make):
    positions = [(0, 0, 0), (2, 2, 1.7), (2, 2, 2.3)]
    split = assemble([3], [56, 8, 8], positions, 4 * np.eye(3), PERIODIC, occupancies=[1, 0.5, 0.5])
    found = make(split, max_cells=2)
    assert len(found) > 2
    for atoms in found.to_ase():
        assert np.sort(atoms.get_all_distances(mic=True), axis=1)[:, 1].min() > 1


def test_an_ordering_that_another_parent_gives_is_dropped(make):
    sites = [(0, 0, 0), (0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0)]
    l12 = Atoms("GaNi3", scaled_positions=sites, cell=[3.6] * 3, pbc=True)
    found = make([bulk("Ni"), l12], "Ni,Ga=Al", fraction="0.25,1", orderings=True)
    is_ni3al = formulas(found) == "Ni3Al"
    assert found.info["parent"][is_ni3al].tolist() == ["0"] * 7


@pytest.mark.parametrize(
    ("replace", "fraction", "message"),
    [("Fe=Co", 0.25, r"over 10\^12 ways"), ("Nd=Y", 0.001, "no supercell of up to 64")],
)
def test_limits(make, example, replace, fraction, message):
    with pytest.raises(of.OrbifieldError, match=message):
        make(example("Nd2Fe14B"), replace, fraction=fraction, orderings=True)
