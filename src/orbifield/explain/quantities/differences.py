"""The few quantities in which one row differs most from some others."""

import numpy as np

from orbifield.explain.quantities.measures import Measurable, Measures, Sort
from orbifield.explain.quantities.trends import GOVERNS, Trend

MOST_DIFFERENCES = 5
NOTABLE = 0.3  # of a step, below which two values count as the same

Difference = tuple[Measurable, float, float]  # its own value, and the others'


def find_differences(
    measures: Measures, row: int, weights: np.ndarray, trends: dict[Measurable, Trend]
) -> list[Difference]:
    """Against the weighted mean of the rows. A quantity that the property follows counts more."""
    has = np.isfinite(measures.table)
    totals = weights @ has
    means = weights @ np.where(has, measures.table, 0) / np.where(totals > 0, totals, np.nan)
    pairs = dict(
        zip(measures.quantities, zip(measures.table[row], means, strict=True), strict=True)
    )
    # That an element's bonds are missing where it is missing itself goes without saying.
    unshared = {q.neighbour for q, both in pairs.items() if q.sort == Sort.FRACTION and 0 in both}
    scored = []
    for quantity, (own, other) in pairs.items():
        is_idle = quantity.sort == Sort.NEIGHBOURS and unshared & set(quantity[1:])
        size = abs(own - other) / _step(quantity, (own + other) / 2)
        if size > NOTABLE and quantity.sort != Sort.BONDS and not is_idle:
            size *= 1 + 4 * trends[quantity].explained ** 2 if quantity in trends else 1
            size *= 1 if quantity.neighbour else 0.7  # one that names its element says more
            scored.append((-round(size, 6), quantity, float(own), float(other)))
    # One length and one count for a pair of elements
    found: dict[tuple[bool, frozenset[int]], Difference] = {}
    has_named = any(q.is_length and q.neighbour for _, q, *_ in scored)
    counts = [both for _, q, *both in scored if q.sort == Sort.NEIGHBOURS and q.neighbour]
    for _, quantity, own, other in sorted(scored):
        if quantity == Measurable(Sort.NEIGHBOURS) and any(
            np.allclose(c, (own, other)) for c in counts
        ):
            continue  # all neighbours are of one element, and its count says the same
        governs = quantity in trends and trends[quantity].explained > GOVERNS
        if quantity.neighbour or governs or not (quantity.is_length and has_named):
            found.setdefault((quantity.is_length, frozenset(quantity[1:])), (quantity, own, other))
    return list(found.values())[:MOST_DIFFERENCES]


def _step(quantity: Measurable, usual: float) -> float:
    """A difference that a crystallographer would remark on."""
    if quantity.is_length:
        return 0.03 * usual if usual < 3.2 else 0.08 * usual  # far atoms matter less
    if quantity.sort == Sort.FRACTION:
        return 0.15
    return 0.08 * usual if quantity.sort == Sort.VOLUME else 0.5 * np.sqrt(usual) + 0.1
