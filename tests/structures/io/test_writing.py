import json
from dataclasses import replace

import ase.io
import numpy as np
import pytest
import spglib
from ase.spacegroup import crystal
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import random_atoms, rock_salt, smco5, water

import orbifield as of
from orbifield.structures.building import assemble, concatenate
from orbifield.workflows.writers.structure_folder import write_folder


def varied():
    crystal, slab = random_atoms(0), random_atoms(1, pbc=(True, True, False))
    crystal.info = {"id": "007", "gap": 0.1 + 0.2, "code": "1e3", "metal": False, "a b": 'x "y"'}
    crystal.arrays["magmom"] = np.linspace(-1, 1, 18).reshape(6, 3)
    slab.info = {"id": "my slab", "code": "F"}
    slab.arrays |= {"site": np.array(["a b", "5%", *"cdef"]), "fixed": np.arange(6) < 2}
    mixed = assemble(
        [2],
        [[26, 27], [119, 0]],
        [[0, 0, 0], [1.5, 1.5, 1.5]],
        3 * np.eye(3),
        [True] * 3,
        occupancies=[[0.6, 0.3], [0.5, 0]],
        ids=["mixed"],
    )
    return concatenate([of.as_structures([crystal, water(), slab]), mixed])


@pytest.mark.parametrize("name", ["a.extxyz", "a.xyz.gz", "a.extxyz.xz", "a.cif", "a.cif.gz"])
def test_round_trip(tmp_path, name):
    batch = varied()
    of.write(iter([batch[:1], batch[:0], batch[1:]]), tmp_path / name)
    found = of.read(tmp_path / name)
    for field in ("ids", "species", "occupancies", "cells", "pbc", "info", "arrays"):
        np.testing.assert_equal(getattr(found, field), getattr(batch, field), field)
    np.testing.assert_allclose(found.positions, batch.positions, 0, 1e-12 * ("cif" in name))


@pytest.mark.parametrize("name", ["a.extxyz", "a.cif"])
def test_ase_reads_what_we_write(tmp_path, name):
    batch = varied()
    of.write(batch, tmp_path / name)
    frames = ase.io.read(tmp_path / name, ":")
    assert len(frames) == len(batch)
    for index in (0, 1):
        assert frames[index].numbers.tolist() == batch[index].numbers.tolist()
    np.testing.assert_allclose(
        frames[0].get_all_distances(mic=True), random_atoms(0).get_all_distances(mic=True)
    )
    if name == "a.extxyz":
        assert frames[0].info["code"] == "1e3"
        assert frames[0].info["a b"] == 'x "y"'


@pytest.mark.parametrize("name", ["a.extxyz", "a.cif"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text(min_size=1) | st.text("\"'\\= ,;\n#{[1eT_", min_size=1), number=st.floats())
def test_any_text_and_number_come_back(tmp_path, name, text, number):
    info = {"text": np.array([text], object), "number": np.array([number])}
    of.write(replace(of.as_structures(rock_salt()), ids=[text], info=info), tmp_path / name)
    found = of.read(tmp_path / name)
    assert found.ids[0] == found.info["text"][0] == text
    np.testing.assert_array_equal(found.info.get("number", [np.nan]), [number])


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.xyz"
    of.write([water()], path)
    batch = of.as_structures(rock_salt())
    with pytest.raises(of.OrbifieldError, match="reserves the name 'pbc'"):
        of.write([batch, replace(batch, info={"pbc": np.ones(1)})], path)
    with pytest.raises(of.StructureError, match="NaN"):
        of.write(replace(batch, positions=batch.positions * np.nan), path)
    with pytest.raises(of.OrbifieldError, match="end the name in"):
        of.write(batch, tmp_path / "a.pdb")
    assert list(tmp_path.iterdir()) == [path]
    assert of.read(path).numbers.tolist() == [8, 1, 1]


def test_ase_reads_mixed_sites_as_it_keeps_them(tmp_path):
    made = of.substitute(smco5(), "Co=Fe,vacancy", fraction=0.2, keep_volume=True)
    of.write([made, of.as_structures(water())], tmp_path / "a.extxyz")
    mixed, vacant, ordered = ase.io.read(tmp_path / "a.extxyz", ":")
    for atoms, cobalt in ((mixed, {"Co": 0.8, "Fe": 0.2}), (vacant, {"Co": 0.8})):
        assert str(atoms.symbols) == "SmCo5"
        table = atoms.info["occupancy"]
        sites = [table[str(kind)] for kind in atoms.arrays["spacegroup_kinds"]]
        assert sites == [{"Sm": 1}, *[pytest.approx(cobalt)] * 5]
    assert "occupancy" not in ordered.info
    for name in ("b.cif", "b.extxyz"):
        ase.io.write(tmp_path / name, [mixed, vacant])
        np.testing.assert_allclose(of.read(tmp_path / name).occupancies, made.occupancies)


def test_mixed_sites_of_earlier_releases_read_whole(tmp_path):
    (tmp_path / "a.extxyz").write_text(
        '3\nLattice="3 0 0 0 3 0 0 0 3" id=a Properties=species:S:1:pos:R:3:occupancy:R:1 '
        'pbc="T T T"\nFe 0 0 0 0.75\nCo 0 0 0 0.25\nAl 1.5 1.5 1.5 0.9\n'
    )
    found = of.read(tmp_path / "a.extxyz")
    assert found.species.tolist() == [[26, 27], [13, 0]] and not found.arrays
    assert found.occupancies.tolist() == [[0.75, 0.25], [0.9, 0]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.permutations([1, 8, 26, 119, 120]),
            st.sampled_from([(1, 0), (0.5, 0.5), (2 / 3, 0.1), (0.3, 0), (1.1, 0), (1, 0.2)]),
        ),
        min_size=6,
        max_size=6,
    )
)
def test_any_mix_of_elements_and_isotopes_comes_back(tmp_path, sites):
    amounts = np.array([amounts for _, amounts in sites], float)
    species = np.array([codes[:2] for codes, _ in sites]) * (amounts > 0)
    positions = np.tile(2.5 * np.eye(3), (2, 1))
    batch = assemble(
        [3, 3], species, positions, [5 * np.eye(3)] * 2, [True] * 6, occupancies=amounts
    )
    of.write(batch, tmp_path / "a.extxyz")
    found = of.read(tmp_path / "a.extxyz")
    width = found.species.shape[1]
    assert not (found.info or found.arrays or amounts[:, width:].any())
    np.testing.assert_array_equal(found.species, species[:, :width])
    np.testing.assert_array_equal(found.occupancies, amounts[:, :width])


