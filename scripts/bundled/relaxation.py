"""The relaxation network's first two stages, which learn the energy and the volume."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bundled.batches import draw_graphs
from bundled.crystals import DISTORTED_SITES, count_elements, describe, distort
from orbifield.descriptors.fingerprint.bond_graph import BondGraph, join_bond_graphs
from orbifield.estimators.network.bond_layers import Shape, initial_weights
from orbifield.estimators.network.bond_training import Batch, Schedule, train_network
from orbifield.estimators.network.layers import Weights
from orbifield.properties.bond_features import VOLUME_GAIN, bond_widths
from orbifield.structures import Structures

OUTPUTS = ["energy", "volume", "distance", "unrelaxed"]
SHAPE = Shape(width=112, hidden=112, message=96, depth=4, angular=(1,), head=2)
SCHEDULE = Schedule(steps=13_000, rate=0.007, decay=0.04, limits=(0.16, 0.015))
TARGET_WEIGHTS = (1.0, 0.2, 0.1, 0.005)
SECOND_SCHEDULE = Schedule(steps=16_000, rate=0.005, decay=0.06, limits=(0.08, 0.015))
SECOND_TARGET_WEIGHTS = (1.0, 0.35, 0.1, 0.005)
BATCH, HIDDEN = 512, 10  # whole crystals, and more with some of their features hidden
ELEMENT_VISITS, DISTORTED_VISITS = 5.0, 0.2


class TrainingSet(NamedTuple):
    graph: BondGraph
    targets: np.ndarray  # a column for each output, NaN where unknown
    weights: np.ndarray  # of the same shape
    visits: np.ndarray  # how often an epoch holds each crystal, on average

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        for rows, graph, by_row in draw_graphs(self.graph, self.visits, BATCH, HIDDEN, rng):
            yield Batch(graph, self.targets[rows], by_row[:, None] * self.weights[rows])

    def weighted(self, by_target: tuple[float, ...]) -> "TrainingSet":
        return self._replace(weights=np.broadcast_to(by_target, self.targets.shape))


def prepare(relaxed: Structures, unrelaxed: Structures) -> TrainingSet:
    small = relaxed[relaxed.sizes <= DISTORTED_SITES]
    sources = (
        (relaxed, relaxed.volumes, False),
        (distort(small, np.random.default_rng(0)), small.volumes, True),
        (unrelaxed, np.full(len(unrelaxed), np.nan), True),
    )
    graphs, columns = [], []
    for cells, relaxed_volumes, is_unrelaxed in (each for each in sources if len(each[0])):
        graph, log_volumes = describe(cells)
        volumes = VOLUME_GAIN * (np.log(relaxed_volumes / cells.n_atoms) - log_volumes)
        energies, distances = cells.info["formation_energy"], cells.info["e_above_hull"]
        graphs.append(graph)
        columns.append([energies, volumes, distances, np.full(len(cells), is_unrelaxed)])
    # A large cell costs more than it teaches. The few elements stand for the zero of the scale.
    visits = 0.85 * np.minimum((4 / graphs[0].sizes) ** 0.8, 1)
    visits[count_elements(relaxed) == 1] *= ELEMENT_VISITS
    others = np.repeat([DISTORTED_VISITS, 1.0], [len(small), len(unrelaxed)])
    targets = np.hstack(columns).T
    return TrainingSet(
        join_bond_graphs(graphs), targets, np.ones_like(targets), np.concatenate([visits, others])
    )


def train(training: TrainingSet, schedule: Schedule) -> Weights:
    rng = np.random.default_rng(0)
    weights = initial_weights(SHAPE, bond_widths(OUTPUTS), rng)
    train_network(weights, training.weighted(TARGET_WEIGHTS).batches(rng), schedule)
    return weights


def train_on(training: TrainingSet, first: Weights) -> Weights:
    """A second run from the first one's weights. Unlike a second network, it is free to use."""
    weights = {name: value.astype(np.float32) for name, value in first.items()}
    batches = training.weighted(SECOND_TARGET_WEIGHTS).batches(np.random.default_rng(1))
    train_network(weights, batches, SECOND_SCHEDULE)
    return weights
