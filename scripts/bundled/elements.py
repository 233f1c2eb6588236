"""`element-network`: the weights that the element network of `auto` starts from.

It learns four properties of the most stable crystal of each composition of `mp_large`: Materials
Project (Jain et al., APL Materials 1, 011002, 2013; CC BY 4.0). Band gaps are left out, since the
metals in public tables of measured gaps were taken from the same calculations.
"""

import sys
from pathlib import Path

import numpy as np

import orbifield as of
from bundled.stages import keep, ship
from orbifield.descriptors.composition.graph import build_element_graph
from orbifield.descriptors.composition.statistics import atomic_fractions
from orbifield.estimators.network import element_network
from orbifield.estimators.network.layers import Weights, initial_weights
from orbifield.estimators.network.losses import absolute_gradient
from orbifield.estimators.network.pretrained import ON_ELEMENTS

NAME = "element-network"
WIDTH, EPOCHS, BATCH_ROWS = 96, 20, 512
MOST_VOLUME = 150  # Å³ an atom; more is a molecule in a box


def make(data: Path, work: Path) -> list[of.Model]:
    crystals = read_ground_states(data)
    network = keep(
        work / f"{NAME}.npz", lambda: pretrain(crystals), crystals, sys.modules[__name__]
    )
    ship(ON_ELEMENTS, network, crystals)
    return []


def read_ground_states(data: Path) -> of.Structures:
    crystals = of.read(sorted(data.glob("mp_large_*")))
    volumes = crystals.volumes / crystals.n_atoms
    crystals = crystals[(crystals.info["suspect"] != 1) & (volumes < MOST_VOLUME)]
    crystals = crystals[np.argsort(crystals.info["formation_energy"], kind="stable")]
    return crystals[np.unique(atomic_fractions(crystals), axis=0, return_index=True)[1]]


def pretrain(crystals: of.Structures) -> Weights:
    fractions, targets = atomic_fractions(crystals), _targets(crystals)
    graph, rng = build_element_graph(fractions), np.random.default_rng(0)
    n_columns = graph.features.shape[1] + fractions.shape[1]
    network = initial_weights(n_columns, targets.shape[1], WIDTH, element_network.DEPTH, rng)

    def loss_gradient(outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num(absolute_gradient(outputs - targets[rows]))

    inputs, n_batches = np.empty((len(graph), 0)), len(graph) // BATCH_ROWS
    element_network.train_network(network, graph, inputs, loss_gradient, EPOCHS, n_batches, rng)
    return network


def _targets(crystals: of.Structures) -> np.ndarray:
    """Scaled by how much each should count. A moment may be NaN."""
    keys, atoms = crystals.info, crystals.n_atoms
    targets = np.column_stack(
        [
            keys["formation_energy"] / 0.4,
            np.sqrt(keys["e_above_hull"].clip(0, 1)) / 0.25,
            np.log(crystals.volumes / atoms) / 0.25,
            np.sqrt(np.abs(keys["cell_moment"] / atoms).clip(max=7)) / 0.4,
        ]
    )
    return targets - np.nanmean(targets, axis=0)
