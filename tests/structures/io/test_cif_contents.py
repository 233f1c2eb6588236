"""CIFs that lack atoms or operators, and those that are spelled in rare ways."""

import numpy as np
import pytest
from ase.build import bulk
from structures.io.test_cif import HEXAGONAL, MOMENTS, NAME, amounts, cif

import orbifield as of
from orbifield.structures.composition import cell_contents

OPERATORS = "loop_\n_symmetry_equiv_pos_as_xyz\n"
CIF2 = "#\\#CIF_2.0\n"
ANISO = "loop_\n_atom_site_aniso_label\n_atom_site_aniso_U_11\nO .01\n"
TYPED = "label type_symbol"


def header(name="P 1", formula="?", z="?"):
    return f"{NAME} '{name}'\n_chemical_formula_sum '{formula}'\n_cell_formula_units_Z {z}\n"


def contents(found):
    return amounts(cell_contents(found)[0])


def brucite(formula="?", oxygen="O", more="", **options):
    atoms = f"Mg 0 0 0 1\n{oxygen} .33333 .66667 .22 1{more}"
    return cif(atoms, header("P -3 m 1", formula), HEXAGONAL, **options)


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        (brucite("Mg O2 H2"), "H:2"),
        (brucite("Mg(OD)2"), "H:2"),
        (brucite("Mg O2 H4", more="\nH .33333 .66667 .45 1"), "H:2"),
        (brucite(oxygen="O-H1"), "H:2"),
        (brucite(oxygen="Wat"), "H:4"),
        (brucite(more="\nH ? ? ? 1"), "H:?"),
        (brucite("Mg O2 H2", more="\nH . . . 1"), "H:2"),
        (brucite("Li Mg O2") + ANISO, "Li:1"),
        (cif("N 3 0 0 0 1", columns="label attached_hydrogens"), "H:3"),
        (cif("Fe 0 0 0 1\nO .5 0 0 1", header(formula="Fe O2", z=1)) + ANISO, "O:1"),
        (brucite("Mg O2 H2", more="\nD .33333 .66667 .45 .8"), None),
        (brucite("Mg O2 H0.01"), None),
        (brucite("Mg0.9 Ca0.1 O2"), None),
        (brucite("Ca O2"), None),
        (brucite("Mg O3") + MOMENTS + "Mg 0 0 1\n", None),
        (cif("C d 0 0 0 1\nCg dum .5 0 0 1", columns="label calc_flag"), None),
    ],
)
def test_atoms_that_a_file_counts_but_does_not_place_are_marked(load, text, missing):
    assert load("a.cif", text).info.get("missing_atoms", [None])[0] == missing
    assert "missing_atoms" not in load("a.cif", text, accept="incomplete").info


def zinc_blende(zinc, formula="?", columns="label", sulphur="S"):
    atoms = f"{zinc} 1\n{sulphur} .25 .25 .25 1"
    return cif(atoms, header("F -4 3 m", formula), (5.4,) * 3 + (90,) * 3, columns) + ANISO


@pytest.mark.parametrize(
    "text",
    [
        zinc_blende("Zn . . .", "Zn S"),
        zinc_blende("Zn . .5 .5", "Zn S"),
        zinc_blende("Zn 4 . . .", columns="label symmetry_multiplicity", sulphur="S 4"),
    ],
)
def test_a_dot_is_zero_where_the_file_bears_it_out(load, text):
    assert contents(load("a.cif", text)) == {"Zn": 4, "S": 4}


@pytest.mark.parametrize(
    "text",
    [zinc_blende("Zn . . ."), zinc_blende("Zn . . .", "Zn2 S"), zinc_blende("Zn ? ? ?", "Zn S")],
)
def test_a_row_is_not_dropped_in_silence(load, text):
    with pytest.raises(of.StructureError, match=r"Zn has no coordinates.*--accept incomplete"):
        load("a.cif", text)
    assert contents(load("a.cif", text, accept=["incomplete"])) == {"S": 4}


