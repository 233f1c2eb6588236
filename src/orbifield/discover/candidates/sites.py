"""The crystallographic sites of a parent, by Wyckoff label and by number."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from orbifield.discover.candidates.crystal import Crystal, wrap
from orbifield.structures import Structures
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.symmetry import wyckoff_label


class Site(NamedTuple):
    """An orbit of equivalent positions that hold an element."""

    element: int
    number: int  # among those of the element, from 1, in the order of the file
    wyckoff: str  # as 16k
    label: str  # as 16k2, where the element has several on 16k
    members: np.ndarray
    position: np.ndarray  # of the first, fractional

    def is_called(self, name: str) -> bool:
        return name in (str(self.number), self.wyckoff, self.label, self.wyckoff[-1])

    def __str__(self) -> str:
        position = ", ".join(f"{round(x, 3):zg}" for x in self.position)
        symbol = SYMBOLS[self.element]
        return f"{symbol}@{self.number} = {symbol}@{self.label} at ({position})"


def list_sites(one: Structures, crystal: Crystal, symmetry: Any, element: int) -> list[Site]:
    orbits = symmetry.crystallographic_orbits
    holders = np.flatnonzero(((one.elements == element) & (one.occupancies > 0)).any(axis=1))
    firsts = np.sort(holders[np.unique(orbits[holders], return_index=True)[1]])
    members = [np.flatnonzero(orbits == orbits[first]) for first in firsts]
    wyckoffs = [wyckoff_label(symmetry, own) for own in members]
    labels, positions = number_repeats(wyckoffs), wrap(crystal.fractions[firsts])
    rows = zip(wyckoffs, labels, members, positions, strict=True)
    return [Site(element, number, *row) for number, row in enumerate(rows, 1)]


def number_repeats(names: list[str], separator: str = "") -> list[str]:
    """Names made distinct: those that occur several times get 1, 2 and so on."""
    totals, seen, distinct = Counter(names), Counter[str](), []
    for name in names:
        number = ""
        while totals[name] > 1 and (not number or name + number in totals):
            seen[name] += 1
            number = f"{separator}{seen[name]}"
        distinct.append(name + number)
    return distinct
