from dataclasses import replace

import ase.io
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import random_atoms, rock_salt, water

import orbifield as of
from orbifield.structures.building import assemble, concatenate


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
