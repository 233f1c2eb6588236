"""What the sublattices of many candidates hold, and hashes to compare that by."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from orbifield._hashing import scramble

TRACE = 1e-9  # a smaller amount is rounding error


class Mixes(NamedTuple):
    """Each (n, n_sublattices, k). Species come once each, by falling amount, padded with 0."""

    species: np.ndarray
    amounts: np.ndarray

    def labels(self) -> np.ndarray:
        """(n, n_sublattices): a hash of each mix, which is 0 for an empty one."""
        codes = np.rint(self.amounts * 1e6).astype(np.uint64) * 256 + self.species
        return scramble(codes).sum(axis=2)


def tidy_mixes(species: np.ndarray, amounts: np.ndarray) -> Mixes:
    """Add up the slots that hold the same species, and sort. It overwrites `amounts`."""
    for first, second in combinations(range(species.shape[2]), 2):
        moved = amounts[:, :, second] * (species[:, :, first] == species[:, :, second])
        amounts[:, :, first] += moved
        amounts[:, :, second] -= moved
    is_held = (amounts > TRACE) & (species > 0)
    species, amounts = species * is_held, amounts.round(12) * is_held
    order = np.lexsort((species, -amounts))[:, :, : is_held.sum(axis=2).max(initial=1)]
    return Mixes(np.take_along_axis(species, order, 2), np.take_along_axis(amounts, order, 2))


def partitions(labels: np.ndarray) -> np.ndarray:
    """For each sublattice, the first one with the same mix; -1 if it is empty."""
    firsts = (labels[:, :, None] == labels[:, None, :]).argmax(axis=2)
    return np.where(labels == 0, -1, firsts)


def group_rows(table: np.ndarray) -> list[np.ndarray]:
    """The indices of each set of equal rows of whole numbers, in order of the first of each."""
    hashes = hash_rows(table)
    order = hashes.argsort(kind="stable")
    edges = np.flatnonzero(np.diff(hashes[order])) + 1
    return sorted(np.split(order, edges), key=lambda rows: rows[0]) if len(table) else []


def hash_rows(table: np.ndarray) -> np.ndarray:
    """A hash along the last axis."""
    salts = scramble(np.arange(1, table.shape[-1] + 1))
    return scramble(table.astype(np.uint64) + salts).sum(axis=-1)
