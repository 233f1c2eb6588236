"""Fill the holes of the Materials Project's hull, and train the learned hull on exact labels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse

from bundled.crystals import count_elements, describe
from bundled.substitution import common_binaries
from orbifield._threads import cut_evenly
from orbifield.estimators.network.bond_layers import Shape, initial_weights
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.estimators.network.bond_training import Batch, Schedule, train_network
from orbifield.estimators.network.layers import Weights
from orbifield.properties.crystals.hull import Hull
from orbifield.properties.crystals.learned_hull import HULL_WIDTHS, composition_graph
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts

SHAPE = Shape(width=128, hidden=128, message=128, depth=2, angular=(), head=2)
SCHEDULE = Schedule(steps=9000, rate=0.008, decay=0.01, limits=(0.1, 0.01))
LAST_SCHEDULE = Schedule(steps=5000, rate=0.0025, decay=0.01, limits=(0.03, 0.005))
BATCH, BATCHES_DRAWN = 768, 100
SWAPPED, JITTERED = 0.3, 0.15  # the chances of a new element in a place, and of new amounts

BINARY_TYPES = 40  # the commonest among stable compounds, which are tried for each pair of elements
DOUBT = 3.0  # times its expected error is added to a predicted energy, since the lowest are lucky
# In eV/atom: a phase this far below the hull shows a hole, and it stays that far below the new one.
HOLE, MARGIN = 0.15, 0.03


class Phases(NamedTuple):
    amounts: scipy.sparse.csr_array
    energies: np.ndarray

    @classmethod
    def of(cls, cells: Structures, energies: np.ndarray | None = None) -> "Phases":
        energies = cells.info["formation_energy"] if energies is None else energies
        return cls(scipy.sparse.csr_array(element_amounts(cells)), energies)

    @classmethod
    def join(cls, parts: list["Phases"]) -> "Phases":
        amounts, energies = zip(*parts, strict=True)
        return cls(scipy.sparse.vstack(amounts, "csr"), np.concatenate(energies))


def find_binaries(stable: Structures, networks: BondNetworks) -> Phases:
    """Every pair of elements in the common types of the `stable` crystals, by the network."""
    binaries, found = stable[count_elements(stable) == 2], []
    for cells in common_binaries(binaries, describe(binaries)[0], BINARY_TYPES):
        values, errors, _ = networks.run(describe(cells)[0])
        found.append(Phases.of(cells, (values["energy"] + DOUBT * errors["energy"]).mean(axis=1)))
    return Phases.join(found)


def fill_holes(known: Phases, found: Phases) -> Phases:
    """The known phases, and those found far below them.

    One that is only a little below is a discovery, and must still come out as stable. So a phase
    counts in part from a depth of `HOLE`, and in full from about twice that.
    """
    lowest = Hull(*known).mixtures(found.amounts).energies
    depths = lowest - found.energies
    counted = np.minimum(2 * (depths - HOLE), depths - MARGIN)
    rows = np.flatnonzero(counted > 0)
    return Phases.join([known, Phases(found.amounts[rows], (lowest - counted)[rows])])


def train(hull: Hull, seeds: scipy.sparse.csr_array) -> Weights:
    """`seeds` are compositions like those that will be asked about."""
    rng = np.random.default_rng(0)
    weights = initial_weights(SHAPE, HULL_WIDTHS, rng)
    train_network(weights, _draw_compositions(hull, seeds, rng), SCHEDULE)
    return weights


def train_on(hull: Hull, seeds: scipy.sparse.csr_array, first: Weights) -> Weights:
    weights = {name: value.astype(np.float32) for name, value in first.items()}
    train_network(weights, _draw_compositions(hull, seeds, np.random.default_rng(1)), LAST_SCHEDULE)
    return weights


def _draw_compositions(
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
