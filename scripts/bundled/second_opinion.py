"""Train the small networks that give a second opinion on the elastic moduli."""

import numpy as np

from bundled.batches import draw_graphs
from orbifield.estimators.network.bond_layers import Shape, initial_weights
from orbifield.estimators.network.bond_training import Batch, Schedule, train_network
from orbifield.estimators.network.layers import Weights
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.crystals.moduli import SECOND_WIDTHS, with_relaxed_state
from orbifield.structures import Structures

SHAPE = Shape(width=32, hidden=32, message=24, depth=1, angular=(), head=1)
SCHEDULE = Schedule(steps=1500, rate=0.015, decay=0.3, limits=(0.15, 0.04))
N_NETWORKS, BATCH, HIDDEN = 3, 256, 8


def train(cells: Structures, features: NetworkFeatures, seed: int) -> Weights:
    """`features` are what the relaxation network says of `cells`."""
    rng = np.random.default_rng(seed)
    targets = np.column_stack([cells.info["log_kvrh"], cells.info["log_gvrh"]])
    weights = initial_weights(SHAPE, SECOND_WIDTHS, rng)
    weights["output_bias"][:2] = targets.mean(axis=0)
    drawn = draw_graphs(features.graph, np.ones(len(cells)), BATCH, HIDDEN, rng)
    batches = (
        Batch(with_relaxed_state(graph, features.take(rows).named), targets[rows], by_row[:, None])
        for rows, graph, by_row in drawn
    )
    train_network(weights, batches, SCHEDULE)
    return weights
