"""Fill a table with an axis for each sublattice from a sample of its entries.

It is a canonical polyadic decomposition, fitted by alternating least squares.
"""

import numpy as np

from orbifield.discover.candidates.mixes import group_rows

RANK, SWEEPS, RIDGE = 10, 25, 1e-3
FEWEST_ROWS = 2 * RANK
N_CODES = 256  # a species is a byte


def fit_factors(species: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(n_sublattices, N_CODES, RANK) for values near 1. A species on few rows gets NaN."""
    n_axes, rng = species.shape[1], np.random.default_rng(0)
    factors = np.full((n_axes, N_CODES, RANK), np.nan)
    for own, column in zip(factors, species.T, strict=True):
        own[column] = rng.normal(1, 0.1, own.shape)[column] / RANK ** (1 / n_axes)
    groups = [group_rows(column[:, None]) for column in species.T]
    for axis in list(range(n_axes)) * SWEEPS:
        others = _terms(np.delete(factors, axis, 0), np.delete(species, axis, 1))
        mean = np.nanmean(factors[axis], axis=0)
        for rows in groups[axis]:
            design = others[rows]
            normal = design.T @ design + RIDGE * np.eye(RANK)
            step = np.linalg.solve(normal, design.T @ (values[rows] - design @ mean))
            factors[axis, species[rows[0], axis]] = mean + step
    for own, column in zip(factors, species.T, strict=True):
        own[np.bincount(column, minlength=N_CODES) < FEWEST_ROWS] = np.nan
    return factors


def look_up(factors: np.ndarray, species: np.ndarray) -> np.ndarray:
    return _terms(factors, species).sum(axis=1)


def _terms(factors: np.ndarray, species: np.ndarray) -> np.ndarray:
    return factors[np.arange(len(factors))[:, None], species.T].prod(axis=0)
