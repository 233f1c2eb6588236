"""Shapley values as a matrix: which coalitions to evaluate, and how to weigh the answers."""

from math import comb
from typing import NamedTuple

import numpy as np

EXACT_PLAYERS = 8
LEAST_ORDERS = 16


class Plan(NamedTuple):
    """`weights @ values` gives each player's share of (all players' value − the mean of none's)."""

    present: np.ndarray  # (n_coalitions, n_players) bool
    references: np.ndarray  # (n_coalitions,) which reference stands in for the players left out
    weights: np.ndarray  # (n_players, n_coalitions)


def plan_coalitions(n_players: int, n_references: int = 1) -> Plan:
    """Every coalition of a few players with one reference; otherwise seeded orders of arrival.

    Each order comes with its reverse, which makes the estimate exact for pairwise interactions.
    The shares add up exactly either way. The first coalition is an empty one.
    """
    if n_references == 1 and n_players <= EXACT_PLAYERS:
        return _every_coalition(n_players)
    n_orders = LEAST_ORDERS if n_references == 1 else n_references
    ranks = np.random.default_rng(0).random((n_orders, n_players)).argsort(axis=1)
    ranks = np.concatenate([ranks, n_players - 1 - ranks])[:, None, :]
    steps = np.arange(n_players + 1)[:, None]
    signs = 1.0 * (steps == ranks + 1) - (steps == ranks)
    return Plan(
        (ranks < steps).reshape(-1, n_players),
        np.repeat(np.arange(len(ranks)) % n_references, n_players + 1),
        signs.reshape(-1, n_players).T / len(ranks),
    )


def _every_coalition(n_players: int) -> Plan:
    present = (np.arange(1 << n_players)[:, None] >> np.arange(n_players)) % 2 == 1
    by_others = np.array([1 / (n_players * comb(n_players - 1, k)) for k in range(n_players)])
    others = present.sum(axis=1, keepdims=True) - present
    weights = np.where(present, 1, -1) * by_others[others]
    return Plan(present, np.zeros(len(present), np.int64), weights.T)
