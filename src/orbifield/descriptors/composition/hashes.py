"""Compositions as hashes. Stored models hold these numbers, so they must never change."""

import numpy as np


def composition_hashes(fractions: np.ndarray, first_number: int = 0) -> np.ndarray:
    """Of atomic fractions, whose first column has that atomic number."""
    owners, columns = np.divmod(np.flatnonzero(fractions != 0), fractions.shape[1])
    # The shift keeps fractions such as 1/64 off the edge between two roundings.
    amounts = np.floor(1e4 * fractions[owners, columns] + 0.5001).astype(np.int64)
    return sum_by(owners, mix(first_number + columns + 128 * amounts), len(fractions))


def mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def sum_by(owners: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    sums = np.zeros(n, np.uint64)
    np.add.at(sums, owners, values)
    return sums
