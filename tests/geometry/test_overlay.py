"""Crystals match whatever their cell, origin, scale and order of sites, and only then."""

import numpy as np
import pytest
from ase.build import bulk
from hypothesis import given, settings
from hypothesis import strategies as st

import orbifield as of
from orbifield.geometry.overlay import Tolerance, as_shapes, first_alike, overlay, room_for
from orbifield.geometry.translations import find_primitive

TOLERANCE = Tolerance(0.2, 5.0, 0.3)


def shapes_of(crystals):
    batch = of.as_structures(crystals)
    return as_shapes(batch.offsets, batch.cells, batch.positions, batch.numbers)


def random_crystal(rng):
    crystal = bulk("NaCl", "rocksalt", a=6).repeat((2, 1, 2))
    crystal.set_cell(crystal.cell @ (np.eye(3) + 0.1 * rng.normal(size=(3, 3))))
    crystal.set_scaled_positions(rng.random((len(crystal), 3)))
    return crystal


def in_another_setting(crystal, rng):
    other = crystal[rng.permutation(len(crystal))]
    steps = np.eye(3) + np.triu(rng.integers(-2, 3, (3, 3)), 1)
    other.set_cell(steps[rng.permutation(3)] @ other.cell)
    other.translate(rng.normal(size=3))
    other.set_cell(other.cell @ np.linalg.qr(rng.normal(size=(3, 3)))[0] * 1.3, scale_atoms=True)
    return other


@given(st.integers(0, 10_000))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_another_setting_lies_exactly_on_the_crystal(seed):
    rng = np.random.default_rng(seed)
    crystal = random_crystal(rng)
    shapes, found = shapes_of([crystal, in_another_setting(crystal, rng)]), room_for(8)
    assert overlay(shapes, 0, 1, TOLERANCE, np.zeros((8, 8)), found) < 1e-12
    assert sorted(found.partners) == list(range(8))
    assert found.cell @ found.cell.T == pytest.approx(shapes.cells[0] @ shapes.cells[0].T)


def test_repeats_point_to_the_first_of_their_own_group():
    salt, blende = (bulk("NaCl", name, a=6) for name in ("rocksalt", "zincblende"))
    shapes = shapes_of([salt, blende, bulk("NaCl", "rocksalt", a=5), blende, blende])
    assert first_alike(shapes, np.array([0, 4, 5]), TOLERANCE).tolist() == [0, 1, 0, 1, 4]


def test_it_judges_as_pymatgen_does():
    matching = pytest.importorskip("pymatgen.core.structure_matcher")
    rng, verdicts = np.random.default_rng(0), []
    for size in np.linspace(0, 0.8, 24):
        crystal = random_crystal(rng)
        other = in_another_setting(crystal, rng)
        other.rattle(size, rng=rng)
        ours = first_alike(shapes_of([crystal, other]), np.array([0, 2]), TOLERANCE)[1] == 0
        theirs = matching.StructureMatcher().fit(*of.as_structures([crystal, other]).to_pymatgen())
        verdicts.append((ours, theirs))
    ours, theirs = np.array(verdicts).T
    assert 5 < theirs.sum() < 19 and np.sum(ours != theirs) <= 2  # at the edge of the tolerance


@given(st.integers(0, 10_000), st.tuples(*[st.integers(1, 3)] * 3))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_a_supercell_has_the_primitive_cell_of_its_crystal(seed, repeats):
    rng = np.random.default_rng(seed)
    crystal = random_crystal(rng)
    shapes = shapes_of([in_another_setting(crystal.repeat(repeats), rng)])
    cells, is_kept = find_primitive(shapes)
    found = crystal.copy()
    found.cell, found.numbers = cells[0], shapes.kinds[is_kept]
    found.positions = shapes.fractions[is_kept] @ shapes.cells[0]
    exact = Tolerance(1e-4, 1e-2, 1e-4)
    assert first_alike(shapes_of([crystal, found]), np.array([0, 2]), exact)[1] == 0
