"""The scale that a target is learned on: per atom or as it is, and straight or compressed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from orbifield.learning.closed_form import GroupBlocks, factorise, invert
from orbifield.learning.estimator import column_scales
from orbifield.learning.relevance import distances_between, matern
from orbifield.learning.splits import sample_groups
from orbifield.structures import Structures
from orbifield.structures.composition import contents, formula_units

SIZES = ("none", "cell", "formula unit")
TRIAL_ROWS = 800
MARGIN = 1.03  # how much better a division by size must do


@dataclass
class Scaling:
    size: str = "none"  # the target grows with the atoms in this
    curve: str = "identity"  # or "log", or "asinh" about `centre`
    centre: float = 0.0
    spread: float = 1.0

    def divisors(self, sizes: np.ndarray) -> np.ndarray:
        return sizes[:, SIZES.index(self.size)]

    def forward(self, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        values = y / self.divisors(sizes)
        if self.curve == "log":
            return np.log(values)
        return np.arcsinh((values - self.centre) / self.spread) if self.curve == "asinh" else values

    def backward(self, values: np.ndarray) -> np.ndarray:
        """The inverse of the curve. The result is still divided by size."""
        if self.curve == "log":
            return np.exp(values)
        return np.sinh(values) * self.spread + self.centre if self.curve == "asinh" else values


def measure_sizes(structures: Structures) -> np.ndarray:
    """(n, 3): a column for each of `SIZES`."""
    units = np.where(
        structures.is_molecule, 1, [formula_units(cell) for cell in contents(structures)]
    )
    return np.column_stack(
        [np.ones(len(structures)), structures.n_atoms, structures.n_atoms / units]
    )


def choose_scaling(features: Any, y: np.ndarray, sizes: np.ndarray, groups: np.ndarray) -> Scaling:
    """The scaling under which a plain kernel model predicts held-out groups best."""
    rows = sample_groups(groups, TRIAL_ROWS, np.random.default_rng(0))
    candidates = [
        scaling for size in SIZES for scaling in _curves(y / sizes[:, SIZES.index(size)], size)
    ]
    table = features.take(rows).table
    table = (table - table.mean(axis=0)) * column_scales(table - table.mean(axis=0))
    distances = distances_between(table, table)
    distances *= 0.5 / (distances.mean() or 1.0)
    kernel, blocks = matern(distances)[0], GroupBlocks(groups[rows])
    targets = np.column_stack([scaling.forward(y[rows], sizes[rows]) for scaling in candidates])
    errors = np.full(len(candidates), np.inf)
    for noise in (1e-4, 1e-2, 1.0):
        inverse = invert(factorise(kernel.copy(), noise))
        held_out = targets - blocks.solve(inverse, inverse @ (targets - targets.mean(axis=0)))
        for i, scaling in enumerate(candidates):
            predicted = scaling.backward(held_out[:, i]) * scaling.divisors(sizes[rows])
            handicap = (1 if scaling.size == "none" else MARGIN) * (1 + 1e-3 * i)
            errors[i] = min(errors[i], handicap * np.abs(predicted - y[rows]).mean())
    return candidates[int(errors.argmin())]


def _curves(values: np.ndarray, size: str) -> list[Scaling]:
    curves = [Scaling(size)]
    low, centre, high = np.percentile(values, [25, 50, 75]).tolist()
    if values.min() > 0:
        curves.append(Scaling(size, "log"))
    if high > low and np.abs(values - centre).max() > 10 * (high - low):
        curves.append(Scaling(size, "asinh", centre, high - low))
    return curves
