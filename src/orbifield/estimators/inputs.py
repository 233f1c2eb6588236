"""Checks on the arrays that estimators are given. Their kernels index without checking."""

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
        X = entries = X if X.dtype == np.float32 else X.astype(np.float64, copy=False)
    if X.ndim != 2 or X.shape[1] == 0:
        raise OrbifieldError(f"features must be a table of rows and columns, not of {X.shape}")
    if n_columns is not None and X.shape[1] != n_columns:
        raise OrbifieldError(f"expected {n_columns:,} columns of features, not {X.shape[1]:,}")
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
        raise OrbifieldError("sample_weight must be positive and finite")
    return X, y, np.unique(groups, return_inverse=True)[1], weights


def list_classes(y: np.ndarray) -> np.ndarray:
    """0 to the largest label, so that column c of a probability is class c even if it is absent."""
    if y.min() < 0 or (y % 1 != 0).any():
        raise OrbifieldError("classes must be numbered 0, 1, 2 and so on")
    return np.arange(int(y.max()) + 1)


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise OrbifieldError(f"{name} must be a whole number of at least {least}, not {value!r}")
