"""SHELX, LAMMPS, CASTEP, and the corners of JSON, XYZ and Quantum ESPRESSO."""

import json

import ase.io
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import rock_salt
from structures.io.test_cif import amounts
from structures.io.test_code_formats import PYMATGEN, pw

import orbifield as of
from orbifield.structures.composition import cell_contents
from orbifield.structures.io.text import arithmetic

pytestmark = pytest.mark.filterwarnings("ignore:::ase")


def contents(found):
    return amounts(cell_contents(found)[0])


def shelx(atoms, symmetry="LATT -1", unit="1 1 0"):
    head = f"TITL a\nCELL 0.71 6 7 8 90 90 90\nZERR 1 0 0 0 0 0 0\n{symmetry}\nSFAC CO O H\n"
    return f"{head}UNIT {unit}\nFVAR 1.1 0.7\n{atoms}\nHKLF 4\nEND\nQ1 1 .3 .3 .3 11 .05 2\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            shelx("CO1 1 0 0 0 10.25 .01 .01 =\n 1 0 0 0 0\nO1A 2 10.5 0 0\n O2 2 0 .5 0"),
            "Co:0.25 O:1",
        ),
        (shelx("CO1 1 0 0 0 21 .01\nO1 2 .5 0 0 -21 .01"), "Co:0.7 O:0.3"),
        (shelx("PART 1 21\nCO1 1 0 0 0\nPART 0\nO1 2 .5 0 0"), "Co:0.7 O:1"),
        (shelx("CO1 1 0 0 0 10.5\nO1 2 .1 .2 .3 11", ""), "Co:1 O:2"),
        (shelx("CO1 1 0 0 0 10.25\nO1 2 .1 .2 .3 10.5", "LATT 7\nSYMM -X, Y, -Z"), "Co:2 O:4"),
        (shelx("Co 1 0 0 0 1.0\nO 2 .1 .2 .3 1.0", "LATT 1"), "Co:1 O:2"),
    ],
)
def test_shelx(load, text, expected):
    assert contents(load("a.res", text)) == amounts(expected)


def test_shelx_without_its_hydrogen_is_marked(load):
    assert load("a.ins", shelx("O1 2 0 0 0", unit="0 1 2")).info["missing_atoms"][0] == "H:2"


def test_airss_agrees_with_ase(load, tmp_path):
    text = "TITL run-1 5.0 64.0 -12.5 0 0 2 (Pm-3m) n - 3\nCELL 1.5 4 5 6 80 95 100\nLATT -1\n"
    text += "SFAC Cs Cl\nCs 1 0.1 0.2 0.3 1.0\nCl 2 0.5 0.5 0.5 1.0\nEND\n"
    found, twin = load("a.res", text), of.as_structures(ase.io.read(tmp_path / "a.res"))
    np.testing.assert_allclose(found.positions, twin.positions)
    np.testing.assert_equal(found.info, twin.info)
    assert len(load("a.res", text * 2)) == 2


def lammps(masses, atoms="Atoms\n\n2 2 2 2 2\n1 1 0 0 0", labels=""):
    box = "".join(f"0 4 {axis}lo {axis}hi\n" for axis in "xyz")
    masses = masses and f"Masses\n\n{masses}\n\n"
    return f"x\n\n2 atoms\n2 atom types\n{box}\n{labels}{masses}{atoms}\n"


def dump(column, first, second):
    head = "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp pp\n" + "0 4\n" * 3
    return f"{head}ITEM: ATOMS id type {column} x y z\n1 1 {first} 0 0 0\n2 2 {second} 2 2 2\n"


def test_a_dump_gives_its_elements_by_name_or_by_a_clear_mass(load):
    for text in (dump("element", "Ni", "C"), dump("mass", 58.69, 12)):
        assert load("a.lammpstrj", text).numbers.tolist() == [28, 6]


LABELS = "Atom Type Labels\n\n1 Ca\n2 O\n\n"


