"""Which quantities a property follows, across many rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from orbifield.explain.quantities.measures import Measurable, Measures

FEWEST_STRUCTURES = 12
CHANCE = 0.01  # that any of the quantities passes by luck
DEGREE = 3
GOVERNS = 0.5  # the share of the variance from which one quantity is a main reason


class Trend(NamedTuple):
    explained: float  # the share of the variance, among rows that have the quantity; 0 if by luck
    correlations: np.ndarray  # with each column of the values
    coverage: float  # the share of the rows that have it


def find_trends(
    measures: Measures, values: np.ndarray, owners: np.ndarray
) -> dict[Measurable, Trend]:
    """A cubic in each quantity, fitted to `values` (n_rows, n_columns).

    `owners` are the rows' structures, since the sites of one are not independent evidence.
    """
    trends = {}
    for quantity, column in zip(measures.quantities, measures.table.T, strict=True):
        has = np.isfinite(column)
        x, y = column[has], values[has]
        n = np.count_nonzero(np.bincount(owners[has][x != 0]))
        if n < FEWEST_STRUCTURES:
            continue
        x = x if quantity.is_amount else x.clip(*np.quantile(x, [0.01, 0.99]))
        y = y - y.mean(axis=0)
        if x.std() < 1e-6 or y.std() < 1e-9:
            continue
        powers = np.vander((x - x.mean()) / x.std(), DEGREE + 1)
        residuals = y - powers @ np.linalg.lstsq(powers, y, rcond=None)[0]
        left, freedom = min((residuals**2).sum() / (y**2).sum(), 1.0), n - DEGREE - 1
        is_real = betainc(freedom / 2, DEGREE / 2, left) < CHANCE / len(
            measures.quantities
        )  # F test
        correlations = powers[:, -2] @ y / (len(y) * y.std(axis=0)).clip(1e-12)
        explained = max(1 - left * (n - 1) / freedom, 0.0) * is_real
        trends[quantity] = Trend(float(explained), correlations, float(has.mean()))
    return trends
