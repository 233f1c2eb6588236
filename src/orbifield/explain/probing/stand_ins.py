"""Which elements take the place of a structure's own."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from orbifield.structures.elements import SPECIES, element_property

# Metals with no moment, from across the table. Any first few of them are a fair mix.
ORDINARY = [SPECIES[symbol] for symbol in ("Cu", "Ti", "Al", "Pd", "Y", "Zn")]
# The noble gases, and the radioactive elements but for Th, U, Np and Pu
UNUSABLE = {2, 10, 18, 36, 54, 43, 61, *range(84, 90), 91, *range(95, 119)}
# The weight of a difference in each property, and its value for the f elements that lack one
LIKENESS = {
    "group": (1.0, 3.0),
    "period": (1.3, 7.0),
    "covalent_radius": (3.0, 1.7),
    "electronegativity": (2.0, 1.1),
}


def choose_references(known: Sequence[int], present: Collection[int]) -> list[int]:
    """For each ordinary metal, the likest element that the model knows and the structure lacks."""
    free, chosen = [number for number in known if number not in present], []
    for metal in ORDINARY:
        others = [number for number in free if number not in chosen]
        chosen += [metal] if metal in others else by_likeness(metal, others)[:1]
    return chosen


def by_likeness(number: int, others: Sequence[int]) -> list[int]:
    usable = (other for other in others if other != number and other not in UNUSABLE)
    return sorted(usable, key=unlikeness(number).__getitem__)


@cache
def unlikeness(number: int) -> np.ndarray:
    """Of every element to this one, by place in the periodic table, size and electronegativity."""
    gaps = np.zeros(len(element_property("group")))
    for name, (weight, usual) in LIKENESS.items():
        values = np.nan_to_num(element_property(name), nan=usual)
        gaps += weight * np.abs(values - values[number])
    return gaps
