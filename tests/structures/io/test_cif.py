import csv

import gemmi
import numpy as np
import pytest
from ase.spacegroup import crystal
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import shared

import orbifield as of
from orbifield.structures.composition import cell_contents

HEXAGONAL = (4, 4, 4, 90, 90, 120)
NAME = "_symmetry_space_group_name_H-M"
INVERSION = "loop_\n_symmetry_equiv_pos_as_xyz\nx,y,z\n-x,-y,-z"


def cif(atoms, symmetry=f"{NAME} 'P 1'", cell=(4, 4, 4, 90, 90, 90), columns="label"):
    tags = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"]
    fields = [*columns.split(), "fract_x", "fract_y", "fract_z", "occupancy"]
    lines = ["data_x", *(f"_cell_{tag} {value}" for tag, value in zip(tags, cell, strict=True))]
    lines += [symmetry, "loop_", *(f"_atom_site_{field}" for field in fields), atoms, ""]
    return "\n".join(lines)


def amounts(text):
    return {symbol: float(n) for symbol, n in (term.split(":") for term in text.split())}


def test_every_sample_file_gives_its_expected_contents():
    folder = shared("files")
    for row in csv.DictReader((folder / "expected.csv").read_text("utf-8").splitlines()):
        found = of.read(folder / row["file"])
        expected = pytest.approx(amounts(row["cell_contents"]), abs=0.002, rel=0.001)
        assert amounts(cell_contents(found)[0]) == expected, row["file"]
        assert found.sizes[0] == int(row["n_sites"]), row["file"]
        assert found.is_disordered[0] == (row["disordered"] == "yes"), row["file"]
        if row["format"] == "vasprun" and row["n_structures"] != "1":
            assert found.volumes.tolist() == pytest.approx([87.943199])  # the final step
        else:
            assert len(found) == int(row["n_structures"]), row["file"]
            volume = float(row["volume_A3"] or "nan")
            assert found.volumes[0] == pytest.approx(volume, abs=0.002, nan_ok=True), row["file"]


@pytest.mark.parametrize(
    ("text", "contents", "n_sites"),
    [
        (cif("C1 .1 .2 .3 1\nC2 .9 .8 .7 1", INVERSION), "C:2", 2),
        (cif("C1 .1 .2 .3 .3\nC2 .9 .8 .7 .3", INVERSION), "C:0.6", 2),
        (cif("C1 .1 .2 .3 .5\nC2 .1 .2 .3 .5", INVERSION), "C:2", 2),
        (cif("C1 0 0 0 1\nC2 1 0 0 1"), "C:1", 1),
        (cif("O .333 .667 0 1", f"{NAME} P3", HEXAGONAL), "O:1", 1),
        (cif("O .33 .67 0 .25", f"{NAME} P3", HEXAGONAL), "O:0.25", 1),
        (cif("O .333 .667 0 .5", f"{NAME} P3", (50, 50, 4, 90, 90, 120)), "O:0.5", 1),
        (cif("La .02 0 0 .5", INVERSION), "La:1", 2),
        (cif("La .004 0 0 .5", INVERSION), "La:1", 1),
        (cif("Pr 0 0 0 .5\nSm 0 0 0 .5"), "Pr:0.5 Sm:0.5", 1),
        (cif("Ge Sb 0 0 0 1", columns="label type_symbol"), "Sb:1", 1),
        (cif("Fe1 ? 0 0 0 ?\nH1 H ? ? ? 1\nO1 O .5 0 0 0", columns="label type_symbol"), "Fe:1", 1),
        (cif("Fe d 0 0 0 1\nH dum -1 -1 -1 1", columns="label calc_flag"), "Fe:1", 1),
        (cif("Fe '0.5(2)' 1/3 0 1.", "_symmetry_Int_Tables_number '1'"), "Fe:1", 1),
        (cif("Wat1 0 0 0 1\nOH2 .5 0 0 1\nOw 0 .5 0 1\nD1 0 0 .5 1"), "D:1 O:3", 4),
        (cif("CA1 0 0 0 1\nOs .5 0 0 1", "_chemical_formula_sum 'C O'"), "C:1 O:1", 2),
        (cif("Ho1 0 0 0 1\nHO1 .5 0 0 1", "_chemical_formula_sum 'H Ho'"), "Ho:1 H:1", 2),
        (cif("a NH4+ 0 0 0 1\nb Sival .5 0 0 1", columns="label type_symbol"), "N:1 Si:1", 2),
        (cif("Fe .1 0 0 1", f"{NAME} 'P - 4'\n" + INVERSION.replace(",", ", ")), "Fe:2", 2),
        (cif("CA1 0 0 0 1\nTI .5 0 0 1"), "Ca:1 Ti:1", 2),
        (cif("Fe 0 0 0 1", INVERSION.replace("-x,-y,-z", "'X+0.5, +Y, Z'")), "Fe:2", 2),
        (cif("Fe 0 0 0 1").replace("_cell_", "_Cell.").replace("site_", "site."), "Fe:1", 1),
        (cif("Fe 0 0 0 1", f"{NAME} I m -3 m\n_title two words\n_empty\nstray"), "Fe:2", 2),
        (cif("Fe 0 0 0 1", "loop_\n_author\n_town\nÅ B C").removeprefix("data_x"), "Fe:1", 1),
        (cif("Fe\xa00 −1 0 1", f"{NAME} ‘I m -3 m’").encode("utf-16"), "Fe:2", 2),
    ],
)
def test_atom_lists(load, text, contents, n_sites):
    found = load("a.cif", text)
    assert amounts(cell_contents(found)[0]) == amounts(contents)
    assert found.sizes.tolist() == [n_sites]


