"""Rows that are the same but for rounding: sites related by symmetry, copies of a structure."""

from typing import Any

import numpy as np
import scipy.sparse

N_PROJECTIONS = 3


def project(X: Any) -> np.ndarray:
    """A few fixed random mixtures of the columns, each of about the size of a row."""
    directions = np.random.default_rng(0).normal(size=(X.shape[1], N_PROJECTIONS))
    return np.asarray(X @ directions)


def find_twins(
    within: np.ndarray, projections: np.ndarray, tolerance: float | np.ndarray
) -> np.ndarray:
    """Number the classes of rows that share `within` and agree in every projection.

    Classes are numbered in order of `within`.
    """
    labels = within
    limits = np.broadcast_to(tolerance, len(within))
    for values in projections.T:
        order = np.lexsort((values, labels))
        differs = (np.diff(labels[order]) != 0) | (np.diff(values[order]) > limits[order][1:])
        labels = np.zeros(len(order), np.int64)
        labels[order[1:]] = np.cumsum(differs)
    return labels


def find_twin_rows(within: np.ndarray, X: Any, tolerance: float | np.ndarray = 1e-5) -> np.ndarray:
    """`find_twins` for the rows of a dense or sparse matrix, relative to each row's length."""
    squares = X.multiply(X).sum(axis=1) if scipy.sparse.issparse(X) else np.einsum("ij,ij->i", X, X)
    return find_twins(within, project(X), tolerance * np.sqrt(squares))


def averager(labels: np.ndarray, weights: np.ndarray, n_labels: int) -> scipy.sparse.csr_array:
    """The matrix that turns rows into the weighted mean of each label's; zero if it has none."""
    totals = np.bincount(labels, weights, n_labels)
    shares = weights / np.where(totals > 0, totals, 1.0)[labels]
    return scipy.sparse.csr_array(
        (shares, (labels, np.arange(len(labels)))), (n_labels, len(labels))
    )
