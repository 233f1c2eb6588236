"""The applicability domain: what the training data covered, so that the rest can be marked."""

from dataclasses import dataclass

import numpy as np

from orbifield.estimators.features import Features
from orbifield.learning.data.targets import is_among
from orbifield.learning.model.space import Space, fit_space
from orbifield.learning.notes import add_note
from orbifield.structures import Structures
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SYMBOLS


@dataclass
class Domain:
    elements: list[int]
    unlabelled_elements: list[int]  # for a site target, those that were only ever neighbours
    has_crystals: bool
    has_molecules: bool
    has_disorder: bool
    space: Space

    @classmethod
    def of(cls, structures: Structures, sites: np.ndarray | None, features: Features) -> "Domain":
        elements = elements_in(structures)
        return cls(
            elements,
            [] if sites is None else np.setdiff1d(elements, structures.elements[sites]).tolist(),
            not structures.is_molecule.all(),
            bool(structures.is_molecule.any()),
            bool(structures.is_disordered.any()),
            fit_space(features),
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
        if not self.has_disorder:
            add_note(notes, structures.is_disordered, "disordered, unlike all training data")
        return notes

    def row_notes(self, features: Features) -> np.ndarray:
        notes = np.full(len(features), "", object)
        is_far = self.space.place(features.summary)[1] > self.space.radius
        add_note(notes, is_far, "far from all training data")
        return notes