@pytest.mark.parametrize(
    ("name", "cell", "order"),
    [
        ("P m 3 m", (9, 9, 9, 90, 90, 90), 48),
        ("F 4/m -3 2/m", (19, 19, 19, 90, 90, 90), 192),
        ("P 21/n 21/m 21/a", (7, 8, 9, 90, 90, 90), 8),
        ("P 63/m 2/m 2/c", (9, 9, 8, 90, 90, 120), 24),
        ("P2(1)/c", (7, 8, 9, 90, 100, 90), 4),
        ("P2_1/c", (7, 8, 9, 90, 100, 90), 4),
        ("P 21/b", (7, 8, 9, 90, 90, 100), 4),
        ("A -1", (7, 8, 9, 80, 85, 100), 4),
        ("Cmce", (7, 8, 9, 90, 90, 90), 16),
        ("R -3", (9, 9, 9, 70, 70, 70), 6),
        ("R -3 {rhombohedral axes}", (9, 9, 8, 90, 90, 120), 18),
        ("R -3 2/m H", (9, 9, 8, 90, 90, 120), 36),
    ],
)
def test_names_of_space_groups(load, name, cell, order):
    assert load("a.cif", cif("H .11 .29 .37 1", f"{NAME} '{name}'", cell)).sizes[0] == order


