"""Fit a type's free parameters over its compounds, as functions of the elements in its roles."""

from functools import cache
from itertools import product
from typing import NamedTuple

import moyopy
import numpy as np
import scipy.linalg

from orbifield.properties.structure_types.cells import METRIC_LAYOUT, METRIC_TERMS, cells_from

N_MODES = 4
RIDGE = 0.15  # in traits with a spread of 1 over the periodic table
BEYOND = 1.2  # times as far as its compounds go, a type may go along each mode
MOST_STRAIN = 0.3  # so that every cell has a volume
SAME_PLACE = 1e-3  # in fractions


class Wyckoffs(NamedTuple):
    orbits: np.ndarray  # of each site
    expressions: np.ndarray  # (n_sites, 3, 4) from its orbit's point to each site
    points: np.ndarray  # (n_orbits, 3)
    projector: np.ndarray  # (6, 6) onto the metrics that the space group allows


class Parameters(NamedTuple):
    metrics: np.ndarray
    points: np.ndarray
    slopes: np.ndarray
    limits: np.ndarray
    amplitudes: np.ndarray  # of each compound
    spread: float


@cache
def _operations(space_group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found = moyopy.operations_from_number(space_group, primitive=True)
    rotations, (i, j) = np.array(found.rotations, float), METRIC_TERMS
    units = np.zeros((6, 3, 3))
    units[range(6), i, j] = units[range(6), j, i] = 1
    turned = np.einsum("rki,ukl,rlj->iju", rotations, units, rotations) / len(rotations)
    return rotations, np.array(found.translations), turned[i, j]


def find_wyckoffs(space_group: int, fractions: np.ndarray) -> Wyckoffs:
    """For a standard primitive cell."""
    rotations, translations, projector = _operations(space_group)
    orbits, expressions = np.full(len(fractions), -1), np.zeros((len(fractions), 3, 4))
    points: list[np.ndarray] = []
    for site, point in enumerate(fractions):
        if orbits[site] >= 0:
            continue
        steps = fractions - (rotations @ point + translations)[:, None]
        is_image = np.abs(steps - np.rint(steps)).max(axis=2) < SAME_PLACE
        assert is_image.any(axis=1).all(), "the cell is not in the standard setting"
        # The mean of the operations that leave the point in place projects onto its position.
        fixing, images = is_image[:, site], np.flatnonzero(is_image.any(axis=0))
        linear = rotations[fixing].mean(axis=0)
        constant = (translations + np.rint(steps[:, site]))[fixing].mean(axis=0)
        moves = is_image[:, images].argmax(axis=0)
        expressions[images, :, :3] = rotations[moves] @ linear
        expressions[images, :, 3] = (rotations[moves] @ constant + translations[moves]).round(7) % 1
        orbits[images] = len(points)
        points.append(point)
    return Wyckoffs(orbits, expressions, np.array(points), projector)


def fit_parameters(
    wyckoffs: Wyckoffs,
    cells: np.ndarray,
    shifts: np.ndarray,
    traits: np.ndarray,
    weights: np.ndarray,
) -> Parameters:
    """A ridge regression of the chief modes in which the compounds differ.

    Each compound has its cell and its shifts from the sites of `wyckoffs`, and (n_roles, n_traits)
    traits. Whatever breaks the type's symmetry is projected out.
    """
    n, n_orbits, total = len(cells), len(wyckoffs.points), weights.sum()
    metrics = (cells @ cells.transpose(0, 2, 1))[:, *METRIC_TERMS] @ wyckoffs.projector.T
    linear, is_own = wyckoffs.expressions[:, :, :3], wyckoffs.orbits == np.arange(n_orbits)[:, None]
    grams = np.tensordot(is_own, linear.transpose(0, 2, 1) @ linear, 1)
    pulls = is_own @ np.einsum("sij,nsi->nsj", linear, shifts)
    points = wyckoffs.points + np.einsum("oij,noj->noi", np.linalg.pinv(grams, 1e-6, True), pulls)
    values = np.hstack([metrics, points.reshape(n, -1)])
    mean = weights @ values / total
    units = _units(mean[:6], np.bincount(wyckoffs.orbits) / len(wyckoffs.orbits))
    changes = (values - mean) @ units
    _, strengths, axes = np.linalg.svd(changes * np.sqrt(weights / total)[:, None], False)
    modes = np.zeros((N_MODES, changes.shape[1]))
    modes[: len(axes)] = (axes * (strengths > 2e-3)[:, None])[:N_MODES]
    amplitudes, inputs = changes @ modes.T, traits.reshape(n, -1)
    inputs = inputs - weights @ inputs / total
    gram = inputs.T * weights @ inputs + RIDGE * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(gram, inputs.T * weights @ amplitudes)
    misses = changes - inputs @ slopes @ modes
    fitted = np.vstack([mean, (modes @ np.linalg.pinv(units)).round(7) + 0.0])
    limits = BEYOND * np.stack([amplitudes.min(axis=0), amplitudes.max(axis=0)])
    corners = np.array(list(product(*limits.T))) @ modes[:, :9]
    while np.linalg.eigvalsh(corners.reshape(-1, 3, 3)).min() < -MOST_STRAIN:
        limits, corners = 0.9 * limits, 0.9 * corners
    return Parameters(
        fitted[:, :6],
        fitted[:, 6:].reshape(-1, n_orbits, 3).transpose(1, 0, 2),
        slopes.reshape(*traits.shape[1:], N_MODES),
        limits,
        amplitudes,
        np.sqrt(weights @ (misses**2).sum(axis=1) / total),
    )


def _units(metric: np.ndarray, orbit_shares: np.ndarray) -> np.ndarray:
    """From changes of the parameters to the strain, (3, 3), and the sites' root mean squares."""
    cell = cells_from(metric[None])[0]
    inverse = np.linalg.inv(cell)
    strains = inverse @ np.eye(6)[:, METRIC_LAYOUT] @ inverse.T / 2
    return scipy.linalg.block_diag(
        strains.reshape(6, 9), *np.sqrt(orbit_shares)[:, None, None] * cell
    )
