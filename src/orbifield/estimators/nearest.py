"""Prediction from the nearest training rows, with the distance and their number tuned."""

from typing import Any, Self

import numpy as np

from orbifield._jit import kernel
from orbifield.errors import check_choice
from orbifield.estimators.base import Estimator
from orbifield.estimators.distances import METRICS, map_distances, pairwise_distances
from orbifield.estimators.inputs import (
    as_rows,
    as_sparse_rows,
    as_training_set,
    check_count,
    number_classes,
)

COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
WEIGHTINGS = ("distance", "uniform")
TUNING_ROWS = 3000  # held out in turn; more would make tuning grow as the square of the data


class _Neighbours(Estimator):
    """The weighted mean of the k nearest training rows.

    Whatever is "auto" is chosen by the squared error (of probabilities, for classes) of training
    rows that are predicted without their own group. A row of weight w counts as w neighbours.

    Parameters
    ----------
    metric : "auto", "euclidean", "manhattan", "cosine", "braycurtis", "canberra" or "correlation"
    k : "auto" or int
    weighting : "auto", "distance" (by its inverse) or "uniform"
    n_jobs : int or None
        Threads; -1 is all cores. Results do not depend on it.

    Attributes
    ----------
    metric_, k_, weighting_
        The choices in use.
    """

    holds_rows = holds_labels = True

    def __init__(
        self,
        *,
        metric: str = "auto",
        k: int | str = "auto",
        weighting: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.k = k
        self.weighting = weighting
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        check_choice("metric", self.metric, ("auto", *METRICS))
        check_choice("weighting", self.weighting, ("auto", *WEIGHTINGS))
        if self.k != "auto":
            check_count("k", self.k)
        if self.classifies:
            self.classes_, y = number_classes(y)
        X, y, groups, self.weights_ = as_training_set(X, y, groups, sample_weight)
        self.rows_, self.n_features_in_ = as_sparse_rows(X).copy(), X.shape[1]
        self.targets_ = y.astype(np.int64 if self.classifies else np.float64)
        self.metric_, self.k_, self.weighting_ = self._tune(groups)
        self.resolution_ = self._resolution(self.metric_)
        return self

    def kneighbors(self, X: Any, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the `k` (by default `k_`) nearest training rows, and their indices."""
        self._check_fitted()
        k = self.k_ if k is None else k
        check_count("k", k)
        return self._search(as_rows(X, self.n_features_in_), self.metric_, k, self.resolution_)

    def reference_rows(self) -> Any:
        return self.rows_

    def _mean(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Also the distance to the nearest training row."""
        self._check_fitted()
        distances, indices = self.kneighbors(X, self._rows_needed(self.k_))
        means = self._average(distances, indices, self.k_, self.weighting_, self.resolution_)
        return means, distances[:, 0]

    def _tune(self, groups: np.ndarray) -> tuple[str, int, str]:
        metrics = METRICS if self.metric == "auto" else (self.metric,)
        counts = COUNTS if self.k == "auto" else (int(self.k),)
        weightings = WEIGHTINGS if self.weighting == "auto" else (self.weighting,)
        n = len(groups)
        if n == 1 or len(metrics) * len(counts) * len(weightings) == 1:
            return metrics[0], counts[0], weightings[0]
        groups = groups if groups.any() else np.arange(n)
        held = np.sort(np.random.default_rng(0).permutation(n)[:TUNING_ROWS])
        truth = self.targets_[held, None]
        truth = truth == np.arange(len(self.classes_)) if self.classifies else truth
        errors = {}
        for metric in metrics:
            resolution, needed = self._resolution(metric), self._rows_needed(counts[-1])
            found = self._search(self.rows_[held], metric, needed, resolution, groups[held], groups)
            for k in counts:
                for weighting in weightings:
                    misses = self._average(*found, k, weighting, resolution) - truth
                    errors[metric, k, weighting] = self.weights_[held] @ (misses**2).sum(axis=1)
        least = min(errors.values())
        return next(choice for choice, error in errors.items() if error <= least * (1 + 1e-6))

    def _resolution(self, metric: str) -> float:
        """Distances below this are rounding, as between two cells of one crystal."""
        sample = self.rows_[:: -(-self.rows_.shape[0] // 64)]
        return 1e-7 * float(pairwise_distances(sample, metric=metric).mean()) or 1e-12

    def _rows_needed(self, k: int) -> int:
        return int(np.searchsorted(np.cumsum(np.sort(self.weights_)), k)) + 1

    def _search(
        self,
        X: Any,
        metric: str,
        k: int,
        resolution: float,
        own_groups: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Nearest first. Where too few rows lie outside a row's group, the distance is infinite."""
        shape = (X.shape[0], min(k, self.rows_.shape[0]))
        distances, indices = np.full(shape, np.inf), np.zeros(shape, np.int64)

        def select(rows: slice, chunk: np.ndarray) -> None:
            if own_groups is not None:
                np.putmask(chunk, own_groups[rows, None] == groups, np.inf)
            _keep_nearest(chunk, float(resolution), distances[rows], indices[rows])

        list(map_distances(X, self.rows_, metric, select, self.n_jobs))
        return distances, indices

    def _average(
        self, distances: np.ndarray, indices: np.ndarray, k: int, weighting: str, resolution: float
    ) -> np.ndarray:
        """Predictions as (n, 1), or probabilities as (n, n_classes)."""
        needed = self._rows_needed(k)
        distances, indices = distances[:, :needed], indices[:, :needed]
        weights = self.weights_[indices] * np.isfinite(distances)
        votes = np.clip(k - (np.cumsum(weights, axis=1) - weights), 0, weights)
        if weighting == "distance":
            votes /= np.maximum(distances, resolution)
        votes[~votes.any(axis=1), 0] = 1.0  # nothing at a finite distance
        votes /= votes.sum(axis=1, keepdims=True)
        targets = self.targets_[indices]
        if not self.classifies:
            return (votes * targets).sum(axis=1, keepdims=True)
        classes = range(len(self.classes_))
        return np.stack([(votes * (targets == c)).sum(axis=1) for c in classes], axis=1)


class NeighboursRegressor(_Neighbours):
    __doc__ = _Neighbours.__doc__

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_with_uncertainty(X)[0]

    def predict_with_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        means, nearest = self._mean(X)
        return means[:, 0], nearest


class NeighboursClassifier(_Neighbours):
    __doc__ = _Neighbours.__doc__
    classifies = True

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._mean(X)[0]

    def predict(self, X: Any) -> np.ndarray:
        called = self.predict_proba(X).argmax(axis=1)
        return self.classes_[called]


@kernel
def _keep_nearest(
    chunk: np.ndarray, resolution: float, distances: np.ndarray, indices: np.ndarray
) -> None:
    """Insertion into short sorted lists. A later row must be nearer by more than rounding."""
    last = distances.shape[1] - 1
    for i in range(len(chunk)):
        for j in range(chunk.shape[1]):
            bar = chunk[i, j] + resolution
            if bar < distances[i, last]:
                place = last
                while place > 0 and bar < distances[i, place - 1]:
                    distances[i, place] = distances[i, place - 1]
                    indices[i, place] = indices[i, place - 1]
                    place -= 1
                distances[i, place], indices[i, place] = chunk[i, j], j
