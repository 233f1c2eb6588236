"""Eigenvalues of many symmetric matrices."""

import numpy as np

from orbifield.structures.batch import join_ranges, offsets_from_sizes


def fill_spectra(matrices: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Start each row of `out` with a flattened matrix's eigenvalues, by falling magnitude."""
    distinct = set(sizes.tolist())
    if len(distinct) == 1:  # no copy, which matters for one large matrix
        out[:, : sizes[0]] = _spectra(matrices, sizes[0])
        return
    starts = offsets_from_sizes(sizes**2)
    for n in distinct:
        rows = np.flatnonzero(sizes == n)
        out[rows, :n] = _spectra(matrices[join_ranges(starts[rows], sizes[rows] ** 2)], n)


def _spectra(matrices: np.ndarray, n: int) -> np.ndarray:
    values = np.linalg.eigvalsh(matrices.reshape(-1, n, n))
    return values[np.arange(len(values))[:, None], (-abs(values)).argsort(kind="stable")]
