"""The arrays that estimators are given, checked: their kernels index without checking."""

from typing import Any

import numpy as np
import scipy.sparse

from orbifield._sparse import compress
from orbifield.errors import OrbifieldError


def as_rows(X: Any, n_columns: int | None = None) -> Any:
    """`X` as a finite 2-D float array, dense or CSR."""
    if scipy.sparse.issparse(X):
        X = scipy.sparse.csr_array(X, dtype=np.float64)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        entries = X.data
    else:
        X = np.asarray(X)
        if X.dtype.kind == "c":
            raise OrbifieldError("Complex data not supported")
        X = entries = X if X.dtype == np.float32 else X.astype(np.float64, copy=False)
    if X.ndim != 2 or X.shape[1] == 0:
        raise OrbifieldError(f"Reshape your data: it must have rows and columns, not {X.shape}")
    if n_columns is not None and X.shape[1] != n_columns:
        raise OrbifieldError(
            f"X has {X.shape[1]} features, but it is expecting {n_columns} features as input"
        )
    if not np.isfinite(entries).all():
        raise OrbifieldError("the features hold NaN or infinity")
    return X


def as_sparse_rows(X: Any, n_columns: int | None = None) -> scipy.sparse.csr_array:
    """`as_rows`, always as CSR in double precision."""
    return compress(as_rows(X, n_columns)).astype(np.float64, copy=False)


def as_training_set(
    X: Any, y: Any, groups: Any, sample_weight: Any
) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
    """Features, targets, groups numbered from 0 (by default one a row) and weights."""
    X = as_rows(X)
    n = X.shape[0]
    y = np.asarray(y)
    y = y.astype(np.float64) if y.dtype == object else y
    groups = np.arange(n) if groups is None else np.asarray(groups)
    weights = np.ones(n) if sample_weight is None else np.array(sample_weight, np.float64)
    if n == 0:
        raise OrbifieldError("there are no rows to learn from")
    for name, values in (("y", y), ("groups", groups), ("sample_weight", weights)):
        if values.shape != (n,):
            raise OrbifieldError(f"{name} must have one value for each of {n:,} rows")
    if y.dtype.kind not in "biuf" or not np.isfinite(y).all():
        raise OrbifieldError("y must hold finite numbers")
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise OrbifieldError("sample_weight must be finite and above zero")
    return X, y, np.unique(groups, return_inverse=True)[1], weights


def number_classes(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and which of them each row has."""
    labels = np.asarray(y)
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise OrbifieldError("classes are text or finite whole numbers, but y is continuous")
    return np.unique(labels, return_inverse=True)


def as_columns(y: np.ndarray, n_classes: int) -> np.ndarray:
    """Numbers as one column, or numbered classes as a column of 0 and 1 each."""
    return np.eye(n_classes)[y.astype(np.int64)] if n_classes else y[:, None] * 1.0


def sample_groups(groups: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `n_rows` rows, taken a whole random group at a time."""
    if len(groups) <= n_rows:
        return np.arange(len(groups))
    # No one group may fill the sample, since a row is judged by the groups other than its own.
    shuffled = rng.permutation(len(groups))
    shuffled = shuffled[
        np.argsort(rng.permutation(groups.max() + 1)[groups[shuffled]], kind="stable")
    ]
    starts = np.flatnonzero(np.diff(groups[shuffled], prepend=-1))
    rank = np.arange(len(groups)) - np.repeat(starts, np.diff(starts, append=len(groups)))
    return shuffled[rank < max(n_rows // 10, n_rows // len(starts))][:n_rows]


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise OrbifieldError(f"{name} must be a whole number of at least {least}, not {value!r}")
