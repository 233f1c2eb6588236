"""Batches in which some crystals come more often than others."""

from collections.abc import Iterator

import numpy as np

from orbifield.descriptors.fingerprint.bond_graph import BondGraph, join_bond_graphs
from orbifield.descriptors.fingerprint.bonds import GROUPS, hide_groups

HIDDEN_WEIGHT = 0.3  # of a crystal whose features are partly hidden


def draw_rows(visits: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Without end. `visits` is how often an epoch holds each row, on average."""
    due = rng.random(len(visits))
    while True:
        counts, due = np.divmod(due + visits, 1)
        epoch = rng.permutation(np.repeat(np.arange(len(visits)), counts.astype(np.int64)))
        yield from epoch[: len(epoch) // size * size].reshape(-1, size)


def draw_graphs(
    graph: BondGraph, visits: np.ndarray, size: int, n_hidden: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, BondGraph, np.ndarray]]:
    """The rows, the graph and the rows' weights of each batch.

    After `size` whole crystals come a few with groups of features hidden, so that explanations
    can hide them too.
    """
    weights = np.repeat([1.0, HIDDEN_WEIGHT], [size, n_hidden])
    for rows in draw_rows(visits, size + n_hidden, rng):
        masked = hide_groups(graph.take(rows[size:]), rng.random((n_hidden, len(GROUPS))) < 0.5)
        yield rows, join_bond_graphs([graph.take(rows[:size]), masked]), weights