def identity_only(name, atoms, a=5.4, formula="?", tag=NAME):
    symmetry = header(name, formula).replace(NAME, tag) + OPERATORS + "x,y,z"
    return cif(atoms, symmetry, (a, a, a, 90, 90, 90))


FCC = "Cu 0 0 0 1\nCu 0 .5 .5 1\nCu .5 0 .5 1\nCu .5 .5 0 1"
SHIFTED = OPERATORS + "x,y,z\n-x+1/4,y,-z"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (identity_only("F -4 3 m", "Zn 0 0 0 1\nS .25 .25 .25 1"), "Zn:4 S:4"),
        (identity_only("F -4 3 m", "Zn 0 0 0 1\nS .25 .25 .25 1", formula="Zn S"), "Zn:4 S:4"),
        (identity_only("229", "W 0 0 0 1", 3.2, tag="_space_group_IT_number"), "W:2"),
        (identity_only("F d -3 m", "Si .125 .125 .125 1"), "Si:8"),
        (
            cif(
                "Bi 0 0 0 1",
                header("R 3") + OPERATORS + "x,y,z\n-y,x-y,z\ny-x,-x,z",
                (5, 5, 9, 90, 90, 120),
            ),
            "Bi:3",
        ),
        (cif("Fe .3 0 .3 1", header("C 2") + SHIFTED, (9, 9, 9, 90, 100, 90)), "Fe:4"),
        # These cells are full already, under a name that is left over.
        (identity_only("F m -3 m", FCC, 3.6), "Cu:4"),
        (identity_only("F m -3 m", FCC.replace("0 0 0", ".05 0 0"), 3.6, "Cu"), "Cu:4"),
        (
            cif("Cu 0 0 0 1", header("F m -3 m") + OPERATORS + "x,y,z", (2.5,) * 3 + (60,) * 3),
            "Cu:1",
        ),
    ],
)
def test_a_name_completes_the_operators_where_that_is_certain(load, text, expected):
    assert contents(load("a.cif", text)) == amounts(expected)


@pytest.mark.parametrize("atoms", [FCC.rpartition("\n")[0], FCC.replace("0 0 0", ".05 0 0")])
def test_a_vacancy_or_a_shift_under_a_left_over_name_is_refused(load, atoms):
    with pytest.raises(of.StructureError, match="fewer symmetry operators"):
        load("a.cif", identity_only("F m -3 m", atoms, 3.6))


@pytest.mark.parametrize(
    ("number", "code", "name", "beta"),
    [
        (14, "b3", "P 1 21/a 1", 100),
        (14, "c2", "P 1 1 21/n", 90),
        (15, "-b2", "C 1 2/n 1", 100),
        (4, "b1", "P 1 21 1", 100),
        (62, "cab", "P b n m", 90),
        (62, "abc", "P n m a", 90),
        (47, "bca", "P m m m", 90),
        (59, "2bca", "P m n m :2", 90),
    ],
)
def test_a_setting_code_is_obeyed(load, number, code, name, beta):
    coded = f"_space_group_IT_number {number}\n_space_group_IT_coordinate_system_code {code}"
    found, twin = (
        load("a.cif", cif("Fe .11 .29 .37 1", symmetry, (7, 8, 9, 90, beta, 90))).positions
        for symmetry in (coded, f"{NAME} '{name}'")
    )
    np.testing.assert_array_equal(found, twin)


