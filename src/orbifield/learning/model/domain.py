"""What the training data covered, so that a prediction outside it can be marked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from orbifield._sparse import dense
from orbifield._threads import cut_evenly
from orbifield.estimators.base import column_scales
from orbifield.estimators.distances import distances_between
from orbifield.learning.data.targets import is_among
from orbifield.structures import Structures
from orbifield.structures.elements import SYMBOLS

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
        for block in cut_evenly(len(distances), 2048):
            scaled = (dense(summary[block][:, self.columns]) - self.centre) * self.scales
            coordinates[block] = along = scaled @ self.axes
            off_axes = (scaled**2).sum(axis=1) - (along**2).sum(axis=1)
            distances[block] = np.sqrt(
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


@dataclass
class Domain:
    elements: list[int]
    unlabelled_elements: list[int]  # for a site target, those that were only ever neighbours
    has_crystals: bool
    has_molecules: bool
    has_disorder: bool
    space: Space

    @classmethod
    def of(cls, structures: Structures, sites: np.ndarray | None, features: Any) -> "Domain":
        elements = elements_in(structures)
        return cls(
            elements,
            [] if sites is None else np.setdiff1d(elements, structures.elements[sites]).tolist(),
            not structures.is_molecule.all(),
            bool(structures.is_molecule.any()),
            bool(structures.is_disordered.any()),
            fit_space(features),
        )

    def find_failures(self, structures: Structures) -> dict[int, str]:
        """Structures of a kind that the model refuses."""
        if self.has_crystals and self.has_molecules:
            return {}
        cause = (
            "it is a molecule (no periodic direction), and the model learned from crystals"
            if self.has_crystals
            else "it is periodic, and the model learned from molecules"
        )
        return dict.fromkeys(
            np.flatnonzero(structures.is_molecule == self.has_crystals).tolist(), cause
        )

    def notes(self, structures: Structures) -> np.ndarray:
        """For each structure, what it has that no training structure had; "" if nothing."""
        notes = np.full(len(structures), "", object)
        unseen = (structures.occupancies > 0) & ~is_among(structures.elements, self.elements)
        owners = structures.owners[unseen.nonzero()[0]]
        names: dict[int, list[str]] = {}
        for key in np.unique(owners * len(SYMBOLS) + structures.elements[unseen]).tolist():
            names.setdefault(key // len(SYMBOLS), []).append(SYMBOLS[key % len(SYMBOLS)])
        notes[list(names)] = [
            f"training never saw {', '.join(symbols)}" for symbols in names.values()
        ]
        if not self.has_disorder:
            add_note(notes, structures.is_disordered, "disordered, unlike all training data")
        return notes


def elements_in(structures: Structures) -> list[int]:
    return np.unique(structures.elements[structures.occupancies > 0]).tolist()


def add_note(notes: np.ndarray, where: np.ndarray, text: str) -> None:
    """Append to some entries of an object array of notes."""
    if len(before := notes[where]):
        notes[where] = np.where(before == "", text, before + f"; {text}")
