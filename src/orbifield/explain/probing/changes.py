"""What if the cell were larger or smaller, or held other elements?"""

from typing import NamedTuple

import numpy as np

from orbifield.explain.probing.probe import Probe
from orbifield.explain.probing.stand_ins import by_likeness
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.structures import Structures
from orbifield.structures.building import concatenate, strained
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SYMBOLS

VOLUMES = np.array([-0.1, -0.05, 0.05, 0.1])
N_SUBSTITUTES = 3  # for each element


class Changes(NamedTuple):
    names: list[str]
    volumes: np.ndarray  # the relative change; NaN for a substitution
    steps: np.ndarray  # (n_changes, n_rows), of the prediction


def try_changes(probe: Probe) -> Changes:
    has_volume = probe.cell.is_bulk[0] and not reads_formulas(probe.model.featurizer)
    volumes = np.append(0.0, VOLUMES if has_volume else [])
    swollen = strained(probe.copies(len(volumes)), np.cbrt(1 + volumes)[:, None, None] * np.eye(3))
    swaps, swapped = substitute_elements(probe, N_SUBSTITUTES)
    values = probe.ask(concatenate([swollen, swapped]))
    names = [f"volume {volume:+.0%}".replace("-", "−") for volume in volumes[1:]]
    names += [f"{SYMBOLS[new]} for {SYMBOLS[old]}" for old, new in swaps]
    return Changes(names, np.append(volumes[1:], [np.nan] * len(swaps)), values[1:] - values[0])


def substitute_elements(probe: Probe, n_each: int) -> tuple[list[tuple[int, int]], Structures]:
    """Each element wholly replaced by its likest ones: the old and new elements, and the cells."""
    cell, present = probe.cell, elements_in(probe.cell)
    absent = [number for number in probe.model.domain.elements if number not in present]
    swaps = [(old, new) for old in present for new in by_likeness(old, absent)[:n_each]]
    if not swaps:
        return [], probe.copies(0)
    species = [np.where(cell.elements == old, new, cell.species) for old, new in swaps]
    return swaps, probe.with_species(np.array(species))
