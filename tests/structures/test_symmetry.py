from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, make_supercell
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT, random_atoms, rock_salt, smco5, water

from orbifield import OrbifieldError, as_structures, read
from orbifield.structures import symmetry
from orbifield.structures.symmetry import find_symmetry, name_sites, prototypes, space_groups


def caesium_chloride(species, occupancies):
    batch = as_structures(bulk("Fe", cubic=True))
    return replace(batch, species=np.array(species), occupancies=np.array(occupancies))


def test_known_space_groups():
    atoms = [bulk("Fe"), bulk("Si", cubic=True), bulk("Mg"), rock_salt(), smco5(), random_atoms(0)]
    assert space_groups(as_structures(atoms)).tolist() == [229, 227, 194, 225, 191, 1]


@pytest.mark.parametrize("old_errors", ["1", "0"])
def test_no_group_is_zero_and_silent(capfd, recwarn, monkeypatch, old_errors):
    monkeypatch.setenv("SPGLIB_OLD_ERROR_HANDLING", old_errors)
    monkeypatch.setattr(symmetry, "MAX_SITES_SEARCHED", 7)
    twins = Atoms("Fe2", [(0, 0, 0), (0, 0, 0)], cell=[3, 3, 3], pbc=True)
    broken, flat = rock_salt(), Atoms("Fe", pbc=True)
    broken.positions[0, 0] = np.nan
    atoms = [water(), fcc111("Cu", (1, 1, 3)), twins, broken, flat, Atoms(), bulk("Fe").repeat(2)]
    batch = as_structures([*atoms, rock_salt()])
    assert space_groups(batch).tolist() == [0] * 7 + [225]
    assert capfd.readouterr().err == "" and not recwarn.list


def test_tolerance():
    atoms = bulk("Fe", cubic=True)
    atoms.positions[1, 2] += 0.02
    assert space_groups(as_structures(atoms)) == 229
    assert space_groups(as_structures(atoms), 1e-3) == 129
    with pytest.raises(OrbifieldError, match="tolerance"):
        space_groups(as_structures(atoms), 0)


def test_each_mix_is_a_species():
    assert space_groups(caesium_chloride([[26], [26]], [[1], [0.5]])) == 221
    assert space_groups(caesium_chloride([[26, 27], [26, 27]], [[0.6, 0.4], [0.7, 0.3]])) == 221
    alloy = caesium_chloride([[26, 27], [27, 26]], [[0.5, 0.5], [0.5, 0.5]])
    assert space_groups(alloy) == 229
    assert find_symmetry(alloy).repeats.tolist() == [2]


def test_prototypes():
    atoms = [rock_salt(), bulk("MgO", "rocksalt", a=4.2, cubic=True), smco5(), water()]
    expected = ["1:1 (225)", "1:1 (225)", "1:5 (191)", "1:2 (0)"]
    assert prototypes(as_structures(atoms)).tolist() == expected


@given(st.integers(0, 100), st.integers(1, 3), st.integers(-2, 2))
def test_a_supercell_reduces_to_its_crystal(seed, repeats, shear):
    atoms = random_atoms(seed, 4)
    large = make_supercell(atoms, [[repeats, shear, 0], [0, 2, 0], [0, 0, 1]])
    batch = as_structures([water(), large])
    assert find_symmetry(batch).repeats.tolist() == [1, 2 * repeats]


def test_sites_have_their_labels_and_wyckoff_positions():
    magnet = read(ROOT / "examples" / "Nd2Fe14B.cif")
    batch = as_structures([water(), magnet, smco5().repeat((2, 1, 1))])[[2, 1, 0]]
    names = name_sites(batch)
    rows = list(dict.fromkeys(zip(names["label"], names["wyckoff"], names["orbit"], strict=True)))
    assert rows[:3] == [("", "1a", 0), ("", "2c", 1), ("", "3g", 3)]
    assert " ".join(f"{label}:{wyckoff}" for label, wyckoff, _ in rows[3:12]) == (
        "Nd1:4f Nd2:4g Fe1:16k Fe2:16k Fe3:8j Fe4:8j Fe5:4e Fe6:4c B1:4g"
    )
    assert rows[12:] == [("", "", 0), ("", "", 1), ("", "", 2)]
    assert not magnet.arrays


def test_a_mixed_site_has_the_label_of_its_main_element(tmp_path):
    lines = ["data_x", "_symmetry_space_group_name_H-M 'P m -3 m'"]
    lines += [f"_cell_length_{axis} 3" for axis in "abc"]
    lines += ["loop_", *(f"_atom_site_{tag}" for tag in ("label", "fract_x", "fract_y", "fract_z"))]
    lines += ["_atom_site_occupancy", "Co1 0 0 0 0.3", "Al7 .5 .5 .5 1", "Fe1 0 0 0 0.7", ""]
    (tmp_path / "x.cif").write_text("\n".join(lines))
    assert read(tmp_path / "x.cif").site_labels.tolist() == ["Fe1", "Al7"]
