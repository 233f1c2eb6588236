from itertools import permutations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from orbifield.explain.attribution.shapley import plan_coalitions

seeds = st.integers(0, 1000)


@given(st.integers(1, 5), seeds)
def test_few_players_get_the_mean_over_every_order_of_arrival(n, seed):
    worth = np.random.default_rng(seed).normal(size=2**n)
    orders, expected = list(permutations(range(n))), np.zeros(n)
    for order in orders:
        arrived = np.cumsum([0, *(2**player for player in order)])
        expected[list(order)] += np.diff(worth[arrived]) / len(orders)
    plan = plan_coalitions(n)
    found = plan.weights @ worth[plan.present @ 2 ** np.arange(n)]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@given(st.integers(9, 30), st.integers(1, 5), seeds)
def test_sampled_orders_are_exact_for_pairwise_interactions(n, n_references, seed):
    pairs = np.random.default_rng(seed).normal(size=(n, n))
    plan = plan_coalitions(n, n_references)
    values = np.einsum("ci,ij,cj->c", plan.present, pairs, plan.present) + plan.references
    np.testing.assert_allclose(plan.weights @ values, (pairs + pairs.T).sum(axis=1) / 2, atol=1e-9)
    assert np.ptp(np.bincount(plan.references)) == 0
