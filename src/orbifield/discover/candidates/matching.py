"""Tell which crystals have the same structure type, whatever their cell, origin and scale."""

from typing import NamedTuple

import numpy as np

from orbifield._threads import cut_evenly
from orbifield.discover.candidates.crystal import (
    Crystal,
    lattice_steps,
    primitive_cell,
    short_vectors,
    symmetry_of,
)

STRAIN = 0.04  # by which lengths, and cosines, may differ at equal volume
SHIFT = 0.12  # by which positions may differ, in cube roots of the volume of a site: about 0.3 Å
EXTRA_PROBES = 3
CHUNK_PAIRS = 50_000
_STEPS = lattice_steps(2)


class Match(NamedTuple):
    number: int  # of the structure type
    orders: np.ndarray  # (n, n_kinds): each way in which the crystal's kinds take the type's roles


class StructureTypes:
    """The types seen so far. Crystals of different space groups are never of one type."""

    def __init__(self) -> None:
        self.known: dict[tuple[int, ...], list[tuple[int, Crystal]]] = {}
        self.edges: dict[tuple[int, ...], np.ndarray] = {}
        self.count = 0

    def identify(self, crystal: Crystal) -> Match | None:
        """None if it has no space group."""
        if (symmetry := symmetry_of(crystal)) is None:
            return None
        cell, fractions, kinds = primitive_cell(crystal, symmetry)
        names, kinds, counts = np.unique(kinds, return_inverse=True, return_counts=True)
        own = Crystal(cell * np.cbrt(len(kinds) / np.linalg.det(cell)), fractions, kinds)
        key, edges = (symmetry.number, *sorted(counts)), np.log(np.linalg.norm(own.cell, axis=1))
        known, known_edges = self.known.setdefault(key, []), self.edges.get(key, np.empty((0, 3)))
        for index in np.flatnonzero(np.abs(known_edges - edges).max(axis=1) < STRAIN):
            number, example = known[index]
            if len(orders := _match(example, own)):
                return Match(number, names[orders])
        self.count += 1
        known.append((self.count, own))
        self.edges[key] = np.vstack([known_edges, edges])
        can_swap = len(set(counts)) < len(counts)
        return Match(self.count, names[_match(own, own)] if can_swap else names[None])


def _match(example: Crystal, other: Crystal) -> np.ndarray:
    """A row for each way to overlay the crystals: the kind of `other` on each of `example`."""
    counts, other_counts = np.bincount(example.kinds), np.bincount(other.kinds)
    anchor = counts[example.kinds].argmin()
    wanted = example.fractions - example.fractions[anchor]
    settings = other.fractions @ other.cell @ np.linalg.inv(_like_bases(example.cell, other.cell))
    origins = np.flatnonzero(other_counts[other.kinds] == counts.min())

    def misses(points: np.ndarray, sites: np.ndarray) -> np.ndarray:
        vectors = short_vectors(sites[..., None, :, :] - points[:, None], example.cell)
        return np.einsum("...i,...i", vectors, vectors)

    # One site of each kind, and a few more, propose an order. All sites then have to bear it out.
    firsts, orders = np.unique(example.kinds, return_index=True)[1], set()
    probes = np.vstack([wanted[firsts], wanted[-EXTRA_PROBES:]])
    for chunk in cut_evenly(len(settings), max(1, CHUNK_PAIRS // (len(origins) * len(wanted)))):
        shifted = settings[chunk, None] - settings[chunk][:, origins, None]
        shifted = shifted.reshape(-1, len(wanted), 3)
        squares = misses(probes, shifted)
        is_near = squares.min(axis=2).max(axis=1) < SHIFT**2
        proposed = other.kinds[squares[is_near, : len(firsts)].argmin(axis=2)]
        for order, sites in zip(proposed.tolist(), shifted[is_near], strict=True):
            if tuple(order) not in orders and len(set(order)) == len(order):
                is_alike = np.take(order, example.kinds)[:, None] == other.kinds
                is_met = is_alike & (misses(wanted, sites) < SHIFT**2)
                if is_met.any(axis=0).all() and is_met.any(axis=1).all():
                    orders.add(tuple(order))
    return np.array(sorted(orders), np.int64)


def _like_bases(wanted: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """(n, 3, 3): the bases of a lattice that have about the lengths and angles of `wanted`."""
    vectors, edges = _STEPS @ cell, np.linalg.norm(wanted, axis=1)
    lengths = np.linalg.norm(vectors, axis=1)
    a, b, c = (vectors[np.abs(lengths / edge - 1) < STRAIN] for edge in edges)
    cosines = wanted @ wanted.T / np.outer(edges, edges)

    def agree(one: np.ndarray, other: np.ndarray, cosine: float) -> np.ndarray:
        sizes = np.outer(np.linalg.norm(one, axis=1), np.linalg.norm(other, axis=1))
        return np.abs(one @ other.T / sizes - cosine) < STRAIN

    i, j, k = np.nonzero(
        agree(a, b, cosines[0, 1])[:, :, None]
        & agree(a, c, cosines[0, 2])[:, None, :]
        & agree(b, c, cosines[1, 2])
    )
    bases = np.stack([a[i], b[j], c[k]], axis=1)
    return bases[np.rint(np.abs(np.linalg.det(bases) / np.linalg.det(cell))) == 1]