@pytest.mark.parametrize(
    "text",
    [
        lammps("1 40 # Ca\n2 16"),
        lammps("1 1.0 # type Ca\n2 1.0 # O2-"),
        lammps("1 40.08 # cao\n2 15.9994 # Os"),
        lammps("", labels=LABELS),
        lammps("Ca 40\nO 16", "Atoms\n\n1 Ca 0 0 0\n2 O 2 2 2", LABELS),
        lammps("1 40.08\n2 16", "Atoms\n\n1 1 2.0 0 0 0\n2 2 -2.0 2 2 2"),
        lammps("1 40.08\n2 16", "Atoms\n\n1 7 1 0 0 0\n2 7 2 2 2 2"),
    ],
)
def test_lammps_types_are_the_elements_that_they_name(load, text):
    found = load("a.lmp", text)
    assert (found.numbers.tolist(), found.positions[1, 0]) == ([20, 8], pytest.approx(2))


def test_castep_mixtures_and_arithmetic(load):
    text = "%block lattice_cart\nang\n2*2 0 0\n0 4 0\n0 0 4\n%endblock lattice_cart\n"
    text += (
        "%block positions_frac\nsr 1/4 0 0 mixture:(1 0.6) SPIN=1\n56 1/4 0 0 MIXTURE=( 1 0.4 )\n"
    )
    found = load("a.cell", text + "O 0 1/2 0 ! remark\n%endblock positions_frac\n")
    assert contents(found) == {"Sr": 0.6, "Ba": 0.4, "O": 1}
    assert found.positions.tolist() == [[1, 0, 0], [0, 2, 0]]


def test_occupancies_of_other_formats_are_kept(tmp_path):
    atoms = rock_salt()
    atoms.cell = 4 * np.eye(3)
    atoms.new_array("occupancies", np.array([0.5, 1]))
    ase.io.write(
        tmp_path / "a.xtl", atoms, "mustem", keV=300, debye_waller_factors={"Na": 1, "Cl": 1}
    )
    assert contents(of.read(tmp_path / "a.xtl")) == {"Na": 0.5, "Cl": 1}


def test_arithmetic_in_the_positions_of_pw(load):
    found = load("a.pwi", pw("ibrav=1 A=4").replace("1/2 5d-1 .5", "1/2*4^(-1/2) 1-3/4 -(1d0+1)/8"))
    assert found.positions[1].tolist() == [1, 1, -1]


@given(st.text("0123456789+-*/^().de", min_size=1, max_size=12))
def test_any_arithmetic_is_a_finite_number_or_refused(word):
    try:
        assert np.isfinite(arithmetic(word, "x"))
    except of.OrbifieldError as error:
        assert "where a number belongs" in str(error)


UNIT = {
    "lattice_vectors": [[0, 4, 0], [0, 0, 4], [4, 0, 0]],
    "fractional_site_positions": [[0, 0, 0]],
    "species_at_sites": ["Al"],
    "site_coordinate_span": "fundamental_domain",
}


