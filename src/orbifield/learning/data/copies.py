"""Copies of a structure, and near copies: other refinements, strained cells and light dopings."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from orbifield._threads import cut_by_cost, cut_evenly, map_ordered
from orbifield.descriptors.checks import without_failures
from orbifield.descriptors.pair_distribution import (
    N_HOSTS,
    length_units,
    pair_distributions,
)
from orbifield.structures import Structures
from orbifield.structures.composition import composition_keys, element_fractions

# Shares of the atoms: that a doping changes; the same where each side has an element of its own, as
# the ends of a solid solution do; and by which one element may vary within a series of dopings.
DOPING, EXCHANGE, SERIES = 0.0501, 0.0301, 0.1001
# How far pair distributions differ, relatively: for a strain of a few percent, between the
# refinements of a molecule, and when files round to three or four decimals.
NEAR_CRYSTAL, NEAR_MOLECULE, ROUNDING = 0.135, 0.06, 0.004
SAME_LENGTH = 5e-4  # relatively
N_NEAREST, N_AXES = 16, 20
CHUNK_SITES = 1 << 14


class Copies(NamedTuple):
    """A number for each structure, which its copies share."""

    exact: np.ndarray
    near: np.ndarray


def find_copies(structures: Structures, n_jobs: int | None = None) -> Copies:
    """For checked structures. A formula alone is a copy of every structure that has it."""
    keys = np.where(structures.is_molecule, "molecule ", "") + composition_keys(structures)
    keys[structures.is_molecule] += structures.n_atoms[structures.is_molecule].astype(str)
    _, first, compositions = np.unique(keys, return_index=True, return_inverse=True)
    fractions = element_fractions(structures[first])
    families = _doping_series(fractions, ~structures.is_molecule[first])
    sums = _members(families) @ fractions
    hosts = np.argsort(-sums.round(9), axis=1, kind="stable")[:, :N_HOSTS]
    shares = np.take_along_axis(sums, hosts, axis=1) / np.bincount(families)[:, None]
    is_dopant = np.zeros(hosts.shape, bool)
    lacking = np.take_along_axis(fractions, hosts[families], axis=1) == 0
    np.logical_or.at(is_dopant, families, lacking)
    shares[is_dopant] = 0
    families = families[compositions]

    is_alone = np.bincount(families, ~structures.is_formula)[families] < 2
    rows = np.flatnonzero(~is_alone & ~structures.is_formula)
    exact, near = compositions.copy(), families.copy()
    if len(rows):
        batch = structures[rows]
        shapes = _shapes(batch, hosts[families[rows]], shares[families[rows]], n_jobs)
        lengths = np.log(length_units(batch))[:, None] / SAME_LENGTH
        tolerances = np.where(batch.is_molecule, NEAR_MOLECULE, NEAR_CRYSTAL)[:, None]
        same = _chains(compositions[rows], np.hstack([shapes / ROUNDING, lengths]))
        exact[rows] = len(structures) + same
        near[rows] = len(structures) + _chains(families[rows], shapes / tolerances)
    exact, near = (
        np.where(np.bincount(wide, structures.is_formula)[wide] > 0, wide, narrow)
        for wide, narrow in ((compositions, exact), (families, near))
    )
    return Copies(join_groups(exact), join_groups(exact, near))


def join_groups(*groupings: np.ndarray) -> np.ndarray:
    """Number the finest groups, from 0, that part no group of any of the groupings."""
    first, *others = (np.unique(each, return_inverse=True)[1] for each in groupings)
    for other in others:
        leaders = np.empty(len(other), np.int64)
        leaders[other] = first
        first = _components(first, leaders[other], len(first))[first]
    return np.unique(first, return_inverse=True)[1]


def _doping_series(fractions: np.ndarray, can_be_doped: np.ndarray) -> np.ndarray:
    """Join compositions, nearest first, but never so many that a whole solid solution is one."""
    rows = np.flatnonzero(can_be_doped)
    axes = np.random.default_rng(0).uniform(-1, 1, (fractions.shape[1], N_AXES))
    one, other = (rows[end] for end in _near_pairs(fractions[rows] @ axes, 2 * DOPING, np.inf))
    distances = np.empty(len(one))
    for chunk in cut_evenly(len(one), CHUNK_SITES):
        a, b = fractions[one[chunk]], fractions[other[chunk]]
        is_exchange = ((a > 0) & (b == 0)).any(axis=1) & ((a == 0) & (b > 0)).any(axis=1)
        distances[chunk] = np.abs(a - b).sum(axis=1) / 2 / np.where(is_exchange, EXCHANGE, DOPING)
    order = np.argsort(distances.round(9), kind="stable")[: np.count_nonzero(distances <= 1)]

    from scipy.cluster.hierarchy import DisjointSet

    series, lows, highs = DisjointSet(range(len(fractions))), fractions.copy(), fractions.copy()
    for i, j in zip(one[order].tolist(), other[order].tolist(), strict=True):
        if (i := series[i]) != (j := series[j]):
            low, high = np.minimum(lows[i], lows[j]), np.maximum(highs[i], highs[j])
            if (high - low).max() <= SERIES:
                series.merge(i, j)
                lows[series[i]], highs[series[i]] = low, high
    return np.unique([series[i] for i in range(len(fractions))], return_inverse=True)[1]


def _shapes(
    batch: Structures, hosts: np.ndarray, shares: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Pair distributions of length 1. A structure past a limit of the search gets zeros."""

    def describe(chunk: slice) -> np.ndarray:
        causes: dict[int, str] = {}
        rows = np.arange(chunk.start, chunk.stop)

        def compute(usable: Structures) -> np.ndarray:
            kept = np.delete(rows, list(causes))
            return pair_distributions(usable, hosts[kept], shares[kept])

        found = without_failures(compute, batch[chunk], causes)
        shapes = np.zeros((len(rows), found.shape[1]), np.float32)
        lengths = np.linalg.norm(found, axis=1, keepdims=True)
        shapes[np.delete(rows, list(causes)) - chunk.start] = found / np.maximum(lengths, 1e-9)
        return shapes

    return np.concatenate(
        list(map_ordered(describe, cut_by_cost(batch.sizes, CHUNK_SITES), n_jobs))
    )


