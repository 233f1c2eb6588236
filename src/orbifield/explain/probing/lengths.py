"""Which lengths a prediction follows, from copies that are strained and shaken a little."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orbifield.errors import StructureError
from orbifield.explain.probing.probe import Probe
from orbifield.explain.quantities.measures import Measurable, measure
from orbifield.explain.quantities.trends import Trend
from orbifield.structures.building import strained

PAIRS = (6, 20)  # the fewest and the most copies; each comes with its opposite
BUDGET_SITES = 2500
SWELL, SHEAR = 0.015, 0.01
SHAKE = {True: 0.04, False: 0.02}  # Å, for a site target and for a structure's


class Slope(NamedTuple):
    quantity: Measurable
    value: float
    slope: float  # of the prediction, for each Å
    fit: float  # the share of the changes in the prediction that this length alone accounts for
    trend: float  # the same across the training rows, if the direction agrees


def find_slopes(probe: Probe, trends: list[dict[Measurable, Trend]]) -> list[list[Slope]]:
    """For each row, the likeliest first.

    Symmetry often makes several lengths change together. The training rows then decide.
    """
    size, rng = int(probe.cell.sizes[0]), np.random.default_rng(0)
    n = int(np.clip(BUDGET_SITES // (2 * probe.cost), *PAIRS))
    strains = SHEAR * rng.normal(size=(n, 3, 3)) + SWELL * rng.normal(size=(n, 1, 1)) * np.eye(3)
    moves = SHAKE[probe.per_site] * rng.normal(size=(n, size, 3))
    strains, moves = (np.concatenate([each, -each, 0 * each[:1]]) for each in (strains, moves))
    copies = strained(probe.copies(2 * n + 1), np.eye(3) + strains)
    copies = replace(copies, positions=copies.positions + moves.reshape(-1, 3))
    rows = np.arange(len(copies))[:, None] * (size if probe.per_site else 1) + probe.sites
    try:
        quantities, table = measure(copies, probe.per_site, rows.ravel())
    except StructureError:  # atoms that nearly coincided have been moved onto each other
        return [[] for _ in probe.sites]
    table, values = table.reshape(*rows.shape, -1), probe.ask(copies)
    dx, dy = table[:n] - table[n:-1], (values[:n] - values[n:-1])[..., None]
    with np.errstate(invalid="ignore", divide="ignore"):
        slopes = (dx * dy).sum(axis=0) / (dx**2).sum(axis=0)
        fits = slopes**2 * (dx**2).sum(axis=0) / (dy**2).sum(axis=0)
    found = []
    for row, (column, known) in enumerate(zip(probe.columns, trends, strict=True)):
        own = []
        for each in zip(quantities, table[-1, row], slopes[row], fits[row], strict=True):
            if each[0].is_length and np.isfinite(each[1:]).all():
                trend = known.get(each[0])
                agrees = trend is not None and trend.correlations[column] * each[2] > 0
                own.append(Slope(*each, trend.explained if trend and agrees else 0.0))
        found.append(sorted(own, key=_likelihood, reverse=True))
    return found


def _likelihood(found: Slope) -> float:
    """How likely the prediction follows this length. Ties go to short bonds of named elements."""
    named = 1 + 0.05 * bool(found.quantity.neighbour)
    return found.fit**0.25 * (0.2 + found.trend) ** 3 * named / found.value**0.1
