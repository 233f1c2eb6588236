"""The convex hull as a learned function of the composition, for use with no reference."""

from dataclasses import dataclass

import numpy as np

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.estimators.network.bond_layers import Widths
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.properties.crystals.hull import Amounts, atomic_fractions
from orbifield.structures.batch import join_ranges, offsets_from_sizes

FINE, COARSE = 25, 13  # knots from 0 to 1, which fall on the usual fractions
HULL_WIDTHS = Widths(nodes=FINE, bonds=FINE + COARSE, l_max=0, outputs=2)


@dataclass
class LearnedHull:
    networks: BondNetworks

    def __post_init__(self) -> None:
        self.networks.check(HULL_WIDTHS)

    def predict(self, amounts: Amounts) -> tuple[np.ndarray, np.ndarray]:
        """The hull's energy in eV/atom at each composition, and its mean error."""
        graph = composition_graph(amounts)
        values, errors, _ = self.networks.run(graph)
        is_compound = graph.sizes > 1
        energies = np.minimum(values["hull"].mean(axis=1), 0)
        return energies * is_compound, errors["hull"].mean(axis=1) * is_compound


def composition_graph(amounts: Amounts) -> BondGraph:
    """A node for each element, with an edge to each other one that says how they compare."""
    offsets, numbers, fractions = atomic_fractions(amounts)
    sizes, fractions = np.diff(offsets), fractions.astype(np.float32)
    n_others = sizes.repeat(sizes) - 1
    centres = np.arange(len(numbers)).repeat(n_others)
    others = join_ranges(offsets[:-1].repeat(sizes), n_others)
    others += others >= centres
    theirs = fractions[others]
    bonds = np.hstack([_hats(theirs / (theirs + fractions[centres]), FINE), _hats(theirs, COARSE)])
    return BondGraph(
        offsets,
        offsets_from_sizes(n_others),
        numbers,
        fractions,
        _hats(fractions, FINE),
        (others - centres).astype(np.int32),
        bonds * np.sqrt(theirs)[:, None],  # so that a trace of an element changes little
        np.empty((len(others), 0), np.float32),
    )


def _hats(values: np.ndarray, n_knots: int) -> np.ndarray:
    """Each value shared among the knots near it. The hull too is made of straight lines."""
    distances = np.abs(values[:, None] * (n_knots - 1) - np.arange(n_knots, dtype=np.float32))
    return np.maximum(2 - distances, 0)
