"""The space of the training features, in which rows are near or far."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh

from orbifield._sparse import dense
from orbifield._threads import cut_evenly
from orbifield.descriptors.equivalence import averager
from orbifield.estimators.base import column_scales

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
            # The clusters lie in the axes, so the rest of a row adds the same to each distance.
            squares = along @ (-2 * self.clusters.T)
            squares += (self.clusters**2).sum(axis=1)
            nearest = squares.min(axis=1) + np.einsum("ij,ij->i", scaled, scaled)
            distances[chunk] = np.sqrt(nearest.clip(0))
        return coordinates, distances


def fit_space(features: Any) -> Space:
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(features))
    sample = features.take(rows[:SAMPLE_ROWS]).summary
    sizes = np.asarray(abs(sample).sum(axis=0))
    n_columns = np.clip(np.count_nonzero(sizes), 1, SAMPLE_COLUMNS)
    columns = np.sort(np.argsort(-sizes, kind="stable")[:n_columns])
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
    """The directions of greatest variance, the greatest first."""
    is_wide = len(centred) < centred.shape[1]
    gram = centred @ centred.T if is_wide else centred.T @ centred
    leading = eigh(gram, subset_by_index=(len(gram) - n_axes, len(gram) - 1))[1][:, ::-1]
    return np.linalg.qr(centred.T @ leading)[0] if is_wide else leading.copy()


def _cluster(points: np.ndarray) -> np.ndarray:
    """The k-means centres of shuffled points. A tiny cluster is dropped: it would reveal a row."""
    from scipy.cluster.vq import kmeans, vq

    first = points[: min(CLUSTERS, len(points) // (2 * CLUSTER_ROWS))]
    if len(first) < 2:
        return points.mean(axis=0, keepdims=True)
    nearest = vq(points, kmeans(points, first, thresh=0.01 * points.std())[0])[0]
    counts = np.bincount(nearest)
    centres = averager(nearest, np.ones(len(points)), len(counts)) @ points
    return centres[counts >= min(CLUSTER_ROWS // 2, counts.max())]
