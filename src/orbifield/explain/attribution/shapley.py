"""Shapley values as a matrix: which coalitions to evaluate, and how to weigh the answers."""

from math import comb
from typing import NamedTuple

import numpy as np

EXACT_PLAYERS = 8
LEAST_ORDERS, FORMULA_ORDERS = 16, 256


class Plan(NamedTuple):
    """`weights @ values` gives the players' shares of the step from no player to all of them."""

    present: np.ndarray  # (n_coalitions, n_players) bool
    references: np.ndarray  # (n_coalitions,) which reference stands in for the players left out
    weights: np.ndarray  # (n_players, n_coalitions)


def plan_coalitions(n_players: int, n_references: int = 1) -> Plan:
    """Every coalition of a few players with one reference; otherwise seeded orders of arrival.

    Each order comes with its reverse, which makes the estimate exact for pairwise interactions.
    The shares add up exactly either way.
    """
    if n_references == 1 and n_players <= EXACT_PLAYERS:
        return _every_coalition(n_players)
    n_orders = LEAST_ORDERS if n_references == 1 else n_references
    ranks = np.random.default_rng(0).random((n_orders, n_players)).argsort(axis=1)
    return _in_orders(np.concatenate([ranks, n_players - 1 - ranks]), n_references)


def plan_by_abundance(fractions: np.ndarray, n_inputs: int) -> Plan:
    """Build up a formula an element at a time, and then give it its inputs.

    Abundant elements tend to come first, so a dopant gets what it does to its host, and not what
    it would do alone. This is a weighted Shapley value.
    """
    keys = np.random.default_rng(0).gumbel(size=(FORMULA_ORDERS, len(fractions) + n_inputs))
    keys += np.append(np.log(fractions), np.full(n_inputs, -1e6))
    plan = _in_orders((-keys).argsort(axis=1).argsort(axis=1), 1)
    present, places = np.unique(plan.present, axis=0, return_inverse=True)
    weights = np.array([np.bincount(places, own) for own in plan.weights])
    return Plan(present, np.zeros(len(present), np.int64), weights)


def _in_orders(ranks: np.ndarray, n_references: int) -> Plan:
    """`ranks` (n_orders, n_players) says when each player arrives."""
    n_orders, n_players = ranks.shape
    ranks, steps = ranks[:, None, :], np.arange(n_players + 1)[:, None]
    signs = 1.0 * (steps == ranks + 1) - (steps == ranks)
    return Plan(
        (ranks < steps).reshape(-1, n_players),
        np.repeat(np.arange(n_orders) % n_references, n_players + 1),
        signs.reshape(-1, n_players).T / n_orders,
    )


def _every_coalition(n_players: int) -> Plan:
    present = (np.arange(1 << n_players)[:, None] >> np.arange(n_players)) % 2 == 1
    by_others = np.array([1 / (n_players * comb(n_players - 1, k)) for k in range(n_players)])
    others = present.sum(axis=1, keepdims=True) - present
    weights = np.where(present, 1, -1) * by_others[others]
    return Plan(present, np.zeros(len(present), np.int64), weights.T)
