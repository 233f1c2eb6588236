"""The applicability domain: what the training data covered, so that the rest can be marked."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from orbifield.estimators.features import Features
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.featurizers import is_local, reads_formulas
from orbifield.learning.data.targets import is_among
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.flags import Flag, Flags, Level
from orbifield.learning.model.measured import Measured
from orbifield.learning.model.space import Space, fit_space
from orbifield.learning.model.volumes import FEWEST_CRYSTALS, Volumes, fit_volumes
from orbifield.structures import Structures
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SYMBOLS

if TYPE_CHECKING:  # only training needs it
    from orbifield.learning.experiment import Experiment

AVERAGED = Flag(Level.INFO, "disordered: the mean over random arrangements")
SEEN = Flag(Level.INFO, "this formula was in the training data")
DISORDERED = Flag(Level.UNSEEN, "disordered, unlike all training data")
FAR = Flag(Level.FAR, "far from all training data")
SMALL = Flag(Level.FAR, "its volume is unusually small for such a crystal")
LARGE = Flag(Level.FAR, "its volume is unusually large for such a crystal")


@dataclass
class Domain:
    elements: list[int]
    unlabelled_elements: list[int]  # for a site target, those that were only ever neighbours
    has_crystals: bool
    has_molecules: bool
    has_disorder: bool
    space: Space
    volumes: Volumes | None = None
    compounds: np.ndarray | None = None  # the sorted hashes of the training compounds
    measured: Measured | None = None
    averages_disorder: bool = False  # a disordered cell is predicted from ordered arrangements

    @classmethod
    def of(cls, experiment: "Experiment", ensemble: Ensemble, keep_compounds: bool) -> "Domain":
        structures, sites = experiment.dataset.structures, experiment.dataset.sites
        elements = elements_in(structures)
        first = np.unique(experiment.dataset.owners, return_index=True)[1]
        # Near copies would vouch for each other's volumes.
        distinct = np.unique(experiment.dataset.near_copies, return_index=True)[1]
        if len(distinct) < FEWEST_CRYSTALS:
            distinct = np.arange(len(structures))
        shapes = experiment.features.shapes(experiment.equivalents[first[distinct]])
        takes_all = reads_formulas(experiment.featurizer)  # it looks at no geometry
        return cls(
            elements,
            [] if sites is None else np.setdiff1d(elements, structures.elements[sites]).tolist(),
            takes_all or not structures.is_molecule.all(),
            takes_all or bool(structures.is_molecule.any()),
            takes_all or bool(structures.is_disordered.any()),
            fit_space(experiment.features),
            None if takes_all else fit_volumes(structures[distinct], shapes),
            np.unique(compound_hashes(structures)) if keep_compounds else None,
            Measured.of(experiment, ensemble) if keep_compounds and takes_all else None,
            is_local(experiment.featurizer) and not structures.is_disordered.any(),
        )

    def find_failures(self, structures: Structures) -> dict[int, str]:
        """Structures of a kind that the model refuses."""
        if self.has_crystals and self.has_molecules:
            return {}
        cause = (
            "it is a molecule (no periodic direction), and the model learned from crystals"
            if self.has_crystals
            else "it is periodic, and the model learned from molecules"
        )
        return dict.fromkeys(
            np.flatnonzero(structures.is_molecule == self.has_crystals).tolist(), cause
        )

    def flag_structures(self, structures: Structures) -> Flags:
        """For each structure, what it has that no training structure had."""
        flags = Flags.none(len(structures))
        for index, symbols in find_other_elements(structures, self.elements).items():
            flags.add([index], Flag(Level.UNSEEN, f"training never saw {', '.join(symbols)}"))
        if self.averages_disorder or not self.has_disorder:
            flags.add(structures.is_disordered, AVERAGED if self.averages_disorder else DISORDERED)
        return flags

    def flag_rows(self, chunk: Structures, owners: np.ndarray, features: Features) -> Flags:
        """For the rows of `features`. `owners` are their structures, which are checked."""
        flags = Flags.none(len(features))
        flags.add(self.space.place(features.summary)[1] > self.space.radius, FAR)
        present, first, places = np.unique(owners, return_index=True, return_inverse=True)
        chunk = chunk if len(present) == len(chunk) else chunk[present]
        if self.volumes is not None:
            excess = self.volumes.excess(chunk, features.shapes(first))[places]
            flags.add_each({SMALL: excess < 0, LARGE: excess > 0})
        flags.add(self.has_seen(chunk)[places], SEEN)
        return flags

    def has_seen(self, structures: Structures) -> np.ndarray:
        """Which checked structures are of a compound that training had, as far as is known."""
        if self.compounds is None or not len(structures):
            return np.zeros(len(structures), bool)
        hashes = compound_hashes(structures)
        return self.compounds.take(self.compounds.searchsorted(hashes), mode="clip") == hashes


def find_other_elements(structures: Structures, known: list[int]) -> dict[int, list[str]]:
    """The symbols of each structure's elements that are not among `known`, by index."""
    is_other = (structures.occupancies > 0) & ~is_among(structures.elements, known)
    keys = structures.owners[is_other.nonzero()[0]] * len(SYMBOLS) + structures.elements[is_other]
    found: dict[int, list[str]] = {}
    for key in sorted(set(keys.tolist())):
        found.setdefault(key // len(SYMBOLS), []).append(SYMBOLS[key % len(SYMBOLS)])
    return found
