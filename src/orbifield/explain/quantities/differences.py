"""The few quantities in which one row differs most from some others."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from orbifield.descriptors.voronoi.tessellation import all_faces
from orbifield.explain.quantities.bonds import (
    N_CODES,
    Kinds,
    NeighbourList,
    find_neighbours,
    only_bonds,
    tally_bonds,
)
from orbifield.explain.quantities.measures import (
    Measurable,
    Measures,
    Sort,
    measure,
    measure_formulas,
)
from orbifield.explain.quantities.trends import GOVERNS, Trend
from orbifield.structures import Structures

MOST_DIFFERENCES = 5
NOTABLE = 0.3  # of a step, below which two values count as the same

Difference = tuple[Measurable, float, float]  # its own value, and the others' mean


@dataclass
class Geometry:
    """What can be measured in one structure, with a row for it or for each of its sites."""

    structure: Structures
    per_site: bool
    by_formula: bool = False
    _near: dict[float, NeighbourList] = field(default_factory=dict)

    @cached_property
    def measures(self) -> Measures:
        one = self.structure
        return measure_formulas(one) if self.by_formula else measure(one, self.per_site)

    @cached_property
    def kinds(self) -> Kinds:
        one = self.structure
        return tally_bonds(one, only_bonds(one, all_faces(one)), self.per_site)

    def reach(self, quantity: Measurable, rows: np.ndarray) -> float:
        """The longest bond that a number of neighbours counts in these rows."""
        kinds = self.kinds
        is_counted = np.isin(kinds.row, rows) & (kinds.neighbour == quantity.neighbour)
        is_counted &= self.per_site | (kinds.centre == quantity.centre)
        return float(kinds.longest[is_counted].max(initial=0))

    def values(self, quantity: Measurable, rows: np.ndarray) -> np.ndarray:
        if not (radius := quantity.within):
            return self.measures.column(quantity)[rows]
        if radius not in self._near:
            self._near[radius] = find_neighbours(self.structure, np.array([radius]), self.per_site)
        keys, counts, _ = self._near[radius]
        is_counted = keys % N_CODES == quantity.neighbour
        is_counted &= self.per_site | (keys // N_CODES % N_CODES == quantity.centre)
        n_rows = len(self.measures.table)
        return np.bincount(keys // N_CODES**2, counts * is_counted, n_rows)[rows]


def find_differences(
    here: Geometry, row: int, there: Geometry, rows: np.ndarray, trends: dict[Measurable, Trend]
) -> list[Difference]:
    """Against the mean of `rows`. A quantity that the property follows counts more.

    Neighbours are counted to one distance on both sides, and a length must exist in every row.
    """
    sides = (here, np.array([row])), (there, rows)

    def compare(quantity: Measurable) -> tuple[float, float]:
        own, other = (float(side.values(quantity, chosen).mean()) for side, chosen in sides)
        return own, other

    pairs = {q: compare(q) for q in {*here.measures.quantities, *there.measures.quantities}}
    # That an element's bonds are missing where it is missing itself goes without saying.
    unshared = {q.neighbour for q, both in pairs.items() if q.sort == Sort.FRACTION and 0 in both}
    scored = []
    for quantity, (own, other) in pairs.items():
        trend = trends[quantity].explained if quantity in trends else 0.0
        if quantity.sort == Sort.NEIGHBOURS:
            if not (quantity.neighbour and own + other) or unshared & set(quantity[1:3]):
                continue
            reach = max(side.reach(quantity, chosen) for side, chosen in sides)
            quantity = quantity._replace(within=math.ceil(10 * reach + 0.05) / 10)
            own, other = compare(quantity)
        size = abs(own - other) / _step(quantity, (own + other) / 2)
        if size > NOTABLE and quantity.sort != Sort.BONDS:
            size *= 1 + 4 * trend**2
            size *= 1 if quantity.neighbour else 0.7  # one that names its element says more
            scored.append((-round(size, 6), quantity, own, other, trend))
    # One length and one count for a pair of elements
    found: dict[tuple[bool, frozenset[int]], Difference] = {}
    has_named = any(q.is_length and q.neighbour for _, q, *_ in scored)
    for _, quantity, own, other, trend in sorted(scored):
        if quantity.neighbour or trend > GOVERNS or not (quantity.is_length and has_named):
            pair = frozenset((quantity.centre, quantity.neighbour))
            found.setdefault((quantity.is_length, pair), (quantity, own, other))
    return list(found.values())[:MOST_DIFFERENCES]


def _step(quantity: Measurable, usual: float) -> float:
    """A difference that a crystallographer would remark on."""
    if quantity.is_length:
        return 0.03 * usual if usual < 3.2 else 0.08 * usual  # far atoms matter less
    if quantity.sort == Sort.FRACTION:
        return 0.15
    return 0.08 * usual if quantity.sort == Sort.VOLUME else 0.25 * np.sqrt(usual) + 0.1
