"""The networks that say what a crystal is like once it has relaxed, and the hull at its formula."""

from dataclasses import dataclass

import numpy as np

from orbifield.learning.data.featurizers import Cache
from orbifield.properties.bond_features import BondFeaturizer, NetworkFeatures
from orbifield.properties.crystals.learned_hull import LearnedHull
from orbifield.properties.crystals.reference import Reference
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts

RELAXATION_OUTPUTS = [
    "energy",  # of formation
    "volume",  # its log over that at the usual bond lengths, times VOLUME_GAIN
    "distance",  # to the hull; it only helps the networks to learn
    "unrelaxed",  # from 0 to 1: how much the cell looks like the unrelaxed ones of training
]


@dataclass
class RelaxationFeaturizer(BondFeaturizer):
    """Adds `hull` and `hull_error`, which are 0 without one. A reference overrules the learned."""

    hull: LearnedHull | None = None
    reference: Reference | None = None

    def find_failures(self, structures: Structures) -> dict[int, str]:
        causes = self.reference.find_failures(structures) if self.reference else {}
        return causes | super().find_failures(structures)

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
