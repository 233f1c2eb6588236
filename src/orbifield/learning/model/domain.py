"""The applicability domain: what the training data covered, so that the rest can be marked."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from orbifield.estimators.features import Features
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.featurizers import is_local, reads_formulas
from orbifield.learning.data.targets import is_among
from orbifield.learning.model.measured import Measured
from orbifield.learning.model.space import Space, fit_space
from orbifield.learning.model.volumes import FEWEST_CRYSTALS, Volumes, fit_volumes
from orbifield.learning.notes import add_note
from orbifield.structures import Structures
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SYMBOLS

if TYPE_CHECKING:  # only training needs it
    from orbifield.learning.experiment import Experiment

AVERAGED = "disordered: the mean over random arrangements"
SEEN = "this formula was in the training data"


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
    def of(cls, experiment: "Experiment", keep_compounds: bool) -> "Domain":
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
            Measured.of(experiment.dataset) if keep_compounds and takes_all else None,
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

    def structure_notes(self, structures: Structures) -> np.ndarray:
        """For each structure, what it has that no training structure had; "" if nothing."""
        notes = np.full(len(structures), "", object)
        unseen = (structures.occupancies > 0) & ~is_among(structures.elements, self.elements)
        owners = structures.owners[unseen.nonzero()[0]]
        names: dict[int, list[str]] = {}
        for key in np.unique(owners * len(SYMBOLS) + structures.elements[unseen]).tolist():
            names.setdefault(key // len(SYMBOLS), []).append(SYMBOLS[key % len(SYMBOLS)])
        notes[list(names)] = [
            f"training never saw {', '.join(symbols)}" for symbols in names.values()
        ]
        if self.averages_disorder:
            add_note(notes, structures.is_disordered, AVERAGED)
        elif not self.has_disorder:
            add_note(notes, structures.is_disordered, "disordered, unlike all training data")
        return notes

    def row_notes(self, chunk: Structures, owners: np.ndarray, features: Features) -> np.ndarray:
        """For rows of checked structures, which are those of `features`."""
        notes = np.full(len(features), "", object)
        is_far = self.space.place(features.summary)[1] > self.space.radius
        add_note(notes, is_far, "far from all training data")
        present, first, places = np.unique(owners, return_index=True, return_inverse=True)
        chunk = chunk if len(present) == len(chunk) else chunk[present]
        if self.volumes is not None:
            excess = self.volumes.excess(chunk, features.shapes(first))[places]
            add_note(notes, excess < 0, "its volume is unusually small for such a crystal")
            add_note(notes, excess > 0, "its volume is unusually large for such a crystal")
        add_note(notes, self.has_seen(chunk)[places], SEEN)
        return notes

    def has_seen(self, structures: Structures) -> np.ndarray:
        """Which checked structures are of a compound that training had, as far as is known."""
        if self.compounds is None or not len(structures):
            return np.zeros(len(structures), bool)
        hashes = compound_hashes(structures)
        return self.compounds.take(self.compounds.searchsorted(hashes), mode="clip") == hashes
