"""Hosts: the ways to share a formula's elements among the slots of a crystal."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from orbifield.descriptors.fingerprint.chemistry import properties

MOST_SLOTS = 8
MOST_SITES = 200  # in a primitive cell
IONIC = 2.9  # the electronegativity from which a compound takes the affinities of a salt


class Hosts(NamedTuple):
    """A row a host, with its slots by rising count and then padding."""

    owners: np.ndarray  # the formula of each
    counts: np.ndarray  # (n, MOST_SLOTS) sites in each slot, with no common divisor
    elements: np.ndarray  # (n, MOST_SLOTS, k)
    occupancies: np.ndarray  # (n, MOST_SLOTS, k)
    log_odds: np.ndarray  # against a host with one element in each slot

    @property
    def shares(self) -> np.ndarray:
        """The occupancies without the vacancies."""
        return self.occupancies / self.occupancies.sum(axis=2, keepdims=True).clip(1e-12)

    @property
    def entropies(self) -> np.ndarray:
        """Of ideal mixing, an atom, in units of Boltzmann's constant."""
        fillings = self.occupancies.sum(axis=2)
        by_site = entr(self.occupancies).sum(axis=2) + entr((1 - fillings).clip(0))
        return (by_site * self.counts).sum(axis=1) / (fillings * self.counts).sum(axis=1)

    def take(self, rows: np.ndarray) -> "Hosts":
        return Hosts(*(values[rows] for values in self))


def ordered_hosts(owners: np.ndarray, counts: np.ndarray, elements: np.ndarray) -> Hosts:
    """From (n, MOST_SLOTS) whole amounts and their elements, in any order and padded with 0."""
    order = np.lexsort((elements, counts, counts == 0), axis=1)
    counts = np.take_along_axis(counts, order, 1) // np.gcd.reduce(counts, axis=1)[:, None]
    elements = np.take_along_axis(elements, order, 1)[:, :, None]
    return Hosts(owners, counts, elements, 1.0 * (elements > 0), np.zeros(len(owners)))


def ratio_keys(counts: np.ndarray) -> np.ndarray:
    """The counts of each host, a byte each, as one number."""
    return np.ascontiguousarray(counts, np.uint8).view("<u8")[:, 0]


def ratio_counts(keys: np.ndarray) -> np.ndarray:
    return keys.astype("<u8")[:, None].view(np.uint8).astype(np.int64)


def is_ionic(elements: np.ndarray) -> np.ndarray:
    """For each row of elements."""
    pulls = properties()["electronegativity"][elements]
    return (pulls >= IONIC).any(axis=tuple(range(1, elements.ndim)))
