"""Mixed and partly empty sites, through the Voronoi descriptors."""

from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import add_adsorbate, bulk, fcc111
from samples import random_atoms, rock_salt

import orbifield as of
from orbifield.structures.elements import SPECIES

DESCRIPTORS = [of.OrbitalFieldMatrix(), of.VoronoiFingerprint()]


def with_occupancies(atoms, occupancies):
    batch = of.as_structures(atoms)
    filling = np.ones(len(atoms))
    filling[list(occupancies)] = list(occupancies.values())
    return replace(batch, occupancies=filling[:, None])


def mixed(atoms, site, other, share):
    batch = of.as_structures(atoms)
    species, occupancies = (np.pad(a, ((0, 0), (0, 1))) for a in (batch.species, batch.occupancies))
    species[site, 1], occupancies[site] = SPECIES[other], (1 - share, share)
    return replace(batch, species=species, occupancies=occupancies)


def test_a_mixed_site_is_the_weighted_sum_of_its_elements():
    salt = rock_salt()
    other = salt.copy()
    other.symbols[0] = "Fe"
    ofm = of.OrbitalFieldMatrix()
    np.testing.assert_allclose(
        ofm.transform(mixed(salt, 0, "Fe", 0.3)),
        0.7 * ofm.transform(salt) + 0.3 * ofm.transform(other),
    )


@pytest.mark.parametrize("descriptor", DESCRIPTORS, ids=type)
def test_deuterium_is_hydrogen(descriptor):
    atoms = bulk("LiH", "rocksalt", a=4.08)
    np.testing.assert_allclose(
        descriptor.transform(mixed(atoms, 1, "D", 0.4)), descriptor.transform(atoms), atol=1e-9
    )


@pytest.mark.parametrize("descriptor", DESCRIPTORS, ids=type)
def test_a_vacancy_tends_to_the_ordered_results(descriptor):
    atoms = random_atoms(4, 8)
    for occupancy, ordered in ((1 - 1e-5, atoms), (1e-9, atoms[1:])):
        found = descriptor.transform(with_occupancies(atoms, {0: occupancy}))
        np.testing.assert_allclose(found, descriptor.transform(ordered), atol=2e-3)


def test_a_single_vacancy_gives_the_average_over_both_structures():
    atoms, ofm = random_atoms(4, 8), of.OrbitalFieldMatrix(pooling="none")
    expected = 0.3 * ofm.transform(atoms)[1:] + 0.7 * ofm.transform(atoms[1:])
    found = ofm.transform(with_occupancies(atoms, {0: 0.3}))[1:]
    # Only the vacancy's own periodic images, which are all there or all gone, could differ.
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("share", [1e-6, 0.2, 0.5])
def test_alternatives_are_not_neighbours(share):
    atoms = random_atoms(4, 8)
    moved = atoms.copy()
    moved.positions[0] += (0.15, 0.1, 0)
    split = with_occupancies(atoms + moved[:1], {0: 1 - share, 8: share})
    faces, ofm = of.voronoi(split), of.OrbitalFieldMatrix()
    assert faces.distance.min() > 1
    np.testing.assert_allclose(np.bincount(faces.centre, faces.solid_angle), 4 * np.pi)
    expected = (1 - share) * ofm.transform(atoms) + share * ofm.transform(moved)
    assert (
        np.abs(ofm.transform(split) - expected).max()
        < (0.1 if share == 0.5 else 0.01) * expected.max()
    )


def test_a_supercell_of_a_disordered_crystal_is_the_same():
    small = with_occupancies(rock_salt(), {1: 0.6})
    large = with_occupancies(rock_salt().repeat(2), dict.fromkeys(range(1, 16, 2), 0.6))
    for descriptor in DESCRIPTORS:
        np.testing.assert_allclose(
            descriptor.transform(small), descriptor.transform(large), atol=1e-8
        )


def test_close_sites_that_are_too_full_overlap():
    with pytest.raises(of.StructureError, match="overlap"):
        of.voronoi(with_occupancies(Atoms("O2", [(0, 0, 0), (0, 0, 0.2)]), {0: 0.7, 1: 0.7}))


@pytest.mark.parametrize("pbc", [(True, True, False), (True, False, False)])
def test_a_partly_filled_adatom_has_the_faces_of_a_full_one(pbc):
    slab = fcc111("Pt", (2, 2, 3))
    add_adsorbate(slab, "O", 2.0, "ontop")
    slab.pbc = pbc
    full, half = of.voronoi(slab), of.voronoi(with_occupancies(slab, {12: 0.5}))
    angles = [np.sort(faces.solid_angle[faces.centre == 12]) for faces in (full, half)]
    np.testing.assert_allclose(*angles, atol=1e-10)