@pytest.mark.parametrize(
    ("name", "more", "x"),
    [
        ("F d -3 m :1", "", 0),
        ("F d -3 m S", "", 0),
        ("F d -3 m Z", "", 0.125),
        ("F d -3 m", "_space_group_IT_coordinate_system_code 2", 0.125),
        ("F d -3 m", "_chemical_formula_sum Si\n_cell_formula_units_Z 8", 0.125),
        ("F d -3 m", "", 0.125),  # the other origin would squeeze the bonds
        ("F d -3 m", "", 0),
    ],
)
def test_origin_choice(load, name, more, x):
    text = cif(f"Si {x} {x} {x} 1", f"{NAME} '{name}'\n{more}", (5.43,) * 3 + (90,) * 3)
    assert load("a.cif", text).sizes[0] == 8


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 230), st.sampled_from(["name", "hall", "operators"]))
def test_orbits_agree_with_ase(load, number, given_as):
    group = gemmi.find_spacegroup_by_number(number)
    lengths = (21, 23, 25) if number < 75 else (21, 21, 25) if number < 195 else (21,) * 3
    cell = (*lengths, 90, 100 if number < 16 else 90, 120 if 143 <= number < 195 else 90)
    symmetry = {
        "name": f"{NAME} '{group.xhm()}'",
        "hall": f"_space_group_name_Hall {gemmi.cif.quote(group.hall)}",
        "operators": "loop_ _space_group_symop_operation_xyz\n"
        + "\n".join(operator.triplet() for operator in group.operations()),
    }[given_as]
    found = load("a.cif", cif("Fe 0 0 0 1\nO .11 .23 .37 1", symmetry, cell))
    twin = crystal("FeO", [(0, 0, 0), (0.11, 0.23, 0.37)], spacegroup=number, cellpar=cell)
    steps = (found.positions[:, None] - twin.positions) @ np.linalg.inv(twin.cell)
    assert len(found.positions) == len(twin)
    assert np.abs(steps - np.rint(steps)).max(axis=2).min(axis=0).max() < 1e-9


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (cif("Fe 0 0 0 1", f"{NAME} 'Q 9 z'"), "space group 'Q 9 z' is unknown"),
        (cif("Fe 0 0 0 1", f"{NAME} P6"), "does not fit its cell"),
        (cif("Fe 0 0 0 1", f"{NAME} Pm-3m\n_space_group_IT_number 225"), "not number 225"),
        (cif("Fe 0 0 0 1", f"{NAME} Fd-3m", (9, 9, 9, 90, 90, 90)), "two origin choices"),
        (cif("Fe 0 0 0 1", INVERSION + "\n-y,x,z"), "do not form a group"),
        (cif("Fe 0 0 0 1", INVERSION + "\nx,y"), "not a symmetry operator"),
        (cif("Fe 0 0 0 1", INVERSION + "\nx,y,z" * 20_000), "limit of 20,000"),
        (cif("Fe 0 0 0 1", INVERSION.replace("-x,-y", "y,x"), (4, 6, 4, 90, 90, 90)), "do not fit"),
        (cif("Fe 0 0 0 1", "_space_group_magn.name_BNS P4"), "magnetic space group"),
        (cif("Fe 0 0 0 1", "_space_group_ssg_name P4(00g)"), "modulated"),
        (cif("Fe 0 0 0 1", "_chemical_formula_sum Fe\n_cell_formula_units_Z 2"), "asks for 2"),
        (cif("Fe 2 0 0 0 1", "", columns="label symmetry_multiplicity"), "but no symmetry"),
        (cif("Fe 0 0 0 1", f"{NAME} P1\n_chemical_formula_sum 'Fe O'"), "cut short"),
        (cif("Fe 0 0 0 1\nCo 0 0 0 1"), "Fe and Co share a position"),
        (cif("Fe 0 0 0 50"), "occupancy past the limit"),
        (cif("Fe 0 0 0 -1"), "negative"),
        (cif("Fe 0 ? 0 1"), "coordinate of atom Fe"),
        (cif("Fe 0 0,5 0 1"), "'0,5' where a number belongs"),
        (cif("Fe 0 0 0"), "broken CIF syntax near line"),
        (cif("M1 0 0 0 1"), "which element 'M1'"),
        (cif("T1 0 0 0 1"), "which element 'T1'"),
        (cif("C1 0 0 0 1\nCA .5 0 0 1"), "may be C or Ca"),
        (cif("Fe 0 0 0 1", cell=(4, 4, 4, 170, 170, 170)), "no cell has"),
        (cif("Fe 0 0 0 1", cell=(4, "?", 4, 90, 90, 90)), "no _cell_length_b"),
        (cif("Fe 0 0 0 1", cell=(4, 4, 4, 90, "?", 90)), "no _cell_angle_beta"),
        (cif("Fe 0 0 0 1", cell=(0.4, 0.4, 0.4, 90, 90, 90)), "denser than the limit"),
        (cif("Fe 0 0 0 1") + "_cell_length_a 5\n", "_cell_length_a twice"),
        ("data_x\n_journal_year 1999\n", "holds no structure"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(load, text, cause):
    with pytest.raises(of.StructureError, match=rf"a\.cif: .*{cause}"):
        load("a.cif", text)


@pytest.mark.parametrize("broken", ["Fe 0 0 0", "Xx 0 0 0 1"])
def test_a_failed_block_is_reported_and_the_next_is_read(load, broken):
    failures = []
    text = "data_global\n_title x\n" + cif(broken) + cif("Co 0 0 0 1").replace("a_x", "a_second")
    found = load("a.cif", text, on_failure=failures.append)
    assert found.ids.tolist() == ["a@second"]
    assert [failure.id for failure in failures] == ["a@0"]


def test_coordinates_stay_as_written(load):
    found = load("a.cif", cif("Fe .33335 -.25 1.5 1\nCo 0 0 0 1"))
    np.testing.assert_array_equal(found.positions, [[4 * 0.33335, -1, 6], [0, 0, 0]])


MOMENTS = "loop_\n_atom_site_moment.label\n" + "".join(
    f"_atom_site_moment.crystalaxis_{axis}\n" for axis in "xyz"
)


def test_moments_are_axial_vectors_that_time_reversal_flips(load):
    operators = "loop_\n_space_group_symop_magn_operation.xyz\nx,y,z,+1\nx,y,-z,+1\n"
    operators += "loop_\n_space_group_symop_magn_centering.xyz\nx,y,z,+1\nx+1/2,y,z,-1"
    text = cif("Mn 0 0 .2 1\nO 0 .5 0 1", operators, HEXAGONAL) + MOMENTS
    x, y = -1, 3**0.5
    expected = [[x, y, 3], [-x, -y, 3], [-x, -y, -3], [x, y, -3], [0, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(load("a.mcif", text + "Mn 0 2 3\n").arrays["magmom"], expected)
    with pytest.raises(of.StructureError, match="moment for 'Fe'"):
        load("a.mcif", text + "Fe 0 2 3\n")


def test_moments_of_a_real_antiferromagnet_cancel():
    found = of.read(shared("files/NiO_bilbao.mcif"))
    moments = found.arrays["magmom"][found.numbers == 28]
    np.testing.assert_allclose(np.abs(moments @ [1, 1, -2]), 6)
    np.testing.assert_allclose(moments.sum(axis=0), 0, atol=1e-12)