def test_a_code_that_contradicts_the_name_is_refused(load):
    symmetry = f"{NAME} 'P 21/c'\n_space_group_IT_coordinate_system_code b2"
    text = cif("Fe 0 0 0 1", symmetry, (7, 8, 9, 90, 100, 90))
    with pytest.raises(of.StructureError, match="setting 'b2' does not go with"):
        load("a.cif", text)
    found = load("a.cif", text.replace(NAME, "_space_group.name_H-M_ref"))
    np.testing.assert_allclose(found.positions[1], found.cells[0].sum(axis=0) / 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (cif("M '0.6Fe + 0.3Ni + 0.1Cr' 0 0 0 .5", columns=TYPED), "Fe:0.3 Ni:0.15 Cr:0.05"),
        (cif("M '0.62(3)Nb + 0.38(3)V' 0 0 0 1", columns=TYPED), "Nb:0.62 V:0.38"),
        (cif("M '0.5Fe<sup>3+</sup> + 0.5Al' 0 0 0 1", columns=TYPED), "Fe:0.5 Al:0.5"),
        (cif("Ni 0 0 0 .6\nO .5 0 0 1", header(formula="Ni O")), "Ni:0.6 O:1"),
        (cif("Fe 0 0 0 1") + cif("? ? ? ? ?").replace("data_x", "data_y"), "Fe:1"),
        (cif("Fe 0 0 0 1") + "data_x-niggli_reduced_cell\n_cell_length_a 4\n", "Fe:1"),
        (cif("Ti 0 0 .01 .55", header("P -1")), "Ti:1.1"),
        (cif("Fe 0.0000 0.0000 0.0000\nO .5 0 0 .5") + MOMENTS + "Fe 0 0 1\n", "Fe:1 O:0.5"),
        (CIF2 + cif("Fe 0 0 0 1", "_title '''it's\n_cell_length_a 9\nloop_'''"), "Fe:1"),
        (CIF2 + cif("Fe 0 0 0 1", "_a [1 [2 ']']\n 3]\n_b {'c':[1]}\n_d 'e [f' # ['''"), "Fe:1"),
    ],
)
def test_rare_spellings(load, text, expected):
    found = load("a.cif", text)
    assert (len(found), contents(found)) == (1, amounts(expected))


@pytest.mark.parametrize(
    "word",
    [
        "-2.75.",
        "-2.75(3",
        "-2.75)",
        "-2.75(3).",
        "-2.75,",
        "-2..75",
        "–2.75",
        "-2.750l",
        "-.275(1)e1",
    ],
)
def test_stray_punctuation_after_a_number(load, word):
    found = load("a.mcif", cif("Fe 0 0 0 1") + MOMENTS + f"Fe 0 0 {word}\n")
    assert found.arrays["magmom"].tolist() == [[0, 0, -2.75]]


@pytest.mark.parametrize("word", ["2.7.5", "2,75", "2.75nm", "--2.75", "2l"])
def test_a_number_that_may_mean_another_is_refused(load, word):
    with pytest.raises(of.StructureError, match="where a number belongs"):
        load("a.mcif", cif("Fe 0 0 0 1") + MOMENTS + f"Fe 0 0 {word}\n")


@pytest.mark.parametrize(
    ("tags", "row"),
    [
        ("crystalaxis", "Fe1 [0 3.0(1)\n 0]"),
        ("Cartn", "FE1 [0 3 0]"),
        ("spherical_modulus spherical_polar spherical_azimuthal", "Fe 3 90 90"),
    ],
)
def test_other_forms_of_a_moment(load, tags, row):
    loop = "".join(f"_atom_site_moment.{tag}\n" for tag in ["label", *tags.split()])
    found = load("a.mcif", f"{CIF2}{cif('Fe1 0 0 0 1')}loop_\n{loop}{row}\n")
    np.testing.assert_allclose(found.arrays["magmom"], [[0, 3, 0]], atol=1e-12)


@pytest.mark.parametrize("name", ["a.cif", "a.extxyz"])
def test_our_own_file_cut_anywhere_gives_no_other_structure(tmp_path, load, name):
    crystals = [bulk("ZnO", "wurtzite", 3.25, c=5.2), bulk("NaCl", "rocksalt", 5.6)]
    crystals[1].new_array("occupancy", np.array([1, 0.75]))
    of.write(crystals, tmp_path / name)
    whole, data = of.read(tmp_path / name), (tmp_path / name).read_bytes()
    n_unnoticed = 0
    for size in range(len(data) // 2, len(data.rstrip())):
        failures = []
        found = load(name, data[:size], on_failure=failures.append)
        twin = whole[: len(found)]
        assert found.positions.tolist() == twin.positions.tolist(), data[:size]
        assert found.occupancies.tolist() == twin.occupancies.tolist(), data[:size]
        n_unnoticed += not failures
    assert n_unnoticed <= 3  # between the two structures
