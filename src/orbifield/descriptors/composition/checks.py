"""Failures of rows that need no geometry."""

import numpy as np

from orbifield.descriptors.checks import find_geometry_failures
from orbifield.structures import Structures
from orbifield.structures.elements import LAST_DESCRIBED


def find_broken_structures(batch: Structures) -> dict[int, str]:
    """`find_geometry_failures`, where a formula alone is no failure."""
    if not batch.is_formula.any():
        return find_geometry_failures(batch)
    placed = np.flatnonzero(~batch.is_formula)
    found = find_geometry_failures(batch[placed]) if len(placed) else {}
    return {int(placed[index]): cause for index, cause in found.items()}


def find_composition_failures(batch: Structures) -> dict[int, str]:
    """A broken structure fails too, since its contents cannot be trusted."""
    heavy = batch.owners[(batch.elements > LAST_DESCRIBED).any(axis=1)]
    return (
        dict.fromkeys(np.flatnonzero(~(batch.n_atoms > 0)).tolist(), "it has no atoms")
        | dict.fromkeys(heavy.tolist(), "it has an element past Lr (Z = 103)")
        | find_broken_structures(batch)
    )
