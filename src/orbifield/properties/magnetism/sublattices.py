"""Which spins of a salt oppose each other: the collinear arrangement that its exchange favours."""

from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.properties.magnetism.superexchange import Exchange
from orbifield.structures import Structures

LEAST_SATISFIED = 0.3  # under this, an arrangement is too frustrated to be believed
STRONG = 0.3  # a coupling whose sign can be trusted
POLARISED, UNCOMPENSATED = 0.4, 0.05  # shares of all the spins of a cell


class Sublattices(NamedTuple):
    signs: np.ndarray  # for each site: 1 along the net moment, -1 against it, 0 for no spin
    net: np.ndarray  # for each cell, in μB an atom...
    total: np.ndarray  # ...and the same if all spins were parallel
    satisfied: np.ndarray  # from 1 if every path has the spins that it favours, to -1 if none has
    is_magnet: np.ndarray  # whether the arrangement is a believable ferro- or ferrimagnet
    cancels: np.ndarray  # whether it is not, and yet strong paths oppose some spins


def find_sublattices(cells: Structures, exchange: Exchange, groups: np.ndarray) -> Sublattices:
    """Sites with the same number in `groups` are kept parallel."""
    (first, second, couplings, spins, coordination), n = exchange, len(cells)
    weights = np.bincount(groups, spins)
    signs = _arrange(groups[first], groups[second], couplings, weights)[0][groups] * (spins > 0)
    satisfied = _satisfied(cells, exchange, signs)
    net, total = cells.sum_sites(signs * spins), cells.sum_sites(spins)

    # In a ferrimagnet the opposed ions differ, in their element or in their number of anions.
    keys = (cells.owners * 128 + cells.numbers) * 2 + (coordination > 4)
    kinds, places = np.unique(keys, return_inverse=True)
    by_kind = np.bincount(kinds // 256, np.abs(np.bincount(places, signs * spins)), n)
    are_unlike = (by_kind > POLARISED * total) & (total - net > 1e-6)
    is_magnet = are_unlike | ((satisfied > LEAST_SATISFIED) & (net > UNCOMPENSATED * total))
    n_strong = np.bincount(cells.owners[first], couplings > STRONG, n)
    cancels = ~is_magnet & (n_strong > 0.75 * cells.sum_sites(spins > 0))
    net, total = net / cells.n_atoms, total / cells.n_atoms
    return Sublattices(signs, net, total, satisfied, is_magnet, cancels)


def find_antiferromagnets(cells: Structures, exchange: Exchange) -> np.ndarray:
    """Each site's sign, if strong exchange leaves one arrangement in this cell, or 0."""
    first, second, couplings, spins, _ = exchange
    is_strong, is_ion = couplings > STRONG, spins > 0
    signs, roots = _arrange(first[is_strong], second[is_strong], couplings[is_strong], spins)
    signs *= is_ion
    strong = exchange._replace(couplings=couplings * is_strong)
    is_known = (
        (cells.sum_sites(is_ion & (roots == np.arange(len(roots)))) == 1)  # they hang together
        & (_satisfied(cells, strong, signs) > 0.99)
        & (np.abs(cells.sum_sites(signs * spins)) < UNCOMPENSATED * cells.sum_sites(spins))
    )
    return signs * is_known[cells.owners]


def _satisfied(cells: Structures, exchange: Exchange, signs: np.ndarray) -> np.ndarray:
    first, second, couplings = exchange[:3]
    gained = np.bincount(cells.owners[first], -couplings * signs[first] * signs[second], len(cells))
    return gained / (np.bincount(cells.owners[first], np.abs(couplings), len(cells)) + 1e-9)


def _arrange(
    first: np.ndarray, second: np.ndarray, couplings: np.ndarray, spins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Signs with a low energy, and each spin's connected set, whose net moment is 0 or more."""
    n, apart = len(spins), first != second
    keys = np.minimum(first, second) * n + np.maximum(first, second)
    pairs, places = np.unique(keys[apart], return_inverse=True)
    sums = np.bincount(places, couplings[apart], len(pairs))
    order = np.argsort(-np.abs(sums).round(6), kind="stable")
    signs, roots = np.ones(n), np.arange(n)
    paths = pairs[order] // n, pairs[order] % n, sums[order].astype(np.float64)
    _join(paths, signs, roots, np.ones(n, np.int64), np.arange(n))
    _flip(*paths, signs)
    return np.where(np.bincount(roots, signs * spins, n)[roots] < -1e-9, -signs, signs), roots


@kernel
def _join(
    paths: tuple, signs: np.ndarray, roots: np.ndarray, members: np.ndarray, following: np.ndarray
) -> None:
    """Satisfy the strongest couplings first, along a spanning tree, which leaves no domain wall.

    Each set is a ring of its spins, by `following`.
    """
    first, second, couplings = paths
    for k in range(len(couplings)):
        i, j = first[k], second[k]
        if roots[i] == roots[j]:
            continue
        if members[roots[i]] < members[roots[j]]:
            i, j = j, i
        turn, spin = -1.0 if couplings[k] * signs[i] * signs[j] > 0 else 1.0, j
        count = members[roots[j]]
        for _ in range(count):
            signs[spin] *= turn
            roots[spin], spin = roots[i], following[spin]
        members[roots[i]] += count
        following[i], following[j] = following[j], following[i]


def _flip(first: np.ndarray, second: np.ndarray, couplings: np.ndarray, signs: np.ndarray) -> None:
    """Flip single spins while that lowers the energy. Of two neighbours, only the worse off."""
    while True:
        energies = couplings * signs[first] * signs[second]
        costs = np.bincount(first, energies, len(signs)) + np.bincount(second, energies, len(signs))
        flips = costs > 1e-6
        flips[np.where(costs[first] < costs[second], first, second)] = False
        if not flips.any():
            return
        signs[flips] *= -1
