import numpy as np
import pytest
from samples import random_atoms, smco5

import orbifield as of
from orbifield.descriptors.fingerprint.graph import build_site_graph
from orbifield.estimators.network.layers import Pass, initial_weights
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.learning.data.featurizers import GraphFeaturizer


@pytest.mark.parametrize("per_site", [False, True])
def test_gradients_equal_finite_differences(per_site):
    batch = of.as_structures([random_atoms(0, 4), smco5(), random_atoms(1, 1)])
    features, _ = GraphFeaturizer(per_site, False, None).describe(
        batch, np.array([0, 2, 5, 10]) if per_site else None
    )
    graph, readout = features.subgraph()
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(len(graph.weights), 5))
    weights = {k: rng.normal(0, 0.4, v.shape) for k, v in initial_weights(5, 2, 8, 2, rng).items()}
    pull = rng.normal(size=(len(features), 2))
    gradients = Pass(weights, inputs, graph, readout).gradients(pull)
    assert gradients.keys() == weights.keys()
    for name, value in weights.items():
        step = 1e-6 * rng.normal(size=value.shape)
        up, down = (
            Pass(weights | {name: value + sign * step}, inputs, graph, readout).output
            for sign in (1, -1)
        )
        assert (gradients[name] * step).sum() == pytest.approx(
            ((up - down) * pull).sum() / 2, rel=1e-5
        )


def test_a_large_cell_gives_the_same_in_chunks(monkeypatch):
    graph, readout = (
        GraphFeaturizer(True, False, None)
        .describe(of.as_structures(random_atoms(0, 9)), np.arange(9))[0]
        .subgraph()
    )
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(9, 5))
    weights = {k: rng.normal(0, 0.4, v.shape) for k, v in initial_weights(5, 2, 8, 2, rng).items()}
    whole = Pass(weights, inputs, graph, readout).output
    monkeypatch.setattr("orbifield.estimators.network.layers.CHUNK_NODES", 4)
    in_chunks = Pass(weights, inputs, graph, readout, for_gradients=False).output
    np.testing.assert_allclose(in_chunks, whole, rtol=1e-10)


def test_sites_related_by_symmetry_are_one_node():
    graph, nodes = build_site_graph(of.as_structures([smco5().repeat(2), random_atoms(0, 5)]))
    assert np.diff(graph.offsets).tolist() == [3, 5]
    np.testing.assert_allclose(np.sort(graph.weights[:3]), [1 / 6, 2 / 6, 3 / 6])
    assert len(set(nodes[3:48:6])) == 1


def test_the_table_of_a_graph_is_the_fingerprint():
    batch = of.as_structures([smco5().repeat(2), random_atoms(0, 5)])
    features, _ = GraphFeaturizer(False, False, None).describe(batch, None)
    np.testing.assert_allclose(features.table, of.VoronoiFingerprint().transform(batch), atol=1e-9)


def test_it_learns_and_does_not_depend_on_threads():
    batch = of.as_structures([random_atoms(seed, 3) for seed in range(90)])
    features, _ = GraphFeaturizer(False, False, None).describe(batch, None)
    y = batch.sum_sites(batch.numbers)
    training, test = features.take(np.arange(70)), features.take(np.arange(70, 90))
    one, two = (
        SiteNetwork(width=16, epochs=15, n_jobs=n).fit(training, y[:70]).predict(test)
        for n in (1, 2)
    )
    assert np.abs(one - y[70:]).mean() < 0.3 * y.std()
    np.testing.assert_array_equal(one, two)
