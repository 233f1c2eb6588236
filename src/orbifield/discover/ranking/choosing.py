"""From the contenders to the list: one row a compound, and unlike ones before near copies."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from orbifield.descriptors.fingerprint.chemistry import standard_properties
from orbifield.discover.ranking.pareto import number_fronts
from orbifield.discover.ranking.pool import Judged
from orbifield.learning.data.copies import find_copies
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts, formulas

SPACING = 0.25  # within a batch to explore, of the usual distance between two contenders
COPIES_NAMED = 3


class Choice(NamedTuple):
    rows: Judged
    places: np.ndarray  # of those among the contenders
    fronts: np.ndarray
    originals: np.ndarray  # for a near copy the place in the list of its better, and otherwise -1
    copies: np.ndarray  # as text, the formulas of each row's best near copies


def choose(contenders: Judged, worst: np.ndarray, top: int, explore: bool = False) -> Choice:
    """`contenders` come best first. `worst` is each aim's least merit among all that passed.

    Within a front, a row ranks by the product of its leads over `worst` and its chance, which
    favours good compromises, and does not depend on the aims' units.
    """
    fronts = number_fronts(contenders.tiers, contenders.merits)
    volumes = (contenders.merits - worst).prod(axis=1) * contenders.chances
    order = np.lexsort((-contenders.chances, -volumes, fronts))
    order = order[np.sort(np.unique(contenders.compounds[order], return_index=True)[1])]
    structures = contenders.structures[order]
    _, firsts, groups = np.unique(find_copies(structures).near, True, True)
    leaders = firsts[groups]
    is_copy = leaders != np.arange(len(order))
    chosen = np.argsort(is_copy, kind="stable")
    if explore:
        distinct = chosen[: len(firsts)]
        chosen[: len(firsts)] = distinct[_spread_out(structures[distinct], top)]
    places, chosen = np.argsort(chosen), chosen[:top]
    originals = np.where(is_copy, places[leaders], -1)[chosen]
    names = pd.Series(formulas(structures[is_copy]), leaders[is_copy], object)
    copies = names.groupby(level=0).agg(lambda own: ", ".join(own.iloc[:COPIES_NAMED]))
    rows = order[chosen]
    return Choice(
        contenders[rows],
        rows,
        fronts[rows],
        originals,
        copies.reindex(chosen).fillna("").to_numpy(object),
    )


def _spread_out(structures: Structures, count: int) -> np.ndarray:
    """An order that starts with the best that keep their distance, halved while too few do."""
    properties = standard_properties()
    fractions = element_amounts(structures)[:, : len(properties)] / structures.n_atoms[:, None]
    means = fractions @ properties
    points = np.hstack([means, np.sqrt((fractions @ properties**2 - means**2).clip(0))])
    spacing = SPACING * np.sqrt(2 * points.var(axis=0).sum())
    nearest, chosen = np.full(len(points), np.inf), list[int]()
    while len(chosen) < min(count, len(points)):
        while not (is_free := nearest >= spacing).any():
            spacing = spacing / 2 if spacing > 1e-9 else 0.0
        chosen.append(row := int(is_free.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(points - points[row], axis=1))
        nearest[row] = -1
    return np.concatenate([chosen, np.flatnonzero(nearest >= 0)])
