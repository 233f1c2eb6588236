"""The volume that a crystal would have among the training crystals, to mark a strained cell."""

from dataclasses import dataclass

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import standard_properties
from orbifield.estimators.base import column_scales
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts

FEWEST_CRYSTALS, MOST_CRYSTALS = 12, 20_000
RIDGES = 10.0 ** np.arange(-2, 3.1, 0.5)
TAIL, DEVIATIONS = 0.005, 2.8  # the share of crystals that may lie past each limit
LEAST_LIMIT = 0.08  # in the log of the volume; DFT and experiment differ by about half of that


@dataclass
class Volumes:
    """Ridge regression of the log of an atom's volume, on all that does not depend on scale."""

    weights: np.ndarray
    offset: float
    limits: list[float]  # the least and the greatest usual residual

    def excess(self, structures: Structures, shapes: np.ndarray) -> np.ndarray:
        """The log of each volume over the expected one where that is unusual, and otherwise 0."""
        expected = _design(structures, shapes) @ self.weights + self.offset
        residuals = np.log(structures.volumes / structures.n_atoms) - expected
        return np.where((residuals < self.limits[0]) | (residuals > self.limits[1]), residuals, 0)


def fit_volumes(structures: Structures, shapes: np.ndarray) -> Volumes | None:
    """`shapes` are further columns, a row a structure. None if crystals are too few."""
    rows = np.flatnonzero(structures.is_bulk)
    if len(rows) < FEWEST_CRYSTALS:
        return None
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_CRYSTALS])
    crystals = structures[rows]
    X, y = _design(crystals, shapes[rows]), np.log(crystals.volumes / crystals.n_atoms)
    centre = X.mean(axis=0)
    scales = column_scales(X - centre)
    X, centred = (X - centre) * scales, y - y.mean()
    squares, axes = np.linalg.eigh(X.T @ X)
    X = X @ axes

    def fit(ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """The weights, and each crystal's residual under a fit without it."""
        weights = centred @ X / (squares + ridge)
        leverages = X**2 @ (1 / (squares + ridge)) + 1 / len(y)
        return weights, (centred - X @ weights) / (1 - leverages)

    weights, residuals = min(map(fit, RIDGES), key=lambda found: np.abs(found[1]).mean())
    low, high = np.quantile(residuals, [TAIL, 1 - TAIL])
    least = max(DEVIATIONS * 1.4826 * float(np.median(np.abs(residuals))), LEAST_LIMIT)
    weights = axes @ weights * scales
    limits = [float(min(low, -least)), float(max(high, least))]
    return Volumes(weights, float(y.mean() - centre @ weights), limits)


def _design(structures: Structures, shapes: np.ndarray) -> np.ndarray:
    properties = standard_properties()
    fractions = element_amounts(structures)[:, : len(properties)] / structures.n_atoms[:, None]
    means = fractions @ properties
    spreads = np.sqrt((fractions @ properties**2 - means**2).clip(0) + 1e-4)
    return np.hstack([fractions, means, means**2, spreads, shapes])