def left_handed_tellurium():
    """A chiral crystal, P3₁21, with two of its cell's vectors exchanged."""
    cell = [4.46, 4.46, 5.93, 90, 90, 120]
    atoms = crystal("Te", [(0.264, 0, 1 / 3)], spacegroup=152, cellpar=cell)
    atoms.set_cell(atoms.cell[[1, 0, 2]])
    return atoms


def hand_of(atoms):
    atoms = atoms.copy()
    atoms.set_cell(atoms.cell.array * atoms.cell.handedness)
    cell = atoms.cell.array, atoms.get_scaled_positions(), atoms.numbers
    return spglib.get_symmetry_dataset(cell, 1e-3).number


@pytest.mark.parametrize("reader", ["ase", "pymatgen", "orbifield"])
def test_no_file_mirrors_a_left_handed_cell(tmp_path, reader):
    given = of.as_structures(left_handed_tellurium())
    of.write(given, tmp_path / "a.cif")
    of.write(of.substitute(given, "Te=Se", orderings=True, keep_volume=True), tmp_path / "b.cif")
    for form in ("cif", "poscar"):
        write_folder(given, tmp_path / form, form)
    if reader == "pymatgen":
        structure = pytest.importorskip("pymatgen.core").Structure
        read = lambda path: structure.from_file(path).to_ase_atoms()  # noqa: E731
    else:
        of.write(given, tmp_path / "a.extxyz")
        read = ase.io.read if reader == "ase" else lambda path: of.read(path).to_ase()[0]
    cells = [path for path in tmp_path.rglob("*.*") if path.suffix != ".magmom"]
    assert {hand_of(read(path)) for path in cells} == {152}


def test_a_left_handed_cell_comes_back_as_given_also_from_earlier_releases(tmp_path):
    given, path = of.as_structures(left_handed_tellurium()), tmp_path / "a.cif"
    of.write(given, path)
    # Version 0.3 wrote the fractions of the left-handed vectors, and those vectors in the record.
    record = {"info": {}, "pbc": [True] * 3, "cell": given.cells[0].tolist(), "rows": 3}
    text = path.read_text()
    head, cell = text.partition(";")[0], text.rpartition(";")[2].partition("Te1")[0]
    fractions = left_handed_tellurium().get_scaled_positions(wrap=False)
    atoms = "".join(f"Te{n} Te {x} {y} {z} 1.0\n" for n, (x, y, z) in enumerate(fractions))
    old = f"{head};\n{json.dumps(record | {'arrays': {}})}\n;{cell}{atoms}"
    (tmp_path / "old.cif").write_text(old)
    for found in of.read(tmp_path):
        np.testing.assert_array_equal(found.cells, given.cells)
        np.testing.assert_allclose(found.positions, given.positions, atol=1e-12)
