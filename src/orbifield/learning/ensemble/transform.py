"""The target transform: per atom or as it is, and straight or compressed."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from orbifield.learning.ensemble.trial import hold_out_groups, plain_kernel, trial_rows
from orbifield.structures import Structures
from orbifield.structures.composition import formula_units

SIZES = ("none", "cell", "formula unit")
CURVES = {
    "identity": "",
    "sqrt": "as a square root",
    "log": "as a logarithm",
    "asinh": "with its tails compressed",
}
MORE_SKEW = 1.0  # than the most symmetric curve leaves
# A division by size must lower the error by this factor, and by so many standard errors.
MARGIN, EVIDENCE, LEAST_GROUPS = 1.1, 3.0, 8


@dataclass
class TargetTransform:
    size: str = "none"  # the target grows with the atoms in this
    curve: str = "identity"  # or "sqrt", "log", or "asinh" about `centre`
    centre: float = 0.0
    spread: float = 1.0

    def divisors(self, sizes: np.ndarray) -> np.ndarray:
        return sizes[:, SIZES.index(self.size)]

    def forward(self, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return self.apply_curve(y / self.divisors(sizes))

    def apply_curve(self, values: np.ndarray) -> np.ndarray:
        if self.curve == "sqrt":
            return np.sqrt(values)
        if self.curve == "log":
            return np.log(values)
        return np.arcsinh((values - self.centre) / self.spread) if self.curve == "asinh" else values

    def undo_curve(self, values: np.ndarray) -> np.ndarray:
        if self.curve == "sqrt":
            return values.clip(0) ** 2
        if self.curve == "log":
            return np.exp(values)
        return np.sinh(values) * self.spread + self.centre if self.curve == "asinh" else values

    def __str__(self) -> str:
        """How this differs from the target as it is; empty if it does not."""
        size = "" if self.size == "none" else f"per atom of the {self.size}"
        return " and ".join(filter(None, [size, CURVES[self.curve]]))


def measure_sizes(structures: Structures) -> np.ndarray:
    """(n, 3): a column for each of `SIZES`."""
    atoms = structures.n_atoms
    return np.column_stack([np.ones(len(structures)), atoms, atoms / formula_units(structures)])


def choose_transform(
    features: Any,
    y: np.ndarray,
    sizes: np.ndarray,
    groups: np.ndarray,
    allowed: Collection[str] = (*SIZES, *CURVES),
) -> TargetTransform:
    """The transform under which a plain kernel model predicts held-out groups best.

    `allowed` names the sizes and the curves to try.
    """
    rows = trial_rows(groups)
    candidates = [
        transform
        for size in SIZES
        for transform in _curves(y / sizes[:, SIZES.index(size)], size)
        if size in allowed and transform.curve in allowed
    ]
    if "sqrt" in allowed:  # with that choice, a curve that leaves a long tail can win only by luck
        candidates = _least_skewed(candidates, y, sizes)
    kernel = plain_kernel(features.take(rows).table)
    targets = np.column_stack([transform.forward(y[rows], sizes[rows]) for transform in candidates])
    errors = np.full((len(candidates), len(rows)), np.inf)
    for held_out in hold_out_groups(kernel, targets, groups[rows]):
        for i, transform in enumerate(candidates):
            predicted = transform.undo_curve(held_out[:, i]) * transform.divisors(sizes[rows])
            errors[i] = min(errors[i], np.abs(predicted - y[rows]), key=np.mean)
    means = errors.mean(axis=1) * (1 + 1e-3 * np.arange(len(candidates)))  # ties go to the simpler
    best = int(means.argmin())
    plain = int(means[[transform.size == "none" for transform in candidates]].argmin())
    # Growing with the cell by mistake is far worse than the reverse, so it takes clear evidence.
    simplest = min(errors[plain], np.abs(y[rows] - np.median(y[rows])), key=np.mean)
    gains = np.sqrt(simplest) - np.sqrt(errors[best])
    n_groups = len(np.unique(groups[rows]))
    is_clear = n_groups >= LEAST_GROUPS and gains.mean() > EVIDENCE * gains.std() / np.sqrt(
        n_groups
    )
    return candidates[best if is_clear and MARGIN * means[best] < simplest.mean() else plain]


def _least_skewed(
    candidates: list[TargetTransform], y: np.ndarray, sizes: np.ndarray
) -> list[TargetTransform]:
    values = np.array([each.forward(y, sizes) for each in candidates])
    values -= values.mean(axis=1, keepdims=True)
    skews = np.abs(((values / (values.std(axis=1, keepdims=True) + 1e-300)) ** 3).mean(axis=1))
    kinds = np.array([each.size for each in candidates])
    return [
        each
        for each, skew in zip(candidates, skews, strict=True)
        if skew <= skews[kinds == each.size].min() + MORE_SKEW
    ]


def _curves(values: np.ndarray, size: str) -> list[TargetTransform]:
    curves = [TargetTransform(size)]
    (low, high), centre = np.percentile(values, [25, 75]).tolist(), near_median(values)
    if values.min() >= 0:
        curves.append(TargetTransform(size, "sqrt"))
    if values.min() > 0:
        curves.append(TargetTransform(size, "log"))
    if high > low and np.abs(values - centre).max() > 10 * (high - low):
        curves.append(TargetTransform(size, "asinh", centre, high - low))
    return curves


def near_median(values: np.ndarray) -> float:
    """For a number that a model file holds. The median itself would be one row's label."""
    return float(np.percentile(values, [47, 53]).mean())
