"""The network on bond graphs: its gradient, its invariances and its training."""

from itertools import repeat

import numpy as np
import pytest
from samples import random_atoms, smco5

import orbifield as of
from orbifield.descriptors.fingerprint import bonds
from orbifield.estimators.network.bond_layers import BondPass, Shape, initial_weights
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.estimators.network.bond_training import Batch, Schedule, train_network
from orbifield.properties.bond_features import bond_widths

SHAPE, WIDTHS = Shape(16, 8, 12, 2, (1,), 1), bond_widths(["y"])


def graph_of(atoms):
    batch = of.as_structures(atoms)
    return bonds.build_bond_graph(batch, of.voronoi(batch))[0]


@pytest.fixture
def weights():
    rng = np.random.default_rng(0)
    start = initial_weights(SHAPE, WIDTHS, rng)
    return {k: (v + 0.1 * rng.normal(size=v.shape)).astype(np.float32) for k, v in start.items()}


def test_the_gradient_agrees_with_finite_differences(weights):
    graph, rng = graph_of([random_atoms(1), smco5()]), np.random.default_rng(1)
    pull = rng.normal(size=(2, 2)).astype(np.float32)
    for name, gradient in BondPass(weights, graph).gradients(pull).items():
        signs = rng.choice([-1, 3], gradient.shape)  # mostly along it, to stay clear of rounding
        step = (0.01 * signs * gradient / np.linalg.norm(gradient)).astype(np.float32)
        ahead, behind = (
            BondPass(weights | {name: weights[name] + s}, graph) for s in (step, -step)
        )
        rise = np.sum((ahead.output - behind.output) * pull)
        assert rise == pytest.approx(2 * np.sum(gradient * step), rel=0.02), name


def test_merging_equivalent_sites_changes_nothing(weights, monkeypatch):
    atoms = smco5().repeat((2, 1, 1))
    merged = graph_of(atoms)
    monkeypatch.setattr(bonds, "_find_classes", lambda *_: np.arange(len(atoms)))
    apart = graph_of(atoms)
    assert (len(merged.shares), len(apart.shares)) == (3, 12)
    one, other = (BondPass(weights, graph).output for graph in (merged, apart))
    np.testing.assert_allclose(one, other, atol=1e-4)


def test_it_learns_a_target_and_skips_missing_values():
    graph = graph_of([random_atoms(seed, 3) for seed in range(12)])
    targets = np.random.default_rng(0).normal(size=(12, 1))
    targets[0] = np.nan
    weights = initial_weights(SHAPE, WIDTHS, np.random.default_rng(0))
    batches = repeat(Batch(graph, targets, np.ones((12, 1))))
    train_network(weights, batches, Schedule(300, 0.03, 0.0, (0.2, 0.02)))
    assert (
        np.abs(BondNetworks([weights], ["y"]).run(graph).values["y"][1:] - targets[1:]).mean()
        < 0.05
    )


def test_weights_that_do_not_fit_are_refused(weights):
    BondNetworks([weights], ["y"]).check(WIDTHS)
    with pytest.raises(ValueError, match="do not fit"):
        BondNetworks([weights | {"send1": weights["send1"][:, :-1]}], ["y"]).check(WIDTHS)
