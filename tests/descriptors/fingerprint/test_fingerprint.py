"""The fingerprint against closed forms and published values."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import random_atoms, rock_salt
from scipy.special import eval_legendre

import orbifield as of
from orbifield.descriptors.voronoi import tessellation
from orbifield.structures.elements import SPECIES

LATTICES = {
    "sc": bulk("Fe", "sc", a=2.5),
    "fcc": bulk("Fe", "fcc", a=2.5 * 2**0.5),
    "hcp": bulk("Fe", "hcp", a=2.5, covera=(8 / 3) ** 0.5),
    "bcc": bulk("Fe", "bcc", a=2.5 * 2 / 3**0.5),
}
BCC_SQUARE = 4 * np.arcsin(1 / 9)  # the solid angle of a square of the truncated octahedron
BCC_HEXAGON = (4 * np.pi - 6 * BCC_SQUARE) / 8


def describe(structures, **options):
    fingerprint = of.VoronoiFingerprint(pooling="none", **options)
    return pd.DataFrame(
        fingerprint.transform(structures), columns=fingerprint.get_feature_names_out()
    )


def occupied(atoms, *sites):
    """`atoms`, with each site's contents given as {element: occupancy}."""
    width = max(map(len, sites))
    species, occupancies = np.zeros((len(sites), width), np.uint8), np.zeros((len(sites), width))
    for i, site in enumerate(sites):
        species[i, : len(site)] = [SPECIES[symbol] for symbol in site]
        occupancies[i, : len(site)] = list(site.values())
    return replace(of.as_structures(atoms), species=species, occupancies=occupancies)


def steinhardt(site, order):
    return np.sqrt(max(site[f"q{order} of faces"] ** 2 - 1e-4, 0))  # without the smoothing floor


# Mickel et al., J. Chem. Phys. 138, 044501 (2013), Table I
@pytest.mark.parametrize(
    ("lattice", "q4", "q6"), [("sc", 0.764, 0.354), ("fcc", 0.191, 0.575), ("hcp", 0.097, 0.485)]
)
def test_order_parameters_are_the_published_ones(lattice, q4, q6):
    site = describe(LATTICES[lattice]).iloc[0]
    assert [steinhardt(site, order) for order in (2, 4, 6)] == pytest.approx([0, q4, q6], abs=6e-4)


def test_order_parameters_of_bcc_weight_both_shells_by_solid_angle():
    corners = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, -1).T / 3**0.5
    bonds = np.vstack([corners, np.eye(3), -np.eye(3)])
    weights = np.repeat([BCC_HEXAGON, BCC_SQUARE], [8, 6]) / (4 * np.pi)
    site = describe(LATTICES["bcc"]).iloc[0]
    for order in range(1, 9):
        expected = weights @ eval_legendre(order, bonds @ bonds.T) @ weights
        assert steinhardt(site, order) ** 2 == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("lattice", "count"), [("sc", 6), ("fcc", 12), ("hcp", 12)])
def test_packing_of_lattices_with_one_bond_length(lattice, count):
    site = describe(LATTICES[lattice]).iloc[0]
    expected = {
        "coordination": count,
        "effective coordination": count,
        "enclosed fraction": 1,
        "mean bond": 2.5,
        "log shortest bond": np.log(2.5),
        "log cell volume": np.log(4 / 3 * np.pi * 1.25**3 + 0.1),  # the sphere that touches it
        "share of like atoms": 1,
        "charge": 0,
    }
    assert site[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)


def test_packing_of_bcc():
    site = describe(LATTICES["bcc"]).iloc[0]
    assert site["coordination"] == pytest.approx(8 + 6 * BCC_SQUARE / BCC_HEXAGON)
    mean = 2.5 * (8 * BCC_HEXAGON + 6 * BCC_SQUARE * 2 / 3**0.5) / (4 * np.pi)
    assert site["mean bond"] == pytest.approx(mean)


def test_rock_salt_has_opposite_charges_and_its_like_atoms_in_the_second_shell():
    sites = describe(rock_salt())
    chi = of.element_property("electronegativity")
    np.testing.assert_allclose(sites["charge"], np.array([1, -1]) * (chi[17] - chi[11]))
    np.testing.assert_allclose(sites["share of like atoms"], 0, atol=1e-12)
    # Twelve at a/√2 all but decide this soft minimum.
    expected = np.log(5.64 / 2**0.5) - np.log(12) / 12
    np.testing.assert_allclose(sites["log like-atom distance"], expected, atol=1e-3)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0.01, 0.99), st.floats(0.5, 1), st.sampled_from([1, 2]))
def test_like_atoms_of_a_random_alloy_in_any_cell(x, filling, repeats):
    atoms = LATTICES["fcc"].repeat((repeats, 1, 1))
    alloy = describe(occupied(atoms, *[{"Fe": x * filling, "Pt": (1 - x) * filling}] * repeats))
    pure = describe(occupied(atoms, *[{"Fe": filling}] * repeats))
    like = alloy.filter(regex="^like atoms|share of like").columns
    assert len(like) == 8
    np.testing.assert_allclose(alloy[like], (x**2 + (1 - x) ** 2) * pure[like], atol=1e-9)


@pytest.mark.parametrize(("version", "share"), [(1, 1.0), (2, 0.0)])
def test_only_version_1_takes_iron_with_nickel_for_cobalt(version, share):
    crystal = occupied(rock_salt(), {"Co": 1}, {"Fe": 0.5, "Ni": 0.5})
    assert describe(crystal, version=version)["share of like atoms"][0] == pytest.approx(share)


def test_the_versions_agree_where_no_site_is_shared():
    crystals = [random_atoms(seed, pbc=seed > 0) for seed in range(3)]
    vacant = occupied(rock_salt(), {"Fe": 0.9}, {"O": 1})
    for structures in (crystals, vacant):
        np.testing.assert_array_equal(describe(structures, version=1), describe(structures))


def test_an_unknown_version_is_refused():
    with pytest.raises(of.OrbifieldError, match="fingerprint version 99"):
        describe(rock_salt(), version=99)


def test_a_cell_that_is_described_in_chunks_has_the_rows_of_its_repeating_unit(monkeypatch):
    monkeypatch.setattr(tessellation, "BLOCK_SITES", 8)
    unit = random_atoms(0, 7)
    large = describe(unit.repeat(2), n_jobs=2)
    np.testing.assert_allclose(large, np.tile(describe(unit), (8, 1)), atol=1e-9)


def test_a_cell_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("orbifield.descriptors.checks.MAX_HELD_SITES", 15)
    with pytest.raises(of.StructureError, match="its 16 sites are past the limit of 15"):
        describe(rock_salt().repeat(2))
    table = of.load("formation-energy").predict([rock_salt().repeat(2), rock_salt()], errors="note")
    assert table.prediction.isna().tolist() == [True, False] and "limit of 15" in table.note[0]
