"""`element-network`: the weights that the element network of `auto` starts from.

It learns from the most stable crystal of each composition. Band gaps are left out, since the metals
in public tables of measured gaps were taken from the same calculations.
"""

import sys
from pathlib import Path

import numpy as np

import orbifield as of
from bundled import pretraining
from bundled.stages import keep
from orbifield.descriptors.composition.graph import build_element_graph
from orbifield.descriptors.composition.statistics import atomic_fractions, describe_fractions
from orbifield.estimators.network import element_network
from orbifield.estimators.network.layers import Weights, initial_weights
from orbifield.estimators.network.losses import absolute_gradient
from orbifield.estimators.network.pretrained import ON_ELEMENTS
from orbifield.learning.data.compounds import compound_hashes

NAME = "element-network"
WIDTH, EPOCHS, BATCH_ROWS = 96, 20, 512
OUTPUTS = {  # with their weights
    "energy": 2.5,
    **dict.fromkeys(("distance", "volume", "moment", *pretraining.SPINS), 1.0),
    **dict.fromkeys(("bulk_modulus", "shear_modulus"), 1.0),
    **dict.fromkeys(pretraining.ORDERS, 0.5),
}
N_COMPONENTS, COMPONENT_WEIGHT = 32, 0.15


def make(data: Path, work: Path) -> list[of.Model]:
    cells, said = pretraining.read_cells(data, work)
    labels = pretraining.label(cells, said)
    rows = np.flatnonzero(cells.info["kind"] == pretraining.RELAXED)
    rows = rows[np.argsort(labels["energy"][rows], kind="stable")]
    rows = rows[np.unique(compound_hashes(cells[rows]), return_index=True)[1]]
    fractions = atomic_fractions(cells[rows])
    targets = np.column_stack([labels[name][rows] for name in OUTPUTS])
    inputs = fractions, targets, sys.modules[__name__]
    network = keep(work / f"{NAME}.npz", lambda: pretrain(fractions, targets), inputs)
    pretraining.ship(ON_ELEMENTS, network, list(OUTPUTS), cells[rows], data)
    return []


def pretrain(fractions: np.ndarray, targets: np.ndarray) -> Weights:
    targets = pretraining.add_components(
        targets, lambda rows: describe_fractions(fractions[rows]), N_COMPONENTS
    )
    shares = np.append(list(OUTPUTS.values()), np.full(N_COMPONENTS, COMPONENT_WEIGHT))
    graph, rng = build_element_graph(fractions), np.random.default_rng(0)
    n_columns = graph.features.shape[1] + fractions.shape[1]
    network = initial_weights(n_columns, targets.shape[1], WIDTH, element_network.DEPTH, rng)

    def loss_gradient(outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return shares * np.nan_to_num(absolute_gradient(outputs - targets[rows]))

    inputs, n_batches = np.empty((len(graph), 0)), len(graph) // BATCH_ROWS
    element_network.train_network(network, graph, inputs, loss_gradient, EPOCHS, n_batches, rng)
    return network