def _chains(within: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Number the sets of points that share `within`, and that steps of at most 1 join."""
    axes = np.random.default_rng(0).normal(size=(points.shape[1], N_AXES)) / np.sqrt(N_AXES)
    places, labels = np.column_stack([10.0 * within, points @ axes]), np.arange(len(points))
    while True:  # a point's nearest may all lie in its own clump, so go on with one of each
        rows = np.unique(labels, return_index=True)[1]
        one, other = _near_pairs(places[rows], 1.6, 2)
        is_near = np.empty(len(one), bool)
        for chunk in cut_evenly(len(one), CHUNK_SITES):
            steps = points[rows[one[chunk]]] - points[rows[other[chunk]]]
            is_near[chunk] = np.linalg.norm(steps, axis=1) <= 1
        if not is_near.any():
            return labels
        labels = _components(one[is_near], other[is_near], len(rows))[labels]


def _near_pairs(points: np.ndarray, reach: float, norm: float) -> tuple[np.ndarray, np.ndarray]:
    """Each point with a few of its nearest others within `reach`."""
    from scipy.spatial import KDTree

    _, found = KDTree(points).query(points, N_NEAREST, 0.5, norm, 1.5 * reach)
    one, rank = np.nonzero((found < len(points)) & (found != np.arange(len(points))[:, None]))
    return one, found[one, rank]


def _components(one: np.ndarray, other: np.ndarray, n: int) -> np.ndarray:
    links = scipy.sparse.coo_array((np.ones(len(one)), (one, other)), (n, n))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.int64)


def _members(labels: np.ndarray) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
