"""SOAP's radial basis: Gaussian-type orbitals, made orthonormal by Löwdin's method."""

import math
from decimal import Decimal, localcontext
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgejsv

from orbifield.errors import OrbifieldError

TAIL = 1e-3  # a Gaussian counts as over where it has fallen to this
MAX_ERROR = 1e-7  # of a coefficient, as a share of the largest
DIGITS = 60


class RadialBasis(NamedTuple):
    """An atom at r adds r^l Y_lm Σ_k exp(-decays[l, k] r²) mixing[l, k, n] to c_nlm."""

    decays: np.ndarray
    mixing: np.ndarray


def density_reach(r_cut: float, sigma: float) -> float:
    """How far from a centre an atom's Gaussian still reaches in to `r_cut`."""
    return r_cut + sigma * math.sqrt(-2 * math.log(TAIL))


def radial_basis(r_cut: float, n_max: int, l_max: int, sigma: float) -> RadialBasis:
    """Project atoms of width `sigma` on the basis, or refuse if rounding would spoil the result."""
    degrees, radii = np.arange(l_max + 1)[:, None], np.linspace(1, r_cut, n_max)
    alphas = (degrees * np.log(radii) - math.log(TAIL)) / radii**2
    eta = 0.5 / sigma**2
    scales = np.pi**1.5 * eta**degrees * (alphas + eta) ** -(degrees + 1.5)
    mixing = np.empty((l_max + 1, n_max, n_max))
    for degree in range(l_max + 1):
        beta = orthonormaliser(alphas[degree], degree)
        if beta is None:
            raise OrbifieldError(
                f"{n_max} radial functions within r_cut={r_cut:g} Å are too alike at l={degree} "
                f"to be told apart to {MAX_ERROR:g}: lower n_max or l_max, or raise r_cut"
            )
        mixing[degree] = scales[degree, :, None] * beta.T
    return RadialBasis(alphas * eta / (alphas + eta), mixing)


def orthonormaliser(alphas: np.ndarray, degree: int) -> np.ndarray | None:
    """S^(-1/2) for the overlaps S of r^l exp(-α r²); None if the functions are too alike.

    Forming S in floats would square the loss of digits. So an inverse Cholesky factor W is found
    in long decimals, and S^(-1/2) is the symmetric factor of W's polar decomposition.
    """
    size = len(alphas)
    with localcontext(prec=DIGITS):
        exact = np.array([Decimal(alpha) for alpha in alphas], object)
        sums = exact[:, None] + exact
        overlaps = Decimal(math.gamma(degree + 1.5) / 2) / (sums ** (degree + 1) * np.sqrt(sums))
        rows = np.hstack([overlaps, np.eye(size, dtype=object)])
        for k in range(size):
            if rows[k, k] <= 0:
                return None
            rows[k] /= rows[k, k].sqrt()
            rows[k + 1 :] -= np.outer(rows[k, k + 1 : size], rows[k])
    whitener = rows[:, size:].astype(float)
    cancellation = np.linalg.norm(whitener * np.sqrt(overlaps.diagonal().astype(float)))
    if cancellation * np.finfo(float).eps > MAX_ERROR:
        return None
    # Jacobi's SVD keeps its accuracy when columns differ in size by many orders, as these do.
    _, left, right, *_ = dgejsv(whitener, joba=0)
    return right @ left.T @ whitener