@pytest.mark.parametrize(
    "symmetry",
    [
        {"space_group_symmetry_operations_xyz": ["x,y,z", "x+1/2,y+1/2,z+1/2"]},
        {"space_group_symbol_hall": "-I 4 2 3"},
        {"space_group_symbol_hermann_mauguin": "I m -3 m"},
        {"space_group_it_number": 229},
    ],
)
def test_an_asymmetric_unit_of_optimade_fills_its_cell(load, symmetry):
    assert load("a.json", json.dumps(UNIT | symmetry)).positions.tolist() == [[0] * 3, [2] * 3]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", json.dumps(UNIT), "only an asymmetric unit"),
        ("a.json", json.dumps(UNIT | {"space_group_it_number": 227}), "only an asymmetric unit"),
        ("a.json", json.dumps(UNIT | {"space_group_it_number": 62}), "only an asymmetric unit"),
        ("a.json", json.dumps(UNIT | {"site_coordinate_span": "other"}), "not those of a cell"),
        ("a.lmp", lammps("1 40\n2 16"), "mass of Ar or Ca"),
        ("a.lmp", lammps("1 15.035\n2 16"), "mass of no element"),
        ("a.lmp", lammps("1 12\n2 16", "Atoms\n\n1 1 1 0 0 0\n2 1 2 2 2 2"), "Atoms # charge"),
        ("a.lammpstrj", dump("mass", 59, 12), "dump_modify element"),
        ("a.lammpstrj", dump("element", "C", "C"), "dump_modify element"),
        ("a.xsd", '<SpaceGroup ID="3" Operators="1,0,0:-1,0,0"/>', "with symmetry"),
        ("a.xyz", "1\nAtoms. Timestep: 50\n3 0 0 0\n", "atom type"),
        ("a.xyz", "2\n\n1 0 0 0\n2 2 0 0\n", "atom type"),
        ("a.xyz", "3\n\n1 0 0 0\n1 2 0 0\n1 4 0 0\n", "atom type"),
        ("a.res", shelx("O1 2 0 0 0\nO2 2 0,5 0 0"), "where a number belongs"),
        ("a.res", shelx("O1 2 0 0 0\nO2 2 .5 0"), "three coordinates"),
        ("a.res", shelx("O1 4 0 0 0"), "SFAC lacks"),
        ("a.res", shelx("O1 2 0 0 0 31"), "FVAR lacks"),
        (
            "a.castep",
            " Welcome to CASTEP\n Final energy = 1 eV\n Welcome to CASTEP\n",
            "no final energy",
        ),
        ("a.pwo", " Program PWSCF\n convergence NOT achieved after 9\n", "--accept unconverged"),
        ("a.cell", "%block lattice_cart\n%endblock lattice_cart\n", "Save it as CIF"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(load, name, text, cause):
    with pytest.raises(of.StructureError, match=cause):
        load(name, text)


def test_atomic_numbers_are_still_read(load):
    assert load("a.xyz", "2\n\n8 0 0 0\n1 1 0 0\n").numbers.tolist() == [8, 1]
    text = "2\nProperties=Z:I:1:pos:R:3\n2 0 0 0\n1 1 0 0\n"
    assert load("a.xyz", text).numbers.tolist() == [2, 1]


def test_percent_signs_stay_in_files_that_are_not_ours(load, tmp_path):
    words = ["a%20b", "x%41", "5%"]
    text = "3\nProperties=species:S:1:pos:R:3:tag:S:1\n"
    found = load("a.xyz", text + "".join(f"Fe {i} 0 0 {w}\n" for i, w in enumerate(words)))
    of.write(found, tmp_path / "b.xyz")
    assert (
        found.arrays["tag"].tolist() == of.read(tmp_path / "b.xyz").arrays["tag"].tolist() == words
    )


def test_a_computed_entry_has_its_corrected_energy_and_its_data(load):
    entry = {"@class": "ComputedStructureEntry", "energy": -5, "correction": -1.5}
    entry |= {"data": {"gap": 2, "nested": {"a": 1}}, "structure": PYMATGEN}
    info = load("a.json", json.dumps([entry])).info
    assert (info["energy"][0], info["uncorrected_energy"][0], info["gap"][0]) == (-6.5, -5, 2)


def test_moments_and_spins_agree_with_pymatgen(load):
    core = pytest.importorskip("pymatgen.core")
    from pymatgen.electronic_structure.core import Magmom

    cell = rock_salt().cell.array
    moment = Magmom([1, 2, 3], saxis=(1, -2, 0.5))
    turned = core.Structure(cell, ["Fe"], [[0, 0, 0]], site_properties={"magmom": [moment]})
    spins = core.Structure(cell, [core.Species("Mn", 2, spin=-5), "O"], [[0, 0, 0], [0.5] * 3])
    for structure, expected in ((turned, [moment.global_moment]), (spins, [-5, 0])):
        for found in (load("a.json", structure.to_json()), of.as_structures(structure)):
            np.testing.assert_allclose(found.arrays["magmom"], expected)
