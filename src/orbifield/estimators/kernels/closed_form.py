"""Kernel ridge solutions with their cross-validation residuals, from one factorisation."""

import numpy as np
from scipy.linalg import lapack

from orbifield.estimators.kernels.lapack import apply_lapack

EXACT_ROWS = 12_000  # a kernel matrix of this many rows takes 1.2 GB


class GroupBlocks:
    """Rows gathered by group, with groups of one size stacked so that NumPy solves them at once."""

    def __init__(self, groups: np.ndarray) -> None:
        order = np.argsort(groups, kind="stable")
        _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
        self.stacks = [
            order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)
        ]

    def solve(self, inverse: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Divide each group's rows of `vectors` (n, k) by its diagonal block of `inverse`.

        With the inverse kernel matrix and the dual coefficients, this gives the residual of each
        row under the model that was fitted without its group.
        """
        out = np.empty_like(vectors)
        for rows in self.stacks:
            out[rows] = np.linalg.solve(inverse[rows[:, :, None], rows[:, None, :]], vectors[rows])
        return out

    def residuals(self, factor: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Those residuals from the factor, which it overwrites, in half the time of `invert`."""
        dual = solve(factor, targets)
        root = apply_lapack("trtri", factor)[0].T  # root @ root.T is the inverse
        np.copyto(root, 0, where=np.tri(len(root), k=-1, dtype=bool))
        for rows in self.stacks:
            own = root[rows]
            dual[rows] = np.linalg.solve(own @ own.transpose(0, 2, 1), dual[rows])
        return dual


def factorise(kernel: np.ndarray, noise: float | np.ndarray) -> np.ndarray:
    """The lower Cholesky factor of `kernel` plus noise on the diagonal. It overwrites `kernel`."""
    diagonal = kernel.diagonal() + noise
    while True:
        np.fill_diagonal(kernel, diagonal)
        factor, failed = apply_lapack("potrf", kernel.T)
        if not failed:
            return factor
        if not np.isfinite(diagonal).all():
            raise FloatingPointError("the kernel matrix is not finite")
        # Rounding made it indefinite. The other triangle is intact, so try again with more noise.
        kernel[:] = np.tril(kernel, -1) + np.tril(kernel, -1).T
        noise = 10 * noise + np.finfo(kernel.dtype).eps
        diagonal = diagonal + noise


def solve(factor: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return lapack.get_lapack_funcs("potrs", [factor])(factor, targets, lower=True)[0]


def invert(factor: np.ndarray) -> np.ndarray:
    """The whole inverse of the factorised matrix. It overwrites `factor`."""
    lower = apply_lapack("potri", factor)[0]
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)
