from dataclasses import replace

import ase.io
import numpy as np
import pytest
from ase.build import bulk, fcc111
from samples import smco5, water

import orbifield as of
from orbifield.structures.composition import composition_keys
from orbifield.workflows.writers.structure_folder import check_folder, write_folder


@pytest.mark.parametrize("form", ["cif", "poscar"])
def test_disordered_candidates_become_ordered_cells_of_the_same_composition(tmp_path, form):
    made = of.substitute(smco5(), "Sm=Y,vacancy", fraction=[0.25, 1 / 3, 0.1], keep_volume=True)
    names = write_folder(made, tmp_path / "best", form)
    written = of.read(tmp_path / "best")
    assert not written.is_disordered.any() and written.sizes.max() <= 250
    assert composition_keys(written).tolist() == composition_keys(made).tolist()
    np.testing.assert_allclose(written.volumes / written.n_atoms, made.volumes / made.n_atoms)
    for name, size in zip(names, written.sizes, strict=True):
        atoms = ase.io.read(tmp_path / "best" / name)
        assert len(atoms) == size and np.count_nonzero(np.diff(atoms.numbers)) < 3
        assert np.sort(atoms.get_all_distances(mic=True))[:, 1].min() > 2.4


def test_a_rare_dopant_is_kept_and_the_rounding_is_told(tmp_path, caplog):
    caplog.set_level("INFO", "orbifield")
    made = of.substitute(bulk("Cu"), "Cu=Ni", fraction=0.001, keep_volume=True)
    assert write_folder(made, tmp_path) == ["01_NiCu249.cif"]
    assert "nearest ordered cell" in caplog.text


def test_poscars_are_what_vasp_takes(tmp_path):
    mirrored = bulk("NaCl", "rocksalt", a=5.6)
    mirrored.set_cell(mirrored.cell[[1, 0, 2]])
    given = [mirrored, water(), fcc111("Pt", (1, 1, 3))]
    batch = replace(of.as_structures([*given, "FeCo"]), ids=np.array(["../x"] * 4, object))
    *names, last = write_folder(batch, tmp_path, "poscar")
    assert last is None and sorted(path.name for path in tmp_path.glob("*.vasp")) == names
    assert (tmp_path / "01_NaCl.magmom").read_text().endswith("ISPIN = 2\nMAGMOM = 2*0.1\n")
    for name, atoms in zip(names, given, strict=True):
        read = ase.io.read(tmp_path / name)
        assert read.cell.handedness > 0
        distances = (np.sort(each.get_all_distances(mic=True), None) for each in (read, atoms))
        np.testing.assert_allclose(*distances, atol=1e-8)


def test_a_new_list_replaces_only_what_an_earlier_one_left_unchanged(tmp_path):
    metals = of.as_structures([bulk(name) for name in ("Cu", "Ni", "Al")])
    (tmp_path / "notes.txt").write_text("mine")
    write_folder(metals, tmp_path)
    write_folder(metals[2], tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["01_Al.cif", "notes.txt"]
    with pytest.raises(of.OrbifieldError, match="replace an input"):
        check_folder(tmp_path, [tmp_path / "01_Al.cif"])
    edited = (tmp_path / "01_Al.cif").read_text().replace("0.0000", "0.0100", 1)
    (tmp_path / "01_Al.cif").write_text(edited)
    with pytest.raises(of.OrbifieldError, match="not as orbifield wrote it"):
        write_folder(metals, tmp_path)
    assert (tmp_path / "01_Al.cif").read_text() == edited


def test_an_empty_list_leaves_the_earlier_one(tmp_path, caplog):
    copper = of.as_structures(bulk("Cu"))
    write_folder(copper, tmp_path)
    for nothing in (copper[:0], of.as_structures("FeCo")):
        assert not any(write_folder(nothing, tmp_path))
        assert [path.name for path in tmp_path.iterdir()] == ["01_Cu.cif"]
    assert "keeps its earlier list" in caplog.text
