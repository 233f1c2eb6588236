"""A Matérn kernel that learns how much each column matters."""

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
import scipy.sparse

from orbifield._threads import blas_threads, cut_evenly
from orbifield.descriptors.fingerprint.columns import Column
from orbifield.estimators.base import ColumnEstimator, column_scales
from orbifield.estimators.distances import distances_between
from orbifield.estimators.features import TrainingRows
from orbifield.estimators.inputs import as_rows, as_training_set, sample_groups
from orbifield.estimators.kernels.closed_form import factorise, invert, solve

STEPS, RATE = 30, 0.2
STEP_ROWS = 900
FIRST_LENGTH, FIRST_NOISE, LEAST_NOISE = 0.3, 5e-3, 2e-5
# Standard deviations of the priors: on the log of a family's weight, and on that of all weights
FAMILY_PRIOR, WIDE_PRIOR = 0.5, 2.0
CHUNK_ROWS, NEAREST = 512, 3


class RelevanceKernel(ColumnEstimator):
    """A Gaussian process with a Matérn-3/2 kernel on columns of learned weight.

    The weights climb the marginal likelihood, for a fixed few steps on samples of the rows.
    Columns that are alike move together, and a prior holds them back. That keeps a thousand
    weights from overfitting a few dozen rows. The rows of a group share a part of their noise, so
    that near copies do not count as independent evidence.

    Parameters
    ----------
    families : list of lists of int, or None
        For each column, the families that it belongs to, as from `column_families`.
    roughness : float
        The share of a Matérn-1/2 kernel. Measured values jump between neighbouring compounds.
    n_classes : int
        0 for regression.
    seed : int
    """

    builds_on_folds = holds_rows = True

    def __init__(
        self,
        *,
        families: list[list[int]] | None = None,
        roughness: float = 0.0,
        n_classes: int = 0,
        seed: int = 0,
    ) -> None:
        self.families = families
        self.roughness = roughness
        self.n_classes = n_classes
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Equivalent sites are one observation rather than several, so weights are not used."""
        X, y, groups, _ = as_training_set(self._tabulate(X), y, groups, sample_weight)
        scaled, targets = self._standardise(X), self._to_columns(y)
        with blas_threads(1):  # in single precision, threads would change the rounding
            self.relevance_, self.noise_, self.group_noise_ = self._learn(
                scaled.astype(np.float32), targets.astype(np.float32), groups
            )
        return self._solve(scaled, targets, groups)

    def refit(self, by_fold: Sequence[Any], rows: TrainingRows, n_jobs: int | None) -> Self:
        """Where the steps see only samples, the mean weights of the folds' copies are steadier."""
        if len(rows.y) <= STEP_ROWS:
            return cast(Self, self.fit_copy(rows, n_jobs))
        member = self.unfitted()
        for name in ("relevance_", "noise_", "group_noise_"):
            setattr(member, name, np.exp(np.log([vars(each)[name] for each in by_fold]).mean(0)))
        scaled = member._standardise(member._tabulate(member.read(rows.features)))
        return member._solve(scaled, member._to_columns(rows.y), rows.groups)

    def reference_rows(self) -> np.ndarray:
        return self.centre_[None]

    def predict_with_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The uncertainty is the distance to the nearest training rows, over its usual size."""
        X, rows = as_rows(self._tabulate(X), len(self.centre_)), self.rows_.astype(np.float64)
        columns, uncertainty = np.empty((len(X), self.dual_.shape[1])), np.empty(len(X))
        for chunk in cut_evenly(len(X), CHUNK_ROWS):
            distances = distances_between(
                (X[chunk] - self.centre_) * (self.scales_ * self.relevance_), rows
            )
            uncertainty[chunk] = _nearest(distances) / self.spacing_
            columns[chunk] = matern(distances, self.roughness)[0] @ self.dual_
        return self._from_columns(columns), uncertainty

    def _tabulate(self, X: Any) -> Any:
        return X

    def _list_families(self, n_columns: int) -> list[list[int]]:
        return self.families or [[] for _ in range(n_columns)]

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        self.centre_ = X.mean(axis=0)
        centred = X - self.centre_
        self.scales_ = column_scales(centred)
        return centred * self.scales_

    def _solve(self, scaled: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Self:
        self.rows_ = (scaled * self.relevance_).astype(np.float32)
        rows = self.rows_.astype(np.float64)
        kernel = np.zeros((len(rows), len(rows)))
        for chunk in cut_evenly(len(rows), CHUNK_ROWS):
            part = matern(distances_between(rows[chunk], rows[chunk.start :]), self.roughness)[0]
            part[groups[chunk, None] == groups[chunk.start :]] += self.group_noise_
            kernel[chunk, chunk.start :], kernel[chunk.start :, chunk] = part, part.T
        self.dual_ = solve(factorise(kernel, self.noise_), targets)
        self.spacing_ = _measure_spacing(rows, groups)
        return self

    def _learn(
        self, scaled: np.ndarray, targets: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, float, float]:
        """Adam on the logs of each family's and column's weight, the noises, and all weights."""
        design = _design(self._list_families(scaled.shape[1]))
        first = np.log(FIRST_LENGTH / np.sqrt((scaled**2).sum(axis=1).mean() + 1e-12))
        logs, momentum, squares = np.zeros((3, design.shape[1] + 3))
        priors = np.repeat([FAMILY_PRIOR, WIDE_PRIOR], [design.shape[1], 3])
        rng = np.random.default_rng(self.seed)

        def current() -> tuple[np.ndarray, float, float]:
            own, shared = FIRST_NOISE * np.exp(2 * logs[-3:-1]) + LEAST_NOISE / 2
            return np.exp(first + logs[-1] + design @ logs[:-3]), float(own), float(shared)

        for step in range(1, STEPS + 1):
            rows = sample_groups(groups, STEP_ROWS, rng)
            relevance, *noises = current()
            weighted = scaled[rows] * relevance.astype(np.float32)
            by_column, by_noises = likelihood_gradient(
                weighted, noises, targets[rows], groups[rows], self.roughness
            )
            gradient = np.concatenate([design.T @ by_column, by_noises, [by_column.sum()]])
            gradient = gradient * len(groups) / len(rows) + logs / priors**2
            momentum += 0.3 * (gradient - momentum)
            squares += 0.1 * (gradient**2 - squares)
            sizes = np.sqrt(squares / (1 - 0.9**step)) + 1e-12
            sizes[:-3] += np.sqrt(np.mean(sizes[:-3] ** 2))  # so that faint gradients move little
            logs -= RATE * min(1, 2 * (1 - (step - 1) / STEPS)) * momentum / (1 - 0.7**step) / sizes
        return current()


def column_families(columns: Sequence[Column]) -> list[list[int]]:
    """Columns are alike if they are pooled in one way, of one kind, both, or on one topic."""
    numbers: dict[tuple[int, str], int] = {}
    return [
        [
            numbers.setdefault(key, len(numbers))
            for key in enumerate((*column.kind.rpartition("|")[::2], column.kind, column.topic))
        ]
        for column in columns
    ]


def matern(distances: np.ndarray, roughness: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """The kernel (1 + (1 − roughness)·r)·exp(−r), which overwrites `distances`, and exp(−r)."""
    decay = np.exp(-distances.clip(max=30))
    if roughness:
        distances *= 1 - roughness
    distances += 1
    distances *= decay
    return distances, decay


def likelihood_gradient(
    rows: np.ndarray, noises: list[float], targets: np.ndarray, groups: np.ndarray, roughness: float
) -> tuple[np.ndarray, list[float]]:
    """Of the negative log-likelihood, by the log of each column's weight and of each noise's root.

    The first noise is a row's own, and the second its group's. With the signal's variance at its
    best, the function is (log det K + n log yᵀK⁻¹y) / 2.
    """
    distances = distances_between(rows, rows)
    steepness = 1 - roughness + roughness / (distances + 1e-3) if roughness else 1.0
    kernel, decay = matern(distances, roughness)
    (own, shared), is_same = noises, groups[:, None] == groups
    kernel[is_same] += shared
    inverse = invert(factorise(kernel, own))
    dual = inverse @ targets
    by_kernel = inverse - dual @ dual.T * (len(rows) / (float(np.vdot(targets, dual)) + 1e-12))
    by_square = by_kernel * decay * steepness
    np.fill_diagonal(by_square, 0)
    by_column = (rows * (by_square @ rows)).sum(axis=0) - by_square.sum(axis=1) @ rows**2
    return by_column, [own * float(by_kernel.trace()), shared * float(by_kernel[is_same].sum())]


def _nearest(distances: np.ndarray) -> np.ndarray:
    """The mean of each row's smallest few."""
    count = min(NEAREST, distances.shape[1])
    return np.partition(distances, count - 1, axis=1)[:, :count].mean(axis=1)


def _measure_spacing(rows: np.ndarray, groups: np.ndarray) -> float:
    """How far a training row usually is from those of other groups.

    Each fit has its own scale, and the widths of intervals are calibrated on other fits.
    """
    sample = slice(None, None, 1 + len(rows) // CHUNK_ROWS)
    distances = distances_between(rows[sample], rows)
    distances[groups[sample, None] == groups] = distances.max()
    return float(np.median(_nearest(distances))) or 1.0


def _design(families: list[list[int]]) -> scipy.sparse.csr_array:
    """The matrix from the logs of the families' and the columns' own weights to the columns'."""
    columns = np.repeat(np.arange(len(families)), [len(own) for own in families])
    members = np.array([family for own in families for family in own], np.int64)
    shared = scipy.sparse.csr_array(
        (np.ones(len(members)), (columns, members)), (len(families), members.max(initial=0) + 1)
    )
    return scipy.sparse.hstack([shared, 0.5 * scipy.sparse.eye_array(len(families))], format="csr")
