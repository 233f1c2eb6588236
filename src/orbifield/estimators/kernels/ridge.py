"""Kernel ridge regression that tunes its own width and regularisation."""

from functools import cache
from itertools import product
from typing import Any, Self

import numpy as np

from orbifield._threads import blas_threads, cut_evenly, map_ordered
from orbifield.errors import check_choice
from orbifield.estimators.base import ColumnEstimator
from orbifield.estimators.distances import map_distances, pairwise_distances
from orbifield.estimators.inputs import as_rows, as_sparse_rows, as_training_set, sample_groups
from orbifield.estimators.kernels.closed_form import EXACT_ROWS, GroupBlocks, factorise, solve

METRICS = {"laplacian": "manhattan", "gaussian": "sqeuclidean"}
TUNING_ROWS = 1200
CENTRES = 6000
# γ is a power of 2 over the mean distance, and the regularisation a power of 10.
WIDTH_POWERS, NOISE_POWERS = range(-12, 8), range(-10, 3)


class KernelRidge(ColumnEstimator):
    """Kernel ridge regression with k = exp(−γ d), for an L1 or a squared Euclidean distance d.

    γ and the regularisation minimise the leave-one-group-out error, which has a closed form, on
    up to 1,200 rows. Past 12,000 rows, the solution is sought among 6,000 of them (Nyström).

    Parameters
    ----------
    kernel : "laplacian", "gaussian" or "auto" (the better of the two)
    n_classes : int
        0 for regression.
    n_jobs : int or None

    Attributes
    ----------
    kernel_, gamma_, alpha_
        The choices, named as in scikit-learn's `KernelRidge`.
    """

    holds_rows = True

    def __init__(
        self, *, kernel: str = "auto", n_classes: int = 0, n_jobs: int | None = None
    ) -> None:
        self.kernel = kernel
        self.n_classes = n_classes
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        check_choice("kernel", self.kernel, ("auto", *METRICS))
        X, y, groups, weights = as_training_set(X, y, groups, sample_weight)
        targets = self._to_columns(y)
        self.mean_ += self.scale_ * (shift := np.average(targets, axis=0, weights=weights))
        targets -= shift
        rng = np.random.default_rng(0)
        rows = sample_groups(groups, TUNING_ROWS, rng)
        sample = as_sparse_rows(X[rows])
        kernels = list(METRICS) if self.kernel == "auto" else [self.kernel]

        def tune(kernel: str) -> tuple[float, str, float, float, np.ndarray]:
            distances = pairwise_distances(sample, None, METRICS[kernel], self.n_jobs)
            error, gamma, alpha = self._tune(distances, targets[rows], groups[rows], weights[rows])
            return error, kernel, gamma, alpha, distances

        with blas_threads(1):  # on matrices this small, its threads mostly wait for each other
            tuned = list(map_ordered(tune, kernels, self.n_jobs))
        _, self.kernel_, self.gamma_, self.alpha_, distances = min(tuned)
        if len(y) <= EXACT_ROWS:
            self.rows_ = X.copy()
            tuned_on_all = len(y) <= TUNING_ROWS
            kernel = _decay(distances, self.gamma_) if tuned_on_all else self._kernel(X)
            self.dual_ = solve(factorise(kernel, self.alpha_ / weights), targets)
            return self
        self.rows_ = X[np.sort(rng.choice(len(y), CENTRES, replace=False))]
        normal, projected = (
            self.alpha_ * self._kernel(self.rows_),
            np.zeros((CENTRES, targets.shape[1])),
        )
        for chunk in cut_evenly(len(y), CENTRES // 2):
            roots = np.sqrt(weights[chunk, None])
            kernel = roots * self._kernel(X[chunk])
            normal += kernel.T @ kernel
            projected += kernel.T @ (roots * targets[chunk])
        self.dual_ = solve(factorise(normal, 1e-15 * normal.trace() / CENTRES), projected)
        return self

    def predict_with_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        def apply(_: slice, distances: np.ndarray) -> np.ndarray:
            nearest = self.gamma_ * distances.min(axis=1)
            return np.column_stack([_decay(distances, self.gamma_) @ self.dual_, nearest])

        self._check_fitted()
        chunks = map_distances(
            as_rows(X, self.n_features_in_), self.rows_, METRICS[self.kernel_], apply, self.n_jobs
        )
        out = np.concatenate([np.empty((0, self.dual_.shape[1] + 1)), *chunks])
        return self._from_columns(out[:, :-1]), out[:, -1]

    @property
    def n_features_in_(self) -> int:
        return self.rows_.shape[1]

    def reference_rows(self) -> Any:
        return self.rows_

    def _kernel(self, X: Any) -> np.ndarray:
        distances = pairwise_distances(X, self.rows_, METRICS[self.kernel_], self.n_jobs)
        return _decay(distances, self.gamma_)

    def _tune(
        self, distances: np.ndarray, targets: np.ndarray, groups: np.ndarray, weights: np.ndarray
    ) -> tuple[float, float, float]:
        """Walk downhill on the grid of powers. Returns the error, γ and α."""
        unit, blocks = float(distances.mean()) or 1.0, GroupBlocks(groups)
        scratch = np.empty_like(distances)

        @cache
        def error(point: tuple[int, int]) -> float:
            matrix = _decay(distances, 2.0 ** point[0] / unit, scratch)
            factor = factorise(matrix, 10.0 ** point[1] / weights)
            residuals = np.abs(blocks.residuals(factor, targets))
            return float(weights @ (residuals**2 if self.n_classes else residuals).sum(axis=1))

        best = min([(-1, -2), (-4, -5), (1, -1)], key=error)
        # A wider kernel needs less regularisation, so the valley runs along the diagonal.
        moves = [*product((-1, 1), (0,)), *product((0,), (-1, 1)), (-2, -1), (2, 1)]
        while True:
            near = ((best[0] + width, best[1] + noise) for width, noise in moves)
            allowed = (p for p in near if p[0] in WIDTH_POWERS and p[1] in NOISE_POWERS)
            better = next((p for p in allowed if error(p) < 0.999 * error(best)), None)
            if better is None:
                return error(best), 2.0 ** best[0] / unit, 10.0 ** best[1]
            moves.sort(key=lambda move: move != (better[0] - best[0], better[1] - best[1]))
            best = better


def _decay(distances: np.ndarray, gamma: float, out: np.ndarray | None = None) -> np.ndarray:
    """The kernel, written over `out` or else over `distances`."""
    out = np.multiply(distances, -gamma, out=distances if out is None else out)
    return np.exp(out.clip(-60, out=out), out=out)  # denormals are slow
