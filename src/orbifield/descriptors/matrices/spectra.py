"""Eigenvalues of many symmetric matrices."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from orbifield.structures.batch import offsets_from_sizes


def fill_spectra(matrices: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Start each row of `out` with a flattened matrix's eigenvalues, by falling magnitude."""
    starts = offsets_from_sizes(sizes * sizes)
    for n in np.unique(sizes):
        rows = np.flatnonzero(sizes == n)
        stack = sliding_window_view(matrices, n * n)[starts[rows]]
        spectra = np.linalg.eigvalsh(stack.reshape(-1, n, n))
        order = np.argsort(-np.abs(spectra), kind="stable")
        out[rows, :n] = np.take_along_axis(spectra, order, axis=1)
