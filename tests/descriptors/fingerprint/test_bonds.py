"""The bond graph: what it must ignore, and what it must tell apart."""

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, graphene, make_supercell, molecule
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import random_atoms, rock_salt, smco5

import orbifield as of
from orbifield.descriptors.fingerprint.bonds import build_bond_graph
from orbifield.descriptors.fingerprint.scale import holds_vacuum


def graph_of(atoms):
    batch = of.as_structures(atoms)
    return build_bond_graph(batch, of.voronoi(batch))[:2]


def test_the_scale_is_the_bond_over_the_covalent_radii():
    assert graph_of(bulk("Cu", a=4.0))[1] == pytest.approx(4.0 / 2**0.5 / (2 * 1.32))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0.6, 2.0))
def test_neither_the_cell_nor_its_scale_matters(seed, factor):
    atoms = random_atoms(seed, 4)
    other = make_supercell(atoms, [[1, 1, 0], [-1, 1, 0], [0, 1, 1]])
    other.rotate(seed, (1, 2, 3), rotate_cell=True)
    other.set_cell(other.cell * factor, scale_atoms=True)
    (one, scale), (two, other_scale) = graph_of(atoms), graph_of(other)
    assert other_scale == pytest.approx(factor * scale)
    np.testing.assert_allclose(one.shares, two.shares)
    np.testing.assert_allclose(one.features, two.features, atol=1e-4)


def test_equivalent_sites_are_one_node():
    graph = graph_of(smco5().repeat(2))[0]
    assert sorted(np.round(6 * graph.shares).tolist()) == [1, 2, 3]


def test_sites_that_differ_only_in_their_angles_are_two_nodes():
    stacking = [(0, 0, 0), (1 / 3, 2 / 3, 0.25), (0, 0, 0.5), (2 / 3, 1 / 3, 0.75)]
    cell = [3.7, 3.7, 3.7 * 2 * (8 / 3) ** 0.5, 90, 90, 120]
    assert (
        len(graph_of(Atoms("La4", scaled_positions=stacking, cell=cell, pbc=True))[0].shares) == 2
    )


def test_a_mixed_site_is_a_node_for_each_element():
    alloy = bulk("Cu")
    alloy.info["occupancy"] = {"0": {"Cu": 0.75, "Ni": 0.25}}
    alloy.set_array("spacegroup_kinds", np.zeros(1, int))
    graph = graph_of(alloy)[0]
    assert graph.numbers.tolist() == [29, 28] and graph.shares.tolist() == [0.75, 0.25]
    to_copper, to_nickel = graph.bonds[:2].sum(axis=1)
    assert to_copper == pytest.approx(3 * to_nickel, rel=1e-5)


def test_vacuum():
    sheet, slab = graphene(vacuum=8), fcc111("Pt", (1, 1, 12), vacuum=5.5, periodic=True)
    graphite = graphene(vacuum=1.7)
    boxed = molecule("H2O", vacuum=4, pbc=True)
    sheet.pbc = graphite.pbc = True
    empty = [sheet, slab, boxed, graphene(), Atoms("Fe", cell=[10] * 3, pbc=True)]
    full = [graphite, rock_salt(), bulk("Cs"), bulk("C"), bulk("Cu", a=6)]
    batch = of.as_structures(empty + full)
    faces = of.voronoi(batch)
    found = holds_vacuum(batch, faces, build_bond_graph(batch, faces)[1])
    assert found.tolist() == [True] * len(empty) + [False] * len(full)
