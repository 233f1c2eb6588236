"""Substituted cells whose relaxed form is known: a crystal's elements in the cell of a relative.

Users make new crystals in this way, and no data set gives their relaxed volumes in any number.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np
from scipy.spatial import KDTree

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.descriptors.fingerprint.bonds import BY_WIDTH, N_BOND_COLUMNS, NODE_L_MAX
from orbifield.structures import Structures
from orbifield.structures.elements import SYMBOLS

MOST_NODES, MOST_SITES = 8, 40
ORDER_COLUMNS = slice(N_BOND_COLUMNS, N_BOND_COLUMNS + NODE_L_MAX)
FORBIDDEN = 0.1265  # an order parameter at its floor, where a site's symmetry puts it
RELATIVES = 80  # the nearest of its structure type, from which a crystal's relative is drawn
SHAPE_COLUMNS = slice(BY_WIDTH, N_BOND_COLUMNS + NODE_L_MAX)  # those that know no element's size
NEAREST, FURTHEST = 0.03, 1.5  # in those columns: less is the same cell, and more another type


def substituted_copies(
    cells: Structures, graph: BondGraph, copies: int, rng: np.random.Generator
) -> tuple[np.ndarray, Structures]:
    """Rows of `cells`, and for each a cell that should relax to it. `graph` is that of `cells`."""
    rows, parents, old, new = [], [], [], []
    for members in _structure_types(cells, graph):
        own, elements, shapes = map(np.array, zip(*members, strict=True))
        distances, found = KDTree(shapes).query(shapes, RELATIVES, distance_upper_bound=FURTHEST)
        for child, is_apt in enumerate((distances > NEAREST) & np.isfinite(distances)):
            for parent in rng.permutation(found[child, is_apt])[:copies]:
                rows.append(own[child])
                parents.append(own[parent])
                old.append(elements[parent])
                new.append(elements[child])
    return np.array(rows, np.int64), _swap(cells[np.array(parents, np.int64)], old, new)


def common_binaries(cells: Structures, graph: BondGraph, n_types: int) -> Iterator[Structures]:
    """Each of the commonest types among binary `cells`, with every pair of their elements."""
    pairs = np.array(list(permutations(np.unique(cells.numbers), 2)))
    for members in sorted(_structure_types(cells, graph), key=len, reverse=True)[:n_types]:
        own, elements, shapes = map(np.array, zip(*members, strict=True))
        typical = np.abs(shapes - np.median(shapes, axis=0)).sum(axis=1).argmin()
        copies = np.full(len(pairs), typical)
        yield _swap(cells[own[copies]], elements[copies], pairs)


def _swap(cells: Structures, old: Iterable[np.ndarray], new: Iterable[np.ndarray]) -> Structures:
    """Each cell with its `new` atomic numbers in place of its `old` ones."""
    tables = np.zeros((len(cells), len(SYMBOLS)), np.uint8)
    for table, these, those in zip(tables, old, new, strict=True):
        table[these] = those
    return replace(cells, species=tables[cells.owners, cells.numbers, None])


def _structure_types(cells: Structures, graph: BondGraph) -> list[list[tuple]]:
    """Crystals whose elements have the same shares of sites, with the same symmetry at each.

    Each is its row, its elements in an order that they share, and the shapes of their sites.
    """
    small = np.flatnonzero((graph.sizes <= MOST_NODES) & (cells.sizes <= MOST_SITES))
    types = defaultdict(list)
    symmetries = (graph.features[:, ORDER_COLUMNS] < FORBIDDEN) @ 2 ** np.arange(NODE_L_MAX)
    for row in small:
        nodes = slice(*graph.offsets[row : row + 2])
        numbers, shares = graph.numbers[nodes], graph.shares[nodes]
        shapes = graph.features[nodes, SHAPE_COLUMNS]
        roles = []
        for number in np.unique(numbers):
            own = numbers == number
            shape = shares[own] @ shapes[own] / shares[own].sum()
            kinds = zip(shares[own].round(3).tolist(), symmetries[nodes][own].tolist(), strict=True)
            roles.append((tuple(sorted(kinds)), shape.sum(), number, shape))
        sites, _, elements, in_order = zip(*sorted(roles, key=lambda role: role[:3]), strict=True)
        types[sites].append((row, elements, np.concatenate(in_order)))
    return [members for members in types.values() if len(members) > 1]
