"""Partial pair distributions in a structure's own unit of length, to compare geometries.

Each is divided by the concentrations of its two elements, so neither a change of volume nor a
light doping moves it much.
"""

from functools import cache

import numpy as np

from orbifield._jit import kernel
from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.geometry.neighbours import Grid, build_grid, gather
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts

N_HOSTS = 4
REACH, BLUR, N_BINS = 2.4, 0.06, 120  # lengths are in the structure's unit
DISTANCES = np.arange(0.3, REACH - 2 * BLUR, 1.5 * BLUR)
LARGEST_UNIT = 2.5  # Å more than the mean covalent radius; past that, the rest is vacuum


def length_units(batch: Structures) -> np.ndarray:
    """The cube root of the volume of an atom, in Å, however much vacuum there is."""
    radii = properties()["covalent radius"].take(batch.elements, mode="clip")
    largest = batch.sum_sites((radii * batch.occupancies).sum(axis=1)) / batch.n_atoms
    n_sites = batch.sum_sites((2 * batch.filling - 0.5).clip(1e-3, 1))  # a few vacancies count too
    return np.fmin(np.cbrt(batch.volumes / n_sites), largest + LARGEST_UNIT)


def pair_distributions(batch: Structures, hosts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A row for each checked structure.

    `hosts` (n, N_HOSTS) are the elements to look at, and `shares` how much each counts.
    """
    units, amounts = length_units(batch), element_amounts(batch)
    held = batch.elements[:, :, None] == hosts[batch.owners][:, None, :]
    fractions = np.take_along_axis(amounts, hosts, axis=1) / batch.n_atoms[:, None]
    scales = np.sqrt(shares) / np.maximum(fractions, 1e-9)
    weights = np.einsum("sk,skh->sh", batch.occupancies, held) * scales[batch.owners]
    grid = build_grid(batch.positions, batch.cells, batch.pbc, batch.offsets, REACH * units)
    size = 512
    while True:
        counts = np.zeros((len(batch), N_BINS + 2, N_HOSTS, N_HOSTS))
        found, sites = np.empty((4, size)), np.empty(size, np.uint32)
        if _count_pairs(grid, batch.owners, units, weights, found, sites, counts):
            break
        size *= 8
    pairs = counts[:, :, *np.triu_indices(N_HOSTS)] / batch.n_atoms[:, None, None]
    return (_blurring() @ pairs).reshape(len(batch), -1)


@cache
def _blurring() -> np.ndarray:
    """From counts in fine bins to smooth curves. Far pairs are many, so each counts less."""
    offsets = DISTANCES[:, None] - np.arange(N_BINS + 2) * REACH / N_BINS
    return np.exp(-0.5 * (offsets / BLUR) ** 2) / DISTANCES[:, None]


@kernel
def _count_pairs(
    grid: Grid,
    owners: np.ndarray,
    units: np.ndarray,
    weights: np.ndarray,
    found: np.ndarray,
    sites: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Returns False if the buffers are too small."""
    for i in range(len(owners)):
        owner = owners[i]
        count = gather(grid, owner, i, REACH * units[owner], found, sites)
        if count < 0:
            return False
        for a in range(N_HOSTS):
            for k in range(count if weights[i, a] else 0):
                place = np.sqrt(found[3, k]) / units[owner] * (N_BINS / REACH)
                low = int(place)
                for b in range(a, N_HOSTS):
                    weight = weights[i, a] * weights[sites[k], b]
                    counts[owner, low, a, b] += weight * (low + 1 - place)
                    counts[owner, low + 1, a, b] += weight * (place - low)
    return True
