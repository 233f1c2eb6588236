"""A Matérn kernel that learns how much each column matters."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from orbifield._threads import blas_threads, cut_evenly
from orbifield.descriptors.fingerprint.columns import Column
from orbifield.estimators.base import ColumnEstimator, column_scales
from orbifield.estimators.distances import distances_between
from orbifield.estimators.features import TrainingRows
from orbifield.estimators.inputs import as_rows, as_training_set, sample_groups
from orbifield.estimators.kernels.closed_form import GroupBlocks, factorise, invert, solve

STEPS, RATE = 30, 0.15
STEP_ROWS = 900
FIRST_LENGTH, FIRST_NOISE, LEAST_NOISE = 0.3, 1e-3, 2e-5
CHUNK_ROWS = 512


class RelevanceKernel(ColumnEstimator):
    """Kernel ridge regression with a Matérn-3/2 kernel on columns of learned weight.

    The weights follow the gradient of the leave-one-group-out absolute error, for a fixed few
    steps on samples of the rows. Columns that are alike move together, which keeps a thousand
    weights from overfitting a few hundred rows.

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
        X, y, groups, _ = as_training_set(X, y, groups, sample_weight)
        scaled, targets = self._standardise(X), self._to_columns(y)
        with blas_threads(1):  # in single precision, threads would change the rounding
            self.relevance_, self.noise_ = self._learn(
                scaled.astype(np.float32), targets.astype(np.float32), groups
            )
        return self._solve(scaled, targets)

    def refit(self, by_fold: Sequence[Any], rows: TrainingRows, n_jobs: int | None) -> Self:
        """Fit with the mean weights of the folds' copies, which is steadier."""
        member = self.unfitted()
        member.relevance_ = np.exp(np.log([other.relevance_ for other in by_fold]).mean(axis=0))
        member.noise_ = float(np.exp(np.log([other.noise_ for other in by_fold]).mean()))
        return member._solve(member._standardise(rows.features.table), member._to_columns(rows.y))

    def reference_rows(self) -> np.ndarray:
        return self.centre_[None]

    def predict_with_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        X, rows = as_rows(X, len(self.centre_)), self.rows_.astype(np.float64)
        columns, uncertainty = np.empty((len(X), self.dual_.shape[1])), np.empty(len(X))
        for chunk in cut_evenly(len(X), CHUNK_ROWS):
            distances = distances_between(
                (X[chunk] - self.centre_) * (self.scales_ * self.relevance_), rows
            )
            uncertainty[chunk] = np.partition(distances, min(2, len(rows) - 1), axis=1)[:, :3].mean(
                axis=1
            )
            columns[chunk] = matern(distances, self.roughness)[0] @ self.dual_
        return self._from_columns(columns), uncertainty

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        self.centre_ = X.mean(axis=0)
        centred = X - self.centre_
        self.scales_ = column_scales(centred)
        return centred * self.scales_

    def _solve(self, scaled: np.ndarray, targets: np.ndarray) -> Self:
        self.rows_ = (scaled * self.relevance_).astype(np.float32)
        rows = self.rows_.astype(np.float64)
        kernel = np.zeros((len(rows), len(rows)))
        for chunk in cut_evenly(len(rows), CHUNK_ROWS):
            part = matern(distances_between(rows[chunk], rows[chunk.start :]), self.roughness)[0]
            kernel[chunk, chunk.start :], kernel[chunk.start :, chunk] = part, part.T
        self.dual_ = solve(factorise(kernel, self.noise_), targets)
        return self

    def _learn(
        self, scaled: np.ndarray, targets: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Adam on the logs of each family's and column's weight, the noise, and all weights."""
        design = _design(self.families or [[] for _ in range(scaled.shape[1])])
        first = np.log(FIRST_LENGTH / np.sqrt((scaled**2).sum(axis=1).mean() + 1e-12))
        logs, momentum, squares = np.zeros((3, design.shape[1] + 2))
        rng = np.random.default_rng(self.seed)

        def current() -> tuple[np.ndarray, float]:
            return np.exp(first + logs[-1] + design @ logs[:-2]), float(
                FIRST_NOISE * np.exp(2 * logs[-2]) + LEAST_NOISE
            )

        for step in range(1, STEPS + 1):
            rows = sample_groups(groups, STEP_ROWS, rng)
            relevance, noise = current()
            weighted = scaled[rows] * relevance.astype(np.float32)
            by_column, by_noise = error_gradient(
                weighted, noise, targets[rows], groups[rows], self.roughness
            )
            gradient = np.concatenate([design.T @ by_column, [by_noise, by_column.sum()]])
            momentum += 0.3 * (gradient - momentum)
            squares += 0.1 * (gradient**2 - squares)
            sizes = np.sqrt(squares / (1 - 0.9**step)) + 1e-12
            sizes[:-2] += np.sqrt(np.mean(sizes[:-2] ** 2))  # so that faint gradients move little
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


def error_gradient(
    rows: np.ndarray, noise: float, targets: np.ndarray, groups: np.ndarray, roughness: float = 0.0
) -> tuple[np.ndarray, float]:
    """The gradient of the log of the held-out error, by the log of each column's weight and noise.

    With A the inverse kernel and α = A·y, a group's residuals are r = A_gg⁻¹ α_g, so a change dK
    of the kernel changes them by A_gg⁻¹ [(A·dK·A)_gg r − (A·dK·α)_g].
    """
    distances = distances_between(rows, rows)
    steepness = 1 - roughness + roughness / (distances + 1e-3) if roughness else 1.0
    kernel, decay = matern(distances, roughness)
    inverse, blocks = invert(factorise(kernel, noise)), GroupBlocks(groups)
    dual = inverse @ targets
    residuals = blocks.solve(inverse, dual)
    error = float(np.abs(residuals).mean()) + 1e-12
    pulls = blocks.solve(
        inverse, residuals / np.hypot(residuals, 0.3 * error) / (error * residuals.size)
    )
    members = np.unique(groups, return_inverse=True)[1], np.arange(len(groups))
    by_kernel = -(inverse @ pulls) @ dual.T
    for pull, residual in zip(pulls.T, residuals.T, strict=True):
        left, right = (scipy.sparse.csr_array((v, members)) @ inverse for v in (pull, residual))
        by_kernel += left.T @ right
    by_square = (by_kernel + by_kernel.T) * decay * steepness
    np.fill_diagonal(by_square, 0)
    by_column = (rows * (by_square @ rows)).sum(axis=0) - by_square.sum(axis=1) @ rows**2
    return by_column, 2 * noise * float(by_kernel.trace())


def _design(families: list[list[int]]) -> scipy.sparse.csr_array:
    """The matrix from the logs of the families' and the columns' own weights to the columns'."""
    columns = np.repeat(np.arange(len(families)), [len(own) for own in families])
    members = np.array([family for own in families for family in own], np.int64)
    shared = scipy.sparse.csr_array(
        (np.ones(len(members)), (columns, members)), (len(families), members.max(initial=0) + 1)
    )
    return scipy.sparse.hstack([shared, 0.5 * scipy.sparse.eye_array(len(families))], format="csr")
