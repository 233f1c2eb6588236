"""Rows that are the same but for rounding: sites related by symmetry, copies of a structure."""

from typing import Any

import numpy as np
import scipy.sparse

N_PROJECTIONS = 3
WIDEST = 4.0  # tolerances; a chain of equivalent sites that differ by rounding may be this long


def project(X: Any, seed: int = 0) -> np.ndarray:
    """A few fixed random mixtures of the columns, each of about the size of a row."""
    directions = np.random.default_rng(seed).normal(size=(X.shape[1], N_PROJECTIONS))
    return np.asarray(X @ directions)


def row_lengths(X: Any) -> np.ndarray:
    squares = X.multiply(X).sum(axis=1) if scipy.sparse.issparse(X) else np.einsum("ij,ij->i", X, X)
    return np.sqrt(squares)


def find_chains(within: np.ndarray, projections: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Number the classes of rows that share `within`, and that small steps join in each projection.

    Classes are numbered in order of `within`.
    """
    labels = within
    for values in projections.T:
        order = np.lexsort((values, labels))
        differs = (np.diff(labels[order]) != 0) | (np.diff(values[order]) > steps[order][1:])
        labels = np.zeros(len(order), np.int64)
        labels[order[1:]] = np.cumsum(differs)
    return labels


def find_equivalent(
    within: np.ndarray, projections: np.ndarray, tolerance: float | np.ndarray
) -> np.ndarray:
    """`find_chains`, with ever smaller steps for a class whose ends are far apart.

    Among thousands of slightly different sites, each has a close neighbour in every projection.
    """
    labels, steps = within, np.full(len(within), tolerance)
    while True:
        labels = find_chains(labels, projections, steps)
        member = np.empty(len(labels), np.int64)
        member[labels] = np.arange(len(labels))
        is_far = np.abs(projections - projections[member[labels]]).max(axis=1) > WIDEST * tolerance
        if not is_far.any():
            return labels
        steps[np.isin(labels, labels[is_far])] /= 8


def averager(labels: np.ndarray, weights: np.ndarray, n_labels: int) -> scipy.sparse.csr_array:
    """The matrix that turns rows into the weighted mean of each label's; zero if it has none."""
    totals = np.bincount(labels, weights, n_labels)
    shares = weights / np.where(totals > 0, totals, 1.0)[labels]
    return scipy.sparse.csr_array(
        (shares, (labels, np.arange(len(labels)))), (n_labels, len(labels))
    )
