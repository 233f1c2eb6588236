"""The cells through which the bundled models of crystals answer for a formula."""

import numpy as np

from orbifield.learning.model.declaration import LikelyCells
from orbifield.structures import Structures
from orbifield.structures.symmetry import name_space_group

MOST_CELLS, LEAST_CHANCE = 4, 0.03  # for a formula; a less likely cell cannot move an interval


def find_likely_cells(formulas: Structures, n_jobs: int | None) -> LikelyCells:
    # Only formulas need its kernels and its file.
    from orbifield.properties.structure_types.proposals import likeliest_structures

    found = likeliest_structures(formulas, MOST_CELLS, n_jobs=n_jobs)
    found = found.take(np.flatnonzero((found.ranks == 1) | (found.probabilities > LEAST_CHANCE)))
    names = name_structures(found.space_groups, found.names)
    return LikelyCells(found.cells, found.owners, found.probabilities, names, found.causes)


def name_structures(space_groups: np.ndarray, types: np.ndarray) -> np.ndarray:
    """As `Fm-3m (225), rock salt`."""
    pairs = zip(map(name_space_group, space_groups.tolist()), types, strict=True)
    return np.array([", ".join(filter(None, pair)) for pair in pairs], object)
