"""The networks that say what a crystal is like once it has relaxed, and the hull at its formula."""

from dataclasses import dataclass

import numpy as np

from orbifield.estimators.network.bond_networks import Outputs
from orbifield.learning.data.featurizers import Cache
from orbifield.properties.bond_features import VOLUME_GAIN, Bonded, BondFeaturizer, NetworkFeatures
from orbifield.properties.crystals.chemistry import classify
from orbifield.properties.crystals.learned_hull import LearnedHull
from orbifield.properties.crystals.reference import Reference
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts
from orbifield.structures.types import Columns

# The network's outputs. Each is its quantity times a gain, which gives all errors a similar size.
GAINS = {
    "energy": 1.0,  # of formation, in eV/atom
    "volume": VOLUME_GAIN,  # its log over that at the usual bond lengths
    "distance": 1.0,  # to the hull, roughly
    "unrelaxed": 1.0,  # from 0 to 1: how much the cell looks like the unrelaxed ones of training
    "on_hull": 0.1,  # log odds; it only helps the network to learn
    "metal": 0.1,  # log odds, with PBE
    "pbe_gap": 0.12,  # in eV, and below zero for a metal
    "hse_gap": 0.12,
    "bulk_modulus": 0.4,  # log10 of GPa
    "shear_modulus": 0.4,
}
UNSURE_ERROR = 0.06  # eV/atom; the network expects more for about one made-up crystal in a hundred


@dataclass
class RelaxationFeaturizer(BondFeaturizer):
    """Adds `hull` and `hull_error`, which are 0 without one. A reference overrules the learned."""

    hull: LearnedHull | None = None
    reference: Reference | None = None

    def find_failures(self, structures: Structures) -> dict[int, str]:
        causes = self.reference.find_failures(structures) if self.reference else {}
        return causes | super().find_failures(structures)

    def is_unsure(self, features: NetworkFeatures) -> np.ndarray:
        return features["energy_error"] > UNSURE_ERROR

    def read_cells(self, bonded: Bonded, outputs: Outputs) -> Columns:
        return super().read_cells(bonded, outputs) | classify(bonded.graph)

    def describe_rows(
        self, chunk: Structures, n_jobs: int | None, cache: Cache | None
    ) -> NetworkFeatures:
        energies = errors = np.zeros(len(chunk))
        if self.reference:
            energies = self.reference.hull.mixtures(element_amounts(chunk)).energies
        elif self.hull:
            energies, errors = self.hull.predict(element_amounts(chunk))
        found = super().describe_rows(chunk, n_jobs, cache)
        return found.with_values(hull=energies, hull_error=errors)
