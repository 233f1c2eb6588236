"""A few ordered supercells whose weighted mean has the composition of a disordered cell.

A supercell holds whole atoms, so each amount is rounded: up or down, as one number u goes from 0
to 1. Each stretch of u with the same counts is an arrangement, and its length is the weight. So
0.5% of a dopant on 50 sites is one atom with a weight of 0.25, and none for the rest.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.learning.disorder.shuffling import shuffle_atoms
from orbifield.learning.disorder.supercells import find_clashes, find_shells, repeat_cells
from orbifield.structures import Structures
from orbifield.structures.batch import FULL, join_ranges
from orbifield.structures.composition import number_mixes
from orbifield.structures.disorder import take_rows

MOST_ARRANGEMENTS, MOST_SITES = 8, 4096  # of one cell, unless a single arrangement is larger


class Filled(NamedTuple):
    cells: Structures
    parents: np.ndarray  # each one's structure
    weights: np.ndarray  # which add up to 1 for each structure
    origins: np.ndarray  # for each atom, the site that it is a copy of
    classes: np.ndarray  # for each site of the structures, a number that equivalent sites share


def fill_supercells(batch: Structures, least_sites: int) -> Filled:
    supercells, origins = repeat_cells(batch, least_sites)
    mixes, examples = _number_mixes(batch)
    mix_offsets = batch.owners[examples].searchsorted(np.arange(len(batch) + 1))
    species, shares = _options(batch, examples)
    mixes = mixes[origins]
    edges = np.column_stack([np.zeros(len(shares)), shares.cumsum(axis=1)])
    edges *= np.bincount(mixes)[:, None]
    _stagger(mix_offsets, edges)
    edges = edges.round(9)
    parents, middles, weights = _stretches(batch.owners[examples], edges, supercells.sizes)

    n_mixes = np.diff(mix_offsets)[parents]
    own_edges = edges[join_ranges(mix_offsets[parents], n_mixes)] + middles.repeat(n_mixes)[:, None]
    neighbours, shells, classes = find_shells(supercells, mixes)
    full = supercells[parents]
    codes = np.zeros(len(full.positions), np.uint8)
    shuffle_atoms(
        (supercells.offsets, mixes, classes, neighbours, shells, find_clashes(supercells)),
        (mix_offsets, species, shares[:, 0] > 0),
        np.diff(np.floor(own_edges).astype(np.int64), axis=1),
        np.column_stack([parents, 1 + (middles > 0.5)]),
        codes,
    )
    bare = full.offsets[:-1][full.sum_sites(codes) == 0]  # a structure needs an atom
    codes[bare] = full.species[bare, 0]
    atoms = np.flatnonzero(codes)
    filled = replace(full, species=codes[:, None], occupancies=np.ones((len(codes), 1)))
    return Filled(
        take_rows(filled, atoms),
        parents,
        weights,
        origins[join_ranges(supercells.offsets[parents], full.sizes)[atoms]],
        classes[origins.searchsorted(np.arange(len(batch.positions)))],
    )


def _number_mixes(batch: Structures) -> tuple[np.ndarray, np.ndarray]:
    """Number the sites of one structure that hold the same, by their first; and list the firsts."""
    kinds = number_mixes(batch.species, batch.occupancies)
    keys = batch.owners * len(kinds) + kinds
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    examples, mixes = np.unique(firsts[inverse], return_inverse=True)
    return mixes, examples


def _options(batch: Structures, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What these sites may hold, by rising species from the vacancy, and the chance of each."""
    filling = batch.filling[sites, None]
    species = np.hstack([np.zeros(filling.shape, np.int64), batch.species[sites]])
    shares = np.hstack([np.where(filling < FULL, 1 - filling, 0), batch.occupancies[sites]])
    order = np.argsort(species, axis=1, kind="stable")
    shares = np.take_along_axis(shares / shares.sum(axis=1, keepdims=True), order, 1)
    return np.take_along_axis(species, order, 1), shares


def _stretches(
    owners: np.ndarray, edges: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The structure, middle and length of each stretch of u. The two halves get their own seeds.

    A structure that would have too many gets a few equal ones.
    """
    n = len(sizes)
    cuts = np.append((-edges % 1).round(8) % 1, np.full(n, 0.5))
    owners = np.append(owners.repeat(edges.shape[1]), np.arange(n))
    starts = np.unique(owners + 1j * cuts)  # sorted as pairs are
    owners, allowed = starts.real.astype(np.int64), (MOST_SITES // sizes).clip(1, MOST_ARRANGEMENTS)
    is_over = np.bincount(owners) > allowed
    counts = allowed[is_over]
    even = join_ranges(np.zeros_like(counts), counts) / counts.repeat(counts)
    evenly = np.flatnonzero(is_over).repeat(counts) + 1j * even
    starts = np.sort(np.append(starts[~is_over[owners]], evenly))
    lengths = np.diff(starts.imag, append=0.0)
    lengths[lengths <= 0] += 1
    return starts.real.astype(np.int64), starts.imag + lengths / 2, lengths


@kernel
def _stagger(offsets: np.ndarray, edges: np.ndarray) -> None:
    """Start each mix where the last one's first amount ended, so that not all round up at once."""
    for s in range(len(offsets) - 1):
        carry = 0.0
        for mix in range(offsets[s], offsets[s + 1]):
            first = 0.0
            for k in range(edges.shape[1]):
                first = first or edges[mix, k]
                edges[mix, k] += carry
            carry = (carry + first) % 1
