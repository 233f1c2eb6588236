"""Check a list against the other structures that each of its formulas could take."""

import numpy as np

from orbifield.discover.ranking.criteria import Criteria
from orbifield.discover.ranking.pool import Judged
from orbifield.discover.ranking.uncertainty import chance_by_interval
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Flag, Level
from orbifield.properties.structure_types.likely_cells import name_structures
from orbifield.properties.structure_types.proposals import likeliest_structures
from orbifield.properties.structure_types.relaxing import relax

MOST_CHECKED = 100  # rows at the top of a list
POLYMORPHS = 3  # the lowest of many would be too low by luck
LEAST_GAP = 0.025  # eV/atom; closer polymorphs often both exist
LAST_TIER = 2


def can_be_checked(rows: Judged) -> np.ndarray:
    """A formula has no structure to doubt, and a disordered crystal is held by its entropy."""
    return rows.structures.is_bulk & ~rows.structures.is_disordered


def demote_polymorphs(
    contenders: Judged, rows: np.ndarray, criteria: Criteria, n_jobs: int | None
) -> int:
    """Change those `rows` that lie clearly above another structure, and count them.

    The hull lies no higher than that structure, so their gap is a least distance to the hull.
    """
    cells = contenders.structures[rows]
    own, others = relax(cells, n_jobs), likeliest_structures(cells, POLYMORPHS, n_jobs=n_jobs)
    order = np.lexsort((others.energies + others.errors, others.owners))
    others = others.take(order[np.diff(others.owners[order], prepend=-1) > 0])
    gaps = own.energies[others.owners] - others.energies
    errors = np.hypot(own.errors[others.owners], others.errors)
    is_clear = np.flatnonzero(gaps > np.maximum(errors, LEAST_GAP))
    others, gaps, errors = others.take(is_clear), gaps[is_clear], errors[is_clear]
    rows, names = rows[others.owners], name_structures(others.space_groups, others.names)
    least = Prediction(gaps, gaps[:, None] + np.outer(errors, [-1, 1]))
    for name in criteria.stabilities:
        answer = contenders.answers[name]
        stable = answer.extras["p_stable"]
        stable[rows] = np.minimum(stable[rows], chance_by_interval(least, 0.0))
        for row, gap, better in zip(rows, gaps, names, strict=True):
            text = f"another structure is {gap:.2f} eV/atom lower: {better}"
            answer.flags.add([row], Flag(Level.CAUTION, text))
    for each in criteria.requirements:
        if each.quantity.name in criteria.stabilities:
            bound = chance_by_interval(least, each.high)
            contenders.chances[rows] = np.minimum(contenders.chances[rows], bound)
    contenders.tiers[rows] = LAST_TIER
    return len(rows)
