"""Train the learned hull, on as many exact labels as it has time for."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from orbifield._threads import cut_evenly
from orbifield.estimators.network.bond_layers import Shape, initial_weights
from orbifield.estimators.network.bond_training import Batch, Schedule, train_network
from orbifield.estimators.network.layers import Weights
from orbifield.properties.crystals.hull import Hull
from orbifield.properties.crystals.learned_hull import HULL_WIDTHS, composition_graph

SHAPE = Shape(width=128, hidden=128, message=128, depth=2, angular=(), head=2)
SCHEDULE = Schedule(steps=9000, rate=0.008, decay=0.01, limits=(0.1, 0.01))
BATCH, BATCHES_DRAWN = 768, 100
SWAPPED, JITTERED = 0.3, 0.15  # the chances of a new element in a place, and of new amounts


def train(hull: Hull, seeds: scipy.sparse.csr_array, schedule: Schedule = SCHEDULE) -> Weights:
    """`seeds` are compositions like those that will be asked about."""
    rng = np.random.default_rng(0)
    weights = initial_weights(SHAPE, HULL_WIDTHS, rng)
    train_network(weights, _draw_batches(hull, seeds, rng), schedule)
    return weights


def _draw_batches(
    hull: Hull, seeds: scipy.sparse.csr_array, rng: np.random.Generator
) -> Iterator[Batch]:
    while True:
        amounts = seeds[rng.integers(seeds.shape[0], size=BATCH * BATCHES_DRAWN)].tocoo()
        rows, numbers = amounts.coords
        numbers = np.where(rng.random(len(rows)) < SWAPPED, rng.permutation(numbers), numbers)
        spreads = 1.0 * (rng.random(amounts.shape[0]) < JITTERED)
        values = amounts.data * rng.lognormal(0, spreads[rows])
        drawn = scipy.sparse.csr_array((values, (rows, numbers)), amounts.shape)
        energies = hull.mixtures(drawn).energies[:, None]
        for chunk in cut_evenly(len(energies), BATCH):
            yield Batch(composition_graph(drawn[chunk]), energies[chunk], np.ones((BATCH, 1)))
