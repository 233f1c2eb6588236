"""Every cell of a crystal reduces to the same one."""

from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, make_supercell
from ase.spacegroup import crystal
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from samples import random_atoms, rock_salt, smco5, water
from scipy.spatial.transform import Rotation

import orbifield as of
from orbifield.structures.elements import SPECIES
from orbifield.structures.primitive import primitive_cells
from orbifield.structures.symmetry import space_groups

QUARTZ = crystal(
    "SiO",
    [(0.47, 0, 1 / 3), (0.41, 0.27, 0.21)],
    spacegroup=152,
    cellpar=[4.9, 4.9, 5.4, 90, 90, 120],
)
CRYSTALS = [
    bulk("Fe"),
    rock_salt(),
    smco5(),
    bulk("ZnS", "zincblende", a=5.4),
    bulk("ZnO", "wurtzite", a=3.25, c=5.2),
    QUARTZ,
    crystal(
        "ZrO",
        [(0.27, 0.04, 0.21), (0.07, 0.34, 0.34)],
        spacegroup=14,
        cellpar=[5, 5.2, 5.3, 90, 99, 90],
    ),
    random_atoms(0, 5),
]


def in_another_cell(atoms, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-1, 2, (3, 3))
    assume(round(np.linalg.det(matrix)))
    other = make_supercell(atoms, matrix)
    other.translate(rng.normal(size=3))
    other.set_cell(other.cell @ Rotation.from_rotvec(rng.normal(size=3)).as_matrix(), True)
    return other[rng.permutation(len(other))]


def assert_same(one, other):
    np.testing.assert_array_equal(one.species, other.species)
    np.testing.assert_array_equal(one.occupancies, other.occupancies)
    # Products of all vectors with the cell's own do not depend on a rotation.
    first, second = (np.vstack([s.cells[0], s.positions]) @ s.cells[0].T for s in (one, other))
    np.testing.assert_allclose(first, second, atol=1e-8)


@pytest.mark.parametrize("atoms", CRYSTALS, ids=Atoms.get_chemical_formula)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_cell_origin_and_order_do_not_matter(atoms, seed):
    assert_same(*primitive_cells(of.as_structures([atoms, in_another_cell(atoms, seed)])))


def test_the_crystal_stays_the_same_and_keeps_its_hand():
    mirrored = Atoms(QUARTZ.numbers, -QUARTZ.positions, cell=QUARTZ.cell, pbc=True)
    given = of.as_structures([atoms.repeat((2, 1, 1)) for atoms in [*CRYSTALS, mirrored]])
    reduced, fingerprint = primitive_cells(given), of.VoronoiFingerprint()
    np.testing.assert_array_equal(2 * reduced.sizes, given.sizes)
    np.testing.assert_allclose(
        fingerprint.transform(reduced), fingerprint.transform(given), atol=1e-6
    )
    assert space_groups(reduced).tolist() == [229, 225, 191, 216, 186, 152, 14, 1, 154]


def test_each_mix_of_elements_is_a_species():
    def doped(atoms, sites):
        batch = of.as_structures(atoms)
        species, amounts = (np.pad(a, ((0, 0), (0, 1))) for a in (batch.species, batch.occupancies))
        species[sites, 1], amounts[sites] = SPECIES["K"], (0.7, 0.2)
        return primitive_cells(replace(batch, species=species, occupancies=amounts))

    cubic = bulk("NaCl", "rocksalt", a=5.64, cubic=True)
    assert_same(doped(cubic, cubic.symbols == "Na"), doped(rock_salt(), [0]))
    assert doped(cubic, [0]).sizes.tolist() == [8]


def test_what_is_no_crystal_passes_through():
    given = of.as_structures([water(), bulk("Fe", cubic=True), fcc111("Cu", (2, 2, 3)), Atoms()])
    reduced = primitive_cells(given)
    assert reduced.sizes.tolist() == [3, 1, 12, 0] and len(primitive_cells(given[:0])) == 0
    np.testing.assert_array_equal(reduced[[0, 2]].positions, given[[0, 2]].positions)


def test_a_molecule_in_a_box_stays_whole():
    boxed = Atoms(water(), cell=[9, 10, 11], pbc=True)
    boxed.wrap()
    found = of.CoulombMatrix(3, primitive=True).transform(boxed)
    np.testing.assert_allclose(found, of.CoulombMatrix(3).transform(water()))


def test_only_the_reduced_cell_must_fit_in_a_matrix():
    rows = of.SineMatrix(2, primitive=True).transform([smco5(), rock_salt().repeat(2)], "nan")
    assert np.isnan(rows).any(axis=1).tolist() == [True, False]


@pytest.mark.parametrize("recipe", ["coulomb-krr", "sine-krr", "ewald-krr"])
def test_a_recipe_gives_every_cell_one_answer_unless_the_target_grows(recipe):
    crystals = [random_atoms(seed, 3).repeat((1 + seed % 3, 1, 1)) for seed in range(30)]
    each = np.array([100 + atoms.numbers.mean() for atoms in crystals])
    cells = [random_atoms(99, 3).repeat(repeats) for repeats in (1, (2, 1, 2))]
    for target, ratio in ((each, 1), (each * list(map(len, crystals)), 4)):
        small, large = of.train(crystals, target, recipe).predict(cells)["prediction"]
        assert large == pytest.approx(ratio * small)
