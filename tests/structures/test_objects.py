import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.spacegroup import crystal
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms, rock_salt, water

import orbifield as of
from orbifield.structures.coincidence import complete_cells, find_leaders
from orbifield.structures.composition import cell_contents


def test_calculator_results_count_while_they_are_current():
    atoms = rock_salt()
    atoms.calc = SinglePointCalculator(atoms, energy=-7.0, magmoms=[1.0, 2.0])
    found = of.as_structures([atoms, water()])
    np.testing.assert_equal(found.info["energy"], [-7, np.nan])
    np.testing.assert_equal(found.arrays["magmom"], [1, 2, np.nan, np.nan, np.nan])
    atoms.positions[0] += 0.1
    assert not of.as_structures(atoms).info


@pytest.mark.filterwarnings("ignore:scaled_positions")
def test_occupancies_of_ase(tmp_path):
    sites = [(0, 0, 0), (0, 0, 0), (0.5, 0.5, 0.5)]
    atoms = crystal(["Na", "K", "Cl"], sites, [0.75, 0.25, 0.5], spacegroup=225, cellpar=[5.6] * 3)
    ase.io.write(tmp_path / "a.extxyz", atoms)
    for found in (of.as_structures(atoms), of.read(tmp_path / "a.extxyz")):
        assert cell_contents(found)[0] == "K:1 Na:3 Cl:2"
        assert found.sizes[0] == 8
    atoms.symbols[-1] = "Br"
    assert cell_contents(of.as_structures(atoms))[0] == "K:1 Na:3 Br:1 Cl:1.5"


def test_two_halves_make_an_ordered_site_but_two_wholes_stay_apart():
    atoms = Atoms("Fe2CoNi", [(0, 0, 0), (3, 0, 0), (1, 1, 1), (1, 1, 1)], cell=[3] * 3, pbc=True)
    atoms.arrays |= {"occupancy": np.array([0.5, 0.5, 1, 1]), "magmom": np.arange(4.0)}
    found = of.as_structures(atoms)
    assert found.species.tolist() == [[26], [27], [28]]
    assert not found.is_disordered[0]
    assert found.arrays["magmom"].tolist() == [0.5, 2, 3]


def test_pymatgen_objects():
    core = pytest.importorskip("pymatgen.core")
    from pymatgen.electronic_structure.core import Magmom

    species = [{"Fe2+": 0.25, "Fe3+": 0.25, "Co2+": 0.4}, "D"]
    properties = {"magmom": [Magmom([0, 1, 0]), Magmom(2)], "name": ["a", None]}
    structure = core.IStructure(
        3 * np.eye(3), species, [[0] * 3, [0.5] * 3], site_properties=properties
    )
    molecule = core.Molecule(["H", "F"], [[0, 0, 0], [0, 0, 0.9]], properties={"id": "HF", "e": 1})
    found = of.as_structures([structure, molecule])
    assert cell_contents(found).tolist() == ["Fe:0.5 Co:0.4 D:1", "H:1 F:1"]
    assert found.ids.tolist() == ["0", "HF"]
    assert found.is_molecule.tolist() == [False, True]
    assert found.arrays["magmom"][:2].tolist() == [[0, 1, 0], [0, 0, 2]]
    assert found.arrays["name"].tolist() == ["a", None, None, None]
    assert of.as_structures(core.Molecule(["X"], [[0, 0, 0]])).species.tolist() == [[0]]


def test_other_things_are_refused():
    with pytest.raises(of.OrbifieldError, match=r"a\.cif: no such file"):
        of.as_structures([water(), "a.cif"])


@given(st.integers(0, 99), st.tuples(*[st.booleans()] * 3))
def test_coincident_sites_agree_with_all_distances(seed, pbc):
    atoms, rng = random_atoms(seed, 4, pbc), np.random.default_rng(seed)
    copies = atoms.copy()
    copies.positions += rng.integers(-1, 2, (4, 3)) @ atoms.cell + rng.normal(0, 0.025, (4, 3))
    atoms += copies
    batch = of.as_structures(atoms)
    cells = complete_cells(batch.cells, batch.pbc)
    leaders = find_leaders(batch.positions, batch.offsets, cells, batch.pbc)
    assert leaders.tolist() == (atoms.get_all_distances(mic=True) < 0.05).argmax(axis=1).tolist()
