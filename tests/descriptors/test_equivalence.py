import numpy as np
from ase.build import bulk
from hypothesis import given
from hypothesis import strategies as st

import orbifield as of
from orbifield.descriptors.equivalence import WIDEST, find_equivalent
from orbifield.descriptors.fingerprint.graph import build_site_graph


@given(st.integers(0, 999), st.floats(0.1, 100))
def test_equivalent_rows_are_close_however_crowded_and_include_copies(seed, spread):
    rows = np.tile(np.random.default_rng(seed).normal(0, spread, (1500, 3)), (2, 1))
    labels = find_equivalent(np.zeros(len(rows), int), rows, 1.0)
    first = np.unique(labels, return_index=True)[1]
    assert np.abs(rows - rows[first[labels]]).max() <= 2 * WIDEST
    assert (labels[:1500] == labels[1500:]).all()


def test_each_site_of_a_large_shaken_cell_keeps_its_own_features():
    atoms = bulk("Fe", cubic=True).repeat(12)
    assert len(build_site_graph(of.as_structures(atoms))[0].weights) == 1
    atoms.rattle(0.05, seed=1)
    batch = of.as_structures(atoms)
    graph, nodes = build_site_graph(batch)
    own = of.VoronoiFingerprint(pooling="none").transform(batch)
    np.testing.assert_allclose(graph.features[nodes], own, atol=1e-9)
