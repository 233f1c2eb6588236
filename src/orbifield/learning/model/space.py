"""The space of the training features, in which rows are near or far."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from orbifield._sparse import dense
from orbifield._threads import cut_evenly
from orbifield.estimators.base import column_scales
from orbifield.estimators.distances import distances_between

SAMPLE_ROWS, SAMPLE_COLUMNS = 6000, 1200
AXES, CLUSTERS, CLUSTER_ROWS = 32, 256, 6


@dataclass
class Space:
    """The principal axes of the training features, and the centres of clusters along them."""

    columns: np.ndarray
    centre: np.ndarray
    scales: np.ndarray
    axes: np.ndarray  # (len(columns), n_axes)
    clusters: np.ndarray
    radius: float  # a row that is further than this from every cluster is of a new kind

    def place(self, summary: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's coordinates, and its distance from the nearest cluster."""
        coordinates, distances = (
            np.empty((summary.shape[0], self.axes.shape[1])),
            np.empty(summary.shape[0]),
        )
        for chunk in cut_evenly(len(distances), 2048):
            scaled = (dense(summary[chunk][:, self.columns]) - self.centre) * self.scales
            coordinates[chunk] = along = scaled @ self.axes
            off_axes = (scaled**2).sum(axis=1) - (along**2).sum(axis=1)
            distances[chunk] = np.sqrt(
                distances_between(along, self.clusters).min(axis=1) ** 2 + off_axes.clip(0)
            )
        return coordinates, distances


def fit_space(features: Any) -> Space:
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(features))
    sample = features.take(rows[:SAMPLE_ROWS]).summary
    columns = np.sort(
        np.argsort(-np.asarray(abs(sample).sum(axis=0)), kind="stable")[:SAMPLE_COLUMNS]
    )
    sample = dense(sample[:, columns])
    centre = sample.mean(axis=0)
    scales = column_scales(sample - centre)
    scaled = (sample - centre) * scales
    # Few axes for few rows, or the training rows would lie in them as no new row does.
    n_axes = max(1, min(AXES, len(sample) // 8, len(columns)))
    axes = _principal_axes(scaled, n_axes)
    space = Space(columns, centre, scales, axes, _cluster(scaled @ axes), np.inf)
    distances = space.place(features.take(rows[-5 * SAMPLE_ROWS :]).summary)[1]
    space.radius = float(np.quantile(distances, 0.99) * (1.25 + 2 / np.sqrt(len(rows)))) + 1e-6
    return space


def _principal_axes(centred: np.ndarray, n_axes: int) -> np.ndarray:
    """A randomised SVD. To import scikit-learn's would take longer than a small training."""
    is_wide = len(centred) < centred.shape[1]
    tall = centred.T if is_wide else centred
    sketch = tall @ np.random.RandomState(0).normal(size=(tall.shape[1], n_axes + 10))
    for _ in range(2):
        sketch = tall @ (tall.T @ sketch)
    basis = np.linalg.qr(sketch)[0]
    left, _, right = np.linalg.svd(basis.T @ tall, full_matrices=False)
    return (basis @ left if is_wide else right.T)[:, :n_axes].copy()


def _cluster(points: np.ndarray) -> np.ndarray:
    """Lloyd's k-means on shuffled points. Small clusters are dropped: they would copy a row."""
    centres = points[: max(1, min(CLUSTERS, len(points) // (2 * CLUSTER_ROWS)))]
    for _ in range(6):
        nearest = distances_between(points, centres).argmin(axis=1)
        members = scipy.sparse.csr_array((np.ones(len(points)), (nearest, np.arange(len(points)))))
        counts = members.sum(axis=1)
        kept = counts >= min(CLUSTER_ROWS // 2, counts.max())
        centres = (members @ points)[kept] / counts[kept, None]
    return centres
