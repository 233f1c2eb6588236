"""Eigenvalues of many symmetric matrices, most of them too small for LAPACK to be quick."""

import math

import numpy as np

from orbifield._jit import REORDER, kernel
from orbifield.structures.batch import offsets_from_sizes

LARGEST_SMALL = 48
EPSILON = 2.0**-52
MAX_SWEEPS = 60  # for one eigenvalue; two or three are usual


def fill_spectra(matrices: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Start each row of `out` with a flattened matrix's eigenvalues, by falling magnitude.

    `matrices` is overwritten.
    """
    starts = offsets_from_sizes(sizes * sizes)
    _fill_small(matrices, sizes, starts, np.empty(LARGEST_SMALL), np.empty((2, LARGEST_SMALL)), out)
    for row in (sizes > LARGEST_SMALL).nonzero()[0]:
        n = sizes[row]
        spectrum = np.linalg.eigvalsh(matrices[starts[row] :][: n * n].reshape(n, n))
        out[row, :n] = spectrum[np.argsort(-np.abs(spectrum), kind="stable")]


@kernel
def _fill_small(
    matrices: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    work: np.ndarray,
    bands: np.ndarray,
    out: np.ndarray,
) -> None:
    for m in range(len(sizes)):
        n = sizes[m]
        if n <= LARGEST_SMALL:
            values, squares = bands[0, :n], bands[1, :n]
            _tridiagonalise(matrices[starts[m] :], values, squares, work)
            _diagonalise(values, squares)
            for i in range(n):
                place = i
                while place > 0 and abs(out[m, place - 1]) < abs(values[i]):
                    out[m, place] = out[m, place - 1]
                    place -= 1
                out[m, place] = values[i]


@kernel(fastmath=REORDER)
def _tridiagonalise(
    a: np.ndarray, diagonal: np.ndarray, squares: np.ndarray, p: np.ndarray
) -> None:
    """Householder reflections on the lower triangle. `squares[i]` couples rows i and i + 1."""
    n = len(diagonal)
    squares[n - 1] = 0.0
    for i in range(n - 1, 0, -1):
        u, total = a[i * n : i * n + i], 0.0
        for k in range(len(u)):
            total += u[k] * u[k]
        diagonal[i], squares[i - 1] = a[i * n + i], total
        if total < 1e-200:
            continue
        length = math.copysign(math.sqrt(total), u[i - 1])
        scale = 1 / (total + u[i - 1] * length)
        u[i - 1] += length
        overlap = 0.0
        for j in range(len(u)):
            row, own, total = a[j * n : j * n + j], u[j], 0.0
            for k in range(len(row)):
                total += row[k] * u[k]
                p[k] += row[k] * own
            p[j] = total + a[j * n + j] * own
            overlap += own * (total + p[j])
        for j in range(len(u)):
            p[j] = scale * (p[j] - 0.5 * scale * overlap * u[j])
        for j in range(len(u)):
            row, own, partner = a[j * n : j * n + j + 1], u[j], p[j]
            for k in range(len(row)):
                row[k] -= own * p[k] + partner * u[k]
    diagonal[0] = a[0]


@kernel
def _diagonalise(d: np.ndarray, squares: np.ndarray) -> None:
    """Turn `d` into the eigenvalues, by Reinsch's rational QL, Commun. ACM 16, 689 (1973)."""
    shift = tiny = 0.0
    for first in range(len(d)):
        tiny = max(tiny, EPSILON * (abs(d[first]) + math.sqrt(squares[first])))
        last = first
        while squares[last] > tiny * tiny:
            last += 1
        for _ in range(MAX_SWEEPS if last > first else 0):
            coupling = math.sqrt(squares[first])
            p = (d[first + 1] - d[first]) / (2 * coupling)
            step = d[first] - coupling / (p + math.copysign(math.sqrt(p * p + 1), p))
            for i in range(first, len(d)):
                d[i] -= step
            shift += step
            g = h = d[last] if d[last] != 0 else tiny
            s = 0.0
            for i in range(last - 1, first - 1, -1):
                p = g * h
                r = p + squares[i]
                squares[i + 1], s = s * r, squares[i] / r
                d[i + 1] = h + s * (h + d[i])
                g = d[i] - squares[i] / g
                g = g if g != 0 else tiny
                h = g * (p / r)
            squares[first], d[first] = s * g * h, h
            if squares[first] <= tiny * tiny:
                break
        d[first] += shift
