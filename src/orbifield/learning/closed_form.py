"""Kernel ridge solutions with their cross-validation residuals, from one factorisation."""

import numpy as np
from scipy.linalg import lapack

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


def factorise(kernel: np.ndarray, noise: float | np.ndarray) -> np.ndarray:
    """The lower Cholesky factor of `kernel` plus noise on the diagonal. It overwrites `kernel`."""
    diagonal = kernel.diagonal() + noise
    potrf = lapack.get_lapack_funcs("potrf", [kernel])
    while True:
        np.fill_diagonal(kernel, diagonal)
        factor, failed = potrf(kernel.T, lower=True, overwrite_a=True, clean=False)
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
    lower = np.tril(
        lapack.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0]
    )
    return lower + np.tril(lower, -1).T
